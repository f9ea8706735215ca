// A hash table with linear probing.
#include "base/map.h"

#include "base/text.h"

#include <sodium.h>
#include <string.h>

// Longer keys may come from clients, so they get SipHash. Its key is this function's address, which address
// space randomisation hides without this layer having to ask for random numbers.
static uint64_t hash_of(const void *key, size_t size)
{
    const uint64_t seed[2] = {(uintptr_t)hash_of, (uintptr_t)free};
    uint64_t hash = 0;
    if (size > sizeof hash) {
        crypto_shorthash_siphash24((unsigned char *)&hash, key, size, (const unsigned char *)seed);
        return hash;
    }
    if (size)
        memcpy(&hash, key, size);
    hash ^= seed[0];
    hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9U;
    hash = (hash ^ (hash >> 27)) * 0x94d049bb133111ebU;
    return hash ^ (hash >> 31);
}

static bool is_large(const struct map_entry *entry)
{
    return entry->size >= sizeof entry->key.small;
}

const char *map_key(const struct map_entry *entry)
{
    return is_large(entry) ? entry->key.large : entry->key.small;
}

// The key's entry, or the empty one where it belongs.
static struct map_entry *find(const struct map *map, const void *key, size_t size, uint64_t hash)
{
    for (size_t at = hash;; at++) {
        struct map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->value)
            return entry;
        if (entry->hash == hash && entry->size == size && (!size || memcmp(map_key(entry), key, size) == 0))
            return entry;
    }
}

static void resize(struct map *map, size_t capacity)
{
    struct map old = *map;
    map->capacity = capacity;
    map->entries = memory_zeroed(capacity, sizeof *map->entries);
    MAP_EACH(entry, &old)
        *find(map, map_key(entry), entry->size, entry->hash) = *entry;
    free(old.entries);
}

// Moves later entries back over the hole, so that no probe ends early.
static void erase(struct map *map, struct map_entry *entry)
{
    if (is_large(entry))
        free(entry->key.large);
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(entry - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        if (((at - map->entries[at].hash) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole] = (struct map_entry){0};
    if (--map->count < map->capacity / 16 && map->capacity > 1024)
        resize(map, map->capacity / 2);
}

void *map_get_bytes(const struct map *map, const void *key, size_t size)
{
    return map->count ? find(map, key, size, hash_of(key, size))->value : NULL;
}

void *map_put_bytes(struct map *map, const void *key, size_t size, void *value)
{
    if (!value && !map->count)
        return NULL;
    if (value && 4 * (map->count + 1) > 3 * map->capacity)
        resize(map, map->capacity ? 2 * map->capacity : 8);
    uint64_t hash = hash_of(key, size);
    struct map_entry *entry = find(map, key, size, hash);
    void *before = entry->value;
    if (before && !value) {
        erase(map, entry);
    } else if (before) {
        entry->value = value;
    } else if (value) {
        *entry = (struct map_entry){.value = value, .hash = hash, .size = size};
        if (is_large(entry))
            entry->key.large = text_copy_sized(key, size);
        else if (size)
            memcpy(entry->key.small, key, size);
        map->count++;
    }
    return before;
}

void *map_get(const struct map *map, const char *key)
{
    return map_get_bytes(map, key, strlen(key));
}

void *map_put(struct map *map, const char *key, void *value)
{
    return map_put_bytes(map, key, strlen(key), value);
}

void *map_get_number(const struct map *map, int64_t key)
{
    return map_get_bytes(map, &key, sizeof key);
}

void *map_put_number(struct map *map, int64_t key, void *value)
{
    return map_put_bytes(map, &key, sizeof key, value);
}

struct map_entry *map_next(const struct map *map, struct map_entry *entry)
{
    for (size_t at = entry ? (size_t)(entry - map->entries) + 1 : 0; at < map->capacity; at++)
        if (map->entries[at].value)
            return &map->entries[at];
    return NULL;
}

void map_cleanup(struct map *map)
{
    MAP_EACH(entry, map)
        if (is_large(entry))
            free(entry->key.large);
    free(map->entries);
    *map = (struct map){0};
}

void map_free_values(struct map *map)
{
    MAP_EACH(entry, map)
        free(entry->value);
    map_cleanup(map);
}
