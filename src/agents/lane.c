// Holds the calls to one agent within its limits.
#include "agents/call.h"
#include "base/text.h"
#include "base/time.h"

#include <time.h>

// Other users of the client don't tell a lane when they free a connection.
enum { ROOM_CHECK_INTERVAL = 50 };

static int64_t steady_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000000;
}

// How long the next call must wait: 0 for not at all, NEVER for until another one leaves.
static int64_t time_to_wait(struct lane *lane)
{
    if (lane->max_concurrency && lane->active >= (size_t)lane->max_concurrency)
        return NEVER;
    if (!http_client_has_room(lane->pool->options.client, lane->active - lane->accepted))
        return ROOM_CHECK_INTERVAL;
    if (!lane->requests_per_minute)
        return 0;
    return rate_window_wait(&lane->window, (size_t)lane->requests_per_minute, steady_now());
}

static void give_slot(struct lane *lane, struct call *call)
{
    call->has_slot = true;
    lane->active++;
    if (lane->requests_per_minute)
        rate_window_add(&lane->window, steady_now());
}

static void on_review(struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct lane *lane = CONTAINER_OF(timer, struct lane, timer);
    int64_t wait = 0;
    while (!fair_queue_empty(&lane->queue) && !(wait = time_to_wait(lane))) {
        struct call *call = CONTAINER_OF(fair_queue_next(&lane->queue), struct call, ticket);
        give_slot(lane, call);
        call_proceed(call);
    }
    ev_timer_stop(loop, timer);
    if (wait && wait != NEVER) {
        ev_timer_set(timer, (double)wait / SECOND, 0);
        ev_timer_start(loop, timer);
    }
}

void lane_review(struct lane *lane)
{
    if (!fair_queue_empty(&lane->queue))
        ev_feed_event(lane->pool->options.loop, &lane->timer, EV_TIMER);
}

bool lane_enter(struct lane *lane, struct call *call)
{
    if (fair_queue_empty(&lane->queue) && !time_to_wait(lane)) {
        give_slot(lane, call);
        return true;
    }
    fair_queue_add(&lane->queue, call->talk.task->run_id, &call->ticket);
    lane_review(lane);
    return false;
}

void lane_accept(struct lane *lane, struct call *call)
{
    lane->active += !call->has_slot;
    lane->accepted++;
    call->has_slot = call->accepted = true;
    lane_review(lane);
}

void lane_leave(struct lane *lane, struct call *call)
{
    fair_queue_remove(&lane->queue, &call->ticket);
    lane->active -= call->has_slot;
    lane->accepted -= call->accepted;
    call->has_slot = call->accepted = false;
    lane_review(lane);
}

struct lane *lane_new(struct pool *pool, const char *id)
{
    struct lane *lane = NEW(struct lane, .pool = pool, .id = text_copy(id));
    ev_init(&lane->timer, on_review);
    map_put(&pool->lanes, id, lane);
    return lane;
}

void lane_release(struct lane *lane)
{
    if (--lane->references)
        return;
    ev_timer_stop(lane->pool->options.loop, &lane->timer);
    map_put(&lane->pool->lanes, lane->id, NULL);
    VECTOR_FREE(&lane->window.times);
    free(lane->id);
    free(lane);
}
