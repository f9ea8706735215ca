// Idempotency keys on SQLite, which are found through memory until they join the index.
#include "store_fixture.h"

#include "base/text.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <sys/resource.h>

// Enough to fill every bucket once, and most of them twice.
enum { MANY = 70000, BATCH = 5000 };

static void add_run(struct store_batch *batch, int64_t run, int64_t key)
{
    AUTO(text) char *text = text_format("key %" PRId64, key);
    add_record(VECTOR_PUSH(&batch->changes, run_change(run, "p", RUN_COMPLETED, 1, "s")), RECORD_INSERT,
               RECORD_IDEMPOTENCY, text, 0, "digest");
}

// Each run's key is its number.
static void add_runs(struct fixture *fixture, int64_t first, int64_t last)
{
    struct store_batch batch = {0};
    for (int64_t run = first; run <= last; run++) {
        add_run(&batch, run, run);
        if (run % BATCH == 0 || run == last)
            fixture_commit(fixture, &batch);
    }
}

static void assert_taken(struct fixture *fixture, int64_t first, int64_t last)
{
    AUTO(store_batch) struct store_batch batch = {0};
    for (int64_t key = first; key <= last; key++)
        add_run(&batch, INT32_MAX + key, key);
    ck_assert(fixture_try(fixture, &batch));
    VECTOR_EACH(change, &batch.changes)
        if (change->outcome != STORE_DUPLICATE || change->existing.run != change->run - INT32_MAX)
            ck_abort_msg("key %" PRId64 " is lost", change->run - INT32_MAX);
}

static int64_t ask_sqlite(const struct fixture *fixture, const char *query)
{
    sqlite3 *db = NULL;
    sqlite3_stmt *rows = NULL;
    sqlite3_open_v2(fixture->database, &db, SQLITE_OPEN_READONLY, NULL);
    sqlite3_prepare_v2(db, query, -1, &rows, NULL);
    ck_assert_int_eq(sqlite3_step(rows), SQLITE_ROW);
    int64_t number = sqlite3_column_int64(rows, 0);
    sqlite3_finalize(rows);
    sqlite3_close(db);
    return number;
}

START_TEST(every_key_is_found_across_restarts_and_few_wait_in_memory)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    for (int64_t stored = 0; stored < MANY; stored += MANY / 7) {
        add_runs(&fixture, stored + 1, stored + MANY / 7);
        fixture_open(&fixture);
    }
    assert_taken(&fixture, 1, MANY);
    ck_assert_int_gt(ask_sqlite(&fixture, "SELECT count(*) FROM key_index"), MANY - 512 * 64);
    ck_assert_int_eq(ask_sqlite(&fixture, "SELECT count(*) FROM key_marks"), 512);
    ck_assert_int_eq(fixture_key_run(&fixture, "key 1"), 1);
    ck_assert_int_eq(fixture_key_run(&fixture, "key 70000"), MANY);
    ck_assert_int_eq(fixture_key_run(&fixture, "key 70001"), 0);
}

START_TEST(the_key_of_an_overtaken_run_is_found_after_a_restart)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    add_runs(&fixture, 101, MANY / 2);
    add_runs(&fixture, 1, 100);
    fixture_open(&fixture);
    assert_taken(&fixture, 1, MANY / 2);
}

START_TEST(an_erased_key_is_free_and_leaves_no_entry)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    add_runs(&fixture, 1, MANY / 2);
    struct store_batch batch = {0};
    for (int64_t run = 1; run <= MANY / 2; run += 7)
        VECTOR_PUSH(&batch.changes, (struct store_change){.run = run, .erase = true});
    fixture_commit(&fixture, &batch);
    for (int64_t key = 1; key <= MANY / 2; key += 7)
        add_run(&batch, MANY + key, key);
    fixture_commit(&fixture, &batch);
    ck_assert_int_eq(fixture_key_run(&fixture, "key 8"), MANY + 8);
    ck_assert_int_eq(
        ask_sqlite(&fixture, "SELECT count(*) FROM key_index WHERE run NOT IN (SELECT run FROM keys)"), 0);
}

START_TEST(a_failed_commit_takes_no_key_and_loses_none)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    add_runs(&fixture, 1, 30000); // most buckets are nearly full
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, before.rlim_max});
    AUTO(store_batch) struct store_batch batch = {0};
    for (int64_t run = 30001; run <= 35000; run++)
        add_run(&batch, run, run);
    bool committed = fixture_try(&fixture, &batch);
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert(!committed);
    assert_taken(&fixture, 1, 30000);
    fixture_commit(&fixture, &batch);
    fixture_open(&fixture);
    assert_taken(&fixture, 1, 35000);
}

START_TEST(the_keys_of_format_1_are_kept)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    add_runs(&fixture, 1, 100);
    fixture_close(&fixture);
    sqlite3 *db = NULL;
    sqlite3_open(fixture.database, &db);
    ck_assert_int_eq(sqlite3_exec(db,
                                  "INSERT INTO records SELECT 4, key, run, number, value FROM keys;"
                                  "DROP TABLE keys; DROP TABLE key_index; DROP TABLE key_marks;"
                                  "PRAGMA user_version = 1",
                                  NULL, NULL, NULL),
                     SQLITE_OK);
    sqlite3_close(db);
    fixture_open(&fixture);
    assert_taken(&fixture, 1, 100);
    ck_assert_int_eq(ask_sqlite(&fixture, "SELECT count(*) FROM records"), 0);
}

UNIT_MAIN("idempotency keys on SQLite", every_key_is_found_across_restarts_and_few_wait_in_memory,
          the_key_of_an_overtaken_run_is_found_after_a_restart, an_erased_key_is_free_and_leaves_no_entry,
          a_failed_commit_takes_no_key_and_loses_none, the_keys_of_format_1_are_kept)
