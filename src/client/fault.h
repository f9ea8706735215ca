// Fills in the errors that the library reports. Each takes a NULL `error`, and returns false.
#pragma once

#include "base/memory.h" // its macros only: its functions abort

#include <convene/common.h>

bool fault_set(struct convene_error *error, enum convene_error_kind kind, const char *format, ...)
    PRINTF(3, 4);
bool fault_no_memory(struct convene_error *error);
bool fault_copy(struct convene_error *error, const struct convene_error *cause);
// For a reply whose status is not 2xx. The body may be NULL.
bool fault_from_reply(struct convene_error *error, int status, const char *body);

// These return true where there is nothing to report. `what` names the argument.
bool fault_unless_given(struct convene_error *error, const char *what, const char *text);
bool fault_unless_json(struct convene_error *error, const char *what, const char *text);
