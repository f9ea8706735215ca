// Groups all the answers in seat order, letting numbers differ from a group's first member by the tolerance.
#include "aggregate/state.h"

#include <float.h>
#include <math.h>

// A group, as its first member founded it. Groups are filed by key and by a cell that their loose numbers
// give, so an answer is compared only with those of its own cell and the two beside it.
struct founder {
    struct founder *next; // in the same cell
    struct loose_number *numbers;
};

struct index {
    struct founder *founders; // one for each group
    size_t count;
    struct map cells;
};

static void index_cleanup(struct index *index)
{
    for (size_t i = 0; i < index->count; i++)
        free(index->founders[i].numbers);
    free(index->founders);
    map_cleanup(&index->cells);
}

static bool is_near(const struct founder *founder, const struct key *key)
{
    for (size_t i = 0; i < key->loose.count; i++) {
        struct loose_number number = key->loose.items[i];
        // In binary, 1.1 − 1 is a little more than 0.1.
        double rounding =
            fmin(DBL_EPSILON * (fabs(number.value) + 2 * number.tolerance), number.tolerance / 2);
        if (fabs(number.value - founder->numbers[i].value) > number.tolerance + rounding)
            return false;
    }
    return true;
}

// Measured in tolerances, the numbers of answers that are near differ by at most 1, and so do their means.
static int64_t cell_of(const struct key *key)
{
    double sum = 0;
    VECTOR_EACH(number, &key->loose)
        sum += fmax(-0x1p32, fmin(number->value / number->tolerance, 0x1p32)); // capped to stay precise
    return key->loose.count ? (int64_t)floor(sum / (double)key->loose.count / 2) : 0;
}

// Makes the key, which has `size` bytes of its own, that of a cell.
static const struct buffer *cell_key(struct key *key, size_t size, int64_t cell)
{
    buffer_truncate(&key->text, size);
    buffer_add(&key->text, &cell, sizeof cell);
    return &key->text;
}

// The first group that the answer with this key is near enough to, which may be a new one.
static struct group *find_group(struct index *index, struct groups *groups, struct key *key)
{
    size_t size = key->text.size;
    struct founder *fresh = &index->founders[groups->count];
    const struct founder *found = fresh;
    int64_t home = cell_of(key);
    int reach = key->loose.count ? 1 : 0;
    for (int offset = -reach; offset <= reach; offset++) {
        const struct buffer *cell = cell_key(key, size, home + offset);
        for (const struct founder *at = map_get_bytes(&index->cells, cell->data, cell->size); at;
             at = at->next)
            if (at < found && is_near(at, key))
                found = at;
    }
    if (found == fresh) {
        const struct buffer *cell = cell_key(key, size, home);
        fresh->next = map_put_bytes(&index->cells, cell->data, cell->size, fresh);
        if (key->loose.count)
            fresh->numbers = memory_copy(key->loose.items, key->loose.count * sizeof *key->loose.items);
        index->count++;
        groups->items[groups->count++].count = 0;
    }
    return &groups->items[found - index->founders];
}

void tolerance_regroup(struct poll *poll, const char *field)
{
    AUTO(index) struct index index = {.founders = memory_zeroed(poll->all.count, sizeof(struct founder))};
    poll->final.count = 0;
    for (const struct seat *seat = poll->seats; seat < poll->seats + poll->seat_count; seat++) {
        if (!seat->vote)
            continue;
        groups_write_key(poll, seat, field);
        group_add(find_group(&index, &poll->final, &poll->key), poll->rule, seat);
    }
}
