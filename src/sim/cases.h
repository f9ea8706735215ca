// A cases file: JSON Lines, each with an input, the right answer and what each agent said. An optional first
// line describes the agents.
#pragma once

#include "sim/cast.h"

// Set `text` and `size`, and leave the rest zeroed.
struct cases {
    const char *text;
    size_t size;
    // From cases_check().
    size_t count;
    json_t *agents;    // the first line's list, or NULL
    json_t *answerers; // the id of each agent that has answers → its number of replicas
    // Where cases_next() is.
    size_t offset, line;
};

struct example {
    size_t line;
    json_t *source;
    json_t *input, *expected; // borrowed from it; the input may be NULL
    struct cast cast;
};

// Fails with a problem, at its line, for each fault.
bool cases_check(struct cases *cases, bool needs_answers, struct error *err);
// After cases_check(): the same for each input that one of the patterns would refuse.
bool cases_check_inputs(struct cases *cases, struct pattern *const *patterns, size_t count,
                        struct error *err);
// After cases_check(): fills a zeroed example with the next case, or returns false.
bool cases_next(struct cases *cases, struct example *example);

// Adds the problem that a pattern refuses a case's input, and returns false.
bool cases_refuse_input(const struct example *example, const struct pattern *pattern,
                        const struct error *refusal, struct error *err);

void cases_cleanup(struct cases *cases);
// Leaves it zeroed.
void example_cleanup(struct example *example);
