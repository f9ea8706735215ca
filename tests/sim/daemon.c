// Starts, stops and crashes the runtime, and stands in for the catalog and the webhooks around it.
#include "world.h"

#include <inttypes.h>

static bool retiring;

struct plan *catalog_plan(UNUSED struct catalog *catalog, UNUSED const char *name, UNUSED const char *range,
                          UNUSED const json_t *visible, UNUSED struct error *err)
{
    return plan_hold(world.plan);
}

bool webhooks_has(UNUSED const struct webhooks *webhooks, UNUSED const char *name)
{
    return true;
}

void webhooks_deliver(UNUSED struct webhooks *webhooks, const struct record_change *record)
{
    REQUIRE(world.daemon == DAEMON_DOOMED || disk_has_record(RECORD_WEBHOOK, record->key) ||
                book_account(record->run)->erased,
            "an effect came before its commit: the webhook %s", record->key);
}

static void on_finished(UNUSED void *context, const struct run_report *report)
{
    if (world.daemon == DAEMON_DOOMED)
        return;
    struct account *account = book_account(runtime_run_number(world.runtime, report->id));
    REQUIRE(account->status == report->status, "an effect came before its commit: the end of %s", report->id);
    REQUIRE(!account->reported, "the end of %s was reported twice", report->id);
    account->reported = true;
}

void daemon_start(UNUSED void *context, UNUSED int64_t number)
{
    AUTO(error) struct error err = {0};
    world_trace("the daemon starts");
    world_note_trouble();
    struct runtime_options options = {.store = store_open(NULL, "simulated", &err),
                                      .public_url = "http://daemon",
                                      .max_active_runs = one_in(8) ? 1 : 100};
    world.runtime = runtime_start(&options, &err);
    REQUIRE(world.runtime, "the runtime did not start: %s", err.message);
    if (one_in(6))
        world.runtime->host.most_backlog = 100;
    runtime_observe(world.runtime, NULL, on_finished, NULL);
    world.daemon = DAEMON_UP;
    world.life++;
}

static void bury(UNUSED void *context, UNUSED int64_t number)
{
    store_close(world.runtime->options.store);
    runtime_free(STEAL(world.runtime));
    world.daemon = DAEMON_DOWN;
    if (!retiring)
        world_after(random_delay(), daemon_start, NULL, 0);
}

static void on_drained(UNUSED void *context)
{
    world_after(0, bury, NULL, 0);
}

static void drain(UNUSED void *context, int64_t grace)
{
    runtime_drain(world.runtime, grace, on_drained, NULL);
}

void daemon_stop(void)
{
    if (world.daemon != DAEMON_UP)
        return;
    world_trace("SIGTERM");
    world.daemon = DAEMON_STOPPING;
    drain(NULL, random_delay());
}

// A crashed daemon is stopped like any other, but cut off from the world, so that leaks still show.
void daemon_crash(void)
{
    if (world.daemon == DAEMON_DOWN || world.daemon == DAEMON_DOOMED)
        return;
    world_trace("CRASH");
    if (world.daemon == DAEMON_UP)
        world_after(0, drain, NULL, 0);
    world.daemon = DAEMON_DOOMED;
    world.totals.crashes++;
}

void daemon_retire(void)
{
    REQUIRE(world.daemon == DAEMON_UP, "the daemon never finished stopping");
    struct runtime_stats stats = runtime_stats(world.runtime);
    REQUIRE(!stats.active_runs && !stats.resident_runs && !stats.open_calls && stats.writable,
            "at rest the daemon counts %zu active runs, %zu in memory and %zu calls, and is %s",
            stats.active_runs, stats.resident_runs, stats.open_calls,
            stats.writable ? "writable" : "not writable");
    retiring = true;
    daemon_stop();
    loop_run();
    retiring = false;
    REQUIRE(world.daemon == DAEMON_DOWN, "the daemon never finished stopping");
}

// The linker puts this between the runtime and the store, where each run is just as its change leaves it.
// Comparing is slow, and before the planned crash it would only repeat the schedule that has none.
__typeof__(store_commit) __real_store_commit, __wrap_store_commit;
void __wrap_store_commit(struct store *store, struct store_batch *batch, store_done *done, void *context)
{
    int64_t point = world.schedule.point;
    int64_t since_crash = world.commits - (point + 1) / 2;
    bool compares = world.daemon != DAEMON_DOOMED && (!point || since_crash == 0 || since_crash == 2);
    VECTOR_EACH(change, &batch->changes) {
        const struct resident *resident = map_get_number(&world.runtime->residents, change->run);
        if (compares && change->facts.size && !world.runtime->gate.failing &&
            (change->pattern || disk_find(change->run)))
            recovery_compare(change, resident->run);
    }
    __real_store_commit(store, batch, done, context);
}
