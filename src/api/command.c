// Gives a command to a run on a request's behalf, and answers with its outcome.
#include "api/command.h"

#include "api/follow.h"
#include "base/text.h"
#include "json/print.h"

enum { LONGEST_PARTY = 128 };

static void on_done(void *context, const struct error *err, const json_t *reply)
{
    struct request *request = context;
    request->interrupt = NULL;
    if (err) {
        request_fail(request, err);
    } else if (request->command == COMMAND_CANCEL || request->command == COMMAND_RESOLVE) {
        follow_run(request);
    } else if (request->command == COMMAND_DELETE || (request->command == COMMAND_RECV && !reply)) {
        request_reply_out(request, 204);
    } else {
        if (reply)
            json_print(&request->out, reply);
        else
            buffer_add_text(&request->out, "{}");
        request_reply_out(request, 200);
    }
}

static void withdraw(struct request *request)
{
    request->interrupt = NULL;
    runtime_withdraw(request->api->runtime, request->run, request);
}

void command_give(struct request *request, struct command command)
{
    const char *party = request->query[PARAMETER_AS];
    if ((!request->task && !request_find_run(request)) ||
        (request->route->keyed && !request_idempotency_key(request, &command.key)))
        return;
    if (party && (!*party || strlen(party) > LONGEST_PARTY)) {
        request_refuse(request, ERR_BAD_REQUEST, "as must be a name of 1 to %d bytes", LONGEST_PARTY);
        return;
    }
    bool interrupted = server_interrupted(request->http);
    // A message that is taken for a client that has gone would be lost.
    if (interrupted && command.kind == COMMAND_RECV) {
        request_refuse(request, ERR_UNAVAILABLE, "the request was interrupted, so no message was taken");
        return;
    }
    AUTO(text) char *caller = party ? text_format("%s/%s", request->token->name, party) : NULL;
    if (request->token) {
        command.caller = caller ? caller : request->token->name;
        command.visible = request->token->patterns;
    }
    command.run = request->run;
    command.task = request->task;
    command.wait = interrupted ? MIN(request->wait, 0) : request->wait;
    request->command = command.kind;
    request->interrupt = command.wait > 0 ? withdraw : NULL;
    runtime_command(request->api->runtime, &command, on_done, request);
}
