// The protocol `json`: any service that takes JSON and gives JSON.
#include "agents/protocol.h"

static bool prepare(struct agent *agent, UNUSED const struct node *node)
{
    if (!agent->profile.confidence_stated)
        agent->profile.default_confidence = 1;
    agent->profile.confidence_stated = true;
    agent_default_header(agent, "Accept", "application/json");
    return true;
}

static void write_input(struct talk *talk, struct http_request *request)
{
    talk_add_task_headers(talk, &request->headers);
    http_body_share(request, question_text(talk->task->question));
}

static enum next read_reply(struct talk *talk, const struct reply *reply)
{
    if (!reply_succeeded(reply))
        return talk_refused(talk, reply);
    talk->answer.charged = true;
    bool empty = strspn(buffer_text(reply->body), " \t\r\n") == reply->body->size;
    if (!reply->json && !empty)
        return talk_fail_reply(talk, reply, reply->fault);
    talk->answer.result = json_or_null(reply->json);
    return NEXT_END;
}

const struct protocol protocol_json = {.name = "json", .prepare = prepare, .call = {write_input, read_reply}};
