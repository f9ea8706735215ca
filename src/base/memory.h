// Allocation that aborts on failure, and scope-owned variables.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

// `AUTO(text) char *name` calls text_cleanup(&name) when the variable leaves its scope.
#define AUTO(kind) __attribute__((cleanup(kind##_cleanup)))

// Takes the pointer out of a variable, leaving NULL.
#define STEAL(variable)                                                                                      \
    ({                                                                                                       \
        __typeof__(variable) stolen_ = (variable);                                                           \
        (variable) = NULL;                                                                                   \
        stolen_;                                                                                             \
    })

// A heap copy of a compound literal: NEW(struct point, .x = 1).
#define NEW(type, ...) ((type *)memory_copy(&(type){__VA_ARGS__}, sizeof(type)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define UNUSED __attribute__((unused))
#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// Returns its argument, or aborts if it is NULL. For pointers that other libraries allocate.
void *memory_check(void *pointer) __attribute__((returns_nonnull));

// All of these are released with free().
void *memory_new(size_t size) __attribute__((malloc, returns_nonnull));
void *memory_zeroed(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *memory_resize(void *pointer, size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_copy(const void *source, size_t size) __attribute__((returns_nonnull));

// For any malloc'd pointer: AUTO(memory) size_t *counts.
static inline void memory_cleanup(void *variable)
{
    free(*(void **)variable);
}
