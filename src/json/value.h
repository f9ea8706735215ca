// Helpers for jansson values. A value is never changed once a second holder has it, so any thread may read
// it.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

enum { JSON_MAX_DEPTH = 128, JSON_MAX_BYTES = 64 << 20 };

static inline void json_cleanup(json_t **value)
{
    json_decref(*value);
}

// A new reference to `value`, or JSON null for NULL.
static inline json_t *json_or_null(json_t *value)
{
    return value ? json_incref(value) : json_null();
}

// Makes `*slot` hold a new reference to `value`, which may be NULL.
static inline void json_assign(json_t **slot, json_t *value)
{
    json_incref(value);
    json_decref(*slot);
    *slot = value;
}

// Whether anyone but the caller holds it.
static inline bool json_is_shared(const json_t *value)
{
    return __atomic_load_n(&value->refcount, __ATOMIC_RELAXED) > 1;
}

// A computed number: an integer where it is whole, and null for NaN or an infinity.
json_t *json_from_double(double number);
// The buffer's contents, which must be valid UTF-8.
json_t *json_from_buffer(const struct buffer *text);

// Orders two numbers exactly, whether integers or fractions: below, at or above 0.
int json_compare_numbers(const json_t *left, const json_t *right);
// Deep equality, numbers by value.
bool json_same(const json_t *left, const json_t *right);
// Appends bytes that are equal exactly for values that are json_same(), to be used as a map's key.
void json_identity(struct buffer *out, const json_t *value);

// Follows a dotted path such as `a.b.0`. A borrowed reference, or NULL if there is nothing there.
json_t *json_at_path(const json_t *value, const char *path);
// Appends `/` and an escaped key or an index to a JSON Pointer.
void json_pointer_add(struct buffer *pointer, const char *key);
void json_pointer_add_index(struct buffer *pointer, size_t index);

// "text", "a number", "a list" and so on, for messages.
const char *json_kind(const json_t *value);

// Fails with ERR_LIMIT_EXCEEDED for a value over JSON_MAX_BYTES or nested over JSON_MAX_DEPTH.
bool json_within_limits(const json_t *value, struct error *err);

// The error's problems as [{path, message, line?, column?}].
json_t *json_from_problems(const struct error *err);
