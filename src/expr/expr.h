// The expression language. A compiled expression is immutable.
#pragma once

#include "json/value.h"

struct expr;

enum expr_mode {
    EXPR_VALUE,     // any JSON value, whose strings may be expressions or hold {{ }}
    EXPR_CONDITION, // a boolean, or a string that is always an expression
};

// Judges each `$name` that the expression does not bind itself. `field` is the constant key that follows it,
// or NULL. Returns NULL if it is fine, else a message to be released with free().
typedef char *expr_checker(void *context, const char *name, const char *field);

// Fails after adding to `err` a problem, without a line, for each faulty string; paths start from `source`.
struct expr *expr_compile(json_t *source, enum expr_mode mode, expr_checker *check, void *context,
                          struct error *err);
void expr_free(struct expr *expr);

// The value of one that holds no expression (a borrowed reference), else NULL.
json_t *expr_constant(const struct expr *expr);

// Returns a new reference to `$name` or, where `field` is not NULL, to `$name.field`. It may return NULL for
// such a field: the evaluator then asks for `$name` and takes the field itself. NULL for `$name` means null.
typedef json_t *expr_lookup(void *context, const char *name, const char *field);

// Returns a new reference, which shares what it can with the variables and changes none of them. Fails with
// ERR_EXPRESSION_ERROR, quoting the expression, or with ERR_LIMIT_EXCEEDED: whatever it builds is
// json_within_limits(), and it stops before building or working far past them.
json_t *expr_evaluate(const struct expr *expr, expr_lookup *lookup, void *context, struct error *err);
// The same, for one that must give a boolean.
bool expr_test(const struct expr *expr, expr_lookup *lookup, void *context, bool *holds, struct error *err);
