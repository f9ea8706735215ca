// The runtime's start, its share of each turn of the loop, and its end.
#include "runtime/cluster.h"

#include "os/clock.h"
#include "store/reader.h"

// So many busy runs get a turn before the loop looks for events again.
enum { BUSY_TURNS = 8 };
// A run that writes faster than the disk waits for it, with this many bytes in hand.
enum { MOST_BACKLOG = 4 << 20 };

void runtime_tick(struct runtime *runtime)
{
    runtime->host.now = clock_now();
}

void runtime_stir(struct runtime *runtime)
{
    if (runtime->phase != PHASE_CLOSED)
        ev_idle_start(runtime->options.loop, &runtime->restless);
}

bool refuse_unknown_run(struct error *err)
{
    return error_set(err, ERR_NOT_FOUND, "there is no such run");
}

bool runtime_check_writable(const struct runtime *runtime, struct error *err)
{
    if (runtime->phase >= PHASE_CLOSING)
        return error_set(err, ERR_UNAVAILABLE, "the daemon is stopping");
    if (runtime->cluster && !store_node(runtime->options.store).available)
        return error_set(err, ERR_UNAVAILABLE, "this node cannot reach the database, or has no lease yet");
    return !runtime->gate.failing ||
           error_set(err, ERR_UNAVAILABLE, "the database can't be written to; the daemon's log says why");
}

void runtime_check_lease(struct runtime *runtime)
{
    if (runtime->cluster)
        membership_check(runtime->cluster->membership);
}

static void begin_closing(struct runtime *runtime)
{
    runtime->phase = PHASE_CLOSING;
    ev_timer_stop(runtime->options.loop, &runtime->grace);
    runtime_tick(runtime);
    if (runtime->cluster)
        forward_close(runtime->cluster);
    MAP_EACH(entry, &runtime->residents) {
        struct resident *resident = entry->value;
        dispatch_drop_all(resident);
        alarm_set(runtime->options.loop, &resident->timer, NEVER);
        if (resident->run) {
            run_withdraw(resident->run, NULL);
            gate_review(resident, false);
        }
    }
}

static void finish_closing(struct runtime *runtime)
{
    struct ev_loop *loop = runtime->options.loop;
    runtime->phase = PHASE_CLOSED;
    ev_check_stop(loop, &runtime->turn);
    ev_idle_stop(loop, &runtime->restless);
    ev_timer_stop(loop, &runtime->eviction);
    ev_periodic_stop(loop, &runtime->alarm);
    gate_stop(runtime);
    AUTO(error) struct error err = {0};
    runtime_check_writable(runtime, &err);
    VECTOR(struct resident *) residents = {0};
    MAP_EACH(entry, &runtime->residents)
        VECTOR_PUSH(&residents, entry->value);
    VECTOR_EACH(resident, &residents)
        resident_discard(*resident, &err);
    VECTOR_FREE(&residents);
    runtime->drained(runtime->drained_context);
}

static void on_turn(struct ev_loop *loop, ev_check *watcher, UNUSED int events)
{
    struct runtime *runtime = CONTAINER_OF(watcher, struct runtime, turn);
    const struct gate *gate = &runtime->gate;
    runtime_check_lease(runtime);
    if (runtime->phase == PHASE_DRAINING && (!runtime->stats.open_calls || !ev_is_active(&runtime->grace)))
        begin_closing(runtime);
    bool closing = runtime->phase == PHASE_CLOSING;
    for (size_t turns = closing ? 0 : MIN(runtime->busy.count, BUSY_TURNS); turns && runtime->busy.count;
         turns--) {
        runtime_tick(runtime);
        resident_turn(LIST_HEAD_ITEM(&runtime->busy, struct resident, busy));
    }
    if (closing)
        gate_hurry(runtime);
    gate_flush(runtime);
    residents_evict(runtime); // last, as the gate may have just let a run go idle
    bool flushed = !gate->closed && !gate->urgent.count && !gate->lazy.count;
    // What a full disk has kept back is lost, as in a crash.
    if (closing && !runtime->reads && (flushed || ev_is_active(&gate->retry)))
        finish_closing(runtime);
    else if ((gate->closed || !gate->urgent.count) && (closing || !runtime->busy.count))
        ev_idle_stop(loop, &runtime->restless);
}

// These only bring on_turn() about.
static void on_restless(UNUSED struct ev_loop *loop, UNUSED ev_idle *watcher, UNUSED int events)
{
}

static void on_time(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
}

static bool add_tally(void *context, const struct stored_record *record)
{
    ledger_add(context, record->key, record->number);
    return true;
}

static void read_ledger(void *context, struct reader *reader)
{
    reader_records(reader, RECORD_TALLY, 0, add_tally, context);
}

struct runtime *runtime_start(const struct runtime_options *options, struct error *err)
{
    struct runtime *runtime =
        NEW(struct runtime, .options = *options, .plans_lock = PTHREAD_MUTEX_INITIALIZER,
            .callback_base = text_format("%s/v1/tasks/", options->public_url));
    if (!store_read_now(options->store, read_ledger, &runtime->ledger, err) || !cluster_start(runtime, err)) {
        runtime_free(runtime);
        return NULL;
    }
    runtime->host = (struct host){pool_roster(options->pool), &runtime->ledger, &outbox_effects,
                                  .most_backlog = MOST_BACKLOG};
    identity_start(runtime);
    ev_check_init(&runtime->turn, on_turn);
    // After the turn's events, so that all they bring shares one commit.
    ev_set_priority(&runtime->turn, EV_MINPRI);
    ev_check_start(options->loop, &runtime->turn);
    ev_idle_init(&runtime->restless, on_restless);
    ev_init(&runtime->eviction, on_time);
    ev_init(&runtime->grace, on_time);
    gate_start(runtime);
    waking_start(runtime);
    return runtime;
}

void runtime_drain(struct runtime *runtime, int64_t grace, void (*drained)(void *context), void *context)
{
    runtime->phase = PHASE_DRAINING;
    runtime->drained = drained;
    runtime->drained_context = context;
    ev_timer_set(&runtime->grace, (double)grace / SECOND, 0);
    ev_timer_start(runtime->options.loop, &runtime->grace);
    runtime_stir(runtime);
}

void runtime_free(struct runtime *runtime)
{
    if (!runtime)
        return;
    cluster_free(runtime->cluster);
    plans_clear(runtime);
    ledger_cleanup(&runtime->ledger);
    map_cleanup(&runtime->residents);
    map_free_values(&runtime->watchers);
    free(runtime->callback_base);
    free(runtime);
}

json_t *runtime_accuracy(const struct runtime *runtime, const char *agent_id)
{
    return ledger_accuracy(&runtime->ledger, agent_id);
}

struct runtime_stats runtime_stats(const struct runtime *runtime)
{
    struct runtime_stats stats = runtime->stats;
    stats.writable = !runtime->gate.failing;
    stats.resident_runs = runtime->residents.count;
    return stats;
}

void runtime_observe(struct runtime *runtime, run_observer *started, run_observer *finished, void *context)
{
    runtime->on_started = started;
    runtime->on_finished = finished;
    runtime->observer_context = context;
}
