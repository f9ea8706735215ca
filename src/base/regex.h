// Regular expressions as JSON Schema expects them, with bounded work. A compiled one suits any thread.
#pragma once

#include "base/error.h"

struct regex;

// Both fail with ERR_EXPRESSION_ERROR: for a faulty pattern, and for a match that takes too much work.
struct regex *regex_compile(const char *pattern, size_t size, struct error *err);
// Adds the steps it took to `*steps`, so that the caller can bound many searches together.
bool regex_search(const struct regex *regex, const char *text, size_t size, bool *found, size_t *steps,
                  struct error *err);
void regex_free(struct regex *regex);
