// A pattern's test file: scripted agents, and what should come of them.
#pragma once

#include "sim/cast.h"
#include "sim/sim.h"

struct script_test {
    char *name;
    size_t index;
    json_t *source; // borrowed
    json_t *agents; // its own or the file's, checked and borrowed; may be NULL
    int64_t timeout;
    struct budget budget;
    struct cast cast;
};

struct script {
    struct document *document;
    char *pattern; // the pattern's file, where the script names one
    VECTOR(struct script_test) tests;
};

// Fills a zeroed script. Fails with every problem, located and in the order of the text.
bool script_read(struct script *script, const char *text, size_t size, struct error *err);
void script_cleanup(struct script *script);

// Plays a test in SIM_RECORDS or SIM_RESTARTS. `events`, unless NULL, gets a new reference to the run's
// events. Fails with a located problem for each thing that went otherwise than expected.
bool script_play(const struct script *script, struct script_test *test, struct plan *plan, enum sim_mode mode,
                 json_t **events, struct error *err);
