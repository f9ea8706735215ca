// A binary heap of timers.
#include "engine/timers.h"

static bool is_earlier(const struct timer *left, const struct timer *right)
{
    return left->at != right->at ? left->at < right->at : left->order < right->order;
}

static void put(struct timers *timers, size_t index, struct timer *timer)
{
    timers->heap.items[index - 1] = timer;
    timer->index = index;
}

// Finds the timer its place, starting from the hole at `index`.
static void sift(struct timers *timers, size_t index, struct timer *timer)
{
    struct timer **items = timers->heap.items;
    for (; index > 1 && is_earlier(timer, items[index / 2 - 1]); index /= 2)
        put(timers, index, items[index / 2 - 1]);
    for (size_t child = 2 * index; child <= timers->heap.count; index = child, child *= 2) {
        child += child < timers->heap.count && is_earlier(items[child], items[child - 1]);
        if (!is_earlier(items[child - 1], timer))
            break;
        put(timers, index, items[child - 1]);
    }
    put(timers, index, timer);
}

void timers_disarm(struct timers *timers, struct timer *timer)
{
    if (!timer->index)
        return;
    struct timer *last = timers->heap.items[--timers->heap.count];
    if (last != timer)
        sift(timers, timer->index, last);
    timer->index = 0;
}

void timers_arm(struct timers *timers, struct timer *timer, int64_t at,
                void (*ring)(struct run *run, struct timer *timer))
{
    timers_disarm(timers, timer);
    *timer = (struct timer){.at = at, .order = timers->armed++, .ring = ring};
    VECTOR_PUSH(&timers->heap, timer);
    sift(timers, timers->heap.count, timer);
}
