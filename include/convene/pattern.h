// The pattern builder. It writes the document; the daemon checks it, in convene_register().
//
//     struct convene_pattern *pattern = convene_pattern_new("triage", NULL);
//     struct convene_step *stage = convene_pattern_top(pattern);
//     convene_pattern_input(pattern, "query", "string");
//     convene_step_agents(stage, CONVENE_LIST("analysis"), 3, 0);
//     convene_step_parallel(stage);
//     convene_step_consensus(stage, 0.8);
//     convene_pattern_output(pattern, "result", "$consensus.result");
//     const char *document = convene_pattern_json(pattern, &error);
//
// A pattern remembers its first failure and convene_pattern_json() reports it, so no other call needs a
// check: each takes the NULL that an earlier one returned. An optional argument is left out with NULL or 0.
// Setting a key again replaces its value. A pattern belongs to one thread at a time.
#ifndef CONVENE_PATTERN_H
#define CONVENE_PATTERN_H

#include <convene/common.h>

struct convene_pattern;
struct convene_step; // owned by its pattern

// The version is optional: 1.0.0.
CONVENE_API struct convene_pattern *convene_pattern_new(const char *name, const char *version);
CONVENE_API void convene_pattern_free(struct convene_pattern *pattern);

// The document. The text lasts until the next call of this function, or until the pattern is freed.
CONVENE_API const char *convene_pattern_json(struct convene_pattern *pattern, struct convene_error *error);

// Declares an input field. A schema is a type's name, such as "string", or a JSON Schema as JSON.
CONVENE_API void convene_pattern_input(struct convene_pattern *pattern, const char *field,
                                       const char *schema);

// Declares a channel. The mode ("value", "queue" or "topic") and the schema are optional. API clients may
// use an `external` one.
CONVENE_API void convene_pattern_channel(struct convene_pattern *pattern, const char *name, const char *mode,
                                         const char *schema, bool external);

// Makes a field of the output from an expression or a template. With no field, that is the whole output.
CONVENE_API void convene_pattern_output(struct convene_pattern *pattern, const char *field,
                                        const char *expression);

// The document's top level: make it one stage, or add steps to it.
CONVENE_API struct convene_step *convene_pattern_top(struct convene_pattern *pattern);

// Any key of the pattern language, by its dotted path from a step: "validation.maxRetries".

CONVENE_API void convene_step_set_text(struct convene_step *step, const char *path, const char *text);
CONVENE_API void convene_step_set_number(struct convene_step *step, const char *path, double number);
CONVENE_API void convene_step_set_list(struct convene_step *step, const char *path, const char *const *texts);
// The value is kept whole, so no later path may lead into it.
CONVENE_API void convene_step_set_json(struct convene_step *step, const char *path, const char *json);

// A stage: who is asked, how, how the answers are combined, and what passes. Every argument is optional.

CONVENE_API void convene_step_agents(struct convene_step *step, const char *const *capabilities, int min,
                                     int max);

CONVENE_API void convene_step_parallel(struct convene_step *step);
CONVENE_API void convene_step_sequential(struct convene_step *step);
CONVENE_API void convene_step_race(struct convene_step *step, double min_confidence);
CONVENE_API void convene_step_adaptive(struct convene_step *step, double certainty);

// "majority", "unanimous", "plurality", "weighted" or "learned".
CONVENE_API void convene_step_voting(struct convene_step *step, const char *method);
CONVENE_API void convene_step_consensus(struct convene_step *step, double threshold);
// "deep", "shallow", "concat", "union" or "intersection".
CONVENE_API void convene_step_merge(struct convene_step *step, const char *method);
// "median" or "mean".
CONVENE_API void convene_step_average(struct convene_step *step, const char *method);
CONVENE_API void convene_step_first(struct convene_step *step, double min_confidence);

// `on_failure` is "fail", "retry" or "fallback".
CONVENE_API void convene_step_validation(struct convene_step *step, double min_confidence,
                                         const char *on_failure);

// Steps

// Appends an empty step, whose result later steps read as $NAME; the name is optional. It becomes a path of
// a fork, a step of a forEach or loop, a default step of a switch, a link of a sequential stage, and
// otherwise a step of a group. So give the parent its kind first.
CONVENE_API struct convene_step *convene_step_add(struct convene_step *parent, const char *name);
// The same, for one case of a switch.
CONVENE_API struct convene_step *convene_step_add_case(struct convene_step *parent, const char *value,
                                                       const char *name);

// Each of these gives a step its kind. `value`, `items`, `input`, `until` and `merge` are expressions.

// `pattern` is "name" or "name@2.x". The input is optional.
CONVENE_API void convene_step_pattern(struct convene_step *step, const char *pattern, const char *input);
// The mode ("all", "race" or "settle") and `merge` are optional.
CONVENE_API void convene_step_fork(struct convene_step *step, const char *mode, const char *merge);
// The concurrency is optional.
CONVENE_API void convene_step_for_each(struct convene_step *step, const char *items, int concurrency);
// Both are optional.
CONVENE_API void convene_step_loop(struct convene_step *step, const char *until, int max_iterations);
CONVENE_API void convene_step_switch(struct convene_step *step, const char *value);
// A `set` step; call it again for more names.
CONVENE_API void convene_step_assign(struct convene_step *step, const char *name, const char *value);
CONVENE_API void convene_step_sleep(struct convene_step *step, int64_t duration_ms);
CONVENE_API void convene_step_fail(struct convene_step *step, const char *message);
CONVENE_API void convene_step_send(struct convene_step *step, const char *channel, const char *value);
// The timeout is optional, and may be CONVENE_FOREVER on an external channel.
CONVENE_API void convene_step_recv(struct convene_step *step, const char *channel, int64_t timeout_ms);
CONVENE_API void convene_step_try_recv(struct convene_step *step, const char *channel);

#endif
