// The one error convention: a function that can fail takes a `struct error *` and returns false or NULL.
#pragma once

#include "base/vector.h"

enum error_code {
    ERR_NONE,
    // Why a request is refused
    ERR_BAD_REQUEST,
    ERR_UNAUTHORIZED,
    ERR_FORBIDDEN,
    ERR_NOT_FOUND,
    ERR_METHOD_NOT_ALLOWED,
    ERR_CONFLICT,
    ERR_CHANNEL_FULL,
    ERR_RUN_FINISHED,
    ERR_TOO_LARGE,
    ERR_INVALID_PATTERN,
    ERR_INVALID_AGENT,
    ERR_IDEMPOTENCY_MISMATCH,
    ERR_OVERLOADED,
    ERR_UNAVAILABLE,
    // Either that, or why a run fails
    ERR_INVALID_INPUT,
    ERR_INVALID_MESSAGE,
    // Why a run fails
    ERR_NO_AGENTS,
    ERR_INSUFFICIENT_RESULTS,
    ERR_NO_CONSENSUS,
    ERR_LOW_CONFIDENCE,
    ERR_VALIDATION_FAILED,
    ERR_TIMEOUT,
    ERR_EXPRESSION_ERROR,
    ERR_LOOP_EXHAUSTED,
    ERR_STEP_FAILED,
    ERR_CHANNEL_TIMEOUT,
    ERR_BUDGET_EXCEEDED,
    ERR_LIMIT_EXCEEDED,
    ERR_COUNT,
};

// One thing that is wrong with a document or a value.
struct problem {
    char *path; // a JSON Pointer
    char *message;
    size_t line, column; // from 1; 0 where the value has no text
    bool at_key;         // the fault is the path's last key, not its value
};

// Starts zeroed: AUTO(error) struct error err = {0};
struct error {
    enum error_code code;
    char *message;
    VECTOR(struct problem) problems; // the first ERROR_MAX_PROBLEMS of them
};

enum { ERROR_MAX_PROBLEMS = 100 };

// Sets the code and message, keeping the problems, and returns false. The arguments may include
// err->message itself. A NULL `err` is allowed, here and in error_add_problem().
bool error_set(struct error *err, enum error_code code, const char *format, ...) PRINTF(3, 4);

// Adds a problem, unless the same one is there already, and returns false.
bool error_add_problem(struct error *err, const char *path, size_t line, size_t column, const char *format,
                       ...) PRINTF(5, 6);

// Sets the code, and a message made of `what` and the first few problems. Returns false.
bool error_summarize(struct error *err, enum error_code code, const char *what);

// Leaves the error zeroed.
void error_cleanup(struct error *err);

// "NO_AGENTS" for ERR_NO_AGENTS, and back (ERR_NONE for an unknown name).
const char *error_name(enum error_code code);
enum error_code error_from_name(const char *name);
