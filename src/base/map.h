// A hash table from bytes to pointers. A zeroed one is empty. It copies its keys and never owns its values.
#pragma once

#include "base/memory.h"

struct map_entry {
    void *value; // NULL: an empty slot
    uint64_t hash;
    size_t size;
    union {
        char small[16];
        char *large;
    } key;
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

// NULL if the key is absent.
void *map_get_bytes(const struct map *map, const void *key, size_t size);
// Returns the value that the key had before. A NULL value removes the key.
void *map_put_bytes(struct map *map, const void *key, size_t size, void *value);

// The same, keyed by text or by a number.
void *map_get(const struct map *map, const char *key);
void *map_put(struct map *map, const char *key, void *value);
void *map_get_number(const struct map *map, int64_t key);
void *map_put_number(struct map *map, int64_t key, void *value);

// Declares `entry` as each entry in turn, in no useful order. The map must not gain or lose keys meanwhile.
#define MAP_EACH(entry, map)                                                                                 \
    for (struct map_entry * (entry) = map_next((map), NULL); (entry); (entry) = map_next((map), (entry)))

struct map_entry *map_next(const struct map *map, struct map_entry *entry);
// The entry's key, followed by a NUL.
const char *map_key(const struct map_entry *entry);

// Leaves the map empty.
void map_cleanup(struct map *map);
// The same, after calling free() on each value.
void map_free_values(struct map *map);
