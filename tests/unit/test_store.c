// The store's contract, which holds for every back end.
#include "store_fixture.h"

#include "base/text.h"

#include <inttypes.h>

// It is on PostgreSQL where scripts/with-postgres runs this program, and otherwise on SQLite.
static struct fixture start(void)
{
    struct fixture fixture = fixture_new();
    if (getenv("CONVENE_POSTGRES"))
        fixture_use_postgres(&fixture);
    fixture_open(&fixture);
    return fixture;
}

// A read, with what it found as text.
struct query {
    enum { RUN, RUNS, LAST_RUN, DUE, JOURNAL, BLOB, RECORD, RECORDS } what;
    int64_t run, number;
    enum record_kind kind;
    const char *key;
    struct run_filter filter;
    size_t stop_after;
    struct buffer found;
};

static bool wants_more(struct query *query)
{
    return --query->stop_after;
}

static bool print_run(void *context, const struct stored_run *run)
{
    buffer_printf(&((struct query *)context)->found, "%s %s %" PRId64 " %.*s;", run->pattern,
                  run_status_name(run->status), run->wake_at == NEVER ? -1 : run->wake_at,
                  (int)run->summary_size, run->summary);
    return true;
}

static bool print_number(void *context, const struct stored_run *run)
{
    buffer_printf(&((struct query *)context)->found, "%" PRId64 ";", run->number);
    return wants_more(context);
}

static bool print_due(void *context, int64_t number, int64_t wake_at)
{
    buffer_printf(&((struct query *)context)->found, "%" PRId64 "@%" PRId64 ";", number, wake_at);
    return wants_more(context);
}

static bool print_row(void *context, int64_t first_seq, int64_t part, const char *facts, size_t size)
{
    buffer_printf(&((struct query *)context)->found, "%" PRId64 ".%" PRId64 " %.*s;", first_seq, part,
                  (int)size, facts);
    return wants_more(context);
}

static bool print_record(void *context, const struct stored_record *record)
{
    buffer_printf(&((struct query *)context)->found, "%s %" PRId64 " %" PRId64 " %.*s;", record->key,
                  record->run, record->number, (int)record->size, record->value);
    return wants_more(context);
}

static void ask(void *context, struct reader *reader)
{
    struct query *query = context;
    bool exists = true;
    switch (query->what) {
    case RUN:
        exists = reader_run(reader, query->run, print_run, query);
        break;
    case RUNS:
        reader_runs(reader, &query->filter, print_number, query);
        break;
    case LAST_RUN:
        buffer_add_integer(&query->found, reader_last_run(reader));
        break;
    case DUE:
        reader_due(reader, query->number, print_due, query);
        break;
    case JOURNAL:
        reader_journal(reader, query->run, query->number, print_row, query);
        break;
    case BLOB:
        exists = reader_blob(reader, query->run, query->number, &query->found);
        break;
    case RECORD:
        exists = reader_record(reader, query->kind, query->key, print_record, query);
        break;
    case RECORDS:
        reader_records(reader, query->kind, query->run, print_record, query);
        break;
    }
    if (!exists)
        buffer_add_text(&query->found, "absent");
}

#define EXPECT(expected, ...)                                                                                \
    do {                                                                                                     \
        struct query asked = {.what = __VA_ARGS__};                                                          \
        fixture_read(&fixture, ask, &asked);                                                                 \
        ck_assert_str_eq(buffer_text(&asked.found), expected);                                               \
        buffer_cleanup(&asked.found);                                                                        \
    } while (0)

#define APPLY(outcome, ...) ck_assert_int_eq(fixture_apply(&fixture, __VA_ARGS__), outcome)

static struct store_change erasure(int64_t run)
{
    return (struct store_change){.run = run, .erase = true};
}

START_TEST(a_run_and_the_key_outlast_the_process)
{
    AUTO(fixture) struct fixture fixture = start();
    unsigned char key[STORE_KEY_SIZE];
    memcpy(key, store_key(fixture.store), sizeof key);
    EXPECT("0", LAST_RUN);
    struct store_change change = run_change(7, "vote", RUN_RUNNING, 1, "begun");
    VECTOR_PUSH(&change.blobs, (struct blob){1, bytes_of("large")});
    VECTOR_PUSH(&change.blobs, (struct blob){.number = 2});
    APPLY(STORE_OK, change);
    APPLY(STORE_OK, run_change(7, NULL, RUN_RUNNING, 3, "going"));
    APPLY(STORE_OK,
          (struct store_change){.run = 7, .status = RUN_FAILED, .first_seq = 5, .facts = bytes_of("fact")});
    EXPECT("vote running 0 going;", RUN, .run = 7);
    APPLY(STORE_OK, run_change(7, NULL, RUN_COMPLETED, 6, "done"));

    fixture_open(&fixture);
    ck_assert_mem_eq(key, store_key(fixture.store), sizeof key);
    EXPECT("vote completed -1 done;", RUN, .run = 7);
    EXPECT("absent", RUN, .run = 8);
    EXPECT("7", LAST_RUN);
    EXPECT("1.0 begun;3.0 going;5.0 fact;6.0 done;", JOURNAL, .run = 7);
    EXPECT("large", BLOB, .run = 7, .number = 1);
    EXPECT("", BLOB, .run = 7, .number = 2);
    EXPECT("absent", BLOB, .run = 7, .number = 3);

    AUTO(fixture) struct fixture other = start();
    ck_assert_mem_ne(key, store_key(other.store), sizeof key);
}

START_TEST(a_journal_is_read_from_the_row_that_holds_an_event)
{
    AUTO(fixture) struct fixture fixture = start();
    APPLY(STORE_OK, run_change(1, "p", RUN_RUNNING, 2, "a"));
    APPLY(STORE_OK, run_change(2, "p", RUN_RUNNING, 4, "other"));
    APPLY(STORE_OK, (struct store_change){.run = 1, .first_seq = 4, .part = 1, .facts = bytes_of("c")});
    APPLY(STORE_OK, run_change(1, NULL, RUN_RUNNING, 4, "b"));
    APPLY(STORE_OK, run_change(1, NULL, RUN_RUNNING, 9, "d"));
    EXPECT("2.0 a;4.0 b;4.1 c;9.0 d;", JOURNAL, .run = 1, .number = 1);
    EXPECT("2.0 a;4.0 b;", JOURNAL, .run = 1, .number = 3, .stop_after = 2);
    EXPECT("4.1 c;9.0 d;", JOURNAL, .run = 1, .number = 8);
    EXPECT("9.0 d;", JOURNAL, .run = 1, .number = 100);
}

START_TEST(a_refused_change_leaves_nothing_and_spares_its_batch)
{
    AUTO(fixture) struct fixture fixture = start();
    AUTO(store_batch) struct store_batch batch = {0};
    struct store_change *change = VECTOR_PUSH(&batch.changes, run_change(1, "p", RUN_RUNNING, 1, "first"));
    add_record(change, RECORD_INSERT, RECORD_IDEMPOTENCY, "key", 5, "digest");
    change = VECTOR_PUSH(&batch.changes, run_change(2, "p", RUN_RUNNING, 1, "same key"));
    add_record(change, RECORD_PUT, RECORD_PLAN, "plan", 0, "");
    add_record(change, RECORD_INSERT, RECORD_IDEMPOTENCY, "key", 6, "other");
    change = VECTOR_PUSH(&batch.changes, run_change(1, "q", RUN_RUNNING, 2, "same number"));
    add_record(change, RECORD_PUT, RECORD_PLAN, "plan", 0, "");
    VECTOR_PUSH(&batch.changes, run_change(1, NULL, RUN_FAILED, 1, "same row"));
    change = VECTOR_PUSH(&batch.changes, run_change(3, NULL, RUN_RUNNING, 1, "no such run"));
    VECTOR_PUSH(&change->blobs, (struct blob){1, bytes_of("large")});
    VECTOR_PUSH(&batch.changes, (struct store_change){.run = 3, .first_seq = 2, .facts = bytes_of("fact")});
    VECTOR_PUSH(&batch.changes, run_change(4, "p", RUN_RUNNING, 1, "last"));
    ck_assert(fixture_try(&fixture, &batch));

    enum store_outcome outcomes[] = {STORE_OK,      STORE_DUPLICATE, STORE_DUPLICATE, STORE_DUPLICATE,
                                     STORE_MISSING, STORE_MISSING,   STORE_OK};
    for (size_t i = 0; i < COUNT(outcomes); i++)
        ck_assert_int_eq(batch.changes.items[i].outcome, outcomes[i]);
    const struct record_change *existing = &batch.changes.items[1].existing;
    ck_assert(existing->run == 1 && existing->number == 5);
    ck_assert_str_eq(existing->value.data, "digest");
    EXPECT("4;1;", RUNS, .filter = {.below = NEVER, .status = -1, .limit = 9});
    EXPECT("p running 0 first;", RUN, .run = 1);
    EXPECT("1.0 first;", JOURNAL, .run = 1);
    EXPECT("", JOURNAL, .run = 2);
    EXPECT("", JOURNAL, .run = 3);
    EXPECT("absent", BLOB, .run = 3, .number = 1);
    EXPECT("", RECORDS, .kind = RECORD_PLAN);
}

START_TEST(records_are_put_counted_and_deleted)
{
    AUTO(fixture) struct fixture fixture = start();
    struct store_change change = run_change(1, "p", RUN_WAITING, 1, "s");
    add_record(&change, RECORD_PUT, RECORD_ESCALATION, "b", 1, "one");
    add_record(&change, RECORD_PUT, RECORD_ESCALATION, "a", 1, "old");
    add_record(&change, RECORD_PUT, RECORD_ESCALATION, "a", 2, "new");
    APPLY(STORE_OK, change);
    change = (struct store_change){0};
    add_record(&change, RECORD_PUT, RECORD_ESCALATION, "é", 0, "");
    add_record(&change, RECORD_PUT, RECORD_ESCALATION, "Z", 0, "");
    add_record(&change, RECORD_PUT, RECORD_AGENT, "a", 0, "agent");
    add_record(&change, RECORD_DELETE, RECORD_AGENT, "a", 0, "");
    add_record(&change, RECORD_DELETE, RECORD_AGENT, "never there", 0, "");
    add_record(&change, RECORD_PUT, RECORD_AGENT, "stale", 5, "");
    add_record(&change, RECORD_EXPIRE, RECORD_AGENT, "stale", 5, "");
    add_record(&change, RECORD_PUT, RECORD_AGENT, "renewed", 6, "");
    add_record(&change, RECORD_EXPIRE, RECORD_AGENT, "renewed", 5, "");
    add_record(&change, RECORD_ADD, RECORD_TALLY, "up", 2, "");
    add_record(&change, RECORD_ADD, RECORD_TALLY, "up", 3, "");
    add_record(&change, RECORD_ADD, RECORD_TALLY, "even", -1, "");
    add_record(&change, RECORD_ADD, RECORD_TALLY, "even", 1, "");
    APPLY(STORE_OK, change);
    EXPECT("Z 0 0 ;a 1 2 new;b 1 1 one;é 0 0 ;", RECORDS, .kind = RECORD_ESCALATION);
    EXPECT("Z 0 0 ;", RECORDS, .kind = RECORD_ESCALATION, .stop_after = 1);
    EXPECT("a 1 2 new;b 1 1 one;", RECORDS, .kind = RECORD_ESCALATION, .run = 1);
    EXPECT("b 1 1 one;", RECORD, .kind = RECORD_ESCALATION, .key = "b");
    EXPECT("absent", RECORD, .kind = RECORD_AGENT, .key = "a");
    EXPECT("renewed 0 6 ;", RECORDS, .kind = RECORD_AGENT);
    EXPECT("up 0 5 ;", RECORDS, .kind = RECORD_TALLY);
}

START_TEST(long_keys_journals_and_lists_come_back_whole)
{
    AUTO(fixture) struct fixture fixture = start();
    AUTO(buffer) struct buffer key = {0};
    AUTO(buffer) struct buffer rows = {0};
    AUTO(buffer) struct buffer numbers = {0};
    struct store_batch batch = {0};
    uint64_t seed = 1;
    for (int i = 1; i <= 300; i++) {
        VECTOR_PUSH(&batch.changes, run_change(i, "p", RUN_RUNNING, 0, "s"));
        VECTOR_PUSH(&batch.changes, (struct store_change){
                                        .run = 1, .first_seq = 1 + i / 7, .part = i, .facts = bytes_of("f")});
        buffer_printf(&rows, "%s%d.%d f;", i == 1 ? "0.0 s;" : "", 1 + i / 7, i);
        buffer_printf(&numbers, "%d;", 301 - i);
        for (int j = 0; j < 40; j++)
            buffer_add_char(&key, (char)(1 + unit_random(&seed, 255)));
    }
    add_record(batch.changes.items, RECORD_INSERT, RECORD_PLAN, key.data, 0, "");
    fixture_commit(&fixture, &batch);
    EXPECT(rows.data, JOURNAL, .run = 1);
    EXPECT(numbers.data, RUNS, .filter = {.below = NEVER, .status = RUN_RUNNING, .limit = 1000});
    struct store_change again = {0};
    add_record(&again, RECORD_INSERT, RECORD_PLAN, key.data, 0, "");
    APPLY(STORE_DUPLICATE, again);
}

START_TEST(due_runs_come_in_order_of_their_time)
{
    AUTO(fixture) struct fixture fixture = start();
    int64_t times[] = {50, 0, NEVER, 20, 0, 20, 0};
    for (size_t i = 0; i < COUNT(times); i++) {
        struct store_change change =
            run_change((int64_t)i + 1, i % 2 ? "z" : "a", i % 3 ? RUN_RUNNING : RUN_WAITING, 1, "s");
        change.wake_at = times[i];
        APPLY(STORE_OK, change);
    }
    EXPECT("2@0;5@0;7@0;4@20;6@20;1@50;", DUE);
    EXPECT("2@0;", DUE, .stop_after = 1);
    EXPECT("4@20;6@20;1@50;", DUE, .number = 20);
    APPLY(STORE_OK, run_change(4, NULL, RUN_COMPLETED, 2, "s"));
    APPLY(STORE_OK, run_change(6, NULL, RUN_RUNNING, 2, "s"));
    EXPECT("2@0;5@0;6@0;7@0;1@50;", DUE);
}

START_TEST(lists_agree_with_a_scan)
{
    enum { RUN_COUNT = 400 };
    static const char *const names[] = {"a", "b", "c", "a", "never run"};
    AUTO(fixture) struct fixture fixture = start();
    uint64_t seed = 1;
    const char *patterns[RUN_COUNT + 1];
    int statuses[RUN_COUNT + 1];
    struct store_batch batch = {0};
    for (int run = 1; run <= RUN_COUNT; run++) {
        patterns[run] = names[unit_random(&seed, 3)];
        statuses[run] = (int)unit_random(&seed, RUN_STATUSES);
        VECTOR_PUSH(&batch.changes, run_change(run, patterns[run], RUN_RUNNING, 1, "s"));
        VECTOR_PUSH(&batch.changes, run_change(run, NULL, (enum run_status)statuses[run], 2, "s"));
    }
    fixture_commit(&fixture, &batch);
    for (int round = 0; round < 500; round++) {
        struct run_filter filter = {.from = (int64_t)unit_random(&seed, 200)};
        filter.below = round % 5 ? (int64_t)unit_random(&seed, RUN_COUNT + 50) : NEVER;
        filter.status = (int)unit_random(&seed, RUN_STATUSES + 2) - 2;
        filter.limit = unit_random(&seed, 60);
        filter.patterns = round % 3 ? names + unit_random(&seed, 2) : NULL;
        filter.pattern_count = unit_random(&seed, 5);
        AUTO(buffer) struct buffer expected = {0};
        size_t count = 0;
        for (int run = RUN_COUNT; run > 0 && count < MIN(filter.limit, 40); run--) {
            bool named = !filter.patterns;
            for (size_t i = 0; !named && i < filter.pattern_count; i++)
                named = text_equal(filter.patterns[i], patterns[run]);
            if (named && run >= filter.from && run < filter.below &&
                (filter.status < 0 || filter.status == statuses[run])) {
                buffer_printf(&expected, "%d;", run);
                count++;
            }
        }
        EXPECT(buffer_text(&expected), RUNS, .filter = filter, .stop_after = 40);
    }
}

START_TEST(erasing_takes_all_of_a_finished_run_and_nothing_else)
{
    AUTO(fixture) struct fixture fixture = start();
    for (int64_t run = 1; run <= 2; run++) {
        struct store_change change = run_change(run, "p", RUN_RUNNING, 1, "s");
        VECTOR_PUSH(&change.blobs, (struct blob){1, bytes_of("large")});
        add_record(&change, RECORD_INSERT, RECORD_IDEMPOTENCY, run == 1 ? "one" : "two", 0, "");
        APPLY(STORE_OK, change);
    }
    APPLY(STORE_UNFINISHED, erasure(1));
    APPLY(STORE_OK, run_change(1, NULL, RUN_CANCELLED, 2, "s"));
    APPLY(STORE_OK, erasure(1));
    APPLY(STORE_MISSING, erasure(1));
    EXPECT("absent", RUN, .run = 1);
    EXPECT("", JOURNAL, .run = 1);
    EXPECT("absent", BLOB, .run = 1, .number = 1);
    EXPECT("1.0 s;", JOURNAL, .run = 2);
    EXPECT("large", BLOB, .run = 2, .number = 1);
    EXPECT("absent", RECORD, .kind = RECORD_IDEMPOTENCY, .key = "one");
    EXPECT("two 2 0 ;", RECORD, .kind = RECORD_IDEMPOTENCY, .key = "two");
}

START_TEST(retention_counts_from_the_finish_and_waits_for_webhooks)
{
    AUTO(fixture) struct fixture fixture = start();
    APPLY(STORE_OK, run_change(1, "p", RUN_WAITING, 1, "unfinished"));
    struct store_change change = run_change(2, "p", RUN_FAILED, 1, "to be announced");
    add_record(&change, RECORD_PUT, RECORD_WEBHOOK, "delivery", 0, "");
    APPLY(STORE_OK, change);
    APPLY(STORE_OK, run_change(3, "p", RUN_COMPLETED, 1, "begun in 1970, finished now"));
    store_set_retention(fixture.store, HOUR);
    fixture_turn(&fixture);
    APPLY(STORE_OK, (struct store_change){0}); // it queues behind the sweep
    ck_assert(fixture_has_run(&fixture, 3));

    store_set_retention(fixture.store, 1);
    FIXTURE_AWAIT(&fixture, !fixture_has_run(&fixture, 3));
    ck_assert(fixture_has_run(&fixture, 2));
    change = (struct store_change){0};
    add_record(&change, RECORD_DELETE, RECORD_WEBHOOK, "delivery", 0, "");
    APPLY(STORE_OK, change);
    FIXTURE_AWAIT(&fixture, !fixture_has_run(&fixture, 2));
    ck_assert(fixture_has_run(&fixture, 1));
}

// Callbacks that go from a commit to a read and back.
struct relay {
    struct query query;
    struct store *store;
    int laps;
};

static void relay_commit(struct relay *relay);

static void relay_read_done(void *context, const struct error *err)
{
    struct relay *relay = context;
    ck_assert_ptr_null(err);
    if (++relay->laps < 3)
        relay_commit(relay);
}

static void relay_committed(void *context, const struct error *err, enum store_outcome outcome,
                            UNUSED const struct record_change *existing)
{
    ck_assert(!err && outcome == STORE_OK);
    store_read(((struct relay *)context)->store, ask, relay_read_done, context);
}

static void relay_commit(struct relay *relay)
{
    struct record_change record = {RECORD_ADD, RECORD_TALLY, text_copy("laps"), .number = 1};
    store_commit_record(relay->store, &record, relay_committed, relay);
}

START_TEST(closing_finishes_what_callbacks_start)
{
    AUTO(fixture) struct fixture fixture = start();
    struct relay relay = {.query = {RECORDS, .kind = RECORD_TALLY}, .store = fixture.store};
    relay_commit(&relay);
    fixture_close(&fixture);
    ck_assert_str_eq(relay.query.found.data, "laps 0 1 ;laps 0 2 ;laps 0 3 ;");
    buffer_cleanup(&relay.query.found);
}

struct queued {
    struct store_batch batch;
    size_t place, *finished;
};

static void check_place(void *context, const struct error *err)
{
    struct queued *queued = context;
    ck_assert(!err && queued->batch.changes.items[0].outcome == STORE_OK);
    ck_assert_uint_eq(queued->place, (*queued->finished)++);
    store_batch_cleanup(&queued->batch);
}

START_TEST(batches_are_applied_and_answered_in_order)
{
    AUTO(fixture) struct fixture fixture = start();
    struct queued queue[60] = {0};
    size_t finished = 0;
    for (size_t i = 0; i < COUNT(queue); i++) {
        queue[i] = (struct queued){.place = i, .finished = &finished};
        int64_t seq = (int64_t)i % 20;
        VECTOR_PUSH(&queue[i].batch.changes,
                    seq == 19
                        ? erasure(1)
                        : run_change(1, seq ? NULL : "p", seq == 18 ? RUN_FAILED : RUN_RUNNING, seq, "s"));
        store_commit(fixture.store, &queue[i].batch, check_place, &queue[i]);
    }
    FIXTURE_AWAIT(&fixture, finished == COUNT(queue));
}

UNIT_MAIN("store", a_run_and_the_key_outlast_the_process, a_journal_is_read_from_the_row_that_holds_an_event,
          a_refused_change_leaves_nothing_and_spares_its_batch, records_are_put_counted_and_deleted,
          long_keys_journals_and_lists_come_back_whole, due_runs_come_in_order_of_their_time,
          lists_agree_with_a_scan, erasing_takes_all_of_a_finished_run_and_nothing_else,
          retention_counts_from_the_finish_and_waits_for_webhooks, closing_finishes_what_callbacks_start,
          batches_are_applied_and_answered_in_order)
