// A growable array of any type. A zeroed one is empty.
#pragma once

#include "base/memory.h"

#define VECTOR(type)                                                                                         \
    struct {                                                                                                 \
        __typeof__(type) *items;                                                                             \
        size_t count, capacity;                                                                              \
    }

// Appends an item and gives its address, which is good until the next push.
#define VECTOR_PUSH(vector, ...)                                                                             \
    ({                                                                                                       \
        __typeof__(vector) pushed_to_ = (vector);                                                            \
        if (pushed_to_->count == pushed_to_->capacity) {                                                     \
            pushed_to_->capacity = pushed_to_->capacity ? 2 * pushed_to_->capacity : 4;                      \
            pushed_to_->items = memory_resize(pushed_to_->items, pushed_to_->capacity,                       \
                                              sizeof(__typeof__(*(vector)->items)));                         \
        }                                                                                                    \
        pushed_to_->items[pushed_to_->count] = (__VA_ARGS__);                                                \
        &pushed_to_->items[pushed_to_->count++];                                                             \
    })

// Declares `item` as a pointer to each element in turn.
#define VECTOR_EACH(item, vector)                                                                            \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items;                                             \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

// Releases the array, not what its items point to, and leaves it empty.
#define VECTOR_FREE(vector)                                                                                  \
    (free((void *)(vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)
