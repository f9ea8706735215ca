// A PostgreSQL connection in pipeline mode.
#include "store/postgres/pg.h"

#include "base/text.h"
#include "os/clock.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>

// For a moment after a connection has failed, work fails at once, so that it can't pile up behind attempts.
enum { RETRY_MS = 100, NAME_SIZE = 24 };

// Every statement here is written for an index. A plan that is cached while a table is still small must not
// scan it once it has grown.
static const char common_settings[] =
    "SET search_path = convene; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;"
    "SET enable_bitmapscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0;"
    "SET default_transaction_isolation = 'read committed'; SET statement_timeout = 0; SET lock_timeout = 0";

static void note_failure(struct pg *pg, const char *message, const char *state)
{
    if (pg->failure && *state)
        return;
    if (!pg->failure)
        pg->failure = text_copy_sized(message, strcspn(message, "\n"));
    (void)snprintf(pg->state, sizeof pg->state, "%s", state);
}

void pg_disconnect(struct pg *pg)
{
    PQfinish(STEAL(pg->connection));
    pg->prepared = pg->queued = pg->syncs = 0;
}

// Without a message, it is libpq's.
static bool lose_connection(struct pg *pg, const char *message)
{
    note_failure(pg, message ? message : PQerrorMessage(pg->connection), "");
    pg_disconnect(pg);
    return false;
}

static void note_result(struct pg *pg, const PGresult *result)
{
    if (PQresultStatus(result) != PGRES_FATAL_ERROR)
        return;
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    // After anything worse than an ERROR the server hangs up, and it may have committed first.
    if (message && state && text_equal(PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED), "ERROR"))
        note_failure(pg, message, state);
    else
        lose_connection(pg, message ? message : PQresultErrorMessage(result));
}

// Sends and receives until PQgetResult() would not block.
static bool await_result(struct pg *pg)
{
    while (pg->connection) {
        int unsent = PQflush(pg->connection);
        if (unsent < 0 || PQstatus(pg->connection) != CONNECTION_OK)
            return lose_connection(pg, NULL);
        if (!PQisBusy(pg->connection))
            return true;
        struct pollfd socket = {PQsocket(pg->connection), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        int ready = poll(&socket, 1, pg->patience ? (int)MIN(pg->patience, INT32_MAX) : -1);
        if (ready == 0 || (ready < 0 && errno != EINTR)) {
            pg->retry_at = clock_elapsed() + RETRY_MS;
            return lose_connection(pg, "the server does not answer");
        }
        if (!PQconsumeInput(pg->connection))
            return lose_connection(pg, NULL);
    }
    return false;
}

void pg_sync(struct pg *pg)
{
    if (!pg->connection || !pg->queued)
        return;
    pg->queued = 0;
    pg->syncs++;
    if (!PQpipelineSync(pg->connection))
        lose_connection(pg, NULL);
}

// Results take the places that were kept for them, which are the last ones.
static void take_results(struct pg *pg, size_t place)
{
    while (pg->syncs && await_result(pg)) {
        PGresult *result = PQgetResult(pg->connection);
        if (!result)
            continue;
        pg->syncs -= PQresultStatus(result) == PGRES_PIPELINE_SYNC;
        note_result(pg, result);
        if (PQresultStatus(result) != PGRES_PIPELINE_SYNC && place < pg->results.count)
            pg->results.items[place++] = result;
        else
            PQclear(result);
    }
}

bool pg_wait(struct pg *pg)
{
    pg_sync(pg);
    take_results(pg, pg->answered);
    pg->answered = pg->results.count;
    return !pg->failure;
}

// Outside pipeline mode. Returns the last result's status.
static ExecStatusType finish_command(struct pg *pg)
{
    ExecStatusType status = PGRES_FATAL_ERROR;
    while (status != PGRES_COPY_IN && await_result(pg)) {
        AUTO(pg_rows) PGresult *result = PQgetResult(pg->connection);
        if (!result) {
            PQenterPipelineMode(pg->connection);
            break;
        }
        status = PQresultStatus(result);
        note_result(pg, result);
    }
    return status;
}

static bool start_command(struct pg *pg, const char *text)
{
    return !pg->failure && ((PQexitPipelineMode(pg->connection) && PQsendQuery(pg->connection, text)) ||
                            lose_connection(pg, NULL));
}

bool pg_script(struct pg *pg, const char *text)
{
    if (start_command(pg, text))
        finish_command(pg);
    return !pg->failure;
}

bool pg_copy(struct pg *pg, const char *text, bool (*fill)(void *context, struct buffer *out), void *context)
{
    if (!start_command(pg, text) || finish_command(pg) != PGRES_COPY_IN)
        return false;
    AUTO(buffer) struct buffer bytes = {0};
    PQsetnonblocking(pg->connection, false); // so that the data goes no faster than the server takes it
    for (bool more = true; more; buffer_truncate(&bytes, 0)) {
        more = fill(context, &bytes);
        if (PQputCopyData(pg->connection, buffer_text(&bytes), (int)bytes.size) != 1)
            return lose_connection(pg, NULL);
    }
    if (PQputCopyEnd(pg->connection, NULL) != 1)
        return lose_connection(pg, NULL);
    PQsetnonblocking(pg->connection, true);
    finish_command(pg);
    return !pg->failure;
}

static void ignore_notice(UNUSED void *context, UNUSED const char *message)
{
}

// libpq's complaint about a URL could quote the password. So could a failure to connect, where a bare @ or /
// in the password has made a part of it the host, the port or the database's name.
static bool is_well_formed(const char *url)
{
    PQconninfoOption *parts = PQconninfoParse(url, NULL);
    if (!parts)
        return false;
    PQconninfoFree(parts);
    const char *rest = strstr(url, "://") + strlen("://");
    size_t user = strcspn(rest, "@/");
    rest += rest[user] == '@' ? user + 1 : 0;
    return rest[strcspn(rest, "@?")] != '@';
}

// The URL comes last, so that it can override these.
static bool connect_to_server(struct pg *pg)
{
    static const char *const keys[] = {
        "connect_timeout", "target_session_attrs", "keepalives_idle", "application_name", "dbname", NULL};
    const char *values[] = {"3", "read-write", "30", "convene", pg->url, NULL};
    if (!is_well_formed(pg->url))
        return lose_connection(pg,
                               "its URL is malformed; the form is postgresql://USER:PASSWORD@HOST:PORT/NAME,"
                               " with special characters percent-encoded");
    pg->connection = memory_check(PQconnectdbParams(keys, values, true));
    if (PQstatus(pg->connection) != CONNECTION_OK || PQsetnonblocking(pg->connection, true) != 0)
        return lose_connection(pg, NULL);
    PQsetNoticeProcessor(pg->connection, ignore_notice, NULL);
    pg->connections++;
    if (pg_script(pg, common_settings) && (!pg->settings || pg_script(pg, pg->settings)))
        return true;
    return lose_connection(pg, pg->failure);
}

bool pg_poll(struct pg *pg)
{
    while (pg->connection && poll(&(struct pollfd){PQsocket(pg->connection), POLLIN, 0}, 1, 0) > 0)
        if (!PQconsumeInput(pg->connection))
            pg_disconnect(pg);
    return pg->connection;
}

static void name_statement(char name[NAME_SIZE], size_t index)
{
    (void)snprintf(name, NAME_SIZE, "s%zu", index);
}

// Only between transactions: inside one, an earlier failure could take the preparation with it.
static bool prepare_statements(struct pg *pg)
{
    for (; pg->prepared < pg->statements.count; pg->prepared++, pg->queued++) {
        const struct pg_statement *statement = &pg->statements.items[pg->prepared];
        char name[NAME_SIZE];
        name_statement(name, pg->prepared);
        if (!PQsendPrepare(pg->connection, name, statement->text, statement->count, statement->types))
            return lose_connection(pg, NULL);
    }
    return pg_wait(pg) || lose_connection(pg, pg->failure);
}

static void forget_results(struct pg *pg)
{
    VECTOR_EACH(result, &pg->results)
        PQclear(*result);
    pg->results.count = pg->answered = 0;
}

bool pg_ready(struct pg *pg)
{
    if (pg->syncs && !pg_wait(pg))
        pg_disconnect(pg);
    forget_results(pg);
    if (pg->failure && clock_elapsed() < pg->retry_at)
        return false;
    free(STEAL(pg->failure));
    if (!pg_poll(pg) && !connect_to_server(pg)) {
        pg->retry_at = clock_elapsed() + RETRY_MS;
        return false;
    }
    return prepare_statements(pg);
}

static size_t find_statement(struct pg *pg, const struct pg_statement *wanted)
{
    VECTOR_EACH(statement, &pg->statements)
        if (statement->text == wanted->text)
            return (size_t)(statement - pg->statements.items);
    VECTOR_PUSH(&pg->statements, *wanted);
    return pg->statements.count - 1;
}

size_t pg_send(struct pg *pg, const char *text, const struct pg_value *values)
{
    struct pg_statement statement = {.text = text};
    uint64_t numbers[PG_MOST_VALUES];
    const char *bytes[PG_MOST_VALUES];
    int sizes[PG_MOST_VALUES];
    int binary[PG_MOST_VALUES];
    for (int i = 0; values && values[i].type; i = ++statement.count) {
        statement.types[i] = values[i].type;
        numbers[i] = htobe64((uint64_t)values[i].number);
        bytes[i] = values[i].type == PG_BIGINT ? (const char *)&numbers[i] : values[i].bytes;
        sizes[i] = values[i].type == PG_BIGINT ? (int)sizeof *numbers : (int)values[i].number;
        binary[i] = true;
    }
    VECTOR_PUSH(&pg->results, NULL);
    if (pg->failure)
        return pg->results.count - 1;
    size_t index = find_statement(pg, &statement);
    char name[NAME_SIZE];
    name_statement(name, index);
    pg->queued++;
    if (!(index < pg->prepared
              ? PQsendQueryPrepared(pg->connection, name, statement.count, bytes, sizes, binary, true)
              : PQsendQueryParams(pg->connection, text, statement.count, statement.types, bytes, sizes,
                                  binary, true)))
        lose_connection(pg, NULL);
    return pg->results.count - 1;
}

const PGresult *pg_result(const struct pg *pg, size_t place)
{
    return place < pg->results.count ? pg->results.items[place] : NULL;
}

PGresult *pg_query(struct pg *pg, const char *text, const struct pg_value *values)
{
    size_t place = pg_send(pg, text, values);
    return pg_wait(pg) ? STEAL(pg->results.items[place]) : NULL;
}

void pg_rows_cleanup(PGresult **rows)
{
    PQclear(*rows);
}

void pg_forgive(struct pg *pg)
{
    if (pg->connection)
        free(STEAL(pg->failure));
}

bool pg_check(const struct pg *pg, const char *action, struct error *err)
{
    return !pg->failure || error_set(err, ERR_UNAVAILABLE, "cannot %s: %s", action, pg->failure);
}

void pg_cleanup(struct pg *pg)
{
    pg_disconnect(pg);
    forget_results(pg);
    VECTOR_FREE(&pg->results);
    VECTOR_FREE(&pg->statements);
    free(STEAL(pg->failure));
}
