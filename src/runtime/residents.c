// The runs in memory: loading them when they are needed, giving them turns, and dropping those that only
// wait.
#include "runtime/cluster.h"

#include "os/clock.h"
#include "os/log.h"

enum {
    TURN_QUOTA = 512,   // moves of one run before the others get theirs
    TURN_MS = 50,       // or the time, since one expression can take long
    MOVES_PER_LOOK = 4, // at the clock
    MOST_IDLE = 1000,
    EVICTIONS_PER_TURN = 256,
};
// A run that has just begun to wait often goes on soon, and loading it costs as much as its journal is long.
#define LINGER (2 * SECOND)

static void on_deadline(UNUSED struct ev_loop *loop, ev_periodic *timer, UNUSED int events)
{
    struct resident *resident = CONTAINER_OF(timer, struct resident, timer);
    resident->timer_at = NEVER;
    runtime_tick(resident->runtime);
    resident_turn(resident);
}

struct resident *resident_new(struct runtime *runtime, int64_t number)
{
    struct resident *resident = NEW(struct resident, .runtime = runtime, .number = number, .timer_at = NEVER);
    ev_init(&resident->timer, on_deadline);
    map_put_number(&runtime->residents, number, resident);
    return resident;
}

static void set_active(struct resident *resident, bool active)
{
    resident->runtime->stats.active_runs += (size_t)active - (size_t)resident->active;
    resident->active = active;
}

void resident_discard(struct resident *resident, const struct error *err)
{
    struct runtime *runtime = resident->runtime;
    struct outbox outbox = resident->outbox;
    struct list orders = resident->orders;
    map_put_number(&runtime->residents, resident->number, NULL);
    list_remove(&runtime->busy, &resident->busy);
    list_remove(&runtime->idle, &resident->idle);
    gate_forget(resident);
    set_active(resident, false);
    alarm_set(runtime->options.loop, &resident->timer, NEVER);
    dispatch_drop_all(resident);
    if (runtime->cluster)
        cluster_let_go(runtime->cluster, resident, err);
    run_free(resident->run);
    VECTOR_EACH(record, &resident->records)
        record_change_cleanup(record);
    VECTOR_FREE(&resident->records);
    free(resident);

    outbox_refuse(&outbox, err, true);
    LIST_EACH(order, &orders, struct order, link)
        order_answer(order, err, NULL);
}

static bool is_working(const struct resident *resident)
{
    return run_overview(resident->run)->open_calls || resident->choked ||
           list_holds(&resident->runtime->busy, &resident->busy);
}

int64_t resident_wake_at(const struct resident *resident)
{
    if (run_status_finished(run_overview(resident->run)->status))
        return NEVER;
    return is_working(resident) || resident->slots ? 0 : MAX(run_deadline(resident->run), 1);
}

static void evict(struct resident *resident);

void resident_settle(struct resident *resident)
{
    struct runtime *runtime = resident->runtime;
    if (resident->lapsed && !resident->in_flight) {
        cluster_disown(resident);
        return;
    }
    bool finished = run_status_finished(run_overview(resident->run)->status);
    int64_t deadline =
        runtime->phase < PHASE_CLOSING && !resident->choked ? run_deadline(resident->run) : NEVER;
    if (deadline != resident->timer_at)
        alarm_set(runtime->options.loop, &resident->timer, resident->timer_at = deadline);
    set_active(resident, is_working(resident));
    gate_review(resident, false);
    list_remove(&runtime->idle, &resident->idle);
    if (resident->in_flight || resident->queue || resident->orders.count)
        return;
    // Other nodes go on with a run as soon as one that is stopping has no call open for it.
    if (runtime->cluster && runtime->phase == PHASE_DRAINING && !resident->calls.count) {
        evict(resident);
        return;
    }
    if (resident->active || resident->slots)
        return;
    if (finished && (!resident->lingers || resident->gone || runtime->cluster)) {
        resident_discard(resident, NULL);
        return;
    }
    resident->idle_since = runtime->host.now;
    list_append(&runtime->idle, &resident->idle);
}

// Returns whether more is due.
static bool take_turn(struct resident *resident)
{
    int64_t end = clock_elapsed() + TURN_MS;
    for (size_t moves = MOVES_PER_LOOK; run_advance(resident->run, MOVES_PER_LOOK); moves += MOVES_PER_LOOK) {
        if (moves >= TURN_QUOTA || clock_elapsed() >= end)
            return true;
        runtime_tick(resident->runtime); // or a sleep that follows slow expressions would be cut short
    }
    return false;
}

void resident_keep_busy(struct resident *resident)
{
    resident->choked = false;
    list_append(&resident->runtime->busy, &resident->busy);
    runtime_stir(resident->runtime);
}

void resident_turn(struct resident *resident)
{
    list_remove(&resident->runtime->busy, &resident->busy);
    bool more = take_turn(resident);
    resident->choked = more && run_backlogged(resident->run);
    if (more && !resident->choked)
        resident_keep_busy(resident);
    resident_settle(resident);
}

static void report_failure(struct resident *resident, const struct loaded *loaded)
{
    char id[RUN_ID_SIZE + 1];
    runtime_run_id(resident->runtime, resident->number, id);
    resident->claimed &= !loaded->unreadable; // if it were released, this node would claim it again
    if (loaded->unreadable)
        log_run(LOG_ERR, id, "the run is left as it is: %s", loaded->err.message);
    else if (loaded->err.code == ERR_UNAVAILABLE)
        waking_retry(resident->runtime);
}

static void on_loaded(void *context, struct loaded *loaded)
{
    struct resident *resident = context;
    struct runtime *runtime = resident->runtime;
    resident->run = loaded->run;
    if (!resident->run)
        report_failure(resident, loaded);
    else if (resident->gone)
        refuse_unknown_run(&loaded->err);
    else if (runtime->phase >= PHASE_CLOSING)
        runtime_check_writable(runtime, &loaded->err);
    if (loaded->err.code) {
        resident_discard(resident, &loaded->err);
        return;
    }
    resident->stored = true;
    resident->wake_at = loaded->wake_at;
    resident->lingers = resident->reported = run_status_finished(run_overview(resident->run)->status);
    runtime_tick(runtime);
    run_resume(resident->run, &runtime->host, resident);
    // Each order finds the run as it would have, had it been in memory all along.
    LIST_EACH(order, &resident->orders, struct order, link) {
        run_advance(resident->run, TURN_QUOTA);
        order_carry_out(resident, order);
    }
    resident_turn(resident);
}

void resident_load(struct resident *resident)
{
    loading_start(resident->runtime, resident->number, false, on_loaded, resident);
}

struct resident *resident_summon(struct runtime *runtime, int64_t number)
{
    struct resident *resident = map_get_number(&runtime->residents, number);
    if (!resident) {
        resident = resident_new(runtime, number);
        if (runtime->cluster)
            cluster_claim(runtime->cluster, resident);
        else
            resident_load(resident);
    }
    return resident;
}

static void evict(struct resident *resident)
{
    struct runtime *runtime = resident->runtime;
    // The store alone will know when to bring it back.
    if (resident->wake_at != resident_wake_at(resident)) {
        list_remove(&runtime->idle, &resident->idle);
        gate_review(resident, true);
        return;
    }
    waking_expect(runtime, resident->wake_at);
    resident_discard(resident, NULL);
}

void residents_evict(struct runtime *runtime)
{
    if (!runtime->idle.count || (runtime->idle.count <= MOST_IDLE && ev_is_active(&runtime->eviction)))
        return;
    int64_t now = clock_now();
    int64_t left = 0;
    for (size_t i = 0; i < EVICTIONS_PER_TURN && runtime->idle.count && left <= 0; i++) {
        struct resident *oldest = LIST_HEAD_ITEM(&runtime->idle, struct resident, idle);
        left = runtime->idle.count > MOST_IDLE || oldest->idle_since > now
                   ? 0
                   : oldest->idle_since + LINGER - now;
        if (left <= 0)
            evict(oldest);
    }
    ev_timer_stop(runtime->options.loop, &runtime->eviction);
    ev_timer_set(&runtime->eviction, (double)MAX(left, 0) / SECOND, 0);
    ev_timer_start(runtime->options.loop, &runtime->eviction);
}
