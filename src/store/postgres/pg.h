// A PostgreSQL connection in pipeline mode, for one thread at a time. Statements are queued and go out
// together; those up to each pg_sync() or pg_wait() are one transaction, unless they hold a BEGIN.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <libpq-fe.h>

enum { PG_MOST_VALUES = 16 };

struct pg_statement {
    const char *text;
    int count;
    Oid types[PG_MOST_VALUES];
};

// Set the first three fields and leave the others zeroed.
struct pg {
    const char *url;
    const char *settings; // SQL for each new connection, or NULL
    int64_t patience;     // the longest silence from the server before the connection is dropped; 0: any

    PGconn *connection;
    uint64_t connections; // made so far
    int64_t retry_at;
    VECTOR(struct pg_statement) statements; // in the order of first use; the first `prepared` are
    size_t prepared;
    size_t queued, syncs; // statements since the last sync, and syncs that are not yet answered
    VECTOR(PGresult *) results;
    size_t answered; // of these
    char *failure;   // the first since pg_ready() or pg_forgive()
    char state[6];   // its SQLSTATE; empty if the connection was lost, when the outcome is unknown
};

enum { PG_BYTEA = 17, PG_BIGINT = 20, PG_TEXT = 25, PG_BYTEA_ARRAY = 1001, PG_BIGINT_ARRAY = 1016 };

struct pg_value {
    Oid type;       // 0 ends a list
    int64_t number; // or the size
    const char *bytes;
};

#define PG_VALUES(...) ((const struct pg_value[]){__VA_ARGS__, {0}})

static inline struct pg_value pg_number(int64_t number)
{
    return (struct pg_value){PG_BIGINT, number, NULL};
}

static inline struct pg_value pg_bytes(const struct buffer *bytes)
{
    return (struct pg_value){PG_BYTEA, (int64_t)bytes->size, buffer_text(bytes)};
}

// Users' text is bytea, which the database's encoding and collation leave alone.
static inline struct pg_value pg_key(const char *key)
{
    return (struct pg_value){PG_BYTEA, (int64_t)strlen(key), key};
}

static inline struct pg_value pg_text(const char *text)
{
    return (struct pg_value){PG_TEXT, (int64_t)strlen(text), text};
}

// The elements of an array in the server's binary form. A zeroed one is empty.
struct pg_array {
    struct buffer bytes;
    uint32_t count;
};
void pg_array_add_number(struct pg_array *array, int64_t number);
void pg_array_add_bytes(struct pg_array *array, const char *bytes, size_t size);
// Good until the array changes.
struct pg_value pg_numbers(struct pg_array *array);
struct pg_value pg_byte_strings(struct pg_array *array);
void pg_array_cleanup(struct pg_array *array);

// A field as arrays and COPY have it: its length, and then its bytes.
void pg_field_add_number(struct buffer *out, int64_t number);
void pg_field_add_bytes(struct buffer *out, const char *bytes, size_t size);

// Begins a piece of work, outside any transaction: forgets the last one, and connects if need be.
bool pg_ready(struct pg *pg);
// Queues a statement, and returns the place of its result. `text` is a constant, whose address finds the
// prepared statement. `values` may be NULL, or more than it needs. After a failure it does nothing.
size_t pg_send(struct pg *pg, const char *text, const struct pg_value *values);
// A statement that fails takes the rest up to here with it.
void pg_sync(struct pg *pg);
// Syncs, and waits for all results. Returns whether there has been no failure.
bool pg_wait(struct pg *pg);
// Runs any number of statements with no values, while nothing is queued.
bool pg_script(struct pg *pg, const char *text);
// Feeds a COPY … FROM STDIN from `fill`, which appends bytes and returns whether it has more.
bool pg_copy(struct pg *pg, const char *text, bool (*fill)(void *context, struct buffer *out), void *context);

// Good until pg_ready(). NULL, which has no rows, if the statement was not answered.
const PGresult *pg_result(const struct pg *pg, size_t place);
// Takes the result of one statement after waiting for it: AUTO(pg_rows) PGresult *rows = pg_query(…).
PGresult *pg_query(struct pg *pg, const char *text, const struct pg_value *values);
void pg_rows_cleanup(PGresult **rows);
// An integer or boolean; 0 for NULL and past the last row.
int64_t pg_get_number(const PGresult *rows, int row, int column);
// Followed by a NUL.
const char *pg_get_bytes(const PGresult *rows, int row, int column, size_t *size);

// Takes in what the server has sent unasked. False, after closing it, if the connection has ended.
bool pg_poll(struct pg *pg);
// Forgets a failure that the server reported.
void pg_forgive(struct pg *pg);
// Reports a failure as ERR_UNAVAILABLE, "cannot `action`: why".
bool pg_check(const struct pg *pg, const char *action, struct error *err);
void pg_disconnect(struct pg *pg);
void pg_cleanup(struct pg *pg);
