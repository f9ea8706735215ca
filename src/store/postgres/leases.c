// Claims and releases runs.
#include "store/postgres/server.h"

struct leasing {
    struct membership *member;
    struct lease_batch *batch;
    size_t asked; // claims that the caller made
    store_done *done;
    void *context;
    struct error err;
};

static size_t queue_claims(struct writer *writer, const struct lease_batch *batch)
{
    AUTO(pg_array) struct pg_array runs = {0};
    VECTOR_EACH(claim, &batch->claims)
        pg_array_add_number(&runs, claim->run);
    pg_send(&writer->pg, "UPDATE runs SET holder = $2 WHERE number = ANY ($1) AND holder + finished_at = 0",
            PG_VALUES(pg_numbers(&runs), pg_number(writer->node)));
    return pg_send(&writer->pg,
                   "SELECT r.status, r.holder, (SELECT address FROM nodes WHERE id = r.holder)"
                   " FROM unnest($1) WITH ORDINALITY c (run, place) LEFT JOIN runs r"
                   " ON " FORMAT_NUMBER_IS("c.run") " ORDER BY place",
                   PG_VALUES(pg_numbers(&runs)));
}

static void judge_claim(struct claim *claim, const PGresult *rows, int row, int64_t node)
{
    claim->holder = pg_get_number(rows, row, 2);
    if (PQgetisnull(rows, row, 0))
        claim->outcome = CLAIM_MISSING;
    else if (run_status_finished((enum run_status)pg_get_number(rows, row, 0)))
        claim->outcome = CLAIM_FINISHED;
    else
        claim->outcome = pg_get_number(rows, row, 1) == node ? CLAIM_HELD : CLAIM_ELSEWHERE;
}

static void change_leases(struct membership *member, void *context)
{
    const struct leasing *leasing = context;
    struct lease_batch *batch = leasing->batch;
    struct writer *writer = &member->writer;
    struct pg *pg = &writer->pg;
    batch->claims.count = leasing->asked;
    AUTO(pg_array) struct pg_array releases = {0};
    VECTOR_EACH(run, &batch->releases)
        pg_array_add_number(&releases, *run);
    if (releases.count)
        pg_send(pg, "UPDATE runs SET holder = 0 WHERE number = ANY ($1) AND holder + 0 = $2",
                PG_VALUES(pg_numbers(&releases), pg_number(writer->node)));
    size_t claimed = leasing->asked ? queue_claims(writer, batch) : SIZE_MAX;
    size_t due = SIZE_MAX;
    if (batch->due_limit)
        due = pg_send(pg,
                      "UPDATE runs SET holder = $1 WHERE number = ANY (ARRAY(SELECT number FROM runs"
                      " WHERE " FORMAT_UNFINISHED " AND holder = 0 AND wake_at < $2 ORDER BY wake_at LIMIT $3"
                      " FOR UPDATE SKIP LOCKED)) RETURNING number",
                      PG_VALUES(pg_number(writer->node), pg_number(batch->due_before),
                                pg_number((int64_t)batch->due_limit)));
    size_t next = batch->due_limit ? pg_send(pg, "SELECT " FORMAT_NEXT_WAKE_AT, NULL) : SIZE_MAX;
    if (!pg_wait(pg))
        return;
    batch->next_wake_at = pg_get_number(pg_result(pg, next), 0, 0);
    for (size_t i = 0; i < leasing->asked; i++)
        judge_claim(&batch->claims.items[i], pg_result(pg, claimed), (int)i, writer->node);
    for (int row = 0; row < PQntuples(pg_result(pg, due)); row++)
        VECTOR_PUSH(&batch->claims, (struct claim){.run = pg_get_number(pg_result(pg, due), row, 0)});
}

static void lease_work(void *context, UNUSED size_t thread)
{
    struct leasing *leasing = context;
    if (!term_transact(leasing->member, true, change_leases, leasing, &leasing->err))
        leasing->batch->claims.count = leasing->asked;
}

static void lease_done(void *context)
{
    AUTO(memory) struct leasing *leasing = context;
    membership_check(leasing->member);
    leasing->done(leasing->context, leasing->err.code ? &leasing->err : NULL);
    error_cleanup(&leasing->err);
}

void membership_lease(struct membership *member, struct lease_batch *batch, store_done *done, void *context)
{
    backend_run(&member->backend, lease_work, lease_done,
                NEW(struct leasing, .member = member, .batch = batch, .asked = batch->claims.count,
                    .done = done, .context = context));
}
