// The functions and the operators that work like them. Private to src/expr.
#pragma once

#include "base/text.h"
#include "expr/evaluate.h"

// The arguments have the types that the function's row asks for; those left out are NULL.
struct call {
    struct evaluation *evaluation;
    const struct term *term;
    json_t **arguments;
    size_t count;
};

// Returns a new reference, or NULL with the evaluation's error set.
typedef json_t *function_body(const struct call *call);

enum argument_type {
    TAKES_ANY,
    TAKES_BOOLEAN,
    TAKES_NUMBER,
    TAKES_WHOLE,
    TAKES_TEXT,
    TAKES_REGEX, // text, which is compiled with the expression if it is constant
    TAKES_LIST,
    TAKES_SEQUENCE, // text or a list
    TAKES_OBJECT,
    TAKES_BODY, // not evaluated before the call; $item is bound in it
};

enum { TYPED_ARGUMENTS = 3 };

struct function {
    const char *name;
    size_t fewest, most; // arguments
    function_body *body;
    enum argument_type takes[TYPED_ARGUMENTS];
};

// By name, or by sign for an operator (`-` negates when it is `unary`). NULL if there is none.
const struct function *function_find(const char *name, size_t size);
const struct function *function_for_sign(const char *sign, bool unary);
// The function whose name is closest to an unknown one, or NULL.
const char *function_suggest(const char *name);

enum argument_type function_takes(const struct function *function, size_t index);
json_t *function_call(struct evaluation *evaluation, const struct term *term);

// arithmetic.c
function_body apply_add, apply_subtract, apply_multiply, apply_divide, apply_remainder, apply_negate,
    apply_sum, apply_avg, apply_round;
// comparison.c
function_body apply_not, apply_equal, apply_unequal, apply_less, apply_at_most, apply_greater, apply_at_least,
    apply_min, apply_max, apply_contains;
// lists.c
function_body apply_length, apply_concatenate, apply_slice, apply_chunk, apply_flatten, apply_keys,
    apply_filter, apply_map;
// Cuts a text or a list into pieces of `size` code points or items.
json_t *chunks_of(struct evaluation *evaluation, const json_t *sequence, size_t size);
// strings.c
function_body apply_matches, apply_lower, apply_upper, apply_trim, apply_join, apply_split;

// For a function that takes one list or several arguments: how many values that makes, and one of them.
static inline size_t call_value_count(const struct call *call)
{
    return call->count == 1 && json_is_array(call->arguments[0]) ? json_array_size(call->arguments[0])
                                                                 : call->count;
}

static inline json_t *call_value(const struct call *call, size_t index)
{
    bool listed = call->count == 1 && json_is_array(call->arguments[0]);
    return listed ? json_array_get(call->arguments[0], index) : call->arguments[index];
}
