// Copies a SQLite database into an empty PostgreSQL one, in one transaction.
#include "store/postgres/server.h"

#include "store/sqlite/database.h"

enum { CHUNK_BYTES = 256 << 10 };

// The runs come first.
static const struct table {
    const char *query, *copy;
} tables[] = {
#define TABLE(name, columns)                                                                                 \
    {                                                                                                        \
        "SELECT " columns " FROM " name, "COPY " name " (" columns ") FROM STDIN (FORMAT binary)"            \
    }
    TABLE("runs", "number, pattern, status, wake_at, finished_at, summary"),
    TABLE("journal", "run, first_seq, part, facts"),
    TABLE("blobs", "run, number, bytes"),
    TABLE("records", "kind, key, run, number, value"),
    {"SELECT 4, key, run, number, value FROM keys", // RECORD_IDEMPOTENCY
     "COPY records (kind, key, run, number, value) FROM STDIN (FORMAT binary)"},
};

struct source {
    struct sql *sql;
    sqlite3_stmt *rows;
    int64_t count;
    bool begun;
};

static void add_row(struct buffer *out, sqlite3_stmt *row)
{
    int columns = sqlite3_column_count(row);
    buffer_add(out, (char[]){0, (char)columns}, 2);
    for (int i = 0; i < columns; i++) {
        if (sqlite3_column_type(row, i) == SQLITE_INTEGER) {
            pg_field_add_number(out, sqlite3_column_int64(row, i));
        } else {
            size_t size = 0;
            const char *bytes = sql_bytes(row, i, &size);
            pg_field_add_bytes(out, bytes, size);
        }
    }
}

static bool fill_chunk(void *context, struct buffer *out)
{
    static const char header[19] = "PGCOPY\n\377\r\n"; // and zeros: no flags, no extension
    struct source *source = context;
    if (!source->begun)
        buffer_add(out, header, sizeof header);
    source->begun = true;
    for (; out->size < CHUNK_BYTES; source->count++) {
        if (!sql_next(source->sql, source->rows)) {
            buffer_add(out, "\377\377", 2);
            return false;
        }
        add_row(out, source->rows);
    }
    return true;
}

// The lock keeps nodes from starting until the copy is complete.
static bool check_unused(struct pg *pg, struct error *err)
{
    pg_script(pg, "LOCK settings");
    AUTO(pg_rows)
    PGresult *rows = pg_query(pg,
                              "SELECT EXISTS (TABLE runs) OR EXISTS (TABLE records),"
                              " EXISTS (SELECT FROM nodes WHERE expires_at > " FORMAT_NOW ")",
                              NULL);
    if (pg_get_number(rows, 0, 0))
        return error_set(err, ERR_CONFLICT,
                         "the PostgreSQL database holds data already; it was left as it is");
    return !pg_get_number(rows, 0, 1) ||
           error_set(err, ERR_CONFLICT, "a node is using the PostgreSQL database; stop it first");
}

// The key goes along, since run ids and callback tokens depend on it.
static bool copy_all(struct database *from, struct pg *pg, int64_t *runs, struct error *err)
{
    pg_ready(pg);
    pg_script(pg, "BEGIN");
    if (!format_prepare_schema(pg, err) || !check_unused(pg, err))
        return false;
    for (size_t i = 0; i < COUNT(tables); i++) {
        AUTO(sql_rows) sqlite3_stmt *rows = sql_query(&from->writer, tables[i].query, NULL);
        struct source source = {.sql = &from->writer, .rows = rows};
        pg_copy(pg, tables[i].copy, fill_chunk, &source);
        if (!i)
            *runs = source.count;
    }
    if (!sql_check(&from->writer, "read the SQLite database", err))
        return false;
    pg_send(pg, "UPDATE settings SET key = $1",
            PG_VALUES({PG_BYTEA, STORE_KEY_SIZE, (char *)from->backend.key}));
    pg_wait(pg);
    pg_script(pg, "ANALYZE runs, journal, blobs, records; SET LOCAL synchronous_commit = on; COMMIT");
    return pg_check(pg, "write to the PostgreSQL database", err);
}

bool postgres_import(struct backend *from, const char *url, int64_t *runs, struct error *err)
{
    AUTO(pg) struct pg pg = {.url = url};
    return copy_all(database_of(from), &pg, runs, err);
}
