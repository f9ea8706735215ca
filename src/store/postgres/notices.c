// Tells followers of the records that have changed, and takes over the webhooks that no node delivers.
//
// Both go through the writer's thread, which puts them in order with this node's own commits.
#include "store/postgres/server.h"

enum { ADOPTED_AT_ONCE = 1000 };

struct fetch {
    struct membership *member;
    int64_t revision, node;
    PGresult *rows; // records, with their kind and revision
    void (*done)(void *context);
    void *context;
};

void membership_follow(struct membership *member, enum record_kind kind, record_notice *notice, void *context)
{
    member->followers[kind] = (struct follower){notice, context};
}

static void tell_follower(struct membership *member, const PGresult *rows, int row)
{
    uint64_t kind = (uint64_t)pg_get_number(rows, row, 4);
    struct stored_record record = server_record(rows, row);
    if (kind < COUNT(member->followers) && member->followers[kind].notice && !member->stopped)
        member->followers[kind].notice(member->followers[kind].context, &record);
}

static void read_notices(void *context, UNUSED size_t thread)
{
    struct fetch *fetch = context;
    struct pg *pg = &fetch->member->writer.pg;
    pg_ready(pg);
    fetch->rows = pg_query(pg,
                           "SELECT n.key, r.run, r.number, r.value, n.kind, n.revision FROM notices n"
                           " LEFT JOIN LATERAL (SELECT * FROM records WHERE kind = n.kind"
                           " AND sha256(key) = sha256(n.key) OFFSET 0) r ON true"
                           " WHERE n.revision > $1 ORDER BY n.revision",
                           PG_VALUES(pg_number(fetch->revision)));
}

static void on_notices(void *context)
{
    AUTO(memory) struct fetch *fetch = context;
    AUTO(pg_rows) PGresult *rows = fetch->rows;
    struct membership *member = fetch->member;
    for (int row = 0; row < PQntuples(rows); row++) {
        int64_t revision = pg_get_number(rows, row, 5);
        if (revision > member->revision)
            tell_follower(member, rows, row);
        member->revision = MAX(member->revision, revision);
    }
    member->catching_up = false;
    if (fetch->done)
        fetch->done(fetch->context);
}

void notices_catch_up(struct membership *member, void (*done)(void *context), void *context)
{
    member->catching_up = true;
    backend_run(
        &member->backend, read_notices, on_notices,
        NEW(struct fetch, .member = member, .revision = member->revision, .done = done, .context = context));
}

// A delivery's body is read when it is sent, so only its start is fetched, which names its receiver.
static void adopt(struct membership *member, void *context)
{
    struct fetch *fetch = context;
    PQclear(fetch->rows);
    fetch->rows = pg_query(&member->writer.pg,
                           "UPDATE records SET holder = $1 WHERE ctid = ANY (ARRAY(SELECT ctid FROM records"
                           " WHERE " FORMAT_WEBHOOK " AND holder = 0 LIMIT $2 FOR UPDATE SKIP LOCKED))"
                           " RETURNING key, run, number, substr(value, 1, position('\\x00' IN value)), kind",
                           PG_VALUES(pg_number(member->writer.node), pg_number(ADOPTED_AT_ONCE)));
}

static void adopt_work(void *context, UNUSED size_t thread)
{
    struct fetch *fetch = context;
    if (!term_transact(fetch->member, true, adopt, fetch, NULL))
        PQclear(STEAL(fetch->rows));
}

static void on_adopted(void *context)
{
    AUTO(memory) struct fetch *fetch = context;
    AUTO(pg_rows) PGresult *rows = fetch->rows;
    struct membership *member = fetch->member;
    member->adopting = false;
    membership_check(member);
    for (int row = 0; member->node == fetch->node && row < PQntuples(rows); row++)
        tell_follower(member, rows, row);
}

void notices_adopt_webhooks(struct membership *member)
{
    if (member->adopting || !member->followers[RECORD_WEBHOOK].notice)
        return;
    member->adopting = true;
    backend_run(&member->backend, adopt_work, on_adopted,
                NEW(struct fetch, .member = member, .node = member->node));
}
