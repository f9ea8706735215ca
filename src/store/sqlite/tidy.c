// Erases runs past their retention and gives free pages back, in steps short enough to go between commits.
#include "store/sqlite/database.h"

#include "os/clock.h"
#include "os/log.h"

enum { STEP_RUNS = 500, STEP_MS = 10 };

struct step {
    int64_t finished_before; // 0: there is no retention
    int64_t swept_up_to;
    bool vacuuming;
};

// A run can't finish before it starts, so the candidates are the lowest numbers, and finishing needs no
// index. Returns the last run looked at, or 0 at the end of the round.
static int64_t sweep(struct database *database, int64_t finished_before)
{
    struct sql *sql = &database->writer;
    int64_t run = database->swept_up_to;
    int64_t started = clock_now();
    for (int i = 0; i < STEP_RUNS && (!i || clock_now() - started < STEP_MS); i++) {
        sqlite3_stmt *rows =
            sql_query(sql,
                      "SELECT number, finished_at BETWEEN 1 AND ?3 AND NOT EXISTS"
                      " (SELECT 1 FROM records INDEXED BY records_of_run WHERE run = runs.number AND run != "
                      "0 AND kind = ?4)"
                      " FROM runs WHERE number > ?1 AND number < ?2 ORDER BY number LIMIT 1",
                      SQL_VALUES(SQL_INT(run), SQL_INT(finished_before << RUN_NUMBER_TIME_SHIFT),
                                 SQL_INT(finished_before), SQL_INT(RECORD_WEBHOOK)));
        run = sql_next(sql, rows) ? sqlite3_column_int64(rows, 0) : 0;
        bool expired = run && sqlite3_column_int(rows, 1);
        sql_rows_cleanup(&rows);
        if (!run)
            break;
        if (expired)
            database_erase_run(database, run);
    }
    return run;
}

static int64_t free_pages(struct sql *sql)
{
    return sql_number(sql, "PRAGMA freelist_count", NULL, 0);
}

static void take_step(struct database *database, void *context)
{
    struct step *step = context;
    struct sql *sql = &database->writer;
    step->swept_up_to =
        step->finished_before > 0 && !database->vacuuming ? sweep(database, step->finished_before) : 0;
    // During a round, new runs get the free pages first.
    int64_t before = step->swept_up_to ? 0 : free_pages(sql);
    if (before) {
        sql_script(sql, "PRAGMA incremental_vacuum(256)");
        database->has_traces = true; // the file is cut when the log is emptied
    }
    int64_t left = before ? free_pages(sql) : 0;
    step->vacuuming = left && left < before;
}

int64_t database_tidy(struct backend *backend, int64_t retention)
{
    struct database *database = database_of(backend);
    struct step step = {.finished_before = retention ? clock_now() - retention : 0};
    AUTO(error) struct error err = {0};
    bool done = database_free_room(database, take_step, &step, &err);
    if (done)
        database->swept_up_to = step.swept_up_to;
    else
        log_message(LOG_WARNING, "old runs and free pages stay for now: %s", err.message);
    database->vacuuming = done && step.vacuuming;
    bool more = done && (step.swept_up_to || step.vacuuming);
    bool clean = more || database_remove_traces(database);
    database_fill_reserve(database);
    if (more)
        return 0;
    if (!done)
        return MINUTE;
    if (!clean)
        return SECOND;
    return retention ? MIN(MAX(retention / 10, SECOND / 10), MINUTE) : NEVER;
}
