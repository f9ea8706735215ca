// Opens and closes a SQLite database, for this process alone.
#include "store/sqlite/database.h"

#include "base/text.h"
#include "store/sqlite/format.h"
#include "store/sqlite/vfs.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool lock_file(struct database *database, const char *name, struct error *err)
{
    struct stat status;
    database->lock = open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (database->lock < 0 || fstat(database->lock, &status) != 0 || !(database->path = realpath(name, NULL)))
        return error_set(err, ERR_UNAVAILABLE, "cannot open the database %s: %s", name, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERR_UNAVAILABLE, "cannot open the database %s: it is not a regular file", name);
    if (flock(database->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return error_set(err, ERR_CONFLICT, "the database %s is in use by another convene process", name);
    return error_set(err, ERR_UNAVAILABLE, "cannot lock the database %s: %s", name, strerror(errno));
}

// A file that was restored with cp may be readable by all, and SQLite gives its companions the same mode.
static bool make_private(const char *path, struct error *err)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        AUTO(text) char *name = text_format("%s%s", path, suffixes[i]);
        struct stat status;
        if (stat(name, &status) == 0 && (status.st_mode & 077) && chmod(name, 0600) != 0)
            return error_set(err, ERR_UNAVAILABLE, "cannot set the mode of %s to 0600: %s", name,
                             strerror(errno));
    }
    return true;
}

static bool use_log(struct sql *sql, struct error *err)
{
    AUTO(sql_rows) sqlite3_stmt *rows = sql_query(sql, "PRAGMA journal_mode = WAL", NULL);
    bool logged = sql_next(sql, rows) && text_equal(sql_text(rows, 0), "wal");
    if (logged)
        sql_next(sql, rows); // the change is committed by the last step
    return sql_check(sql, "open the database", err) &&
           (logged ||
            error_set(err, ERR_UNAVAILABLE, "the database's file system can't hold a write-ahead log"));
}

static bool read_key(struct database *database, struct error *err)
{
    struct sql *sql = &database->writer;
    AUTO(sql_rows) sqlite3_stmt *rows = sql_query(sql, "SELECT value FROM settings WHERE name = 'key'", NULL);
    size_t size = 0;
    const char *key = sql_next(sql, rows) ? sql_bytes(rows, 0, &size) : "";
    if (size == STORE_KEY_SIZE)
        memcpy(database->backend.key, key, size);
    return sql_check(sql, "open the database", err) &&
           (size == STORE_KEY_SIZE ||
            error_set(err, ERR_UNAVAILABLE, "the database %s is damaged: its key is missing",
                      database->path));
}

static bool open_writer(struct database *database, const char *name, struct error *err)
{
    struct sql *sql = &database->writer;
    int64_t version = 0;
    sql_open(sql, database->path, database->vfs->zName);
    if (!format_check(sql, name, &version, err) || !make_private(database->path, err))
        return false;
    // secure_delete is always on: a summary that is replaced today may belong to a run erased tomorrow.
    AUTO(text)
    char *settings = text_format("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
                                 "PRAGMA temp_store = MEMORY; PRAGMA max_page_count = %d",
                                 FORMAT_MAX_PAGES);
    sql_script(sql, settings);
    // Tables come before the log, so that a new file's own header has the application_id.
    return format_upgrade(sql, version, err) && use_log(sql, err) && read_key(database, err);
}

// Even reading needs room, for the log's index.
static bool open_writer_or_use_reserve(struct database *database, const char *name, struct error *err)
{
    reserve_init(&database->reserve, database->path);
    if (open_writer(database, name, NULL))
        return true;
    sql_cleanup(&database->writer);
    reserve_release(&database->reserve);
    return open_writer(database, name, err);
}

static void database_close(struct backend *backend)
{
    struct database *database = database_of(backend);
    bool accepted = database->wal; // only then is its log folded in
    if (accepted) {
        if (!wal_empty(database->wal))
            reserve_release(&database->reserve);
        sqlite3_db_config(database->writer.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    }
    wal_stop(database->wal);
    keys_free(database->keys);
    sql_cleanup(&database->writer);
    if (accepted)
        reserve_leave(&database->reserve);
    reserve_cleanup(&database->reserve);
    vfs_free(database->vfs);
    // Last, because closing any descriptor of a file drops the locks that SQLite has on it.
    if (database->lock >= 0)
        close(database->lock);
    free(database->path);
    free(database);
}

static struct backend *database_open(struct ev_loop *loop, const char *name, struct error *err)
{
    if (sodium_init() < 0)
        abort();
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); // else every allocation takes one lock
    struct database *database = NEW(struct database, .backend.operations = &sqlite_backend, .vfs = vfs_new());
    if (!lock_file(database, name, err) || !format_check_header(database->lock, database->path, err) ||
        !open_writer_or_use_reserve(database, name, err) ||
        !(database->keys = keys_load(&database->writer, database->backend.key, err)) ||
        !(database->wal = wal_start(loop, &database->writer, database->vfs->zName, err))) {
        database_close(&database->backend);
        return NULL;
    }
    // The last process may have ended in the middle of erasing, or before it synced a commit that is about to
    // be acted on.
    database->has_traces = !wal_empty(database->wal);
    database_fill_reserve(database); // before another program takes what opening has released
    return &database->backend;
}

static void database_written(struct backend *backend)
{
    wal_poll(database_of(backend)->wal);
}

const struct backend_operations sqlite_backend = {
    .open = database_open,
    .open_reader = database_open_reader,
    .close = database_close,
    .written = database_written,
    .commit = database_commit,
    .tidy = database_tidy,
    .backup = database_backup,
};
