// A SQLite connection that keeps its statements prepared and remembers its first failure. After a failure,
// statements do nothing and find nothing until sql_check() has reported it.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sqlite3.h>

enum { SQL_BUSY_TIMEOUT_MS = 5000 };

struct sql_statement {
    const char *text;
    sqlite3_stmt *prepared;
};

struct sql {
    sqlite3 *db;
    VECTOR(struct sql_statement) statements;
    char *failure;
};

struct sql_value {
    int type;       // 0 ends a list
    int64_t number; // or the size
    const char *bytes;
};

#define SQL_INT(value)                                                                                       \
    {                                                                                                        \
        SQLITE_INTEGER, (value), NULL                                                                        \
    }
#define SQL_TEXT(text)                                                                                       \
    {                                                                                                        \
        SQLITE_TEXT, 0, (text)                                                                               \
    }
#define SQL_BYTES(buffer)                                                                                    \
    {                                                                                                        \
        SQLITE_BLOB, (int64_t)(buffer)->size, buffer_text(buffer)                                            \
    }
#define SQL_VALUES(...) ((const struct sql_value[]){__VA_ARGS__, {0}})

// `path` is absolute, so that SQLite can't take it for a URI. `vfs` may be NULL. It is closed in any case.
void sql_open(struct sql *sql, const char *path, const char *vfs);
void sql_cleanup(struct sql *sql);

// Notes a failure unless `code` is a success. Returns whether there has been none.
bool sql_note(struct sql *sql, int code);
// Reports a failure as ERR_UNAVAILABLE, "cannot `action`: why", and forgets it.
bool sql_check(struct sql *sql, const char *action, struct error *err);

// Runs statements that are not worth keeping.
void sql_script(struct sql *sql, const char *text);

// In the rest, `text` is a constant, whose address finds the prepared statement. `values` may be NULL or more
// than it needs; what they point to must last as long as the rows: AUTO(sql_rows) sqlite3_stmt *rows =
// sql_query(…).
sqlite3_stmt *sql_query(struct sql *sql, const char *text, const struct sql_value *values);
bool sql_next(struct sql *sql, sqlite3_stmt *rows);
void sql_rows_cleanup(sqlite3_stmt **rows);
// A column's bytes; never NULL.
const char *sql_bytes(sqlite3_stmt *rows, int column, size_t *size);
const char *sql_text(sqlite3_stmt *rows, int column);

// Returns whether an INSERT, UPDATE or DELETE changed a row.
bool sql_run(struct sql *sql, const char *text, const struct sql_value *values);
// The first column of the first row, or `absent`.
int64_t sql_number(struct sql *sql, const char *text, const struct sql_value *values, int64_t absent);

// Ends a transaction: commits it or, after a failure, rolls it back. Then as sql_check().
bool sql_end(struct sql *sql, const char *action, struct error *err);
