// What is due when on the simulated clock, as a binary heap.
#include "sim/agenda.h"

#include "base/time.h"

static bool comes_before(const struct appointment *left, const struct appointment *right)
{
    return left->at != right->at ? left->at < right->at : left->order < right->order;
}

void agenda_add(struct agenda *agenda, struct appointment appointment)
{
    appointment.order = agenda->added++;
    VECTOR_PUSH(&agenda->heap, appointment);
    struct appointment *heap = agenda->heap.items;
    size_t place = agenda->heap.count - 1;
    for (; place && comes_before(&appointment, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = appointment;
}

int64_t agenda_next(const struct agenda *agenda)
{
    return agenda->heap.count ? agenda->heap.items[0].at : NEVER;
}

struct appointment agenda_take(struct agenda *agenda)
{
    struct appointment *heap = agenda->heap.items;
    struct appointment first = heap[0];
    size_t last = --agenda->heap.count;
    size_t place = 0;
    for (size_t child = 1; child < last; place = child, child = 2 * child + 1) {
        child += child + 1 < last && comes_before(&heap[child + 1], &heap[child]);
        if (!comes_before(&heap[child], &heap[last]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = heap[last];
    return first;
}

void agenda_cleanup(struct agenda *agenda)
{
    VECTOR_FREE(&agenda->heap);
}
