// A growable run of bytes. A zeroed one is empty; once written to, a NUL follows its last byte.
#pragma once

#include "base/memory.h"

#include <string.h>

struct buffer {
    char *data;
    size_t size, capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);

// Makes room for `extra` more bytes and the NUL.
static inline void buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->data || buffer->capacity - buffer->size <= extra)
        buffer_grow(buffer, extra);
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    buffer_reserve(buffer, size);
    if (size)
        memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char byte)
{
    buffer_add(buffer, &byte, 1);
}

// The contents as text; "" for an empty buffer.
static inline const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

void buffer_add_integer(struct buffer *buffer, int64_t number);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);
void buffer_truncate(struct buffer *buffer, size_t size);

// Hands over the contents, to be released with free(), and leaves the buffer empty.
char *buffer_take(struct buffer *buffer) __attribute__((returns_nonnull));

// Releases the contents and leaves the buffer empty.
void buffer_cleanup(struct buffer *buffer);
