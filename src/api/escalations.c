// Lists and resolves the escalations that wait for a person.
#include "api/command.h"

#include "base/text.h"
#include "runtime/history.h"
#include "json/print.h"

// A cursor is an escalation's key, which starts with a time in hexadecimal.
enum { TIME_DIGITS = 16 };

static void read_escalations(struct request *request)
{
    buffer_add_text(&request->out, "{\"escalations\":");
    AUTO(text) char *next = history_print_escalations(request->reader, request->own, &request->out);
    json_print_text(json_member(&request->out, "next"), next);
    buffer_add_char(&request->out, '}');
}

void escalations_list(struct request *request)
{
    const char *cursor = request->query[PARAMETER_CURSOR];
    int64_t limit = PAGE_MAX_ITEMS;
    if (cursor && strspn(cursor, "0123456789abcdef") != TIME_DIGITS) {
        request_refuse(request, ERR_BAD_REQUEST, "cursor must be the 'next' of an earlier page");
    } else if (request_number(request, "limit", request->query[PARAMETER_LIMIT], 1, PAGE_MAX_ITEMS, &limit)) {
        request->own = NEW(struct escalation_page, request->query[PARAMETER_TO], request->token->patterns,
                           cursor ?: "", (size_t)limit);
        request->release = free;
        request_read(request, read_escalations, request_reply_read);
    }
}

void escalations_resolve(struct request *request)
{
    static const struct field fields[] = {
        {.key = "result",
         .read = field_borrowed_json,
         .offset = offsetof(struct command, value),
         .required = true},
        {.key = "confidence", .read = field_number, .offset = offsetof(struct command, confidence), .max = 1},
    };
    struct command command = {.kind = COMMAND_RESOLVE, .target = request->parts[1], .confidence = 1};
    if (request_fields(request, fields, COUNT(fields), &command))
        command_give(request, command);
}
