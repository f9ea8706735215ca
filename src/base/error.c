// Errors, their codes and their problems.
#include "base/error.h"

#include "base/text.h"

static const char *const names[ERR_COUNT] = {
    [ERR_NONE] = "NONE",
    [ERR_BAD_REQUEST] = "BAD_REQUEST",
    [ERR_UNAUTHORIZED] = "UNAUTHORIZED",
    [ERR_FORBIDDEN] = "FORBIDDEN",
    [ERR_NOT_FOUND] = "NOT_FOUND",
    [ERR_METHOD_NOT_ALLOWED] = "METHOD_NOT_ALLOWED",
    [ERR_CONFLICT] = "CONFLICT",
    [ERR_CHANNEL_FULL] = "CHANNEL_FULL",
    [ERR_RUN_FINISHED] = "RUN_FINISHED",
    [ERR_TOO_LARGE] = "TOO_LARGE",
    [ERR_INVALID_PATTERN] = "INVALID_PATTERN",
    [ERR_INVALID_AGENT] = "INVALID_AGENT",
    [ERR_IDEMPOTENCY_MISMATCH] = "IDEMPOTENCY_MISMATCH",
    [ERR_OVERLOADED] = "OVERLOADED",
    [ERR_UNAVAILABLE] = "UNAVAILABLE",
    [ERR_INVALID_INPUT] = "INVALID_INPUT",
    [ERR_INVALID_MESSAGE] = "INVALID_MESSAGE",
    [ERR_NO_AGENTS] = "NO_AGENTS",
    [ERR_INSUFFICIENT_RESULTS] = "INSUFFICIENT_RESULTS",
    [ERR_NO_CONSENSUS] = "NO_CONSENSUS",
    [ERR_LOW_CONFIDENCE] = "LOW_CONFIDENCE",
    [ERR_VALIDATION_FAILED] = "VALIDATION_FAILED",
    [ERR_TIMEOUT] = "TIMEOUT",
    [ERR_EXPRESSION_ERROR] = "EXPRESSION_ERROR",
    [ERR_LOOP_EXHAUSTED] = "LOOP_EXHAUSTED",
    [ERR_STEP_FAILED] = "STEP_FAILED",
    [ERR_CHANNEL_TIMEOUT] = "CHANNEL_TIMEOUT",
    [ERR_BUDGET_EXCEEDED] = "BUDGET_EXCEEDED",
    [ERR_LIMIT_EXCEEDED] = "LIMIT_EXCEEDED",
};

bool error_set(struct error *err, enum error_code code, const char *format, ...)
{
    if (!err)
        return false;
    va_list arguments;
    va_start(arguments, format);
    char *message = text_vformat(format, arguments);
    va_end(arguments);
    free(err->message);
    err->code = code;
    err->message = message;
    return false;
}

enum { LONGEST_PROBLEM = 4096 };

// A problem may quote a key of any length.
static char *shortened(const char *text)
{
    size_t size = strnlen(text, LONGEST_PROBLEM);
    while (size && ((unsigned char)text[size] & 0xc0) == 0x80)
        size--;
    return text_format("%.*s%s", (int)size, text, text[size] ? "…" : "");
}

bool error_add_problem(struct error *err, const char *path, size_t line, size_t column, const char *format,
                       ...)
{
    if (!err || err->problems.count >= ERROR_MAX_PROBLEMS)
        return false;
    va_list arguments;
    va_start(arguments, format);
    AUTO(text) char *whole = text_vformat(format, arguments);
    va_end(arguments);
    AUTO(text) char *message = shortened(whole);
    AUTO(text) char *place = shortened(path);
    VECTOR_EACH(known, &err->problems)
        if (known->line == line && text_equal(known->path, place) && text_equal(known->message, message))
            return false;
    VECTOR_PUSH(&err->problems, (struct problem){STEAL(place), STEAL(message), line, column, false});
    return false;
}

bool error_summarize(struct error *err, enum error_code code, const char *what)
{
    enum { SHOWN = 3 };
    if (!err)
        return false;
    AUTO(buffer) struct buffer message = {0};
    buffer_add_text(&message, what);
    for (size_t i = 0; i < MIN(err->problems.count, SHOWN); i++) {
        const struct problem *problem = &err->problems.items[i];
        buffer_printf(&message, "%s%s%s%s", i ? "; " : ": ", problem->path, *problem->path ? ": " : "",
                      problem->message);
    }
    if (err->problems.count > SHOWN)
        buffer_printf(&message, "; and %zu more", err->problems.count - SHOWN);
    return error_set(err, code, "%s", message.data);
}

void error_cleanup(struct error *err)
{
    VECTOR_EACH(problem, &err->problems) {
        free(problem->path);
        free(problem->message);
    }
    free(err->problems.items);
    free(err->message);
    *err = (struct error){0};
}

const char *error_name(enum error_code code)
{
    return names[code];
}

enum error_code error_from_name(const char *name)
{
    for (enum error_code code = ERR_NONE; code < ERR_COUNT; code++)
        if (text_equal(names[code], name))
            return code;
    return ERR_NONE;
}
