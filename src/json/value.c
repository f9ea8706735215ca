// Comparing, measuring and walking jansson values.
#include "json/value.h"

#include "base/text.h"

#include <math.h>

static bool is_whole(double number)
{
    return number >= -0x1p63 && number < 0x1p63 && (double)(int64_t)number == number;
}

json_t *json_from_double(double number)
{
    if (!isfinite(number))
        return json_null();
    return is_whole(number) && fabs(number) <= 0x1p53 ? json_integer((json_int_t)number) : json_real(number);
}

json_t *json_from_buffer(const struct buffer *text)
{
    return memory_check(json_stringn_nocheck(buffer_text(text), text->size));
}

// A long double holds every double and every 64-bit integer on x86-64 and AArch64.
static long double widen(const json_t *number)
{
    return json_is_integer(number) ? (long double)json_integer_value(number) : json_real_value(number);
}

int json_compare_numbers(const json_t *left, const json_t *right)
{
    long double a = widen(left);
    long double b = widen(right);
    return (a > b) - (a < b);
}

bool json_same(const json_t *left, const json_t *right)
{
    if (left == right)
        return true;
    if (json_is_number(left) && json_is_number(right))
        return json_compare_numbers(left, right) == 0;
    if (json_is_array(left) && json_is_array(right)) {
        bool same = json_array_size(left) == json_array_size(right);
        for (size_t i = 0; same && i < json_array_size(left); i++)
            same = json_same(json_array_get(left, i), json_array_get(right, i));
        return same;
    }
    if (!json_is_object(left) || !json_is_object(right))
        return json_equal(left, right);
    if (json_object_size(left) != json_object_size(right))
        return false;
    const char *key = NULL;
    json_t *item = NULL;
    json_object_foreach((json_t *)left, key, item)
        if (!json_same(item, json_object_get(right, key)))
            return false;
    return true;
}

static void add_tagged(struct buffer *out, char tag, int64_t number)
{
    buffer_add_char(out, tag);
    buffer_add(out, &number, sizeof number);
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void object_identity(struct buffer *out, const json_t *object)
{
    size_t count = 0;
    AUTO(memory) const char **keys = memory_zeroed(json_object_size(object), sizeof(char *));
    for (void *at = json_object_iter((json_t *)object); at; at = json_object_iter_next((json_t *)object, at))
        keys[count++] = json_object_iter_key(at);
    qsort(keys, count, sizeof(char *), compare_keys);
    add_tagged(out, '{', (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        buffer_add(out, keys[i], strlen(keys[i]) + 1);
        json_identity(out, json_object_get(object, keys[i]));
    }
}

void json_identity(struct buffer *out, const json_t *value)
{
    double real = json_real_value(value);
    if (json_is_object(value)) {
        object_identity(out, value);
    } else if (json_is_array(value)) {
        add_tagged(out, '[', (int64_t)json_array_size(value));
        for (size_t i = 0; i < json_array_size(value); i++)
            json_identity(out, json_array_get(value, i));
    } else if (json_is_string(value)) {
        add_tagged(out, '"', (int64_t)json_string_length(value));
        buffer_add(out, json_string_value(value), json_string_length(value));
    } else if (json_is_integer(value)) {
        add_tagged(out, 'i', json_integer_value(value));
    } else if (json_is_real(value) && is_whole(real)) {
        add_tagged(out, 'i', (int64_t)real);
    } else if (json_is_real(value)) {
        buffer_add_char(out, '.');
        buffer_add(out, &real, sizeof real);
    } else {
        buffer_add_text(out, json_is_true(value) ? "t" : json_is_false(value) ? "f" : "n");
    }
}

json_t *json_at_path(const json_t *value, const char *path)
{
    while (value) {
        size_t size = strcspn(path, ".");
        if (json_is_array(value) && size && strspn(path, "0123456789") == size)
            value = json_array_get(value, strtoull(path, NULL, 10));
        else
            value = json_object_getn(value, path, size);
        if (!path[size])
            break;
        path += size + 1;
    }
    return (json_t *)value;
}

void json_pointer_add(struct buffer *pointer, const char *key)
{
    buffer_add_char(pointer, '/');
    for (; *key; key++) {
        if (*key == '~' || *key == '/')
            buffer_add_text(pointer, *key == '~' ? "~0" : "~1");
        else
            buffer_add_char(pointer, *key);
    }
}

void json_pointer_add_index(struct buffer *pointer, size_t index)
{
    buffer_add_char(pointer, '/');
    buffer_add_integer(pointer, (int64_t)index);
}

const char *json_kind(const json_t *value)
{
    static const char *const kinds[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "text",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "a boolean",
        [JSON_FALSE] = "a boolean",  [JSON_NULL] = "null",
    };
    return kinds[value ? json_typeof(value) : JSON_NULL];
}

// Adds about the printed size to `bytes`, stopping early once a limit is passed.
static bool measure(const json_t *value, size_t depth, size_t *bytes, struct error *err)
{
    *bytes += json_is_string(value) ? json_string_length(value) + 3 : json_is_number(value) ? 8 : 4;
    if (*bytes > JSON_MAX_BYTES)
        return error_set(err, ERR_LIMIT_EXCEEDED, "a value is larger than %d MiB", JSON_MAX_BYTES >> 20);
    if (!json_is_array(value) && !json_is_object(value))
        return true;
    if (depth >= JSON_MAX_DEPTH)
        return error_set(err, ERR_LIMIT_EXCEEDED, "a value is nested more than %d deep", JSON_MAX_DEPTH);
    size_t size = 0;
    const char *key = NULL;
    json_t *item = NULL;
    json_array_foreach(value, size, item)
        if (!measure(item, depth + 1, bytes, err))
            return false;
    json_object_keylen_foreach((json_t *)value, key, size, item) {
        *bytes += size + 3;
        if (!measure(item, depth + 1, bytes, err))
            return false;
    }
    return true;
}

bool json_within_limits(const json_t *value, struct error *err)
{
    size_t bytes = 0;
    return measure(value, 0, &bytes, err);
}

json_t *json_from_problems(const struct error *err)
{
    json_t *list = json_array();
    VECTOR_EACH(problem, &err->problems) {
        json_t *item = json_pack("{s:s,s:s}", "path", problem->path, "message", problem->message);
        if (problem->line) {
            json_object_set_new(item, "line", json_integer((json_int_t)problem->line));
            json_object_set_new(item, "column", json_integer((json_int_t)problem->column));
        }
        json_array_append_new(list, item);
    }
    return list;
}
