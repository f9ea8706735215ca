// Prints compact JSON. jansson's own printer turns 0.9 into 0.90000000000000002.
#include "json/print.h"

#include "base/text.h"
#include "base/time.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

static bool needs_escape(char byte)
{
    return (unsigned char)byte < ' ' || byte == '"' || byte == '\\';
}

// How many of the bytes can be copied as they are. Tests eight at a time.
static size_t plain_span(const char *bytes, size_t size)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t at = 0;
    for (uint64_t word = 0; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        uint64_t borrows =
            (word - ones * ' ') | ((word ^ (ones * '"')) - ones) | ((word ^ (ones * '\\')) - ones);
        if (borrows & ~word & (ones * 0x80))
            break;
    }
    while (at < size && !needs_escape(bytes[at]))
        at++;
    return at;
}

static void print_escape(struct buffer *out, char byte)
{
    static const char special[] = "\"\\\n\r\t\b\f";
    static const char letters[] = "\"\\nrtbf";
    static const char digits[] = "0123456789abcdef";
    const char *found = memchr(special, byte, sizeof special - 1);
    if (found)
        buffer_add(out, (char[]){'\\', letters[found - special]}, 2);
    else
        buffer_add(out, (char[]){'\\', 'u', '0', '0', digits[byte >> 4], digits[byte & 15]}, 6);
}

void json_print_escaped(struct buffer *out, const char *bytes, size_t size)
{
    buffer_reserve(out, size + 16);
    for (size_t at = 0; at < size; at++) {
        size_t span = plain_span(bytes + at, size - at);
        buffer_add(out, bytes + at, span);
        at += span;
        if (at < size)
            print_escape(out, bytes[at]);
    }
}

void json_print_string(struct buffer *out, const char *bytes, size_t size)
{
    buffer_add_char(out, '"');
    json_print_escaped(out, bytes, size);
    buffer_add_char(out, '"');
}

void json_print_text(struct buffer *out, const char *text)
{
    if (text)
        json_print_string(out, text, strlen(text));
    else
        buffer_add_text(out, "null");
}

// Most fractions have a few decimals, and need no printf().
static bool print_short_fraction(struct buffer *out, double number)
{
    enum { SCALE = 1000000 };
    double size = fabs(number);
    if (size >= 1e9)
        return false;
    int64_t scaled = (int64_t)(size * SCALE + 0.5);
    if ((double)scaled / SCALE != size)
        return false;
    buffer_add_text(out, signbit(number) ? "-" : "");
    buffer_add_integer(out, scaled / SCALE);
    buffer_add_char(out, '.');
    int64_t rest = scaled % SCALE;
    do {
        rest *= 10;
        buffer_add_char(out, (char)('0' + rest / SCALE));
        rest %= SCALE;
    } while (rest);
    return true;
}

static void print_fraction(struct buffer *out, double number)
{
    if (print_short_fraction(out, number))
        return;
    char text[40];
    for (int digits = fabs(number) < DBL_MIN ? 1 : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    buffer_add_text(out, text);
    buffer_add_text(out, strpbrk(text, ".e") ? "" : ".0");
}

void json_print_number(struct buffer *out, double number)
{
    AUTO(json) json_t *value = json_from_double(number);
    json_print(out, value);
}

void json_print_timestamp(struct buffer *out, int64_t timestamp)
{
    buffer_add_char(out, '"');
    timestamp_print(out, timestamp);
    buffer_add_char(out, '"');
}

// Gives up once `out` has reached `stop` bytes.
static void print_until(struct buffer *out, const json_t *value, size_t stop)
{
    size_t size = 0;
    const char *key = NULL;
    json_t *item = NULL;
    if (out->size >= stop)
        return;
    switch (value ? json_typeof(value) : JSON_NULL) {
    case JSON_OBJECT:
        buffer_add_char(out, '{');
        json_object_keylen_foreach((json_t *)value, key, size, item) {
            if (out->size >= stop)
                break;
            if (out->data[out->size - 1] != '{')
                buffer_add_char(out, ',');
            json_print_string(out, key, size);
            buffer_add_char(out, ':');
            print_until(out, item, stop);
        }
        buffer_add_char(out, '}');
        break;
    case JSON_ARRAY:
        buffer_add_char(out, '[');
        for (size_t i = 0; i < json_array_size(value) && out->size < stop; i++)
            print_until(json_item(out), json_array_get(value, i), stop);
        buffer_add_char(out, ']');
        break;
    case JSON_STRING:
        json_print_string(out, json_string_value(value), MIN(json_string_length(value), stop - out->size));
        break;
    case JSON_INTEGER:
        buffer_add_integer(out, json_integer_value(value));
        break;
    case JSON_REAL:
        print_fraction(out, json_real_value(value));
        break;
    default:
        buffer_add_text(out, json_is_true(value) ? "true" : json_is_false(value) ? "false" : "null");
    }
}

void json_print(struct buffer *out, const json_t *value)
{
    print_until(out, value, SIZE_MAX);
}

void json_print_plain(struct buffer *out, const json_t *value)
{
    if (json_is_string(value))
        buffer_add(out, json_string_value(value), json_string_length(value));
    else if (value && !json_is_null(value))
        json_print(out, value);
}

void json_print_excerpt(struct buffer *out, const json_t *value, size_t limit)
{
    AUTO(buffer) struct buffer start = {0};
    print_until(&start, value, limit + 8);
    text_excerpt(out, start.data, start.size, limit);
}
