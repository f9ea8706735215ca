// Evaluating terms within an allowance of work. Private to src/expr.
#pragma once

#include "expr/expr.h"
#include "expr/term.h"

// Work is counted in bytes allocated, or in what takes about as long. One allowance thus bounds both the
// memory and the time of an evaluation.
enum {
    COST_ALLOWANCE = 512 << 20,
    COST_STEP = 16,
    COST_ITEM = 8,
    COST_FIELD = 80,
    COST_SCALAR = 48,
    COST_LIST = 112,
    COST_OBJECT = 224,
    BYTES_READ_PER_COST = 4,
};

struct evaluation {
    expr_lookup *lookup;
    void *context;
    json_t *item;
    size_t allowance;
    bool has_built; // a list or an object
    struct error *err;
};

// Everything here that returns a value returns a new reference, or NULL with the evaluation's error set.

json_t *evaluate(struct evaluation *evaluation, const struct term *term);
// The same, and checks that what it built is within the limits on values.
json_t *evaluate_root(struct evaluation *evaluation, const struct term *term);
// For a term that must give a boolean; `what` names it in the message.
bool evaluate_boolean(struct evaluation *evaluation, const struct term *term, const char *what, bool *holds);

// Fails with ERR_EXPRESSION_ERROR.
json_t *evaluation_fail(struct evaluation *evaluation, const char *format, ...) PRINTF(2, 3);

bool evaluation_spend(struct evaluation *evaluation, size_t cost);
// Pays for reading through a text.
bool evaluation_scan(struct evaluation *evaluation, const json_t *text);
// json_same(), paid for.
bool evaluation_same(struct evaluation *evaluation, const json_t *left, const json_t *right, bool *same);

// An empty list, with room for `count` items paid for.
json_t *evaluation_list(struct evaluation *evaluation, size_t count);
// The bytes must be valid UTF-8.
json_t *evaluation_text(struct evaluation *evaluation, const char *bytes, size_t size);
// Appends to a text that is being built, as json_print_plain() does.
bool evaluation_print(struct evaluation *evaluation, struct buffer *text, const json_t *value);
// The number of items in a list or of code points in a text.
json_t *evaluation_length(struct evaluation *evaluation, const json_t *value);

// Reads a number without a fraction, such as 2 or 2.0, clamping it to what fits.
bool whole_number(const json_t *value, int64_t *number);

// Appends an item, which it takes, and returns false if that is NULL.
static inline bool append_item(json_t *list, json_t *item)
{
    return item && json_array_append_new(list, item) == 0;
}
