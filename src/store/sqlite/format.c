// The database's tables, how to recognise them, and how to bring older ones up to date.
#include "store/sqlite/format.h"

#include "base/text.h"
#include "store/store.h"

#include <endian.h>
#include <inttypes.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

enum { APPLICATION_ID = 0x436e766e }; // "Cnvn"

// Entry N leads from version N to N + 1. Once released, an entry never changes.
//
// Each index is a page more to sync in each commit, so one serves every list. Its descending status puts a
// pattern's newest completed runs beside its running ones, and finishing a run mostly stays on one page.
// Runs that are due at once are found through it too, which keeps runs that never wait out of runs_timed.
//
// Content is kept in rowid tables: they append cheaply, and hold it in leaf pages only.
static const char *const migrations[] = {
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE runs (number INTEGER PRIMARY KEY, pattern TEXT NOT NULL, status INTEGER NOT NULL,"
    " wake_at INTEGER NOT NULL, finished_at INTEGER NOT NULL, summary BLOB NOT NULL);"
    "CREATE INDEX runs_listed ON runs (pattern, status DESC);"
    "CREATE INDEX runs_timed ON runs (wake_at) WHERE " FORMAT_TIMED ";"
    "CREATE TABLE journal (run INTEGER NOT NULL, first_seq INTEGER NOT NULL, part INTEGER NOT NULL,"
    " facts BLOB NOT NULL, UNIQUE (run, first_seq, part));"
    "CREATE TABLE blobs (run INTEGER NOT NULL, number INTEGER NOT NULL, bytes BLOB NOT NULL,"
    " UNIQUE (run, number));"
    "CREATE TABLE records (kind INTEGER NOT NULL, key TEXT NOT NULL, run INTEGER NOT NULL,"
    " number INTEGER NOT NULL, value BLOB NOT NULL, UNIQUE (kind, key));"
    "CREATE INDEX records_of_run ON records (run, kind) WHERE run != 0;",

    // Idempotency keys, records of kind 4, get tables of their own: see keys.c.
    "CREATE TABLE keys (run INTEGER PRIMARY KEY, key TEXT NOT NULL, number INTEGER NOT NULL,"
    " value BLOB NOT NULL);"
    "CREATE TABLE key_index (hash INTEGER, run INTEGER, PRIMARY KEY (hash, run)) WITHOUT ROWID;"
    "CREATE TABLE key_marks (bucket INTEGER PRIMARY KEY, run INTEGER NOT NULL);"
    "INSERT INTO keys SELECT run, key, number, value FROM records WHERE kind = 4 ORDER BY run;"
    "DELETE FROM records WHERE kind = 4;"
    // A run's escalations are read in order, and only the first of them.
    "DROP INDEX records_of_run;"
    "CREATE INDEX records_of_run ON records (run, kind, key) WHERE run != 0;",
};

static bool check_identity(const char *name, int64_t application, int64_t version, struct error *err)
{
    if (application != APPLICATION_ID || version < 1)
        return error_set(err, ERR_CONFLICT, "%s is not a convene database; it was left as it is", name);
    if (version > (int64_t)COUNT(migrations))
        return error_set(err, ERR_CONFLICT,
                         "%s was written by a newer convene: its format is version %" PRId64
                         ", and this program knows up to %zu; it was left as it is",
                         name, version, COUNT(migrations));
    return true;
}

// SQLite would replay that log into the backup and ruin it.
static bool check_no_log(const char *path, struct error *err)
{
    AUTO(text) char *log = text_format("%s-wal", path);
    struct stat status;
    return stat(log, &status) != 0 || !status.st_size ||
           error_set(
               err, ERR_CONFLICT,
               "%s is a restored backup, but %s belongs to the database that it replaced; move that log away",
               path, log);
}

bool format_check_header(int file, const char *path, struct error *err)
{
    enum { MODE_AT = 18, VERSION_AT = 60, APPLICATION_AT = 68, HEADER_SIZE = 100, MODE_WAL = 2 };
    uint32_t words[HEADER_SIZE / 4] = {0};
    const unsigned char *bytes = (unsigned char *)words;
    ssize_t size = pread(file, words, sizeof words, 0);
    // A creation that was cut short can leave zeros, which SQLite rolls back.
    if (size <= 0 || (size == HEADER_SIZE && sodium_is_zero(bytes, sizeof words)))
        return true;
    return check_identity(path, be32toh(words[APPLICATION_AT / 4]), be32toh(words[VERSION_AT / 4]), err) &&
           (bytes[MODE_AT] == MODE_WAL || check_no_log(path, err));
}

bool format_check(struct sql *sql, const char *name, int64_t *version, struct error *err)
{
    int64_t application = sql_number(sql, "PRAGMA application_id", NULL, 0);
    int64_t pages = sql_number(sql, "PRAGMA page_count", NULL, 0);
    int64_t page_size = sql_number(sql, "PRAGMA page_size", NULL, 0);
    *version = sql_number(sql, "PRAGMA user_version", NULL, 0);
    AUTO(text) char *action = text_format("open the database %s", name);
    if (!sql_check(sql, action, err) || (pages && !check_identity(name, application, *version, err)))
        return false;
    return !pages || page_size == FORMAT_PAGE_SIZE ||
           error_set(err, ERR_CONFLICT,
                     "the page size of %s was changed to %" PRId64 "; change it back to %d", name, page_size,
                     FORMAT_PAGE_SIZE);
}

static void add_key(struct sql *sql)
{
    char key[STORE_KEY_SIZE];
    randombytes_buf(key, sizeof key);
    sql_run(sql, "INSERT INTO settings VALUES ('key', ?1)", SQL_VALUES({SQLITE_BLOB, sizeof key, key}));
}

bool format_upgrade(struct sql *sql, int64_t version, struct error *err)
{
    if (version == COUNT(migrations))
        return true;
    // auto_vacuum writes the first page, so it goes inside the transaction: no file of ours is ever without
    // its application_id.
    AUTO(text) char *layout = text_format("PRAGMA page_size = %d", FORMAT_PAGE_SIZE);
    AUTO(text)
    char *marks = text_format("PRAGMA application_id = %d; PRAGMA user_version = %zu", APPLICATION_ID,
                              COUNT(migrations));
    sql_script(sql, layout);
    sql_script(sql, "BEGIN; PRAGMA auto_vacuum = INCREMENTAL");
    for (size_t i = (size_t)version; i < COUNT(migrations); i++)
        sql_script(sql, migrations[i]);
    if (!version)
        add_key(sql);
    sql_script(sql, marks);
    return sql_end(sql, version ? "upgrade the database" : "create the database", err);
}
