// What the fuzz targets require of every outcome, beyond what the sanitizers watch.
#pragma once

#include "base/text.h"
#include "expr/expr.h"
#include "json/parse.h"
#include "json/print.h"

enum { FUZZ_MAX_VALUES = 100000 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

// The bytes as a JSON string; NULL unless they are valid UTF-8.
json_t *fuzz_text(const uint8_t *data, size_t size);
// Splits at the first newline: returns the size of what is before it, and moves on past it.
size_t fuzz_line(const uint8_t **data, size_t *size);

// It prints as JSON that reads back the same.
void require_printable(const json_t *value);
// It says something, and all of it can go into a JSON reply.
void require_explained(const struct error *err);
// Compiles and evaluates it, twice alike, without changing a variable.
void require_evaluable(json_t *source, enum expr_mode mode);
