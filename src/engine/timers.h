// A run's timers, earliest first.
#pragma once

#include "base/vector.h"

struct run;

// A zeroed timer is not armed.
struct timer {
    int64_t at;
    uint64_t order; // settles a tie: the one that was armed first
    size_t index;   // in the heap, from 1
    void (*ring)(struct run *run, struct timer *timer);
};

struct timers {
    VECTOR(struct timer *) heap;
    uint64_t armed;
};

void timers_arm(struct timers *timers, struct timer *timer, int64_t at,
                void (*ring)(struct run *run, struct timer *timer));
// Does nothing for one that is not armed.
void timers_disarm(struct timers *timers, struct timer *timer);

static inline struct timer *timers_first(const struct timers *timers)
{
    return timers->heap.count ? timers->heap.items[0] : NULL;
}

static inline bool timer_armed(const struct timer *timer)
{
    return timer->index;
}
