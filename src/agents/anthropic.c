// The protocol `anthropic`: the Messages API.
#include "agents/model.h"
#include "agents/model_schema.h"
#include "base/text.h"
#include "json/print.h"

enum { DEFAULT_MAX_TOKENS = 4096 };
// A field named `reasoning` reads as a request for the model's inner reasoning, which the API refuses.
#define REASONS_KEY "explanation"

static struct http_endpoint *locate(const struct http_endpoint *url)
{
    return http_endpoint_below(url, "/v1", "/v1/messages");
}

// The later version answers 400 to a request that has any of these.
static const char *api_version(const json_t *params)
{
    bool samples = json_object_get(params, "temperature") || json_object_get(params, "top_p") ||
                   json_object_get(params, "top_k");
    return samples ? "2023-06-01" : "2026-10-21";
}

static bool prepare(struct agent *agent, const struct node *node)
{
    static const char *const reserved[] = {"model", "messages", "stream", "system", NULL};
    agent_default_header(agent, "anthropic-version", api_version(agent->params));
    bool good = model_prepare(agent, node, reserved, agent->structured_output ? "output_config" : NULL);
    if (!json_object_get(agent->params, "max_tokens"))
        buffer_add_integer(json_member(&agent->preamble, "max_tokens"), DEFAULT_MAX_TOKENS);

    struct node params = node_member(node, "params");
    struct node config = node_member(&params, "output_config");
    struct node format = node_member(&config, "format");
    if (config.value && !json_is_object(config.value))
        return node_problem(&config, "output_config must be a mapping");
    if (format.value && agent->structured_output)
        return node_key_problem(&format, "format is set by convene, unless structuredOutput is false");
    return good;
}

// The API has no loose form, so a schema that it can't enforce is in the instructions alone.
static void write_output_config(const struct talk *talk, struct buffer *out)
{
    const json_t *own = json_object_get(talk->agent->params, "output_config");
    size_t start = out->size;
    json_member(out, "output_config");
    if (own) {
        json_print(out, own);
        buffer_truncate(out, out->size - 1);
        start = out->size;
    } else {
        buffer_add_char(out, '{');
    }
    buffer_add_text(json_member(out, "format"), "{\"type\":\"json_schema\",\"schema\":");
    if (model_schema_print_strict(out, REASONS_KEY, model_result_schema(talk))) {
        buffer_add_text(out, "}}");
        return;
    }
    buffer_truncate(out, start);
    if (own)
        buffer_add_char(out, '}');
}

static void write_request(struct talk *talk, struct http_request *request)
{
    model_write_conversation(talk, request, true);
    if (talk->agent->structured_output)
        write_output_config(talk, &request->body);
    buffer_add_char(&request->body, '}');
}

static void add_usage(struct usage *total, const json_t *usage)
{
    total->input_tokens += token_count(json_object_get(usage, "input_tokens")) +
                           token_count(json_object_get(usage, "cache_creation_input_tokens")) +
                           token_count(json_object_get(usage, "cache_read_input_tokens"));
    total->output_tokens += token_count(json_object_get(usage, "output_tokens"));
}

static enum next report_refusal(struct talk *talk, const json_t *details)
{
    const char *category = text_at(details, "category");
    const char *explanation = text_at(details, "explanation") ?: "";
    AUTO(text) char *what = category ? text_format("the model refused (%s)", category) : NULL;
    return talk_fail_quoting(talk, what ?: "the model refused", explanation, strlen(explanation));
}

static enum next read_reply(struct talk *talk, const struct reply *reply)
{
    add_usage(&talk->answer.usage, json_object_get(reply->json, "usage"));
    enum next next = NEXT_END;
    if (!model_accept_reply(talk, reply, &next))
        return next;

    const json_t *content = json_object_get(reply->json, "content");
    const char *reason = text_at(reply->json, "stop_reason");
    if (!json_is_array(content) || !reason)
        return talk_fail_reply(talk, reply, "the reply is no finished message");
    if (text_equal(reason, "end_turn") || text_equal(reason, "stop_sequence"))
        return model_read_content(talk, content);
    if (text_equal(reason, "refusal"))
        return report_refusal(talk, json_object_get(reply->json, "stop_details"));
    if (text_equal(reason, "schema_enforcement_failed"))
        return model_ask_again(talk, "the reply does not match the schema", NULL, 0);
    if (text_equal(reason, "max_tokens"))
        return talk_fail(talk, "the reply was cut off at the limit on tokens; raise params.max_tokens");
    return talk_fail_quoting(talk, "the model did not finish its answer; its stop_reason", reason,
                             strlen(reason));
}

const struct protocol protocol_anthropic = {
    .name = "anthropic",
    .keys = (const char *const[]){"model", "system", "params", "structuredOutput", NULL},
    .reasons_key = REASONS_KEY,
    .retries_conflicts = true,
    .locate = locate,
    .prepare = prepare,
    .call = {write_request, read_reply},
};
