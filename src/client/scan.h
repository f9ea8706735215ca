// Finds its way in JSON text without building a tree, so that values pass through byte for byte. jansson
// would print fractions differently, and can fail an assertion when memory runs out.
#pragma once

#include "client/draft.h"

// A value's text. `start` is NULL where there is no value.
struct span {
    const char *start;
    size_t size;
};

// Moves past one value and the white space around it, or stops at a fault and returns false. It checks the
// grammar only: UTF-8, duplicate keys and the range of numbers are the daemon's to refuse.
bool scan_value(const char **at);

// Finds the members of the object at `text`, which may be NULL, for each key of a list that ends with NULL.
// Returns false, having found none, if that is no object.
bool scan_members(const char *text, const char *const *keys, struct span *const *values);

bool span_is_text(struct span span);
// Appends what a JSON string means. Returns false if memory ran out.
bool span_decode(struct span span, struct draft *out);
// `otherwise` if it is no number. Both of these ignore the program's locale.
double span_number(struct span span, double otherwise);
// Appends a finite number, in the fewest digits that read back the same.
void scan_print_number(struct draft *out, double number);
