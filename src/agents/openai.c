// The protocol `openai`: Chat Completions, which most local servers and gateways also speak.
#include "agents/model.h"
#include "agents/model_schema.h"
#include "base/text.h"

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
        bool strict = model_schema_print_strict(out, model_result_schema(talk));
        if (!strict)
            model_schema_print_loose(out, model_result_schema(talk));
        buffer_add_text(out, strict ? ",\"strict\":true}}" : ",\"strict\":false}}");
    }
    buffer_add_char(out, '}');
}

static enum next read_reply(struct talk *talk, const struct reply *reply)
{
    static const char *const spent[] = {"insufficient_quota",           "credit_balance_exhausted",
                                        "api_key_spend_limit_exceeded", "organization_spend_limit_exceeded",
                                        "project_spend_limit_exceeded", NULL};
    // OpenAI says `stop`. Other servers have these words for the same, or none.
    static const char *const finished[] = {"stop", "eos", "eos_token", "end_turn", "stop_sequence", "", NULL};
    const json_t *usage = json_object_get(reply->json, "usage");
    talk->answer.usage.input_tokens += token_count(json_object_get(usage, "prompt_tokens"));
    talk->answer.usage.output_tokens += token_count(json_object_get(usage, "completion_tokens"));
    enum next next = NEXT_END;
    if (!model_accept_reply(talk, reply, spent, &next))
        return next;

    const json_t *choice = json_array_get(json_object_get(reply->json, "choices"), 0);
    const json_t *message = json_object_get(choice, "message");
    const json_t *refusal = json_object_get(message, "refusal");
    const json_t *reason = json_object_get(choice, "finish_reason");
    if (!json_is_object(message))
        return talk_fail_reply(talk, reply, "the reply is no chat completion");
    if (json_string_length(refusal))
        return talk_fail_showing(talk, "the model refused", refusal);
    if (text_equal(json_string_value(reason), "length"))
        return talk_fail(talk, "the reply was cut off at the limit on tokens (finish_reason: length)");
    if (json_is_string(reason) && !text_is_among(json_string_value(reason), finished))
        return talk_fail_showing(talk, "the model did not finish its answer; its finish_reason", reason);
    return model_read_content(talk, json_object_get(message, "content"));
}

const struct protocol protocol_openai = {
    .name = "openai",
    .keys = (const char *const[]){"model", "system", "params", "structuredOutput", NULL},
    .retries_conflicts = true,
    .locate = locate,
    .prepare = prepare,
    .call = {write_request, read_reply},
};
