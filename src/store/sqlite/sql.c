// A SQLite connection that keeps its statements prepared and remembers its first failure.
#include "store/sqlite/sql.h"

#include "base/text.h"

void sql_open(struct sql *sql, const char *path, const char *vfs)
{
    if (sql_note(sql, sqlite3_open_v2(path, &sql->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, vfs))) {
        sqlite3_busy_timeout(sql->db, SQL_BUSY_TIMEOUT_MS);
        sqlite3_db_config(sql->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    }
}

void sql_cleanup(struct sql *sql)
{
    VECTOR_EACH(statement, &sql->statements)
        sqlite3_finalize(statement->prepared);
    VECTOR_FREE(&sql->statements);
    sqlite3_close(STEAL(sql->db));
    free(STEAL(sql->failure));
}

bool sql_note(struct sql *sql, int code)
{
    if (!sql->failure && code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE) {
        int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(sql->db) : 0;
        const char *message =
            sqlite3_errcode(sql->db) == code ? sqlite3_errmsg(sql->db) : sqlite3_errstr(code);
        sql->failure = cause ? text_format("%s (%s)", message, strerror(cause)) : text_copy(message);
    }
    return !sql->failure;
}

bool sql_check(struct sql *sql, const char *action, struct error *err)
{
    AUTO(text) char *failure = STEAL(sql->failure);
    return !failure || error_set(err, ERR_UNAVAILABLE, "cannot %s: %s", action, failure);
}

void sql_script(struct sql *sql, const char *text)
{
    if (!sql->failure)
        sql_note(sql, sqlite3_exec(sql->db, text, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct sql *sql, const char *text)
{
    VECTOR_EACH(statement, &sql->statements)
        if (statement->text == text)
            return statement->prepared;
    sqlite3_stmt *prepared = NULL;
    if (sql_note(sql, sqlite3_prepare_v3(sql->db, text, -1, SQLITE_PREPARE_PERSISTENT, &prepared, NULL)))
        VECTOR_PUSH(&sql->statements, (struct sql_statement){text, prepared});
    return prepared;
}

static int bind_value(sqlite3_stmt *rows, int place, const struct sql_value *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(rows, place, value->number);
    case SQLITE_TEXT:
        return sqlite3_bind_text(rows, place, value->bytes, -1, SQLITE_STATIC);
    default:
        return sqlite3_bind_blob64(rows, place, value->bytes, (sqlite3_uint64)value->number, SQLITE_STATIC);
    }
}

sqlite3_stmt *sql_query(struct sql *sql, const char *text, const struct sql_value *values)
{
    sqlite3_stmt *rows = sql->failure ? NULL : prepare(sql, text);
    int count = rows && values ? sqlite3_bind_parameter_count(rows) : 0;
    for (int i = 0; i < count && values[i].type; i++)
        sql_note(sql, bind_value(rows, i + 1, &values[i]));
    return rows;
}

bool sql_next(struct sql *sql, sqlite3_stmt *rows)
{
    if (sql->failure)
        return false;
    int code = sqlite3_step(rows);
    return sql_note(sql, code) && code == SQLITE_ROW;
}

void sql_rows_cleanup(sqlite3_stmt **rows)
{
    sqlite3_reset(*rows);
}

const char *sql_bytes(sqlite3_stmt *rows, int column, size_t *size)
{
    const char *bytes = sqlite3_column_blob(rows, column);
    *size = (size_t)sqlite3_column_bytes(rows, column);
    return *size ? bytes : "";
}

const char *sql_text(sqlite3_stmt *rows, int column)
{
    return memory_check((void *)sqlite3_column_text(rows, column));
}

bool sql_run(struct sql *sql, const char *text, const struct sql_value *values)
{
    AUTO(sql_rows) sqlite3_stmt *rows = sql_query(sql, text, values);
    sql_next(sql, rows);
    return !sql->failure && sqlite3_changes(sql->db) > 0;
}

int64_t sql_number(struct sql *sql, const char *text, const struct sql_value *values, int64_t absent)
{
    AUTO(sql_rows) sqlite3_stmt *rows = sql_query(sql, text, values);
    return sql_next(sql, rows) ? sqlite3_column_int64(rows, 0) : absent;
}

bool sql_end(struct sql *sql, const char *action, struct error *err)
{
    sql_run(sql, "COMMIT", NULL);
    if (sql->failure && sql->db && !sqlite3_get_autocommit(sql->db))
        sqlite3_exec(sql->db, "ROLLBACK", NULL, NULL, NULL);
    return sql_check(sql, action, err);
}
