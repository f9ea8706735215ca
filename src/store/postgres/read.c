// Reads, each reader on a connection of its own. Long results are fetched a page at a time.
#include "store/postgres/server.h"

#define SELECT_RUN "SELECT number, pattern, status, wake_at, summary FROM runs"
#define SELECT_RECORD "SELECT key, run, number, value FROM records"

enum { PAGE_ROWS = 128 };

struct connection {
    struct reader reader;
    struct membership *member;
    struct pg pg;
};

static struct connection *connection_of(struct reader *reader)
{
    return CONTAINER_OF(reader, struct connection, reader);
}

static PGresult *query(struct reader *reader, const char *text, const struct pg_value *values)
{
    return pg_query(&connection_of(reader)->pg, text, values);
}

static bool visit_run(const PGresult *rows, int row, run_visitor *visit, void *context)
{
    struct stored_run run = {.number = pg_get_number(rows, row, 0),
                             .pattern = PQgetvalue(rows, row, 1),
                             .status = (enum run_status)pg_get_number(rows, row, 2),
                             .wake_at = pg_get_number(rows, row, 3)};
    run.summary = pg_get_bytes(rows, row, 4, &run.summary_size);
    return visit(context, &run);
}

static bool read_run(struct reader *reader, int64_t number, run_visitor *visit, void *context)
{
    AUTO(pg_rows)
    PGresult *rows = query(reader, SELECT_RUN " WHERE number = $1", PG_VALUES(pg_number(number)));
    if (PQntuples(rows) && visit)
        visit_run(rows, 0, visit, context);
    return PQntuples(rows);
}

// The runs of one pattern and status lie together in an index, and a filtered list merges such lanes.
#define FROM_LANES(patterns)                                                                                 \
    SELECT_RUN " WHERE number = ANY (ARRAY(SELECT lane.number FROM " patterns                                \
               " p (name), generate_series($4, $5) s (state), LATERAL (SELECT number FROM runs"              \
               " WHERE pattern = name AND status = state AND number + 0 >= $1 AND number + 0 < $2"           \
               " ORDER BY number + 0 DESC LIMIT $3) lane ORDER BY 1 DESC LIMIT $3)) ORDER BY number DESC"

static PGresult *query_runs(struct reader *reader, const struct run_filter *filter, int64_t below,
                            size_t limit)
{
    static const char all[] = SELECT_RUN " WHERE number >= $1 AND number < $2 ORDER BY number DESC LIMIT $3";
    static const char named[] = FROM_LANES("(SELECT DISTINCT unnest($6))");
    // The distinct patterns and then NULL, at one seek each.
    static const char unnamed[] =
        "WITH RECURSIVE patterns (name) AS ((SELECT pattern FROM runs ORDER BY 1 LIMIT 1) UNION ALL"
        " SELECT (SELECT pattern FROM runs WHERE pattern > name ORDER BY 1 LIMIT 1) FROM patterns"
        " WHERE name IS NOT NULL) " FROM_LANES("patterns");
    AUTO(pg_array) struct pg_array patterns = {0};
    for (size_t i = 0; filter->patterns && i < filter->pattern_count; i++)
        pg_array_add_bytes(&patterns, filter->patterns[i], strlen(filter->patterns[i]));
    bool any = filter->status < 0;
    return query(reader,
                 filter->patterns ? named
                 : any            ? all
                                  : unnamed,
                 PG_VALUES(pg_number(filter->from), pg_number(below), pg_number((int64_t)limit),
                           pg_number(any ? 0 : filter->status),
                           pg_number(any ? RUN_STATUSES - 1 : filter->status), pg_byte_strings(&patterns)));
}

static void read_runs(struct reader *reader, const struct run_filter *filter, run_visitor *visit,
                      void *context)
{
    int64_t below = filter->below;
    for (size_t left = filter->limit; left; left -= MIN(left, PAGE_ROWS)) {
        AUTO(pg_rows) PGresult *rows = query_runs(reader, filter, below, MIN(left, PAGE_ROWS));
        for (int row = 0; row < PQntuples(rows); row++)
            if (!visit_run(rows, row, visit, context))
                return;
        if (PQntuples(rows) < PAGE_ROWS)
            return;
        below = pg_get_number(rows, PAGE_ROWS - 1, 0);
    }
}

static int64_t read_last_run(struct reader *reader)
{
    AUTO(pg_rows) PGresult *rows = query(reader, "SELECT max(number) FROM runs", NULL);
    return pg_get_number(rows, 0, 0);
}

// Nodes find their due runs through membership_lease(), so this has no index of its own.
static void read_due(struct reader *reader, int64_t from, due_visitor *visit, void *context)
{
    AUTO(pg_rows)
    PGresult *rows = query(reader,
                           "SELECT number, wake_at FROM runs WHERE " FORMAT_UNFINISHED
                           " AND wake_at >= $1 AND wake_at < $2 ORDER BY wake_at, number",
                           PG_VALUES(pg_number(from), pg_number(NEVER)));
    for (int row = 0; row < PQntuples(rows); row++)
        if (!visit(context, pg_get_number(rows, row, 0), pg_get_number(rows, row, 1)))
            return;
}

static void read_journal(struct reader *reader, int64_t run, int64_t from_seq, row_visitor *visit,
                         void *context)
{
    int64_t first_seq = INT64_MIN;
    int64_t part = INT64_MIN;
    if (from_seq) {
        AUTO(pg_rows)
        PGresult *start = query(reader,
                                "SELECT first_seq, part FROM journal WHERE run = $1 AND first_seq <= $2"
                                " ORDER BY first_seq DESC, part DESC LIMIT 1",
                                PG_VALUES(pg_number(run), pg_number(from_seq)));
        if (PQntuples(start)) {
            first_seq = pg_get_number(start, 0, 0);
            part = pg_get_number(start, 0, 1);
        }
    }
    // A reader of events often wants only the first few rows, so the pages start small.
    for (int limit = PAGE_ROWS / 16;; limit = MIN(2 * limit, PAGE_ROWS), part++) {
        AUTO(pg_rows)
        PGresult *rows =
            query(reader,
                  "SELECT first_seq, part, facts FROM journal WHERE run = $1 AND first_seq >= $2"
                  " AND (first_seq > $2 OR part >= $3) ORDER BY first_seq, part LIMIT $4",
                  PG_VALUES(pg_number(run), pg_number(first_seq), pg_number(part), pg_number(limit)));
        int count = PQntuples(rows);
        for (int row = 0; row < count; row++) {
            size_t size = 0;
            const char *facts = pg_get_bytes(rows, row, 2, &size);
            first_seq = pg_get_number(rows, row, 0);
            part = pg_get_number(rows, row, 1);
            if (!visit(context, first_seq, part, facts, size))
                return;
        }
        if (count < limit)
            return;
    }
}

static bool read_blob(struct reader *reader, int64_t run, int64_t number, struct buffer *out)
{
    AUTO(pg_rows)
    PGresult *rows = query(reader, "SELECT bytes FROM blobs WHERE run = $1 AND number = $2",
                           PG_VALUES(pg_number(run), pg_number(number)));
    if (PQntuples(rows))
        buffer_add(out, PQgetvalue(rows, 0, 0), (size_t)PQgetlength(rows, 0, 0));
    return PQntuples(rows);
}

struct stored_record server_record(const PGresult *rows, int row)
{
    struct stored_record record = {.key = PQgetvalue(rows, row, 0),
                                   .run = pg_get_number(rows, row, 1),
                                   .number = pg_get_number(rows, row, 2)};
    if (!PQgetisnull(rows, row, 3))
        record.value = pg_get_bytes(rows, row, 3, &record.size);
    return record;
}

// Returns whether there was any.
static bool visit_records(struct reader *reader, const char *text, const struct pg_value *values,
                          record_visitor *visit, void *context)
{
    AUTO(pg_rows) PGresult *rows = query(reader, text, values);
    for (int row = 0; visit && row < PQntuples(rows); row++) {
        struct stored_record record = server_record(rows, row);
        if (!visit(context, &record))
            break;
    }
    return PQntuples(rows);
}

static bool read_record(struct reader *reader, enum record_kind kind, const char *key, record_visitor *visit,
                        void *context)
{
    return visit_records(reader, SELECT_RECORD " WHERE " FORMAT_RECORD_IS,
                         PG_VALUES(pg_number(kind), pg_key(key)), visit, context);
}

static void read_records(struct reader *reader, enum record_kind kind, int64_t run, record_visitor *visit,
                         void *context)
{
    static const char all[] = SELECT_RECORD " WHERE kind = $1 ORDER BY key";
    static const char of_run[] = SELECT_RECORD " WHERE run = $2 AND run <> 0 AND kind + 0 = $1 ORDER BY key";
    visit_records(reader, run ? of_run : all, PG_VALUES(pg_number(kind), pg_number(run)), visit, context);
}

static void read_escalations(struct reader *reader, const char *after, record_visitor *visit, void *context)
{
    AUTO(buffer) struct buffer last = {0};
    buffer_add_text(&last, after);
    for (int count = PAGE_ROWS; count == PAGE_ROWS;) {
        AUTO(pg_rows)
        PGresult *rows =
            query(reader, SELECT_RECORD " WHERE " FORMAT_ESCALATION " AND key > $1 ORDER BY key LIMIT $2",
                  PG_VALUES(pg_key(buffer_text(&last)), pg_number(PAGE_ROWS)));
        count = PQntuples(rows);
        for (int row = 0; row < count; row++) {
            struct stored_record record = server_record(rows, row);
            if (!visit(context, &record))
                return;
            buffer_truncate(&last, 0);
            buffer_add_text(&last, record.key);
        }
    }
}

// The BEGIN travels with the first read.
static void begin(struct reader *reader)
{
    struct connection *connection = connection_of(reader);
    connection->pg.patience = membership_patience(connection->member);
    pg_ready(&connection->pg);
    pg_send(&connection->pg, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NULL);
}

// Nothing depends on the end of a snapshot, so it is not waited for.
static bool end(struct reader *reader, struct error *err)
{
    struct pg *pg = &connection_of(reader)->pg;
    pg_send(pg, "COMMIT", NULL);
    pg_sync(pg);
    if (pg->failure)
        pg_disconnect(pg);
    return pg_check(pg, "read the database", err);
}

static void close_reader(struct reader *reader)
{
    pg_cleanup(&connection_of(reader)->pg);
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

// It connects when it is first used. The timeout keeps a paused node's snapshot from holding up vacuuming.
struct reader *server_open_reader(struct backend *backend, UNUSED struct error *err)
{
    struct membership *member = membership_of(backend);
    return &NEW(struct connection, .reader = {&operations}, .member = member,
                .pg = {.url = member->url, .settings = "SET idle_in_transaction_session_timeout = '5min'"})
                ->reader;
}
