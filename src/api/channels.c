// What clients and agents pass to a run while it runs: messages, and the answers of long tasks.
#include "api/command.h"

void channels_send(struct request *request)
{
    static const struct field fields[] = {
        {.key = "value",
         .read = field_borrowed_json,
         .offset = offsetof(struct command, value),
         .required = true},
    };
    struct command command = {.kind = COMMAND_SEND, .target = request->parts[1]};
    if (request_fields(request, fields, COUNT(fields), &command))
        command_give(request, command);
}

void channels_receive(struct request *request)
{
    command_give(request, (struct command){.kind = COMMAND_RECV, .target = request->parts[1]});
}

void tasks_result(struct request *request)
{
    if (request->body)
        command_give(request, (struct command){.kind = COMMAND_RESULT, .value = request->body});
    else
        request_refuse(request, ERR_BAD_REQUEST,
                       "the body must be the answer, such as {\"result\": \"yes\"}");
}
