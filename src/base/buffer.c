// A growable run of bytes.
#include "base/buffer.h"

#include "base/text.h"

void buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t needed = MAX(buffer->size + extra + 1, 64);
    buffer->capacity = MAX(needed, 2 * buffer->capacity);
    buffer->data = memory_resize(buffer->data, buffer->capacity, 1);
    buffer->data[buffer->size] = '\0';
}

void buffer_add_integer(struct buffer *buffer, int64_t number)
{
    char digits[20];
    size_t start = sizeof digits;
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do {
        digits[--start] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (number < 0)
        digits[--start] = '-';
    buffer_add(buffer, digits + start, sizeof digits - start);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(text) char *text = text_vformat(format, arguments);
    va_end(arguments);
    buffer_add_text(buffer, text);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
}

char *buffer_take(struct buffer *buffer)
{
    char *data = buffer->data ? buffer->data : text_copy("");
    *buffer = (struct buffer){0};
    return data;
}

void buffer_cleanup(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
