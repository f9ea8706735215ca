// What every unit test program shares.
#pragma once

#include "json/value.h"

#include <check.h>

// Defines main() for the tests named: UNIT_MAIN("map", test_put, test_remove)
#define UNIT_MAIN(name, ...)                                                                                 \
    int main(void)                                                                                           \
    {                                                                                                        \
        const TTest *tests[] = {__VA_ARGS__};                                                                \
        return unit_run((name), tests, COUNT(tests));                                                        \
    }

int unit_run(const char *name, const TTest *const *tests, size_t count);

// Parses JSON in which ' stands for ".
json_t *unit_json(const char *text);

// Compares with unit_json(expected), numbers by value.
void assert_json(const json_t *actual, const char *expected);
void assert_contains(const char *text, const char *part);

// A seeded generator for property tests: a number below `bound`.
uint64_t unit_random(uint64_t *state, uint64_t bound);
