// Puts a run's events into words. What returns `char *` is released with free(), and is not yet safe to
// print.
#pragma once

#include "cli/table.h"

// The start of a value's JSON.
char *story_value(const json_t *value, size_t limit);
// "3 calls, 120 tokens in and 8 out, cost 0.002", from a run's `usage`.
char *story_usage(const json_t *usage);
// "NO_AGENTS: its message", from an error, a fallback or a warning.
char *story_error(const json_t *error);
// How a stage came to its result, from its step.finished event. NULL if it has none.
char *story_verdict(const json_t *event);
// Whether that says more than the result and its confidence.
bool story_has_reason(const json_t *event);
// What an event says that is about neither a call nor a verdict, and its style. NULL where that is nothing.
char *story_remark(const json_t *event, enum style *style);

// Adds the cells of a call, from its latest event: agent, answer, confidence, duration and reasoning.
enum { STORY_CALL_COLUMNS = 5, STORY_ANSWER_BYTES = 44 };
void story_add_call(struct table *table, const json_t *event);

// Whether an event's type is, or starts with, that text.
bool story_is(const json_t *event, const char *type);
