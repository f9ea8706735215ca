// The fair queue and the rate window of an agent.
#include "agents/turns.h"

#include "base/time.h"

#include <string.h>

struct party {
    struct link link;
    struct list tickets;
    char name[];
};

void fair_queue_add(struct fair_queue *queue, const char *party, struct ticket *ticket)
{
    ticket->party = map_get(&queue->parties, party);
    if (!ticket->party) {
        size_t size = strlen(party) + 1;
        ticket->party = memory_zeroed(1, sizeof(struct party) + size);
        memcpy(ticket->party->name, party, size);
        map_put(&queue->parties, party, ticket->party);
        list_append(&queue->order, &ticket->party->link);
    }
    list_append(&ticket->party->tickets, &ticket->link);
}

void fair_queue_remove(struct fair_queue *queue, struct ticket *ticket)
{
    struct party *party = STEAL(ticket->party);
    if (!party)
        return;
    list_remove(&party->tickets, &ticket->link);
    if (party->tickets.count)
        return;
    list_remove(&queue->order, &party->link);
    map_put(&queue->parties, party->name, NULL);
    free(party);
    if (fair_queue_empty(queue))
        map_cleanup(&queue->parties);
}

struct ticket *fair_queue_next(struct fair_queue *queue)
{
    struct party *party = LIST_HEAD_ITEM(&queue->order, struct party, link);
    struct ticket *ticket = LIST_HEAD_ITEM(&party->tickets, struct ticket, link);
    list_remove(&queue->order, &party->link);
    list_append(&queue->order, &party->link);
    fair_queue_remove(queue, ticket);
    return ticket;
}

int64_t rate_window_wait(struct rate_window *window, size_t limit, int64_t now)
{
    int64_t *times = window->times.items;
    while (window->first < window->times.count && times[window->first] + MINUTE <= now)
        window->first++;
    size_t recent = window->times.count - window->first;
    if (window->first > recent) {
        memmove(times, times + window->first, recent * sizeof *times);
        window->times.count = recent;
        window->first = 0;
    }
    return recent < limit ? 0 : times[window->times.count - limit] + MINUTE - now;
}

void rate_window_add(struct rate_window *window, int64_t now)
{
    VECTOR_PUSH(&window->times, now);
}
