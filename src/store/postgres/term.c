// Begins and ends a node's lease in the database, and makes the transactions that depend on it.
#include "store/postgres/server.h"

#include "base/text.h"
#include "os/clock.h"

#include <inttypes.h>
#include <unistd.h>

enum { ATTEMPTS = 3, SETTLE_PAUSE_US = 50000 };

#define CLOSE_CONNECTIONS                                                                                    \
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database()"              \
    " AND usename = session_user AND pid <> pg_backend_pid() AND application_name LIKE $1"
#define IS_GONE "NOT EXISTS (SELECT FROM nodes WHERE id = $1)"

static char *connection_name(int64_t node, const char *role)
{
    return text_format("convene node %" PRId64 " %s", node, role);
}

void term_name_connection(struct pg *pg, int64_t node, const char *role)
{
    AUTO(text) char *name = connection_name(node, role);
    pg_send(pg, "SELECT set_config('application_name', $1, false)", PG_VALUES(pg_text(name)));
}

// A node that stopped in the middle of a transaction still has its locks, so its connections go first.
// Marking its writer waits for a commit that is under way, and refuses all later ones.
static void queue_ending(struct pg *pg, int64_t node, bool only_expired)
{
    AUTO(text) char *names = connection_name(node, "%");
    const struct pg_value *values = PG_VALUES(pg_number(node));
    pg_send(pg, CLOSE_CONNECTIONS, PG_VALUES(pg_text(names)));
    pg_send(pg, "DELETE FROM nodes WHERE id = $1 AND ($2 = 0 OR expires_at < " FORMAT_NOW ")",
            PG_VALUES(pg_number(node), pg_number(only_expired)));
    pg_send(pg, "UPDATE writers SET ended_at = " FORMAT_NOW " WHERE node = $1 AND ended_at = 0 AND " IS_GONE,
            values);
    pg_send(pg, "UPDATE runs SET holder = 0 WHERE holder = $1 AND " FORMAT_UNFINISHED " AND " IS_GONE,
            values);
    pg_send(pg, "UPDATE records SET holder = 0 WHERE holder = $1 AND " FORMAT_WEBHOOK " AND " IS_GONE,
            values);
    pg_send(pg, "SELECT pg_notify('convene', '" NOTIFY_NODES "')", NULL);
    pg_sync(pg);
    pg_send(pg,
            "DELETE FROM inbox WHERE address NOT IN (SELECT address FROM nodes)"
            " AND sender NOT IN (SELECT address FROM nodes)",
            NULL);
    pg_send(pg, "DELETE FROM writers WHERE ended_at BETWEEN 1 AND " FORMAT_NOW " - $1",
            PG_VALUES(pg_number(DAY)));
    pg_sync(pg);
}

void term_end_expired(struct pg *pg, int64_t node)
{
    queue_ending(pg, node, true);
}

static void lose_lease(struct membership *member)
{
    struct writer *writer = &member->writer;
    if (writer->node)
        member->ended = writer->former = writer->node;
    writer->node = 0;
}

static bool end_former(struct membership *member)
{
    struct writer *writer = &member->writer;
    if (pg_ready(&writer->pg) && writer->former)
        queue_ending(&writer->pg, writer->former, false);
    if (!pg_wait(&writer->pg))
        return false;
    writer->former = 0;
    return true;
}

void term_give_up(struct membership *member)
{
    lose_lease(member);
    if (member->writer.former)
        end_former(member);
}

static void end_namesakes(struct pg *pg, const char *name)
{
    AUTO(pg_rows)
    PGresult *rows = pg_query(pg, "SELECT id FROM nodes WHERE name = $1", PG_VALUES(pg_key(name)));
    for (int row = 0; row < PQntuples(rows); row++)
        queue_ending(pg, pg_get_number(rows, row, 0), false);
}

// A lease whose answer is lost on the way holds nothing, and runs out.
bool term_begin(struct membership *member, bool first, int64_t *slot, struct error *err)
{
    struct writer *writer = &member->writer;
    struct pg *pg = &writer->pg;
    pg->patience = membership_patience(member);
    lose_lease(member);
    if (end_former(member) && first)
        end_namesakes(pg, member->options.name);
    pg_send(pg, "SELECT FROM settings FOR UPDATE", NULL); // one node at a time picks a slot
    AUTO(pg_rows)
    PGresult *rows = pg_query(
        pg,
        "WITH node AS (INSERT INTO nodes SELECT nextval('names'), min(free), 0, " FORMAT_NOW " + $1, $2"
        " FROM generate_series(0, $3 - 1) free WHERE free NOT IN (SELECT slot FROM nodes)"
        " HAVING count(*) > 0 RETURNING id, slot),"
        " writer AS (INSERT INTO writers SELECT id, 0, 0 FROM node) SELECT id, slot FROM node",
        PG_VALUES(pg_number(member->options.lease_timeout), pg_key(member->options.name),
                  pg_number(NODE_SLOTS)));
    if (!pg_check(pg, "get a lease from the database", err))
        return false;
    writer->node = pg_get_number(rows, 0, 0);
    writer->named = 0;
    *slot = pg_get_number(rows, 0, 1);
    return writer->node || error_set(err, ERR_UNAVAILABLE, "the database has %d nodes already", NODE_SLOTS);
}

static bool ready_to_write(struct writer *writer)
{
    if (!pg_ready(&writer->pg))
        return false;
    if (writer->named != writer->pg.connections)
        term_name_connection(&writer->pg, writer->node, "writer");
    if (!pg_wait(&writer->pg))
        return false;
    writer->named = writer->pg.connections;
    return true;
}

enum verdict { COMMITTED, NOT_COMMITTED, UNKNOWN };

// Reads back whether the last commit was made. Counting one more first waits for it if it is still under way,
// and refuses it if it has yet to arrive. The row is written either way: a commit that was cut off while it
// waited for a synchronous standby can be read at once, and only a later one's wait shows that it got there.
static enum verdict read_back(struct writer *writer, int64_t commit)
{
    struct pg *pg = &writer->pg;
    AUTO(text) char *name = connection_name(writer->node, "writer");
    pg_ready(pg);
    pg_send(pg, CLOSE_CONNECTIONS, PG_VALUES(pg_text(name)));
    const struct pg_value *values = PG_VALUES(pg_number(writer->node), pg_number(commit));
    pg_send(
        pg,
        "UPDATE writers SET commits = CASE WHEN commits < $2 THEN $2 + 1 ELSE commits END WHERE node = $1",
        values);
    AUTO(pg_rows) PGresult *rows = pg_query(pg, "SELECT commits = $2 FROM writers WHERE node = $1", values);
    return !PQntuples(rows) ? UNKNOWN : pg_get_number(rows, 0, 0) ? COMMITTED : NOT_COMMITTED;
}

// It tries for as long as a lease lasts. After that nothing here may act on the outcome anyway.
static enum verdict settle(struct membership *member)
{
    int64_t commit = member->writer.commits++;
    int64_t deadline = clock_elapsed() + member->options.lease_timeout;
    enum verdict verdict = UNKNOWN;
    while ((verdict = read_back(&member->writer, commit)) == UNKNOWN && clock_elapsed() < deadline) {
        member->backend.stalled = true;
        usleep(SETTLE_PAUSE_US);
    }
    member->backend.stalled = false;
    return verdict;
}

static void queue_fence(struct writer *writer)
{
    pg_send(
        &writer->pg,
        "WITH counted AS (UPDATE writers SET commits = $2 WHERE node = $1 AND commits < $2 AND ended_at = 0"
        " RETURNING 1) SELECT refuse('" STATE_ENDED "') WHERE NOT EXISTS (SELECT FROM counted)",
        PG_VALUES(pg_number(writer->node), pg_number(++writer->commits)));
}

// The failure stays for the caller to see.
static void roll_back(struct pg *pg)
{
    char *failure = STEAL(pg->failure);
    if (pg->connection && !pg_script(pg, "ROLLBACK"))
        pg_disconnect(pg);
    free(pg->failure);
    pg->failure = failure;
}

static enum verdict attempt(struct membership *member, bool interactive,
                            void (*work)(struct membership *member, void *context), void *context)
{
    struct pg *pg = &member->writer.pg;
    if (interactive)
        pg_send(pg, "BEGIN", NULL);
    queue_fence(&member->writer);
    work(member, context);
    if (interactive && !pg_wait(pg)) {
        roll_back(pg);
        return NOT_COMMITTED;
    }
    if (interactive)
        pg_send(pg, "COMMIT", NULL);
    return pg_wait(pg) ? COMMITTED : pg->connection ? NOT_COMMITTED : UNKNOWN;
}

bool term_transact(struct membership *member, bool interactive,
                   void (*work)(struct membership *member, void *context), void *context, struct error *err)
{
    static const char deadlock[] = "40P01";
    struct writer *writer = &member->writer;
    struct pg *pg = &writer->pg;
    for (int i = 0; i < ATTEMPTS && writer->node && ready_to_write(writer); i++) {
        enum verdict verdict = attempt(member, interactive, work, context);
        bool again = !pg->connection || text_equal(pg->state, deadlock);
        if (verdict == UNKNOWN)
            verdict = settle(member);
        if (verdict == COMMITTED)
            return true;
        if (verdict == UNKNOWN || (pg->failure && text_equal(pg->state, STATE_ENDED)))
            lose_lease(member);
        else if (!again)
            break;
    }
    if (!writer->node)
        return error_set(err, ERR_UNAVAILABLE, "cannot write to the database: this node has lost its lease");
    return error_set(err, ERR_UNAVAILABLE, "cannot write to the database: %s",
                     pg->failure ? pg->failure : "the connection keeps breaking");
}
