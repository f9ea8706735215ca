// Prints compact JSON, with each fraction in the shortest form that reads back the same.
#pragma once

#include "json/value.h"

// All of these append. A NULL value or text prints as null.
void json_print(struct buffer *out, const json_t *value);
void json_print_string(struct buffer *out, const char *bytes, size_t size);
// The same without its quotes.
void json_print_escaped(struct buffer *out, const char *bytes, size_t size);
void json_print_text(struct buffer *out, const char *text);
// As json_from_double() would hold it.
void json_print_number(struct buffer *out, double number);
// As a quoted RFC 3339 date-time.
void json_print_timestamp(struct buffer *out, int64_t timestamp);

// Starts a member of the object that `out` ends inside, with a comma where one is due, and returns `out`:
// json_print_text(json_member(out, "id"), id). The key must need no escaping.
static inline struct buffer *json_member(struct buffer *out, const char *key)
{
    if (out->size && out->data[out->size - 1] != '{')
        buffer_add_char(out, ',');
    buffer_add_char(out, '"');
    buffer_add_text(out, key);
    buffer_add(out, "\":", 2);
    return out;
}

// The same for an item of a list.
static inline struct buffer *json_item(struct buffer *out)
{
    if (out->size && out->data[out->size - 1] != '[')
        buffer_add_char(out, ',');
    return out;
}

// Text as it is, null as nothing and anything else as JSON.
void json_print_plain(struct buffer *out, const json_t *value);
// The first `limit` or so bytes of the JSON, for a message.
void json_print_excerpt(struct buffer *out, const json_t *value, size_t limit);
