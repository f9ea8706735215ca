// Reads JSON from outside, within limits.
#include "json/parse.h"

#include "base/text.h"

// The position of the quote that ends the string that is open at `at`, or `size`.
static size_t skip_string(const char *text, size_t size, size_t at)
{
    for (const char *quote = NULL; (quote = memchr(text + at + 1, '"', size - at - 1));) {
        at = (size_t)(quote - text);
        size_t backslashes = 0;
        while (text[at - 1 - backslashes] == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return at;
    }
    return size;
}

// A tree takes up to 75 times the memory of its text, so its values are counted first.
static bool check_shape(const char *text, size_t size, size_t max_values, struct error *err)
{
    size_t values = 1;
    size_t depth = 0;
    for (size_t at = 0; at < size; at++) {
        char byte = text[at];
        if (byte == '"') {
            at = skip_string(text, size, at);
        } else if (byte == '[' || byte == '{') {
            values += at + 1 < size && text[at + 1] != ']' && text[at + 1] != '}';
            if (++depth > JSON_MAX_DEPTH)
                return error_set(err, ERR_BAD_REQUEST, "the JSON is nested more than %d deep",
                                 JSON_MAX_DEPTH);
        } else if (byte == ']' || byte == '}') {
            depth -= depth > 0;
        } else {
            values += byte == ',';
        }
        if (values > max_values)
            return error_set(err, ERR_TOO_LARGE, "the JSON holds more than %zu values (limits.maxValues)",
                             max_values);
    }
    return true;
}

// `line` is not 0 for a text that is that line of a file.
static json_t *parse(const char *text, size_t size, size_t max_values, size_t line, struct error *err)
{
    if (size >= 3 && memcmp(text, "\ufeff", 3) == 0) {
        text += 3;
        size -= 3;
    }
    if (!check_shape(text, size, max_values, err))
        return NULL;
    json_error_t fault;
    json_t *value =
        json_loadb(size ? text : "", size, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
    if (!value) {
        AUTO(buffer) struct buffer cause = {0};
        text_excerpt(&cause, fault.text, strlen(fault.text), sizeof fault.text);
        error_set(err, ERR_BAD_REQUEST, "invalid JSON at line %d, column %d: %s", fault.line,
                  MAX(fault.column, 1), cause.data);
        if (line)
            error_add_problem(err, "", line, (size_t)MAX(fault.column, 1),
                              "%s; each line must be one whole JSON value", cause.data);
    }
    return value;
}

json_t *json_parse(const char *text, size_t size, size_t max_values, struct error *err)
{
    return parse(text, size, max_values, 0, err);
}

json_t *json_parse_line(const char *text, size_t size, size_t max_values, size_t line, struct error *err)
{
    json_t *value = parse(text, size, max_values, line, err);
    if (!value && !err->problems.count)
        error_add_problem(err, "", line, 1, "%s", err->message);
    return value;
}
