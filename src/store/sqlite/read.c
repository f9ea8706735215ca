// Reads, each reader on a connection of its own.
#include "store/sqlite/database.h"

#include "base/text.h"
#include "store/sqlite/format.h"

#define SELECT_RUN "SELECT number, pattern, status, wake_at, summary FROM runs"
#define SELECT_RECORD "SELECT key, run, number, value FROM records"

// The distinct patterns and then NULL, at one seek each.
#define WITH_PATTERNS                                                                                        \
    "WITH RECURSIVE patterns (name) AS (SELECT min(pattern) FROM runs UNION ALL"                             \
    " SELECT (SELECT min(pattern) FROM runs WHERE pattern > name) FROM patterns WHERE name IS NOT NULL) "

struct connection {
    struct reader reader;
    struct sql sql;
    const struct database *database;
};

static struct connection *connection_of(struct reader *reader)
{
    return CONTAINER_OF(reader, struct connection, reader);
}

static struct sql *sql_of(struct reader *reader)
{
    return &connection_of(reader)->sql;
}

static bool visit_run(sqlite3_stmt *rows, run_visitor *visit, void *context)
{
    struct stored_run run = {.number = sqlite3_column_int64(rows, 0),
                             .pattern = sql_text(rows, 1),
                             .status = (enum run_status)sqlite3_column_int(rows, 2),
                             .wake_at = sqlite3_column_int64(rows, 3)};
    run.summary = sql_bytes(rows, 4, &run.summary_size);
    return visit(context, &run);
}

static bool read_run(struct reader *reader, int64_t number, run_visitor *visit, void *context)
{
    struct sql *sql = sql_of(reader);
    AUTO(sql_rows)
    sqlite3_stmt *rows = sql_query(sql, SELECT_RUN " WHERE number = ?1", SQL_VALUES(SQL_INT(number)));
    if (!sql_next(sql, rows))
        return false;
    if (visit)
        visit_run(rows, visit, context);
    return true;
}

// Returns whether the visitor wants more.
static bool visit_range(struct sql *sql, int64_t from, int64_t below, size_t limit, run_visitor *visit,
                        void *context)
{
    AUTO(sql_rows)
    sqlite3_stmt *rows = sql_query(sql, SELECT_RUN " WHERE number >= ?1 AND number < ?2 ORDER BY number DESC",
                                   SQL_VALUES(SQL_INT(from), SQL_INT(below)));
    for (size_t i = 0; i < limit && sql_next(sql, rows); i++)
        if (!visit_run(rows, visit, context))
            return false;
    return true;
}

// The runs of one pattern and status, which lie together in the index. A filtered list merges such lanes.
struct lane {
    char *pattern;
    int status;
    int64_t next; // its highest run that is not listed yet, or 0
};

struct merge {
    struct sql *sql;
    const struct run_filter *filter;
    VECTOR(struct lane) lanes;
};

static int64_t seek_below(const struct merge *merge, const char *pattern, int status, int64_t below)
{
    return sql_number(
        merge->sql,
        "SELECT number FROM runs INDEXED BY runs_listed WHERE pattern = ?1 AND status = ?2"
        " AND number >= ?3 AND number < ?4 ORDER BY number DESC LIMIT 1",
        SQL_VALUES(SQL_TEXT(pattern), SQL_INT(status), SQL_INT(merge->filter->from), SQL_INT(below)), 0);
}

static void add_lanes(struct merge *merge, const char *pattern)
{
    for (int status = 0; status < RUN_STATUSES; status++) {
        if (merge->filter->status >= 0 && status != merge->filter->status)
            continue;
        int64_t next = seek_below(merge, pattern, status, merge->filter->below);
        if (next)
            VECTOR_PUSH(&merge->lanes, (struct lane){text_copy(pattern), status, next});
    }
}

static void add_all_lanes(struct merge *merge)
{
    AUTO(sql_rows)
    sqlite3_stmt *rows =
        sql_query(merge->sql, WITH_PATTERNS "SELECT name FROM patterns WHERE name IS NOT NULL", NULL);
    while (sql_next(merge->sql, rows))
        add_lanes(merge, sql_text(rows, 0));
}

static int64_t take_highest(struct merge *merge)
{
    int64_t highest = 0;
    VECTOR_EACH(lane, &merge->lanes)
        highest = MAX(highest, lane->next);
    VECTOR_EACH(lane, &merge->lanes)
        if (highest && lane->next == highest)
            lane->next = seek_below(merge, lane->pattern, lane->status, highest);
    return highest;
}

static void read_runs(struct reader *reader, const struct run_filter *filter, run_visitor *visit,
                      void *context)
{
    struct merge merge = {.sql = sql_of(reader), .filter = filter};
    if (!filter->patterns && filter->status < 0) {
        visit_range(merge.sql, filter->from, filter->below, filter->limit, visit, context);
        return;
    }
    if (!filter->patterns)
        add_all_lanes(&merge);
    for (size_t i = 0; filter->patterns && i < filter->pattern_count; i++)
        add_lanes(&merge, filter->patterns[i]);
    for (size_t i = 0; i < filter->limit; i++) {
        int64_t number = take_highest(&merge);
        if (!number || !visit_range(merge.sql, number, number + 1, 1, visit, context))
            break;
    }
    VECTOR_EACH(lane, &merge.lanes)
        free(lane->pattern);
    VECTOR_FREE(&merge.lanes);
}

static int64_t read_last_run(struct reader *reader)
{
    return sql_number(sql_of(reader), "SELECT number FROM runs ORDER BY number DESC LIMIT 1", NULL, 0);
}

// Returns whether the visitor wants more.
static bool visit_due(struct sql *sql, const char *query, int64_t value, due_visitor *visit, void *context)
{
    AUTO(sql_rows) sqlite3_stmt *rows = sql_query(sql, query, SQL_VALUES(SQL_INT(value)));
    while (sql_next(sql, rows))
        if (!visit(context, sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)))
            return false;
    return true;
}

static void read_due(struct reader *reader, int64_t from, due_visitor *visit, void *context)
{
    static const char at_once[] =
        WITH_PATTERNS "SELECT number, 0 FROM patterns CROSS JOIN runs INDEXED BY runs_listed"
                      " WHERE pattern = name AND status < ?1 AND wake_at <= 0 ORDER BY number";
    // Of two lower bounds, SQLite seeks to the first.
    static const char timed[] = "SELECT number, wake_at FROM runs INDEXED BY runs_timed"
                                " WHERE wake_at >= ?1 AND " FORMAT_TIMED " ORDER BY wake_at, number";
    if (from > 0 || visit_due(sql_of(reader), at_once, RUN_COMPLETED, visit, context))
        visit_due(sql_of(reader), timed, from, visit, context);
}

static void read_journal(struct reader *reader, int64_t run, int64_t from_seq, row_visitor *visit,
                         void *context)
{
    struct sql *sql = sql_of(reader);
    const struct sql_value *wanted = SQL_VALUES(SQL_INT(run), SQL_INT(from_seq));
    int64_t first_seq = INT64_MIN;
    int64_t part = INT64_MIN;
    if (from_seq) {
        AUTO(sql_rows)
        sqlite3_stmt *start =
            sql_query(sql,
                      "SELECT first_seq, part FROM journal WHERE run = ?1 AND first_seq <= ?2"
                      " ORDER BY first_seq DESC, part DESC LIMIT 1",
                      wanted);
        if (sql_next(sql, start)) {
            first_seq = sqlite3_column_int64(start, 0);
            part = sqlite3_column_int64(start, 1);
        }
    }
    AUTO(sql_rows)
    sqlite3_stmt *rows = sql_query(sql,
                                   "SELECT first_seq, part, facts FROM journal WHERE run = ?1"
                                   " AND (first_seq, part) >= (?2, ?3) ORDER BY first_seq, part",
                                   SQL_VALUES(SQL_INT(run), SQL_INT(first_seq), SQL_INT(part)));
    while (sql_next(sql, rows)) {
        size_t size = 0;
        const char *facts = sql_bytes(rows, 2, &size);
        if (!visit(context, sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1), facts, size))
            break;
    }
}

static bool read_blob(struct reader *reader, int64_t run, int64_t number, struct buffer *out)
{
    struct sql *sql = sql_of(reader);
    AUTO(sql_rows)
    sqlite3_stmt *rows = sql_query(sql, "SELECT bytes FROM blobs WHERE run = ?1 AND number = ?2",
                                   SQL_VALUES(SQL_INT(run), SQL_INT(number)));
    if (!sql_next(sql, rows))
        return false;
    size_t size = 0;
    const char *bytes = sql_bytes(rows, 0, &size);
    buffer_add(out, bytes, size);
    return true;
}

// Returns whether there was any.
static bool visit_records(struct sql *sql, const char *query, const struct sql_value *values,
                          record_visitor *visit, void *context)
{
    AUTO(sql_rows) sqlite3_stmt *rows = sql_query(sql, query, values);
    bool found = false;
    while (sql_next(sql, rows)) {
        found = true;
        struct stored_record record = {.key = sql_text(rows, 0),
                                       .run = sqlite3_column_int64(rows, 1),
                                       .number = sqlite3_column_int64(rows, 2)};
        record.value = sql_bytes(rows, 3, &record.size);
        if (!visit || !visit(context, &record))
            break;
    }
    return found;
}

bool database_read_record(const struct database *database, struct sql *sql, enum record_kind kind,
                          const char *key, record_visitor *visit, void *context)
{
    if (kind != RECORD_IDEMPOTENCY)
        return visit_records(sql, SELECT_RECORD " WHERE kind = ?1 AND key = ?2",
                             SQL_VALUES(SQL_INT(kind), SQL_TEXT(key)), visit, context);
    int64_t run = keys_find(database->keys, sql, key);
    return run && visit_records(sql, "SELECT key, run, number, value FROM keys WHERE run = ?1",
                                SQL_VALUES(SQL_INT(run)), visit, context);
}

static bool read_record(struct reader *reader, enum record_kind kind, const char *key, record_visitor *visit,
                        void *context)
{
    return database_read_record(connection_of(reader)->database, sql_of(reader), kind, key, visit, context);
}

static void read_records(struct reader *reader, enum record_kind kind, int64_t run, record_visitor *visit,
                         void *context)
{
    static const char all[] = SELECT_RECORD " WHERE kind = ?1 ORDER BY key";
    static const char of_run[] =
        SELECT_RECORD " INDEXED BY records_of_run WHERE kind = ?1 AND run = ?2 AND run != 0 ORDER BY key";
    visit_records(sql_of(reader), run ? of_run : all, SQL_VALUES(SQL_INT(kind), SQL_INT(run)), visit,
                  context);
}

static void read_escalations(struct reader *reader, const char *after, record_visitor *visit, void *context)
{
    visit_records(sql_of(reader), SELECT_RECORD " WHERE kind = ?1 AND key > ?2 ORDER BY key",
                  SQL_VALUES(SQL_INT(RECORD_ESCALATION), SQL_TEXT(after)), visit, context);
}

static void begin(struct reader *reader)
{
    wal_read_begin(connection_of(reader)->database->wal);
    sql_run(sql_of(reader), "BEGIN", NULL);
}

static bool end(struct reader *reader, struct error *err)
{
    bool done = sql_end(sql_of(reader), "read the database", err);
    wal_read_end(connection_of(reader)->database->wal);
    return done;
}

static void close_reader(struct reader *reader)
{
    sql_cleanup(sql_of(reader));
    free(connection_of(reader));
}

static const struct reader_operations operations = {
    .begin = begin,
    .end = end,
    .close = close_reader,
    .run = read_run,
    .runs = read_runs,
    .last_run = read_last_run,
    .due = read_due,
    .journal = read_journal,
    .blob = read_blob,
    .record = read_record,
    .records = read_records,
    .escalations = read_escalations,
};

struct reader *database_open_reader(struct backend *backend, struct error *err)
{
    struct database *database = database_of(backend);
    struct connection *connection = NEW(struct connection, .reader = {&operations}, .database = database);
    sql_open(&connection->sql, database->path, database->vfs->zName);
    // Any commit empties a reader's cache, so a large one is of no use. The first read opens the log, which
    // is better done now than when descriptors have run out.
    sql_script(&connection->sql,
               "PRAGMA query_only = ON; PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY;"
               "SELECT 1 FROM settings");
    if (sql_check(&connection->sql, "open the database", err))
        return &connection->reader;
    close_reader(&connection->reader);
    return NULL;
}
