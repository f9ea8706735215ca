// Opens and closes a database on a PostgreSQL server.
#include "store/postgres/server.h"

#include "base/text.h"
#include "os/log.h"

// Stronger settings, such as remote_apply, are left alone. The first timeout frees the locks of a node that
// is paused in the middle of a transaction. The second ends connections that their node has given up, which
// would pile up behind a commit that waits for a standby.
static const char writer_settings[] =
    "SELECT set_config('synchronous_commit', 'on', false)"
    " WHERE current_setting('synchronous_commit') = 'off';"
    "SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '30s'";

// Nothing that the keeper writes needs to outlast a crash of the server.
static const char keeper_settings[] = "SET synchronous_commit = off; LISTEN convene";

static bool read_settings(struct membership *member, struct error *err)
{
    struct pg *pg = &member->writer.pg;
    pg_ready(pg);
    pg_script(pg, "BEGIN; SET LOCAL lock_timeout = 0"); // a migration may take long
    if (!format_prepare_schema(pg, err))
        return false;
    AUTO(pg_rows)
    PGresult *rows =
        pg_query(pg, "SELECT key, revision, current_setting('fsync') = 'off' FROM settings", NULL);
    pg_script(pg, "COMMIT");
    if (!pg_check(pg, "open the database", err))
        return false;
    if (PQntuples(rows) != 1 || PQgetlength(rows, 0, 0) != STORE_KEY_SIZE)
        return error_set(err, ERR_UNAVAILABLE, "the database is damaged: its key is missing");
    memcpy(member->backend.key, PQgetvalue(rows, 0, 0), STORE_KEY_SIZE);
    member->revision = pg_get_number(rows, 0, 1);
    if (pg_get_number(rows, 0, 2))
        log_message(LOG_WARNING, "the database server has fsync off, so a power cut there can lose runs");
    return true;
}

static void server_stop(struct backend *backend)
{
    keeper_stop(membership_of(backend));
}

static void server_close(struct backend *backend)
{
    struct membership *member = membership_of(backend);
    pg_cleanup(&member->pg);
    term_give_up(member);
    pg_cleanup(&member->writer.pg);
    mail_cleanup(&member->mail);
    map_free_values(&member->watches.all);
    VECTOR_FREE(&member->peers);
    free((void *)member->options.name);
    free(member->url);
    free(member);
}

static struct backend *server_open(struct ev_loop *loop, const char *url, struct error *err)
{
    struct membership *member =
        NEW(struct membership, .backend.operations = &postgres_backend, .url = text_copy(url), .loop = loop);
    member->backend.member = member;
    member->writer.pg = (struct pg){.url = member->url, .settings = writer_settings};
    member->pg = (struct pg){.url = member->url, .settings = keeper_settings};
    if (read_settings(member, err))
        return &member->backend;
    server_close(&member->backend);
    return NULL;
}

static void server_written(UNUSED struct backend *backend)
{
}

static bool server_backup(UNUSED const char *database, UNUSED const char *file, struct error *err)
{
    return error_set(err, ERR_BAD_REQUEST,
                     "this backs up only a SQLite file; for PostgreSQL, use pg_dump --schema=convene");
}

const struct backend_operations postgres_backend = {
    .open = server_open,
    .open_reader = server_open_reader,
    .stop = server_stop,
    .close = server_close,
    .written = server_written,
    .commit = server_commit,
    .tidy = server_tidy,
    .backup = server_backup,
};
