// Lists and resolves the escalations that wait for a person.
#include "api/command.h"

#include "runtime/history.h"

static void read_escalations(struct request *request)
{
    buffer_add_text(&request->out, "{\"escalations\":");
    history_print_escalations(request->reader, request->query[PARAMETER_TO], request->token->patterns,
                              &request->out);
    buffer_add_char(&request->out, '}');
}

void escalations_list(struct request *request)
{
    request_read(request, read_escalations, request_reply_read);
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
