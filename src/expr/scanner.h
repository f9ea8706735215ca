// Reads the signs, names and literals of an expression. Private to src/expr.
#pragma once

#include "json/value.h"

// The text is valid UTF-8, followed by a NUL.
struct scanner {
    const char *at, *end;
    char *fault; // the first syntax error, released with free()
};

// Records a syntax error, and returns NULL.
void *scanner_fail(struct scanner *scanner, const char *format, ...) PRINTF(2, 3);
// The same: `what` was expected at this place.
void *scanner_expected(struct scanner *scanner, const char *what);

void scanner_skip_space(struct scanner *scanner);
// Both skip white space and then the sign. If it is not there, the second records an error.
bool scanner_accept(struct scanner *scanner, const char *sign);
bool scanner_expect(struct scanner *scanner, const char *sign);

bool starts_with_letter(const char *text);
// The size of the name that `text` starts with: letters, digits, `_`, and `-` between them.
size_t name_size(const char *text);

// Each returns a new reference, or NULL after an error.
json_t *scanner_name(struct scanner *scanner);
json_t *scanner_number(struct scanner *scanner);
json_t *scanner_quoted(struct scanner *scanner);
