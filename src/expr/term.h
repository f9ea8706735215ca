// The tree that an expression compiles to. Private to src/expr.
#pragma once

#include "base/regex.h"
#include "json/value.h"

enum term_kind {
    TERM_CONSTANT, // `value`
    TERM_VARIABLE, // named by `value`
    TERM_ITEM,     // $item, where filter() or map() binds it
    TERM_PATH,     // the first operand, followed through the others: keys, indexes and TERM_EACH
    TERM_EACH,     // `.*`
    TERM_LIST,
    TERM_OBJECT, // `value` lists the operands' keys
    TERM_TEMPLATE,
    TERM_AND,
    TERM_OR,
    TERM_DEFAULT, // ??
    TERM_CHOICE,  // ? :
    TERM_CALL,    // of a function, or of an operator that needs all its operands
};

// It owns what it points to, `function` aside.
struct term {
    enum term_kind kind;
    size_t height;
    json_t *value;
    const struct function *function;
    struct regex *regex; // a constant argument, compiled
    char *source;        // on the root of each expression: its text, for messages
    VECTOR(struct term *) operands;
};

// Both take what they are given. term_add() returns false, and adds nothing, for a NULL operand.
struct term *term_new(enum term_kind kind, json_t *value);
bool term_add(struct term *term, struct term *operand);

// Turns a term whose operands are constant into its value, taking the cost out of `*allowance`. One that
// fails or costs more stays as it is.
void term_fold(struct term *term, size_t *allowance);

// The text of a constant that could be an object's key, else NULL.
const char *term_key(const struct term *term);

void term_free(struct term *term);

static inline void term_cleanup(struct term **term)
{
    term_free(*term);
}
