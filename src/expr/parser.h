// Parses one expression into terms. Private to src/expr.
#pragma once

#include "expr/expr.h"
#include "expr/scanner.h"
#include "expr/term.h"

struct parser {
    struct scanner scanner;
    expr_checker *check; // may be NULL
    void *context;
    size_t fold_allowance;
    size_t depth;
    size_t open_bodies;        // of filter() and map()
    VECTOR(char *) complaints; // faults that parsing can go on after; each is released with free()
};

// Stops after the longest expression. NULL after a syntax error, which the scanner holds.
struct term *parse_expression(struct parser *parser);
