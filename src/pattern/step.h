// The compiled steps of a pattern. All of it is immutable and owned by the pattern.
#pragma once

#include "aggregate/aggregation.h"
#include "expr/expr.h"
#include "schema/schema.h"

enum step_kind {
    STEP_STAGE,
    STEP_PATTERN,
    STEP_GROUP, // also `sequential` with `steps`
    STEP_FORK,
    STEP_FOR_EACH,
    STEP_LOOP,
    STEP_SWITCH,
    STEP_SET,
    STEP_SLEEP,
    STEP_FAIL,
    STEP_SEND,
    STEP_RECV,
    STEP_TRY_RECV,
    STEP_KINDS,
};

struct step;

// In the order of the source.
struct steps {
    struct step *items;
    size_t count;
};

enum fallback_type { FALLBACK_NONE, FALLBACK_DEFAULT, FALLBACK_PATTERN, FALLBACK_ESCALATE };

struct fallback {
    enum fallback_type type;
    uint64_t on;        // bit N: it applies to error code N. All bits where `on` is left out
    struct expr *value; // default
    char *pattern;      // `name` or `name@range`, as written
    char *to;           // escalate; may be NULL
    int64_t timeout;    // escalate; 0: none
};

struct check {
    char *name;
    struct expr *condition;
};

struct validation {
    bool has_min_confidence;
    double min_confidence;
    struct schema *schema;
    VECTOR(struct check) checks;
    int64_t max_retries; // 0 unless onFailure is retry
    int64_t retry_delay;
    struct fallback fallback;
};

// `race`, and `waitForAll: false` without an aggregation, are EXECUTE_PARALLEL with AGGREGATE_FIRST.
enum execution { EXECUTE_PARALLEL, EXECUTE_SEQUENTIAL, EXECUTE_ADAPTIVE };

struct stage {
    struct expr *capabilities, *only, *exclude, *prefer; // each gives a list; NULL where left out
    size_t min;                                          // at least 1
    size_t max;           // with its default applied; SIZE_MAX: every matching agent
    int64_t task_timeout; // with its defaults applied
    struct schema *schema;
    json_t *channels; // a list of names; NULL: all
    enum execution execution;
    bool wait_for_all;
    struct aggregation aggregation;
    double valid_confidence; // what an answer needs to be among $validResults
    struct expr *prompt;
};

enum fork_mode { FORK_ALL, FORK_RACE, FORK_SETTLE };

struct switch_case {
    char *key; // after text_fold()
    struct steps steps;
};

enum default_input { INPUT_OF_PATTERN, INPUT_ITEM, INPUT_PREVIOUS };

struct step {
    enum step_kind kind;
    char *name;             // in events and errors: `id` below, else its JSON Pointer; `main` at the top
    char *id;               // under $steps: `id`, else `output`, else NULL
    char *binds;            // the variable that takes its result, or NULL
    struct expr *condition; // `if`
    bool continues;         // onError: continue

    struct expr *input;               // stage, pattern
    enum default_input default_input; // where `input` is NULL; for a group, what its fallback gets
    struct validation validation;     // stage, group
    // Stage, group: execution.timeout, 0 for none. Sleep: how long. Send, recv: their timeout, or NEVER.
    int64_t duration;
    struct steps steps; // group, forEach, loop; a fork's paths; a switch's default
    // Group: `result`. Fork: `merge`. forEach: `items`. Loop: `until`. Switch, send: `value`. Set: the whole
    // mapping. Fail: the message. NULL where left out.
    struct expr *value;

    union {
        struct stage stage;
        char *pattern; // `name` or `name@range`, as written
        struct {
            struct expr *confidence;
        } group;
        enum fork_mode fork_mode;
        struct {
            char *as; // may be NULL
            int64_t concurrency;
        } each;
        struct {
            int64_t max_iterations;
            bool may_exhaust; // onExhausted: continue
        } loop;
        struct {
            VECTOR(struct switch_case) cases; // in the order of the source
            bool has_default;
        } choice;
        char *channel; // send, recv, tryRecv
    };
};

// As a pattern writes it, or NULL for a strategy that has no methods.
const char *aggregation_method_name(const struct aggregation *rule);
