// Finds the stored runs that need the daemon: at start-up all that were under way, and then each waiting one
// when its time comes.
#include "runtime/cluster.h"

#include "os/clock.h"
#include "store/reader.h"

enum { WAKE_BATCH = 512 };
#define RETRY_DELAY SECOND

struct round {
    struct runtime *runtime;
    int64_t from, now;
    VECTOR(int64_t) due;
    int64_t last, next; // the wake_at of the last of them, and of the run after it
};

void alarm_set(struct ev_loop *loop, ev_periodic *alarm, int64_t at)
{
    ev_periodic_stop(loop, alarm);
    if (at == NEVER)
        return;
    // A little late, so that clock_now() has reached it whatever the rounding.
    ev_periodic_set(alarm, ((double)at + 0.1) / SECOND, 0, NULL);
    ev_periodic_start(loop, alarm);
}

// A round ends only between two times, as the next one goes on from a time.
static bool note_due(void *context, int64_t number, int64_t wake_at)
{
    struct round *round = context;
    if (wake_at > round->now || (round->due.count >= WAKE_BATCH && wake_at != round->last)) {
        round->next = wake_at;
        return false;
    }
    round->last = wake_at;
    VECTOR_PUSH(&round->due, number);
    return true;
}

static void find_due(void *context, struct reader *reader)
{
    struct round *round = context;
    reader_due(reader, round->from, note_due, round);
}

static void expect(struct runtime *runtime, int64_t from, int64_t at)
{
    runtime->wake_from = MIN(runtime->wake_from, from);
    if (at >= runtime->wake_next && (runtime->waking || ev_is_active(&runtime->alarm)))
        return;
    runtime->wake_next = MIN(runtime->wake_next, at);
    if (!runtime->waking && runtime->phase == PHASE_SERVING)
        alarm_set(runtime->options.loop, &runtime->alarm, runtime->wake_next);
}

void waking_expect(struct runtime *runtime, int64_t at)
{
    expect(runtime, at, at);
}

void waking_retry(struct runtime *runtime)
{
    expect(runtime, 0, clock_now() + RETRY_DELAY);
}

static void on_round(void *context, const struct error *err)
{
    AUTO(memory) struct round *round = context;
    struct runtime *runtime = round->runtime;
    runtime->reads--;
    runtime->waking = false;
    VECTOR_EACH(number, &round->due)
        if (runtime->phase == PHASE_SERVING)
            resident_summon(runtime, *number);
    VECTOR_FREE(&round->due);
    if (err)
        waking_retry(runtime);
    else
        waking_expect(runtime, round->next);
}

static void on_alarm(UNUSED struct ev_loop *loop, ev_periodic *alarm, UNUSED int events)
{
    struct runtime *runtime = CONTAINER_OF(alarm, struct runtime, alarm);
    int64_t from = runtime->wake_from;
    runtime->wake_from = runtime->wake_next = NEVER;
    runtime->waking = true;
    if (runtime->cluster) {
        cluster_claim_due(runtime->cluster);
        return;
    }
    runtime->reads++;
    store_read(runtime->options.store, find_due, on_round,
               NEW(struct round, .runtime = runtime, .from = from, .now = clock_now(), .next = NEVER));
}

void waking_start(struct runtime *runtime)
{
    ev_init(&runtime->alarm, on_alarm);
    alarm_set(runtime->options.loop, &runtime->alarm, 0);
}
