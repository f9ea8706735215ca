// Applies batches of changes, and erases runs past their retention.
//
// A commit is one round trip, with one statement for all its runs, and fails as a whole if any change is
// refused. Only then is it made again with a savepoint around each change, to find which.
#include "store/postgres/server.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/log.h"

enum { SWEEP_RUNS = 500 };

struct group {
    VECTOR(struct store_change *) changes;
};

// The values of the statement that writes runs, in order. Each is an array.
enum column {
    NEW_RUN,
    NEW_STATUS,
    NEW_WAKE_AT,
    NEW_PROGRESS,
    NEW_PATTERN,
    NEW_SUMMARY,
    OLD_RUN,
    OLD_STATUS,
    OLD_WAKE_AT,
    OLD_PROGRESS,
    OLD_SUMMARY,
    ROW_RUN,
    ROW_FIRST_SEQ,
    ROW_PART,
    ROW_FACTS,
    COLUMNS,
};

struct run_writes {
    struct pg_array columns[COLUMNS];
    struct map runs; // a statement can change a row only once
};

// An old run's status is -1 where it keeps its summary. Any node may add to a finished run: of two that do so
// at once, the journal's key refuses one.
static const char write_runs[] =
    "WITH begun AS (INSERT INTO runs (number, status, wake_at, progress, pattern, summary, holder, "
    "finished_at)"
    "  SELECT *, CASE WHEN status < 2 THEN $16 ELSE 0 END,"
    "   CASE WHEN status < 2 THEN 0 ELSE " FORMAT_NOW " END"
    "  FROM unnest($1, $2, $3, $4, $5, $6) c (run, status)),"
    " added AS (INSERT INTO journal SELECT * FROM unnest($12, $13, $14, $15)),"
    " changed AS (UPDATE runs SET progress = greatest(progress, c.reached),"
    "   status = CASE WHEN c.state < 0 THEN status ELSE c.state END,"
    "   wake_at = CASE WHEN c.state < 0 THEN wake_at ELSE c.wake END,"
    "   summary = CASE WHEN c.state < 0 THEN summary ELSE c.shown END,"
    "   holder = CASE WHEN c.state < 2 THEN holder ELSE 0 END,"
    "   finished_at = CASE WHEN c.state < 2 OR finished_at > 0 THEN finished_at ELSE " FORMAT_NOW " END"
    "  FROM unnest($7, $8, $9, $10, $11) c (run, state, wake, reached, shown)"
    "  WHERE " FORMAT_NUMBER_IS(
        "c.run") " AND (holder = $16 OR finished_at > 0)"
                 "  RETURNING CASE WHEN watched THEN pg_notify('convene', '" NOTIFY_RUN "' || number) END)"
                 " SELECT refuse(CASE WHEN EXISTS (SELECT FROM runs WHERE number = $7[1])"
                 "  THEN '" STATE_FENCED "' ELSE '" STATE_MISSING "' END)"
                 " WHERE (SELECT count(*) FROM changed) < cardinality($7)";

static void flush_runs(struct writer *writer, struct run_writes *writes)
{
    if (!writes->runs.count)
        return;
    struct pg_value values[COLUMNS + 2] = {[COLUMNS] = pg_number(writer->node)};
    for (int i = 0; i < COLUMNS; i++) {
        bool bytes = i == NEW_PATTERN || i == NEW_SUMMARY || i == OLD_SUMMARY || i == ROW_FACTS;
        values[i] = bytes ? pg_byte_strings(&writes->columns[i]) : pg_numbers(&writes->columns[i]);
    }
    pg_send(&writer->pg, write_runs, values);
    for (int i = 0; i < COLUMNS; i++)
        pg_array_cleanup(&writes->columns[i]);
    map_cleanup(&writes->runs);
}

static void add_run(struct writer *writer, struct run_writes *writes, struct store_change *change)
{
    enum { MOST_BYTES = 64 << 20 }; // far from the server's limit for a value
    struct pg_array *columns = writes->columns;
    if (map_get_number(&writes->runs, change->run) ||
        columns[NEW_SUMMARY].bytes.size + columns[OLD_SUMMARY].bytes.size + columns[ROW_FACTS].bytes.size >
            MOST_BYTES)
        flush_runs(writer, writes);
    map_put_number(&writes->runs, change->run, change);
    bool fresh = change->pattern;
    pg_array_add_number(&columns[fresh ? NEW_RUN : OLD_RUN], change->run);
    pg_array_add_number(&columns[fresh ? NEW_STATUS : OLD_STATUS],
                        fresh || change->summary.size ? (int64_t)change->status : -1);
    pg_array_add_number(&columns[fresh ? NEW_WAKE_AT : OLD_WAKE_AT],
                        run_status_finished(change->status) ? NEVER : change->wake_at);
    pg_array_add_number(&columns[fresh ? NEW_PROGRESS : OLD_PROGRESS], change->first_seq + change->part);
    pg_array_add_bytes(&columns[fresh ? NEW_SUMMARY : OLD_SUMMARY], change->summary.data,
                       change->summary.size);
    if (fresh)
        pg_array_add_bytes(&columns[NEW_PATTERN], change->pattern, strlen(change->pattern));
    if (!change->facts.size)
        return;
    pg_array_add_number(&columns[ROW_RUN], change->run);
    pg_array_add_number(&columns[ROW_FIRST_SEQ], change->first_seq);
    pg_array_add_number(&columns[ROW_PART], change->part);
    pg_array_add_bytes(&columns[ROW_FACTS], change->facts.data, change->facts.size);
}

static bool is_followed(const struct record_change *record)
{
    return record->kind == RECORD_PATTERN || record->kind == RECORD_AGENT || record->kind == RECORD_TALLY;
}

#define INSERT_RECORD                                                                                        \
    "INSERT INTO records (kind, key, run, number, value, holder) VALUES ($1, $2, $3, $4, $5, $6)"
#define OR_UPDATE " ON CONFLICT (kind, sha256(key)) DO UPDATE SET "

static void queue_record(struct writer *writer, const struct record_change *record)
{
    static const char *const statements[] = {
        [RECORD_PUT] = INSERT_RECORD OR_UPDATE "run = $3, number = $4, value = $5, holder = $6",
        [RECORD_INSERT] = INSERT_RECORD,
        [RECORD_ADD] = INSERT_RECORD OR_UPDATE "number = records.number + $4",
        [RECORD_DELETE] = "DELETE FROM records WHERE " FORMAT_RECORD_IS,
        [RECORD_EXPIRE] = "DELETE FROM records WHERE " FORMAT_RECORD_IS " AND number <= $4",
    };
    struct pg *pg = &writer->pg;
    const struct pg_value *key = PG_VALUES(pg_number(record->kind), pg_key(record->key));
    // The lock on the one row of settings makes revisions become visible in their order.
    if (is_followed(record))
        pg_send(pg,
                "WITH next AS (UPDATE settings SET revision = revision + 1 RETURNING revision)"
                " INSERT INTO notices SELECT $1, revision, $2 FROM next" OR_UPDATE
                "revision = excluded.revision",
                key);
    pg_send(pg, statements[record->action],
            PG_VALUES(key[0], key[1], pg_number(record->run), pg_number(record->number),
                      pg_bytes(&record->value), pg_number(writer->node)));
    if (record->action == RECORD_ADD)
        pg_send(pg, "DELETE FROM records WHERE " FORMAT_RECORD_IS " AND number = 0", key);
    if (record->kind == RECORD_ESCALATION && record->action == RECORD_PUT)
        pg_send(pg,
                "UPDATE runs SET escalated_at = greatest(escalated_at + 1, " FORMAT_NOW ") WHERE number = $1",
                PG_VALUES(pg_number(record->run)));
}

// These follow the deletion of the runs' own rows, which waits for a commit that is adding to them.
static void queue_erasure_of_contents(struct pg *pg, struct pg_array *runs)
{
    static const char *const deletions[] = {
        "DELETE FROM journal WHERE run = ANY ($1)",
        "DELETE FROM blobs WHERE run = ANY ($1)",
        "DELETE FROM records WHERE run = ANY ($1) AND run <> 0",
    };
    for (size_t i = 0; i < COUNT(deletions); i++)
        pg_send(pg, deletions[i], PG_VALUES(pg_numbers(runs)));
}

static void queue_erasure(struct pg *pg, int64_t run)
{
    pg_send(pg,
            "WITH erased AS (DELETE FROM runs WHERE number = $1 AND finished_at > 0 RETURNING 1)"
            " SELECT refuse(CASE WHEN EXISTS (SELECT FROM runs WHERE number = $1 AND finished_at + 0 = 0)"
            " THEN '" STATE_UNFINISHED "' ELSE '" STATE_MISSING
            "' END) WHERE NOT EXISTS (SELECT FROM erased)",
            PG_VALUES(pg_number(run)));
    AUTO(pg_array) struct pg_array runs = {0};
    pg_array_add_number(&runs, run);
    queue_erasure_of_contents(pg, &runs);
}

static void queue_changes(struct writer *writer, struct store_change *const *changes, size_t count)
{
    struct run_writes writes = {0};
    for (size_t i = 0; i < count; i++)
        if (changes[i]->run && !changes[i]->erase)
            add_run(writer, &writes, changes[i]);
    flush_runs(writer, &writes);
    for (size_t i = 0; i < count; i++) {
        if (changes[i]->erase) {
            queue_erasure(&writer->pg, changes[i]->run);
            continue;
        }
        VECTOR_EACH(blob, &changes[i]->blobs)
            pg_send(
                &writer->pg,
                "INSERT INTO blobs VALUES ($1, $2, $3) ON CONFLICT (run, number) DO UPDATE SET bytes = $3",
                PG_VALUES(pg_number(changes[i]->run), pg_number(blob->number), pg_bytes(&blob->bytes)));
        VECTOR_EACH(record, &changes[i]->records)
            queue_record(writer, record);
    }
}

static void write_together(struct membership *member, void *context)
{
    const struct group *group = context;
    queue_changes(&member->writer, group->changes.items, group->changes.count);
}

// STORE_OK for a failure that is not a refusal.
static enum store_outcome refusal_of(const char *state)
{
    static const char *const states[] = {[STORE_DUPLICATE] = "23505",
                                         [STORE_MISSING] = STATE_MISSING,
                                         [STORE_UNFINISHED] = STATE_UNFINISHED,
                                         [STORE_FENCED] = STATE_FENCED};
    for (size_t i = STORE_DUPLICATE; i < COUNT(states); i++)
        if (text_equal(state, states[i]))
            return (enum store_outcome)i;
    return STORE_OK;
}

// A change that went through moves the savepoint past itself, so the rollback undoes only one that did not.
static void queue_trial(struct writer *writer, struct store_change *change)
{
    struct pg *pg = &writer->pg;
    queue_changes(writer, &change, 1);
    pg_send(pg, "RELEASE last", NULL);
    pg_send(pg, "SAVEPOINT last", NULL);
    pg_sync(pg);
    pg_send(pg, "ROLLBACK TO last", NULL);
    VECTOR_EACH(record, &change->records)
        if (record->action == RECORD_INSERT)
            pg_send(pg, "SELECT kind, key, run, number, value FROM records WHERE " FORMAT_RECORD_IS,
                    PG_VALUES(pg_number(record->kind), pg_key(record->key)));
    pg_sync(pg);
}

static void keep_existing(struct store_change *change, const PGresult *rows)
{
    size_t size = 0;
    const char *value = pg_get_bytes(rows, 0, 4, &size);
    change->outcome = STORE_DUPLICATE;
    change->existing = (struct record_change){.kind = (enum record_kind)pg_get_number(rows, 0, 0),
                                              .key = text_copy(PQgetvalue(rows, 0, 1)),
                                              .run = pg_get_number(rows, 0, 2),
                                              .number = pg_get_number(rows, 0, 3)};
    buffer_add(&change->existing.value, value, size);
}

// Returns false for a failure that is not a refusal.
static bool judge_trial(const struct pg *pg, struct store_change *change, size_t first, size_t end)
{
    change->outcome = STORE_OK;
    record_change_cleanup(&change->existing);
    for (size_t place = first; place < end; place++) {
        const PGresult *result = pg_result(pg, place);
        if (PQresultStatus(result) == PGRES_FATAL_ERROR) {
            if (!(change->outcome = refusal_of(PQresultErrorField(result, PG_DIAG_SQLSTATE))))
                return false;
        } else if (change->outcome && PQntuples(result) && !change->existing.key) {
            keep_existing(change, result);
        }
    }
    return true;
}

static void write_apart(struct membership *member, void *context)
{
    const struct group *group = context;
    struct pg *pg = &member->writer.pg;
    pg_send(pg, "SAVEPOINT last", NULL);
    if (!pg_wait(pg))
        return;
    AUTO(memory) size_t *places = memory_zeroed(group->changes.count + 1, sizeof *places);
    places[0] = pg->results.count;
    for (size_t i = 0; i < group->changes.count; i++) {
        queue_trial(&member->writer, group->changes.items[i]);
        places[i + 1] = pg->results.count;
    }
    pg_wait(pg);
    for (size_t i = 0; i < group->changes.count; i++)
        if (!judge_trial(pg, group->changes.items[i], places[i], places[i + 1]))
            return;
    pg_forgive(pg);
}

bool server_commit(struct backend *backend, struct store_batch *const *batches, size_t count,
                   UNUSED bool erasing, struct error *err)
{
    struct membership *member = membership_of(backend);
    struct group group = {0};
    for (size_t i = 0; i < count; i++) {
        VECTOR_EACH(change, &batches[i]->changes) {
            change->outcome = STORE_OK;
            record_change_cleanup(&change->existing);
            VECTOR_PUSH(&group.changes, change);
        }
    }
    const struct pg *pg = &member->writer.pg;
    bool done =
        term_transact(member, false, write_together, &group, err) ||
        (pg->failure && refusal_of(pg->state) && term_transact(member, true, write_apart, &group, err));
    VECTOR_FREE(&group.changes);
    return done;
}

// A run can't finish before it starts, so the candidates are the lowest numbers, and finishing needs no
// index. Returns the last run looked at, or 0 at the end of the round.
static int64_t sweep(struct writer *writer, int64_t retention)
{
    struct pg *pg = &writer->pg;
    pg_ready(pg);
    pg_send(pg, "BEGIN", NULL);
    AUTO(pg_rows)
    PGresult *rows = pg_query(
        pg,
        "WITH step AS (SELECT number FROM runs WHERE number > $1 AND number < $2 ORDER BY number LIMIT $3),"
        " erased AS (DELETE FROM runs WHERE number = ANY (ARRAY(SELECT number FROM runs r"
        "  WHERE number = ANY (ARRAY(TABLE step)) AND finished_at BETWEEN 1 AND " FORMAT_NOW " - $4 AND"
        "  NOT EXISTS (SELECT FROM records WHERE run = r.number AND run <> 0 AND kind + 0 = $5 OFFSET 0)"
        "  FOR UPDATE SKIP LOCKED)) RETURNING number)"
        " SELECT max(number) FROM step UNION ALL TABLE erased",
        PG_VALUES(pg_number(writer->swept_up_to),
                  pg_number(MAX(clock_now() - retention, 0) << RUN_NUMBER_TIME_SHIFT), pg_number(SWEEP_RUNS),
                  pg_number(retention), pg_number(RECORD_WEBHOOK)));
    AUTO(pg_array) struct pg_array runs = {0};
    for (int row = 1; row < PQntuples(rows); row++)
        pg_array_add_number(&runs, pg_get_number(rows, row, 0));
    queue_erasure_of_contents(pg, &runs);
    pg_send(pg, "COMMIT", NULL);
    if (pg_wait(pg))
        return pg_get_number(rows, 0, 0);
    log_message(LOG_WARNING, "old runs stay for now: %s", pg->failure);
    pg_disconnect(pg); // which rolls it back
    return 0;
}

// The server's own vacuuming gives the room back.
int64_t server_tidy(struct backend *backend, int64_t retention)
{
    struct writer *writer = &membership_of(backend)->writer;
    if (!retention)
        return NEVER;
    writer->swept_up_to = sweep(writer, retention);
    return writer->swept_up_to ? 0 : MIN(MAX(retention / 10, SECOND / 10), MINUTE);
}
