// Puts a task to a language model, and takes its answer.
#include "agents/model.h"

#include "agents/model_text.h"
#include "base/text.h"
#include "json/print.h"

enum { USUAL_REQUEST = 1000 };

// These are written as they stand in a JSON string.
static const char before_reasons_key[] = "Reply with one JSON object and nothing else: {\\\"";
static const char after_reasons_key[] =
    "\\\": a short explanation of your answer, \\\"result\\\": "
    "your answer, \\\"confidence\\\": the probability, from 0 to 1, that it is right}.";
static const char canonical_form[] =
    " The result is compared with those of others, so make it as short and canonical as it can be: a word, a "
    "number or a label, with no explanation.";
static const char schema_form[] = " The result must match this JSON Schema: ";

bool model_prepare(struct agent *agent, const struct node *node, const char *const *reserved,
                   const char *apart)
{
    struct node params = node_member(node, "params");
    if (params.value && !json_is_object(params.value))
        return node_problem(&params, "params must be a mapping");
    agent_default_header(agent, "Accept", "application/json");
    buffer_add_char(&agent->preamble, '{');
    json_print_text(json_member(&agent->preamble, "model"), agent->model);

    bool good = true;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(params.value, key, value) {
        struct node param = node_member(&params, key);
        if (text_is_among(key, reserved))
            good = node_key_problem(&param, "%s is set by convene, so it can't be among the params", key);
        if (text_equal(key, apart))
            continue;
        json_print_text(json_item(&agent->preamble), key);
        buffer_add_char(&agent->preamble, ':');
        json_print(&agent->preamble, value);
    }
    return good;
}

json_t *model_result_schema(const struct talk *talk)
{
    const struct schema *schema = talk->task->question->schema;
    return schema ? schema_json(schema) : NULL;
}

struct conversation {
    struct buffer *out;
    const char *role; // of the message whose content is still open, or NULL
};

// Starts a paragraph. One message holds all that a role says in a row, as many models need roles to
// alternate.
static struct buffer *say(struct conversation *conversation, const char *role)
{
    struct buffer *out = conversation->out;
    if (text_equal(conversation->role, role)) {
        buffer_add_text(out, "\\n\\n");
        return out;
    }
    buffer_add_text(out, conversation->role ? "\"},{\"role\":" : "{\"role\":");
    json_print_text(out, role);
    buffer_add_text(out, ",\"content\":\"");
    conversation->role = role;
    return out;
}

static void add_text(struct buffer *out, const char *text)
{
    json_print_escaped(out, text, strlen(text));
}

static void write_instructions(const struct talk *talk, struct buffer *out)
{
    const json_t *schema = model_result_schema(talk);
    if (talk->agent->system) {
        add_text(out, talk->agent->system);
        buffer_add_text(out, "\\n\\n");
    }
    buffer_add_text(out, before_reasons_key);
    buffer_add_text(out, talk->agent->protocol->reasons_key);
    buffer_add_text(out, after_reasons_key);
    if (schema) {
        buffer_add_text(out, schema_form);
        print_as_words(out, schema);
    } else if (talk->task->question->compared) {
        buffer_add_text(out, canonical_form);
    }
}

// Providers refuse a message that is blank.
static bool is_blank(const json_t *content)
{
    const char *text = json_string_value(content);
    return !content || (text && strspn(text, " \t\r\n") == json_string_length(content));
}

// Those with the role `system` go where the two flags say.
static void write_prompt_list(struct conversation *conversation, const json_t *list, bool system, bool others)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *role = text_at(json_array_get(list, i), "role");
        const json_t *content = json_object_get(json_array_get(list, i), "content");
        if ((text_equal(role, "system") ? system : others) && !is_blank(content))
            print_as_words(say(conversation, role), content);
    }
}

static void write_default_prompt(struct conversation *conversation, const struct question *question)
{
    if (question->pattern->description)
        add_text(say(conversation, "user"), question->pattern->description);
    size_t count = json_array_size(question->capabilities);
    if (count)
        buffer_add_text(say(conversation, "user"), "Your task: ");
    for (size_t i = 0; i < count; i++) {
        print_as_words(conversation->out, json_array_get(question->capabilities, i));
        buffer_add_text(conversation->out, i + 1 < count ? ", " : ".");
    }
}

static void write_turns(const struct talk *talk, struct conversation *conversation,
                        struct http_request *request)
{
    struct question *question = talk->task->question;
    if (!question->prompt)
        write_default_prompt(conversation, question);
    else if (!json_is_array(question->prompt) && !is_blank(question->prompt))
        print_as_words(say(conversation, "user"), question->prompt);
    if (!question->prompt_has_input) {
        buffer_add_text(say(conversation, "user"), "Input:\\n");
        http_body_share(request, question_escaped(question));
    }
    if (talk->task->feedback) {
        buffer_add_text(say(conversation, "user"), "Feedback on an earlier answer: ");
        print_as_words(conversation->out, talk->task->feedback);
    }
    if (talk->note) {
        buffer_add_text(say(conversation, "user"), "Answer again. Your last reply could not be used: ");
        add_text(conversation->out, talk->note);
    }
    // A last message of its own would be one for the model to continue, which some refuse to do.
    if (!text_equal(conversation->role, "user"))
        buffer_add_text(say(conversation, "user"), "Give your answer.");
}

void model_write_conversation(const struct talk *talk, struct http_request *request, bool system_apart)
{
    const json_t *prompt = talk->task->question->prompt;
    struct buffer *out = &request->body;
    struct conversation conversation = {.out = out};
    buffer_reserve(out, talk->agent->preamble.size + USUAL_REQUEST);
    buffer_add(out, talk->agent->preamble.data, talk->agent->preamble.size);
    if (system_apart) {
        buffer_add_text(out, ",\"system\":\"");
        write_instructions(talk, out);
        write_prompt_list(&(struct conversation){out, "system"}, prompt, true, false);
        buffer_add_text(out, "\",\"messages\":[");
    } else {
        buffer_add_text(out, ",\"messages\":[");
        write_instructions(talk, say(&conversation, "system"));
    }
    write_prompt_list(&conversation, prompt, !system_apart, true);
    write_turns(talk, &conversation, request);
    buffer_add_text(out, "\"}]");
}

// Such an error may have the status 429, but no wait mends it. A gateway passes on either provider's codes.
static bool is_out_of_money(const json_t *error)
{
    static const char *const codes[] = {
        // OpenAI
        "insufficient_quota", "billing_not_active", "credit_balance_exhausted", "usage_limit_exceeded",
        "api_key_spend_limit_exceeded", "project_spend_limit_exceeded", "organization_spend_limit_exceeded",
        "organization_usage_limit_exceeded",
        // Anthropic
        "billing_error", "contract_spend_limit_reached", "enforced_spend_limit_reached",
        "linked_organization_billing_unavailable", "linked_organization_spend_limit_reached", NULL};
    return text_is_among(text_at(error, "code"), codes) || text_is_among(text_at(error, "type"), codes) ||
           text_is_among(text_at(json_object_get(error, "details"), "error_code"), codes);
}

enum next model_report_error(struct talk *talk, const json_t *error)
{
    return talk_fail_showing(talk, "the provider reported an error",
                             json_object_get(error, "message") ?: error);
}

bool model_accept_reply(struct talk *talk, const struct reply *reply, enum next *next)
{
    const json_t *error = json_object_get(reply->json, "error");
    if (!reply_succeeded(reply)) {
        *next = talk_refused(talk, reply);
        if (is_out_of_money(error))
            *next = NEXT_END;
        return false;
    }
    talk->answer.charged = true;
    if (!reply->json)
        *next = talk_fail_reply(talk, reply, reply->fault);
    else if (error && !json_is_null(error))
        *next = model_report_error(talk, error);
    else
        return true;
    return false;
}

enum next model_ask_again(struct talk *talk, const char *fault, const char *bytes, size_t size)
{
    talk_fail_quoting(talk, fault, bytes, size);
    free(talk->note);
    talk->note = text_copy(talk->answer.error);
    return NEXT_ASK_AGAIN;
}

enum next model_read_content(struct talk *talk, const json_t *content)
{
    AUTO(buffer) struct buffer parts = {0};
    join_text_parts(&parts, content, "");
    const char *text = json_string_value(content) ?: buffer_text(&parts);
    size_t size = json_is_string(content) ? json_string_length(content) : parts.size;

    AUTO(error) struct error err = {0};
    AUTO(json) json_t *value = model_text_read(text, size, talk->max_values, &err);
    const struct schema *schema = talk->task->question->schema;
    if (value) {
        talk_take_value(talk, value);
        json_t *reasons = json_object_get(value, talk->agent->protocol->reasons_key);
        if (json_is_string(reasons) && json_object_get(value, "result"))
            json_assign(&talk->answer.reasoning, reasons);
        if (!schema || schema_check(schema, talk->answer.result, &err))
            return NEXT_END;
        error_summarize(&err, ERR_BAD_REQUEST, "the result does not match the schema");
    }
    return model_ask_again(talk, err.message, text, value ? 0 : size);
}
