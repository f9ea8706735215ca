// The schema `convene`.
#include "store/postgres/format.h"

#include "store/store.h"

#include <inttypes.h>
#include <sodium.h>

_Static_assert(RUN_COMPLETED == 2 && RECORD_ESCALATION == 5 && RECORD_WEBHOOK == 6,
               "statements spell these out");

// Entry N leads from version N to N + 1. Once released, an entry never changes.
//
// A holder is a node's id, or 0. A node has a row in `nodes` while it holds a lease. Each of its commits
// counts itself in `writers`, which fences it, and outlives the lease to tell whether the last one was made.
// These are two tables so that a slow commit can't hold up a renewal.
static const char *const migrations[] = {
    "CREATE TABLE settings (version bigint NOT NULL, key bytea NOT NULL, revision bigint NOT NULL);"
    "CREATE TABLE runs (number bigint PRIMARY KEY, status bigint NOT NULL, wake_at bigint NOT NULL,"
    " finished_at bigint NOT NULL, holder bigint NOT NULL DEFAULT 0, progress bigint NOT NULL DEFAULT 0,"
    " escalated_at bigint NOT NULL DEFAULT 0, watched boolean NOT NULL DEFAULT false,"
    " pattern bytea NOT NULL, summary bytea NOT NULL)"
    " WITH (autovacuum_vacuum_scale_factor = 0.02);"
    "CREATE INDEX runs_listed ON runs (pattern, status, (number + 0));"
    "CREATE INDEX runs_held ON runs (holder, wake_at) WHERE " FORMAT_UNFINISHED ";"
    "CREATE TABLE journal (run bigint, first_seq bigint, part bigint, facts bytea NOT NULL,"
    " PRIMARY KEY (run, first_seq, part));"
    "CREATE TABLE blobs (run bigint, number bigint, bytes bytea NOT NULL, PRIMARY KEY (run, number));"
    "ALTER TABLE runs ALTER summary SET STORAGE EXTERNAL;"
    "ALTER TABLE journal ALTER facts SET STORAGE EXTERNAL;"
    "ALTER TABLE blobs ALTER bytes SET STORAGE EXTERNAL;"
    "CREATE TABLE records (kind bigint NOT NULL, run bigint NOT NULL, number bigint NOT NULL,"
    " holder bigint NOT NULL DEFAULT 0, key bytea NOT NULL, value bytea NOT NULL);"
    "CREATE UNIQUE INDEX records_by_key ON records (kind, sha256(key));"
    "CREATE INDEX records_of_run ON records (run, kind) WHERE run <> 0;"
    "CREATE INDEX escalations_in_order ON records (key) WHERE " FORMAT_ESCALATION ";"
    "CREATE INDEX records_held ON records (holder) WHERE " FORMAT_WEBHOOK ";"
    "CREATE TABLE notices (kind bigint NOT NULL, revision bigint NOT NULL, key bytea NOT NULL);"
    "CREATE UNIQUE INDEX notices_by_key ON notices (kind, sha256(key));"
    "CREATE INDEX notices_in_order ON notices (revision);"
    "CREATE SEQUENCE names;"
    "CREATE TABLE nodes (id bigint PRIMARY KEY, slot bigint NOT NULL UNIQUE, address bigint NOT NULL,"
    " expires_at bigint NOT NULL, name bytea NOT NULL);"
    "CREATE TABLE writers (node bigint PRIMARY KEY, commits bigint NOT NULL, ended_at bigint NOT NULL);"
    "CREATE UNLOGGED TABLE inbox (place bigserial, address bigint NOT NULL, sender bigint NOT NULL,"
    " kind bigint NOT NULL, number bigint NOT NULL, body bytea NOT NULL);"
    "CREATE INDEX inbox_by_address ON inbox (address);"
    "CREATE FUNCTION refuse(state text) RETURNS boolean LANGUAGE plpgsql AS"
    " $$BEGIN RAISE 'convene has refused a change (%)', state USING ERRCODE = state; END$$;",
};

static bool read_version(struct pg *pg, int64_t *version, struct error *err)
{
    pg_script(pg, "SELECT pg_advisory_xact_lock(1131312750)"); // "Cnvn"
    AUTO(pg_rows)
    PGresult *found =
        pg_query(pg,
                 "SELECT EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid),"
                 " EXISTS (SELECT FROM pg_proc WHERE pronamespace = n.oid AND proname = 'refuse')"
                 " FROM pg_namespace n WHERE nspname = 'convene'",
                 NULL);
    if (!PQntuples(found))
        pg_script(pg, "CREATE SCHEMA convene");
    if (!pg_get_number(found, 0, 0))
        return true;
    if (!pg_get_number(found, 0, 1))
        return error_set(
            err, ERR_CONFLICT,
            "the database's schema 'convene' holds another program's tables; it was left as it is");
    AUTO(pg_rows) PGresult *rows = pg_query(pg, "SELECT version FROM settings", NULL);
    *version = pg_get_number(rows, 0, 0);
    return *version <= (int64_t)COUNT(migrations) ||
           error_set(err, ERR_CONFLICT,
                     "the database was written by a newer convene: its format is version %" PRId64
                     ", and this program knows up to %zu; it was left as it is",
                     *version, COUNT(migrations));
}

bool format_prepare_schema(struct pg *pg, struct error *err)
{
    int64_t version = 0;
    if (!read_version(pg, &version, err))
        return false;
    for (size_t i = (size_t)version; i < COUNT(migrations); i++)
        pg_script(pg, migrations[i]);
    if (!version) {
        char key[STORE_KEY_SIZE];
        if (sodium_init() < 0)
            abort();
        randombytes_buf(key, sizeof key);
        pg_send(pg, "INSERT INTO settings VALUES (0, $1, 0)", PG_VALUES({PG_BYTEA, sizeof key, key}));
    }
    pg_send(pg, "UPDATE settings SET version = $1 WHERE version < $1",
            PG_VALUES(pg_number(COUNT(migrations))));
    pg_wait(pg);
    return pg_check(pg, "open the database", err);
}
