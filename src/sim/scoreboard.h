// Keeps the score of several patterns, and of each agent alone, on cases with known answers.
#pragma once

#include "journal/status.h"
#include "sim/cases.h"

// How one pattern's run of one case ended.
struct showing {
    enum run_status status;
    enum error_code error;
    json_t *output;                          // its own reference; NULL unless the run completed
    double confidence;                       // NaN: none
    int64_t calls, failed_calls, unrecorded; // each is among those before it
    double cost;
};

struct scoreboard;

// `field` is the dotted path of what is judged in an output, or NULL to pick it. It is borrowed.
struct scoreboard *scoreboard_new(const char *field);
void scoreboard_cleanup(struct scoreboard **board);

// Adds a pattern, before the first case. Agents' own answers are judged by the part that the first one votes
// on.
void scoreboard_enter(struct scoreboard *board, const struct pattern *pattern);
// Takes one showing for each pattern, in the order they were entered, and releases their outputs.
void scoreboard_add(struct scoreboard *board, const struct example *example, struct showing *showings);

// A new reference to the report, as `convene eval --json` prints it.
json_t *scoreboard_report(const struct scoreboard *board);
