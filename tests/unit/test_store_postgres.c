// What is particular to PostgreSQL: its schema, migration, and nodes that share it. It needs the server of
// scripts/with-postgres, and has no tests without one.
#include "store_fixture.h"

#include "base/text.h"

#include <inttypes.h>

// A node that writes down what it is told.
struct peer {
    struct fixture fixture;
    struct buffer heard;
    struct inquiry *inquiry;
    int64_t wake_at;
};

// Two nodes on one database, each with a loop of its own.
struct pair {
    struct peer a, b;
};

static void on_lapsed(void *context)
{
    buffer_add_text(&((struct peer *)context)->heard, "lapsed;");
}

static void on_renewed(void *context, int64_t wake_at)
{
    ((struct peer *)context)->wake_at = wake_at;
}

static void on_asked(void *context, struct inquiry *inquiry, const char *bytes, size_t size)
{
    struct peer *peer = context;
    buffer_printf(&peer->heard, "asked %.*s;", (int)size, bytes);
    membership_note(peer->inquiry = inquiry, "it");
}

static void on_withdrawn(void *context, void *note)
{
    buffer_printf(&((struct peer *)context)->heard, "withdrew %s;", (char *)note);
}

static void on_progressed(void *context, const struct run_progress *progress)
{
    buffer_printf(&((struct peer *)context)->heard, "%" PRId64 " %s%s;", progress->run,
                  run_status_name(progress->status), progress->escalated ? " escalated" : "");
}

static void on_notice(void *context, const struct stored_record *record)
{
    buffer_printf(&((struct peer *)context)->heard, "%s %" PRId64 " %s;", record->key, record->number,
                  record->value ? record->value : "gone");
}

static void on_errand_done(void *context, enum errand_outcome outcome, const char *answer, UNUSED size_t size)
{
    const char *names[] = {answer, "undelivered", "lost"};
    buffer_printf(&((struct peer *)context)->heard, "%s;", names[outcome]);
}

static void peer_open(struct peer *peer, int64_t lease_timeout)
{
    static const struct membership_handlers handlers = {on_lapsed, on_renewed, on_asked, on_withdrawn,
                                                        on_progressed};
    peer->fixture.member.lease_timeout = lease_timeout;
    peer->fixture.member.handlers = &handlers;
    peer->fixture.member.context = peer;
    fixture_open(&peer->fixture);
    for (int kind = RECORD_PATTERN; kind <= RECORD_TALLY; kind++)
        store_follow(peer->fixture.store, (enum record_kind)kind, on_notice, peer);
}

static void turn(struct pair *pair)
{
    fixture_turn(&pair->a.fixture);
    fixture_turn(&pair->b.fixture);
}

static void pair_start(struct pair *pair, int64_t lease_of_a)
{
    *pair = (struct pair){.a.fixture = fixture_new(), .b.fixture = fixture_new()};
    fixture_use_postgres(&pair->a.fixture);
    free(pair->b.fixture.database);
    pair->b.fixture.database = text_copy(pair->a.fixture.database);
    peer_open(&pair->b, MINUTE);
    peer_open(&pair->a, lease_of_a);
    while (store_node(pair->a.fixture.store).nodes + store_node(pair->b.fixture.store).nodes < 4)
        turn(pair);
}

static void pair_cleanup(struct pair *pair)
{
    fixture_cleanup(&pair->a.fixture);
    fixture_cleanup(&pair->b.fixture);
    buffer_cleanup(&pair->a.heard);
    buffer_cleanup(&pair->b.heard);
}

static struct membership *member(struct peer *peer)
{
    return store_membership(peer->fixture.store);
}

// With a NULL `pair`, the other node stands still.
static void await_word(struct pair *pair, struct peer *peer, const char *expected)
{
    while (peer->heard.size < strlen(expected))
        pair ? turn(pair) : fixture_turn(&peer->fixture);
    ck_assert_str_eq(peer->heard.data, expected);
    buffer_truncate(&peer->heard, 0);
}

static void on_leased(void *context, const struct error *err)
{
    ck_assert_msg(!err, "%s", err ? err->message : "");
    *(bool *)context = true;
}

static void lease(struct peer *peer, struct lease_batch *batch)
{
    bool done = false;
    membership_lease(member(peer), batch, on_leased, &done);
    FIXTURE_AWAIT(&peer->fixture, done);
}

static struct claim claim(struct peer *peer, int64_t run)
{
    AUTO(lease_batch) struct lease_batch batch = {0};
    VECTOR_PUSH(&batch.claims, (struct claim){.run = run});
    lease(peer, &batch);
    return batch.claims.items[0];
}

static void release(struct peer *peer, int64_t run)
{
    AUTO(lease_batch) struct lease_batch batch = {0};
    VECTOR_PUSH(&batch.releases, run);
    lease(peer, &batch);
}

#define APPLY(peer, outcome, ...) ck_assert_int_eq(fixture_apply(&pair.peer.fixture, __VA_ARGS__), outcome)

START_TEST(only_the_holder_of_a_run_writes_to_it)
{
    AUTO(pair) struct pair pair;
    pair_start(&pair, MINUTE);
    ck_assert_int_ne(membership_next_run(member(&pair.a), 5000), membership_next_run(member(&pair.b), 5000));
    APPLY(a, STORE_OK, run_change(1, "p", RUN_RUNNING, 1, "s"));
    APPLY(b, STORE_FENCED, run_change(1, NULL, RUN_RUNNING, 2, "s"));
    ck_assert_int_eq(claim(&pair.b, 1).outcome, CLAIM_ELSEWHERE);
    ck_assert_int_eq(claim(&pair.b, 2).outcome, CLAIM_MISSING);
    release(&pair.b, 1);
    ck_assert_int_eq(claim(&pair.a, 1).outcome, CLAIM_HELD);
    release(&pair.a, 1);
    APPLY(a, STORE_FENCED, run_change(1, NULL, RUN_RUNNING, 2, "s"));
    ck_assert_int_eq(claim(&pair.b, 1).outcome, CLAIM_HELD);
    APPLY(b, STORE_OK, run_change(1, NULL, RUN_COMPLETED, 2, "s"));
    ck_assert_int_eq(claim(&pair.a, 1).outcome, CLAIM_FINISHED);
    APPLY(a, STORE_OK, (struct store_change){.run = 1, .first_seq = 3, .facts = bytes_of("feedback")});
    APPLY(b, STORE_DUPLICATE, (struct store_change){.run = 1, .first_seq = 3, .facts = bytes_of("feedback")});
}

START_TEST(a_node_that_stops_frees_its_runs_and_webhooks)
{
    AUTO(pair) struct pair pair;
    pair_start(&pair, MINUTE);
    for (int64_t run = 1; run <= 3; run++) {
        struct store_change change = run_change(run, "p", RUN_RUNNING, 1, "s");
        change.wake_at = 40 - 10 * run;
        add_record(&change, RECORD_PUT, RECORD_WEBHOOK, "delivery", 7, "audit");
        buffer_add(&change.records.items[0].value, "\0body", 5);
        APPLY(a, STORE_OK, change);
    }
    fixture_close(&pair.a.fixture);
    await_word(NULL, &pair.b, "delivery 7 audit;");
    ck_assert_int_eq(pair.b.wake_at, 10);
    for (int64_t run = 3; run > 0; run--) {
        AUTO(lease_batch) struct lease_batch batch = {.due_before = 25, .due_limit = 1};
        lease(&pair.b, &batch);
        ck_assert(run == 1 ? !batch.claims.count
                           : batch.claims.count == 1 && batch.claims.items[0].run == run);
    }
}

START_TEST(a_node_that_stands_still_is_fenced_and_joins_again)
{
    AUTO(pair) struct pair pair;
    pair_start(&pair, 2 * SECOND);
    APPLY(a, STORE_OK, run_change(1, "p", RUN_RUNNING, 1, "s"));
    membership_ask(member(&pair.b), claim(&pair.b, 1).holder, &(struct buffer){0}, on_errand_done, &pair.b);
    await_word(NULL, &pair.b, "undelivered;");
    ck_assert_int_eq(claim(&pair.b, 1).outcome, CLAIM_HELD);

    AUTO(store_batch) struct store_batch batch = {0};
    VECTOR_PUSH(&batch.changes, run_change(1, NULL, RUN_FAILED, 2, "late"));
    ck_assert(!fixture_try(&pair.a.fixture, &batch));
    await_word(&pair, &pair.a, "lapsed;");
    FIXTURE_AWAIT(&pair.a.fixture, store_node(pair.a.fixture.store).available);
    APPLY(a, STORE_FENCED, run_change(1, NULL, RUN_FAILED, 2, "late"));
    APPLY(a, STORE_OK, run_change(2, "p", RUN_RUNNING, 1, "s"));
    APPLY(b, STORE_OK, run_change(1, NULL, RUN_COMPLETED, 2, "s"));
}

START_TEST(a_node_replaces_its_namesake_at_once)
{
    AUTO(pair) struct pair pair;
    pair_start(&pair, MINUTE);
    APPLY(a, STORE_OK, run_change(1, "p", RUN_RUNNING, 1, "s"));
    pair.b.fixture.member.name = pair.a.fixture.folder;
    peer_open(&pair.b, MINUTE);
    ck_assert_int_eq(claim(&pair.b, 1).outcome, CLAIM_HELD);
    await_word(&pair, &pair.a, "lapsed;");
}

START_TEST(requests_are_answered_withdrawn_or_lost)
{
    AUTO(pair) struct pair pair;
    pair_start(&pair, MINUTE);
    APPLY(a, STORE_OK, run_change(1, "p", RUN_RUNNING, 1, "s"));
    int64_t address = claim(&pair.b, 1).holder;
    struct buffer bytes = bytes_of("one");
    struct errand *errand = membership_ask(member(&pair.b), address, &bytes, on_errand_done, &pair.b);
    await_word(&pair, &pair.a, "asked one;");
    membership_withdraw(errand);
    await_word(&pair, &pair.a, "withdrew it;");
    bytes = bytes_of("answer");
    membership_answer(pair.a.inquiry, &bytes);
    await_word(&pair, &pair.b, "answer;");

    bytes = bytes_of("two");
    membership_ask(member(&pair.b), address, &bytes, on_errand_done, &pair.b);
    await_word(&pair, &pair.a, "asked two;");
    AUTO(text)
    char *cut = text_format(
        "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity"
        " WHERE datname = current_database() AND application_name LIKE 'convene node %" PRId64 " %%'",
        store_node(pair.a.fixture.store).id);
    ck_assert_int_eq(fixture_sql(pair.a.fixture.database, cut), 2);
    await_word(&pair, &pair.b, "lost;");
    await_word(&pair, &pair.a, "withdrew it;");
    membership_answer(pair.a.inquiry, &bytes);
    APPLY(a, STORE_OK, run_change(1, NULL, RUN_RUNNING, 2, "the lease has held"));
}

START_TEST(a_watcher_hears_of_another_nodes_commits)
{
    AUTO(pair) struct pair pair;
    pair_start(&pair, MINUTE);
    APPLY(a, STORE_OK, run_change(1, "p", RUN_RUNNING, 1, "s"));
    membership_watch(member(&pair.b), 1);
    await_word(&pair, &pair.b, "1 running;");
    struct store_change change = run_change(1, NULL, RUN_WAITING, 2, "s");
    add_record(&change, RECORD_PUT, RECORD_ESCALATION, "e", 0, "");
    APPLY(a, STORE_OK, change);
    await_word(&pair, &pair.b, "1 waiting escalated;");
    fixture_sql(pair.a.fixture.database, "UPDATE convene.runs SET watched = false"); // so only the poll tells
    APPLY(a, STORE_OK, run_change(1, NULL, RUN_COMPLETED, 3, "s"));
    await_word(&pair, &pair.b, "1 completed;");
}

static void on_spread(void *context)
{
    *(bool *)context = true;
}

START_TEST(shared_records_reach_every_node)
{
    AUTO(pair) struct pair pair;
    pair_start(&pair, MINUTE);
    struct store_change change = {0};
    add_record(&change, RECORD_PUT, RECORD_AGENT, "agent", 1, "old");
    add_record(&change, RECORD_PUT, RECORD_AGENT, "agent", 2, "new");
    add_record(&change, RECORD_DELETE, RECORD_PATTERN, "pattern", 0, "");
    add_record(&change, RECORD_ADD, RECORD_TALLY, "tally", 3, "");
    add_record(&change, RECORD_PUT, RECORD_PLAN, "plan", 0, "");
    APPLY(a, STORE_OK, change);
    bool spread = false;
    store_spread(pair.a.fixture.store, on_spread, &spread);
    ck_assert(!spread);
    while (!spread)
        turn(&pair);
    await_word(&pair, &pair.b, "agent 2 new;pattern 0 gone;tally 3 ;");
    await_word(&pair, &pair.a, "agent 2 new;pattern 0 gone;tally 3 ;");
}

static int64_t scans(const struct fixture *fixture, const char *index)
{
    AUTO(text) char *query = text_format("SELECT pg_stat_get_numscans('convene.%s'::regclass)", index);
    return fixture_sql(fixture->database, query);
}

START_TEST(plans_made_for_tiny_tables_look_runs_up_by_number)
{
    AUTO(pair) struct pair pair;
    pair_start(&pair, MINUTE);
    APPLY(a, STORE_OK, run_change(1, "p", RUN_COMPLETED, 1, "s"));
    fixture_sql(pair.a.fixture.database, "VACUUM ANALYZE");
    APPLY(a, STORE_OK, run_change(2, "p", RUN_RUNNING, 1, "s"));
    release(&pair.a, 2);
    ck_assert_int_eq(claim(&pair.a, 2).outcome, CLAIM_HELD);
    APPLY(a, STORE_OK, run_change(2, NULL, RUN_COMPLETED, 2, "s"));
    APPLY(a, STORE_OK, (struct store_change){.run = 2, .erase = true});
    fixture_close(&pair.a.fixture); // a connection reports its counts as it ends
    FIXTURE_AWAIT(&pair.a.fixture,
                  scans(&pair.a.fixture, "runs_pkey") + scans(&pair.a.fixture, "runs_listed") >= 5);
    ck_assert_int_eq(scans(&pair.a.fixture, "runs_listed"), 0);
}

static void assert_refused(struct fixture *fixture, const char *url, const char *part)
{
    AUTO(error) struct error err = {0};
    ck_assert_ptr_null(store_open(fixture->loop, url, &err));
    assert_contains(err.message, part);
    ck_assert_ptr_null(strstr(err.message, "secret"));
}

START_TEST(a_foreign_or_newer_schema_and_a_bad_url_are_refused)
{
    AUTO(fixture) struct fixture fixture = fixture_new();
    fixture_use_postgres(&fixture);
    fixture_sql(fixture.database, "CREATE SCHEMA convene; CREATE TABLE convene.other ()");
    assert_refused(&fixture, fixture.database, "another program's tables");
    fixture_sql(fixture.database, "DROP TABLE convene.other");
    fixture_open(&fixture);
    fixture_sql(fixture.database, "UPDATE convene.settings SET version = 99");
    assert_refused(&fixture, fixture.database, "version 99");
    assert_refused(&fixture, "postgresql://user:secret%zz@127.0.0.1/name", "malformed");
    assert_refused(&fixture, "postgresql://user:secret/rest@127.0.0.1/name", "malformed");
    assert_refused(&fixture, "postgresql://user:a@secret@127.0.0.1/name", "malformed");
    AUTO(text) char *absent = text_format("%s-absent?password=secret", fixture.database);
    assert_refused(&fixture, absent, "does not exist");
}

static void read_blob(void *context, struct reader *reader)
{
    reader_blob(reader, 900, 1, context);
}

START_TEST(a_migration_copies_everything_once)
{
    AUTO(fixture) struct fixture from = fixture_start();
    AUTO(fixture) struct fixture to = fixture_new();
    fixture_use_postgres(&to);
    struct store_batch batch = {0};
    for (int64_t run = 1; run <= 900; run++) {
        struct store_change *change = VECTOR_PUSH(&batch.changes, run_change(run, "p", RUN_RUNNING, 1, "s"));
        VECTOR_PUSH(&change->blobs, (struct blob){1, bytes_repeated("large", 1000)});
        add_record(change, RECORD_PUT, RECORD_AGENT, "agent", 0, "");
        if (run == 7)
            add_record(change, RECORD_INSERT, RECORD_IDEMPOTENCY, "key", 0, "digest");
    }
    fixture_commit(&from, &batch);
    unsigned char key[STORE_KEY_SIZE];
    memcpy(key, store_key(from.store), sizeof key);
    AUTO(error) struct error err = {0};
    int64_t runs = 0;
    ck_assert(!store_migrate(from.database, to.database, &runs, &err));
    assert_contains(err.message, "in use");
    fixture_close(&from);
    fixture_open(&to);
    ck_assert(!store_migrate(from.database, to.database, &runs, &err));
    assert_contains(err.message, "stop it first");
    fixture_close(&to);
    ck_assert_msg(store_migrate(from.database, to.database, &runs, &err), "%s", err.message);
    ck_assert_int_eq(runs, 900);
    ck_assert(!store_migrate(from.database, to.database, &runs, &err));
    assert_contains(err.message, "holds data");

    fixture_open(&to);
    ck_assert_mem_eq(key, store_key(to.store), sizeof key);
    ck_assert_uint_eq(fixture_count_records(&to, RECORD_AGENT), 1);
    ck_assert_int_eq(fixture_key_run(&to, "key"), 7);
    AUTO(buffer) struct buffer blob = {0};
    fixture_read(&to, read_blob, &blob);
    ck_assert_uint_eq(blob.size, 1000);
    ck_assert_int_eq(fixture_sql(to.database, "SELECT count(*) FROM convene.journal"), 900);
}

int main(void)
{
    const TTest *tests[] = {only_the_holder_of_a_run_writes_to_it,
                            a_node_that_stops_frees_its_runs_and_webhooks,
                            a_node_that_stands_still_is_fenced_and_joins_again,
                            a_node_replaces_its_namesake_at_once,
                            requests_are_answered_withdrawn_or_lost,
                            a_watcher_hears_of_another_nodes_commits,
                            shared_records_reach_every_node,
                            plans_made_for_tiny_tables_look_runs_up_by_number,
                            a_foreign_or_newer_schema_and_a_bad_url_are_refused,
                            a_migration_copies_everything_once};
    return unit_run("store on PostgreSQL", tests, getenv("CONVENE_POSTGRES") ? COUNT(tests) : 0);
}
