// Who may call an agent next: a queue in which runs take turns, and a count of the last minute's requests.
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "base/vector.h"

// A zeroed one is in no queue.
struct ticket {
    struct link link;
    struct party *party;
};

// A zeroed one is empty.
struct fair_queue {
    struct map parties; // by name
    struct list order;
};

void fair_queue_add(struct fair_queue *queue, const char *party, struct ticket *ticket);
// Does nothing for a ticket that is in no queue.
void fair_queue_remove(struct fair_queue *queue, struct ticket *ticket);
// Takes the oldest ticket of the party whose turn it is. The queue must not be empty.
struct ticket *fair_queue_next(struct fair_queue *queue);

static inline bool fair_queue_empty(const struct fair_queue *queue)
{
    return !queue->order.count;
}

// A zeroed one has seen no request.
struct rate_window {
    VECTOR(int64_t) times;
    size_t first; // those before it are over a minute old
};

// How long until a request would be within `limit` for every minute that it falls in; 0 for now.
int64_t rate_window_wait(struct rate_window *window, size_t limit, int64_t now);
void rate_window_add(struct rate_window *window, int64_t now);
