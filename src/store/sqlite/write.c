// Applies batches of changes.
//
// A change is whole without a savepoint, which would copy every page it touches: whatever can refuse it comes
// first. OR FAIL and OR IGNORE spare SQLite the same copying within a statement.
#include "store/sqlite/database.h"

#include "base/text.h"
#include "os/clock.h"
#include "store/sqlite/format.h"

#include <sys/stat.h>

enum { LONG_ROW = 4 * FORMAT_PAGE_SIZE }; // of the journal; it fills pages as a large value does

struct group {
    struct store_batch *const *batches;
    size_t count;
};

static void write_record(struct sql *sql, const struct record_change *record)
{
    const struct sql_value *key = SQL_VALUES(SQL_INT(record->kind), SQL_TEXT(record->key));
    const struct sql_value *whole =
        SQL_VALUES(SQL_INT(record->kind), SQL_TEXT(record->key), SQL_INT(record->run),
                   SQL_INT(record->number), SQL_BYTES(&record->value));
    switch (record->action) {
    case RECORD_PUT:
    case RECORD_INSERT:
        sql_run(sql,
                "INSERT OR FAIL INTO records VALUES (?1, ?2, ?3, ?4, ?5)"
                " ON CONFLICT (kind, key) DO UPDATE SET run = ?3, number = ?4, value = ?5",
                whole);
        break;
    case RECORD_ADD:
        sql_run(sql,
                "INSERT OR FAIL INTO records VALUES (?1, ?2, ?3, ?4, ?5)"
                " ON CONFLICT (kind, key) DO UPDATE SET number = number + ?4",
                whole);
        sql_run(sql, "DELETE FROM records WHERE kind = ?1 AND key = ?2 AND number = 0", key);
        break;
    case RECORD_DELETE:
        sql_run(sql, "DELETE FROM records WHERE kind = ?1 AND key = ?2", key);
        break;
    case RECORD_EXPIRE:
        sql_run(sql, "DELETE FROM records WHERE kind = ?1 AND key = ?2 AND number <= ?4", whole);
        break;
    }
}

// Negative if there is no such run.
static int64_t stored_status(struct sql *sql, int64_t run)
{
    return sql_number(sql, "SELECT status FROM runs WHERE number = ?1", SQL_VALUES(SQL_INT(run)), -1);
}

static enum store_outcome write_run(struct sql *sql, const struct store_change *change, int64_t now)
{
    bool finished = run_status_finished(change->status);
    struct sql_value values[] = {SQL_INT(change->run),
                                 SQL_BYTES(&change->summary),
                                 SQL_INT(change->status),
                                 SQL_INT(finished ? NEVER : change->wake_at),
                                 SQL_INT(finished ? now : 0),
                                 SQL_TEXT(change->pattern),
                                 {0}};
    if (change->pattern)
        return sql_run(sql, "INSERT OR IGNORE INTO runs VALUES (?1, ?6, ?3, ?4, ?5, ?2)", values)
                   ? STORE_OK
                   : STORE_DUPLICATE;
    if (!change->summary.size)
        return stored_status(sql, change->run) < 0 ? STORE_MISSING : STORE_OK;
    // SQLite rewrites the index entry of every column that is set, even to the value it has.
    bool found =
        (!finished &&
         sql_run(sql,
                 "UPDATE OR FAIL runs SET summary = ?2 WHERE number = ?1 AND status = ?3 AND wake_at = ?4",
                 values)) ||
        sql_run(sql,
                "UPDATE OR FAIL runs SET summary = ?2, status = ?3, wake_at = ?4,"
                " finished_at = iif(?5 AND finished_at, finished_at, ?5) WHERE number = ?1",
                values);
    return found ? STORE_OK : STORE_MISSING;
}

static enum store_outcome write_run_and_facts(struct sql *sql, const struct store_change *change, int64_t now)
{
    if (!change->facts.size)
        return write_run(sql, change, now);
    const struct sql_value *row = SQL_VALUES(SQL_INT(change->run), SQL_INT(change->first_seq),
                                             SQL_INT(change->part), SQL_BYTES(&change->facts));
    if (!sql_run(sql, "INSERT OR IGNORE INTO journal VALUES (?1, ?2, ?3, ?4)", row))
        return STORE_DUPLICATE;
    enum store_outcome outcome = write_run(sql, change, now);
    if (outcome != STORE_OK)
        sql_run(sql, "DELETE FROM journal WHERE run = ?1 AND first_seq = ?2 AND part = ?3", row);
    return outcome;
}

static enum store_outcome write_change(struct database *database, struct store_change *change, int64_t now)
{
    struct sql *sql = &database->writer;
    VECTOR_EACH(record, &change->records)
        if (record->action == RECORD_INSERT &&
            database_read_record(database, sql, record->kind, record->key, record_note, &change->existing))
            return STORE_DUPLICATE;
    enum store_outcome outcome = change->run ? write_run_and_facts(sql, change, now) : STORE_OK;
    if (outcome != STORE_OK)
        return outcome;
    VECTOR_EACH(blob, &change->blobs)
        sql_run(sql, "INSERT OR REPLACE INTO blobs VALUES (?1, ?2, ?3)",
                SQL_VALUES(SQL_INT(change->run), SQL_INT(blob->number), SQL_BYTES(&blob->bytes)));
    VECTOR_EACH(record, &change->records) {
        if (record->kind == RECORD_IDEMPOTENCY)
            keys_add(database->keys, record);
        else
            write_record(sql, record);
    }
    return STORE_OK;
}

void database_erase_run(struct database *database, int64_t run)
{
    static const char *const deletions[] = {
        "DELETE FROM runs WHERE number = ?1",
        "DELETE FROM journal WHERE run = ?1",
        "DELETE FROM blobs WHERE run = ?1",
        "DELETE FROM records WHERE run = ?1 AND run != 0",
    };
    for (size_t i = 0; i < COUNT(deletions); i++)
        sql_run(&database->writer, deletions[i], SQL_VALUES(SQL_INT(run)));
    keys_erase(database->keys, run);
    database->has_traces = true;
}

static enum store_outcome erase_if_finished(struct database *database, int64_t run)
{
    int64_t status = stored_status(&database->writer, run);
    if (status < 0)
        return STORE_MISSING;
    if (!run_status_finished((enum run_status)status))
        return STORE_UNFINISHED;
    database_erase_run(database, run);
    return STORE_OK;
}

static void write_group(struct database *database, void *context)
{
    const struct group *group = context;
    int64_t now = clock_now();
    for (size_t i = 0; i < group->count; i++) {
        VECTOR_EACH(change, &group->batches[i]->changes) {
            record_change_cleanup(&change->existing);
            if (change->blobs.count || change->facts.size > LONG_ROW)
                wal_note_bulk(database->wal);
            change->outcome = change->erase ? erase_if_finished(database, change->run)
                                            : write_change(database, change, now);
        }
    }
}

bool database_fill_reserve(struct database *database)
{
    struct stat status = {0};
    fstat(database->lock, &status);
    int64_t size = sql_number(&database->writer, "PRAGMA page_count", NULL, 0) * FORMAT_PAGE_SIZE;
    return reserve_fill(&database->reserve, size - status.st_size);
}

static void write_group_beside_reserve(struct database *database, void *context)
{
    write_group(database, context);
    if (!database->writer.failure && !database_fill_reserve(database))
        sql_note(&database->writer, SQLITE_FULL);
}

static bool transact(struct database *database, void (*work)(struct database *database, void *context),
                     void *context, struct error *err)
{
    wal_prepare(database->wal);
    sql_run(&database->writer, "BEGIN IMMEDIATE", NULL);
    work(database, context);
    bool committed = sql_end(&database->writer, "write to the database", err);
    keys_settle(database->keys, committed);
    return committed;
}

bool database_free_room(struct database *database, void (*work)(struct database *database, void *context),
                        void *context, struct error *err)
{
    if (transact(database, work, context, NULL))
        return true;
    reserve_release(&database->reserve);
    wal_empty(database->wal);
    return transact(database, work, context, err);
}

bool database_remove_traces(struct database *database)
{
    if (database->has_traces && !wal_empty(database->wal)) {
        reserve_release(&database->reserve);
        if (!wal_empty(database->wal))
            return false;
    }
    database->has_traces = false;
    return true;
}

bool database_commit(struct backend *backend, struct store_batch *const *batches, size_t count, bool erasing,
                     struct error *err)
{
    struct database *database = database_of(backend);
    struct group group = {batches, count};
    if (!erasing) {
        if (transact(database, write_group_beside_reserve, &group, err))
            return true;
        wal_empty(database->wal); // its room may be enough for the next try
        return false;
    }
    bool done = database_free_room(database, write_group, &group, err);
    database_remove_traces(database); // what a backup holds on to goes when tidying finds it over
    database_fill_reserve(database);
    return done;
}
