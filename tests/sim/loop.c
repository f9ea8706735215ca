// Stands in for libev, the clocks and the worker threads, all on simulated time.
#include "world.h"

#include "os/clock.h"
#include "os/workers.h"

#include <math.h>

enum { MOST_TURNS = 200000 };

struct started {
    ev_watcher *watcher;
    int kind;   // EV_TIMER, EV_PERIODIC, EV_IDLE or EV_CHECK
    int64_t at; // a periodic's is a time of day
};

static VECTOR(struct started) watchers;

int64_t clock_now(void)
{
    return world.elapsed + world.skew;
}

int64_t clock_elapsed(void)
{
    return world.elapsed;
}

ev_tstamp ev_now(UNUSED struct ev_loop *loop)
{
    return (double)clock_now() / SECOND;
}

static void start(void *any, int kind, int64_t at)
{
    ev_watcher *watcher = any;
    if (!watcher->active)
        VECTOR_PUSH(&watchers, (struct started){watcher, kind, at});
    watcher->active = 1;
}

static void stop(void *any)
{
    ev_watcher *watcher = any;
    if (!watcher->active)
        return;
    struct started *started = watchers.items;
    while (started->watcher != watcher)
        started++;
    *started = watchers.items[--watchers.count];
    watcher->active = 0;
}

#define WATCHER_KIND(type, kind, at)                                                                         \
    void type##_start(UNUSED struct ev_loop *loop, struct type *watcher)                                     \
    {                                                                                                        \
        start(watcher, kind, at);                                                                            \
    }                                                                                                        \
    void type##_stop(UNUSED struct ev_loop *loop, struct type *watcher)                                      \
    {                                                                                                        \
        stop(watcher);                                                                                       \
    }
// ev_timer_start, ev_timer_stop, ev_periodic_start, ev_periodic_stop, ev_idle_start, and so on.
WATCHER_KIND(ev_timer, EV_TIMER, world.elapsed + (int64_t)ceil(watcher->at * SECOND))
WATCHER_KIND(ev_periodic, EV_PERIODIC, (int64_t)ceil(watcher->offset *SECOND))
WATCHER_KIND(ev_idle, EV_IDLE, 0)
WATCHER_KIND(ev_check, EV_CHECK, NEVER)

static int64_t due_at(const struct started *started)
{
    return started->kind == EV_PERIODIC ? started->at - world.skew : started->at;
}

static bool ring_one(void)
{
    VECTOR_EACH(started, &watchers) {
        struct started due = *started;
        if (due.kind != EV_IDLE && due_at(&due) <= world.elapsed) {
            stop(due.watcher);
            due.watcher->cb(NULL, due.watcher, due.kind);
            return true;
        }
    }
    return false;
}

static void run_checks(void)
{
    for (size_t i = 0; i < watchers.count; i++)
        if (watchers.items[i].kind == EV_CHECK)
            watchers.items[i].watcher->cb(NULL, watchers.items[i].watcher, EV_CHECK);
}

// What is due at one time may come in one turn or in several, and timers before or after the rest.
static void take_turn(void)
{
    if (one_in(2))
        ring_one();
    while (agenda_next(&world.agenda) <= world.elapsed && !one_in(4)) {
        struct appointment due = agenda_take(&world.agenda);
        due.action(due.context, due.number);
    }
    while (!one_in(4) && ring_one())
        continue;
    run_checks();
}

void loop_run(void)
{
    for (int turns = 0;; turns++) {
        int64_t next = agenda_next(&world.agenda);
        VECTOR_EACH(started, &watchers)
            next = MIN(next, due_at(started));
        if (next == NEVER)
            return;
        REQUIRE(turns < MOST_TURNS, "the daemon never comes to rest");
        world.elapsed = MAX(world.elapsed, next);
        take_turn();
    }
}

struct job {
    void (*work)(void *context, size_t thread); // NULL once it has run
    void (*done)(void *context);                // the same
    void *context;
};

struct workers {
    bool in_order; // it has one thread
    int64_t work_at, done_at;
    VECTOR(struct job *) jobs;
};

struct workers *workers_start(UNUSED struct ev_loop *loop, size_t threads, UNUSED const char *name)
{
    return NEW(struct workers, .in_order = threads == 1);
}

static void do_work(void *context, UNUSED int64_t number)
{
    struct job *job = context;
    if (job->work)
        STEAL(job->work)(job->context, 0);
}

static void tell_done(void *context, UNUSED int64_t number)
{
    struct job *job = context;
    if (job->done)
        STEAL(job->done)(job->context);
}

static int64_t latency(void)
{
    return random_below(one_in(16) ? 60 : 3);
}

void workers_run(struct workers *workers, void (*work)(void *context, size_t thread),
                 void (*done)(void *context), void *context)
{
    struct job *job = world_keep(NEW(struct job, work, done, context));
    VECTOR_PUSH(&workers->jobs, job);
    int64_t work_at = world.elapsed + latency();
    workers->work_at = MAX(work_at, workers->in_order ? workers->work_at : 0);
    int64_t done_at = workers->work_at + latency();
    workers->done_at = MAX(done_at, workers->in_order ? workers->done_at : 0);
    world_after(workers->work_at - world.elapsed, do_work, job, 0);
    world_after(workers->done_at - world.elapsed, tell_done, job, 0);
}

void workers_finish(struct workers *workers)
{
    for (size_t i = 0; i < workers->jobs.count; i++) {
        do_work(workers->jobs.items[i], 0);
        tell_done(workers->jobs.items[i], 0);
    }
}

void workers_stop(struct workers *workers)
{
    workers_finish(workers);
    VECTOR_FREE(&workers->jobs);
    free(workers);
}
