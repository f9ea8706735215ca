// Allocation that aborts on failure.
#include "base/memory.h"

#include <string.h>

void *memory_check(void *pointer)
{
    if (!pointer)
        abort();
    return pointer;
}

void *memory_new(size_t size)
{
    return memory_check(malloc(size ? size : 1));
}

void *memory_zeroed(size_t count, size_t size)
{
    return memory_check(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *pointer, size_t count, size_t size)
{
    return memory_check(reallocarray(pointer, count ? count : 1, size ? size : 1));
}

void *memory_copy(const void *source, size_t size)
{
    void *copy = memory_new(size);
    return size ? memcpy(copy, source, size) : copy;
}
