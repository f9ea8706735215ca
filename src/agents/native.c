// The native protocol, `http`: the task as JSON, answered at once or through its callback.
#include "agents/protocol.h"
#include "base/text.h"
#include "json/print.h"

enum { USUAL_ENVELOPE = 480 };
#define HIGHEST_COST 1e12

static void write_callback(const struct talk *talk, struct buffer *out)
{
    buffer_add_text(out, ",\"callback\":{\"url\":");
    json_print_text(out, talk->callback_base);
    buffer_truncate(out, out->size - 1);
    buffer_add_text(out, talk->task->id);
    buffer_add_text(out, "\",\"token\":");
    json_print_text(out, talk->callback_token);
    buffer_add_char(out, '}');
}

static void write_task(struct talk *talk, struct http_request *request)
{
    const struct task *task = talk->task;
    struct question *question = task->question;
    struct buffer *out = &request->body;
    talk_add_task_headers(talk, &request->headers);

    buffer_reserve(out, USUAL_ENVELOPE);
    buffer_add_char(out, '{');
    json_print_text(json_member(out, "taskId"), task->id);
    json_print_text(json_member(out, "runId"), task->run_id);
    json_print_text(json_member(out, "pattern"), question->pattern->name);
    json_print_text(json_member(out, "version"), question->pattern->version);
    json_print_text(json_member(out, "step"), question->step);
    json_print_text(json_member(out, "agent"), task->agent);
    json_print(json_member(out, "capabilities"), question->capabilities);
    buffer_add_integer(json_member(out, "attempt"), task->attempt);
    buffer_add_integer(json_member(out, "timeoutMs"), talk->time_left);
    write_callback(talk, out);
    if (question->prompt)
        json_print(json_member(out, "prompt"), question->prompt);
    if (question->schema)
        json_print(json_member(out, "schema"), schema_json(question->schema));
    if (task->feedback)
        json_print(json_member(out, "feedback"), task->feedback);
    json_member(out, "input");
    http_body_share(request, question_text(question));
    buffer_add_char(out, '}');
}

static void read_usage(const json_t *usage, struct usage *out)
{
    if (!usage)
        return;
    const json_t *cost = json_object_get(usage, "cost");
    out->input_tokens = token_count(json_object_get(usage, "inputTokens"));
    out->output_tokens = token_count(json_object_get(usage, "outputTokens"));
    out->has_cost = json_is_number(cost) && json_number_value(cost) >= 0;
    out->cost = out->has_cost ? MIN(json_number_value(cost), HIGHEST_COST) : 0;
}

enum next native_read_answer(struct talk *talk, json_t *body)
{
    struct answer *answer = &talk->answer;
    answer->charged = true;
    if (!json_is_object(body))
        return talk_fail_showing(talk, "the answer is not a JSON object", body);
    read_usage(json_object_get(body, "usage"), &answer->usage);

    json_t *result = json_object_get(body, "result");
    json_t *error = result ? NULL : json_object_get(body, "error");
    if (error && !json_is_null(error))
        return talk_fail_showing(talk, "the agent reported an error", error);
    if (!result)
        return talk_fail_showing(talk, "the answer has no result", body);

    json_t *confidence = json_object_get(body, "confidence");
    double level = json_number_value(confidence);
    if (confidence && (!json_is_number(confidence) || level < 0 || level > 1))
        return talk_fail_showing(talk, "the confidence is not a number from 0 to 1", body);
    answer->has_confidence = confidence != NULL;
    answer->confidence = level;
    answer->result = json_incref(result);
    json_t *reasoning = json_object_get(body, "reasoning");
    answer->reasoning = json_is_null(reasoning) ? NULL : json_incref(reasoning);
    return NEXT_END;
}

static enum next read_reply(struct talk *talk, const struct reply *reply)
{
    if (reply->status == 202)
        return NEXT_ACCEPTED;
    if (!reply_succeeded(reply))
        return talk_refused(talk, reply);
    talk->answer.charged = true;
    if (reply->status != 200)
        return talk_fail_reply(talk, reply, "an answer has the status 200 or 202");
    if (!reply->json)
        return talk_fail_reply(talk, reply, reply->fault);
    native_read_answer(talk, reply->json);
    if (talk->answer.error) {
        AUTO(text) char *fault = talk->answer.error;
        talk->answer.error = text_format("HTTP 200, but %s", fault);
    }
    return NEXT_END;
}

const struct protocol protocol_native = {.name = "http", .call = {write_task, read_reply}};
