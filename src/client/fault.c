// Fills in the errors that the library reports.
#include "client/fault.h"

#include "client/scan.h"

#include <stdio.h>
#include <string.h>

const char *convene_version(void)
{
    return CONVENE_VERSION;
}

bool fault_set(struct convene_error *error, enum convene_error_kind kind, const char *format, ...)
{
    if (!error)
        return false;
    *error = (struct convene_error){.kind = kind};
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    if (size >= (int)sizeof error->message) {
        char *end = error->message + sizeof error->message - sizeof "...";
        while (end > error->message && (*end & 0xc0) == 0x80) // never inside a character
            end--;
        memcpy(end, "...", sizeof "...");
    }
    return false;
}

bool fault_no_memory(struct convene_error *error)
{
    return fault_set(error, CONVENE_NO_MEMORY, "out of memory");
}

bool fault_copy(struct convene_error *error, const struct convene_error *cause)
{
    if (error)
        *error = *cause;
    return false;
}

bool fault_from_reply(struct convene_error *error, int status, const char *body)
{
    if (!error)
        return false;
    struct span code;
    struct span detail;
    scan_members(body, CONVENE_LIST("code", "detail"), (struct span *[]){&code, &detail});
    AUTO(draft) struct draft text = {0};
    if (!span_is_text(code) || !span_is_text(detail)) {
        fault_set(error, CONVENE_BAD_REPLY, "the reply, with HTTP status %d, is not a convene daemon's",
                  status);
    } else if (span_decode(detail, &text)) {
        fault_set(error, CONVENE_REFUSED, "%s", text.data);
        (void)snprintf(error->code, sizeof error->code, "%.*s", (int)code.size - 2, code.start + 1);
    } else {
        fault_no_memory(error);
    }
    error->status = status;
    return false;
}

bool fault_unless_given(struct convene_error *error, const char *what, const char *text)
{
    return (text && *text) || fault_set(error, CONVENE_BAD_ARGUMENT, "%s is missing", what);
}

bool fault_unless_json(struct convene_error *error, const char *what, const char *text)
{
    if (!fault_unless_given(error, what, text))
        return false;
    const char *at = text;
    return (scan_value(&at) && !*at) ||
           fault_set(error, CONVENE_BAD_ARGUMENT, "%s is not JSON: the fault is at byte %td", what,
                     at - text + 1);
}
