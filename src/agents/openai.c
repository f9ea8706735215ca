// The protocol `openai`: Chat Completions, which most local servers and gateways also speak.
#include "agents/model.h"
#include "agents/model_schema.h"
#include "base/text.h"

#define REASONS_KEY "reasoning"

static struct http_endpoint *locate(const struct http_endpoint *url)
{
    return http_endpoint_below(url, "/chat/completions", "/chat/completions");
}

static bool prepare(struct agent *agent, const struct node *node)
{
    const char *format = agent->structured_output ? "response_format" : NULL;
    const char *const reserved[] = {"model", "messages", "n", "stream", "stream_options", format, NULL};
    return model_prepare(agent, node, reserved, NULL);
}

static void write_request(struct talk *talk, struct http_request *request)
{
    struct buffer *out = &request->body;
    model_write_conversation(talk, request, false);
    if (talk->agent->structured_output) {
        buffer_add_text(out, ",\"response_format\":{\"type\":\"json_schema\",\"json_schema\":{"
                             "\"name\":\"answer\",\"schema\":");
        bool strict = model_schema_print_strict(out, REASONS_KEY, model_result_schema(talk));
        if (!strict)
            model_schema_print_loose(out, REASONS_KEY, model_result_schema(talk));
        buffer_add_text(out, strict ? ",\"strict\":true}}" : ",\"strict\":false}}");
    }
    buffer_add_char(out, '}');
}

static enum next read_reply(struct talk *talk, const struct reply *reply)
{
    // OpenAI says `stop`. Other servers have these words for the same, or none.
    static const char *const finished[] = {"stop", "eos", "eos_token", "end_turn", "stop_sequence", "", NULL};
    const json_t *usage = json_object_get(reply->json, "usage");
    talk->answer.usage.input_tokens += token_count(json_object_get(usage, "prompt_tokens"));
    talk->answer.usage.output_tokens += token_count(json_object_get(usage, "completion_tokens"));
    enum next next = NEXT_END;
    if (!model_accept_reply(talk, reply, &next))
        return next;

    const json_t *choice = json_array_get(json_object_get(reply->json, "choices"), 0);
    const json_t *message = json_object_get(choice, "message");
    const json_t *refusal = json_object_get(message, "refusal");
    const json_t *reason = json_object_get(choice, "finish_reason");
    // A gateway puts it here when its provider fails in the middle of the reply.
    if (json_is_object(json_object_get(choice, "error")))
        return model_report_error(talk, json_object_get(choice, "error"));
    if (!json_is_object(message))
        return talk_fail_reply(talk, reply, "the reply is no chat completion");
    if (json_string_length(refusal))
        return talk_fail_showing(talk, "the model refused", refusal);
    if (text_equal(json_string_value(reason), "length"))
        return talk_fail(talk, "the reply was cut off at the limit on tokens (finish_reason: length)");
    if (json_is_string(reason) && !text_is_among(json_string_value(reason), finished))
        return talk_fail_showing(talk, "the model did not finish its answer; its finish_reason", reason);
    // When `tool_choice` forces the call, the finish_reason is `stop`.
    if (json_array_size(json_object_get(message, "tool_calls")) ||
        json_is_object(json_object_get(message, "function_call")))
        return talk_fail(talk, "the model called a tool instead of answering");
    return model_read_content(talk, json_object_get(message, "content"));
}

const struct protocol protocol_openai = {
    .name = "openai",
    .keys = (const char *const[]){"model", "system", "params", "structuredOutput", NULL},
    .reasons_key = REASONS_KEY,
    .retries_conflicts = true,
    .locate = locate,
    .prepare = prepare,
    .call = {write_request, read_reply},
};
