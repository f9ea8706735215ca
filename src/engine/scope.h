// What steps came to, and the variables that hold it.
#pragma once

#include "base/map.h"
#include "journal/fact.h"
#include "pattern/step.h"

#include <math.h>

enum seat_state { SEAT_FILLED, SEAT_ASKED, SEAT_FAILED, SEAT_DONE, SEAT_EMPTY };

struct panel_seat {
    enum seat_state state;
    const char *agent; // the run's
    size_t rank;       // in seat order, which under `adaptive` is not the order of asking
    double weight;
    int64_t right, judged;
    json_t *result, *reasoning;
    double confidence;
    int64_t duration;
};

// The seats of one attempt of a stage.
struct panel {
    size_t references, count;
    json_t *results; // see panel_results()
    struct panel_seat seats[];
};

struct panel *panel_new(size_t count);
// Both take NULL.
struct panel *panel_hold(struct panel *panel);
void panel_release(struct panel *panel);
// A new reference to $results, which is empty for no panel.
json_t *panel_results(struct panel *panel);

// A step's outcome or, with no step, a plain value. It does not change once it is shared.
struct record {
    size_t references; // 0: it is on the stack
    const struct step *step;
    enum step_status status;
    bool continued;      // it failed, and the run went on
    json_t *result;      // NULL means null
    double confidence;   // NaN: none
    const char *weakest; // the step that the confidence comes from
    json_t *error;       // why it failed, or why it fell back
    json_t *detail;      // of its aggregation
    json_t *agents;      // of a named step that holds others: its keys are those who answered within it
    int64_t iterations, retries;
    struct panel *panel;
};

void record_assign(struct record **slot, struct record *record);
// Takes NULL.
void record_release(struct record *record);

struct scope {
    const struct scope *parent;
    struct map variables, steps; // name → record
    struct record *stage;        // the latest
    struct record *validated;    // the latest stage, or group that has a validation
};

void scope_set(struct scope *scope, const char *name, json_t *value);
// Makes a step's outcome known under its names.
void scope_bind(struct scope *scope, struct record *record);
// Moves what `from` holds into `into`, and leaves it empty.
void scope_merge(struct scope *into, struct scope *from);
// Forgets the variables, but not what is known under $steps.
void scope_unset(struct scope *scope);
// Leaves the scope empty, with its parent.
void scope_clear(struct scope *scope);
