// The protocol `a2a`: Agent2Agent 1.0 over JSON-RPC. The greeting reads the agent's card.
#include "agents/model_text.h"
#include "agents/rpc.h"
#include "base/text.h"
#include "json/print.h"

enum { FIRST_POLL = 10, LONGEST_POLL = 2000, TASK_NOT_FOUND = -32001, INTERNAL_ERROR = -32603 };
static const char card_path[] = "/.well-known/agent-card.json";

static struct http_endpoint *locate(const struct http_endpoint *url)
{
    return http_endpoint_below(url, card_path, card_path);
}

static bool prepare(struct agent *agent, UNUSED const struct node *node)
{
    agent_default_header(agent, "A2A-Version", "1.0");
    agent_default_header(agent, "Accept", "application/json");
    return true;
}

static void ask_for_card(UNUSED struct talk *talk, UNUSED struct http_request *request)
{
    // A request with no body is a GET of the agent's endpoint, which is its card.
}

static const json_t *find_interface(const json_t *card)
{
    const json_t *interfaces = json_object_get(card, "supportedInterfaces");
    for (size_t i = 0; i < json_array_size(interfaces); i++) {
        const json_t *interface = json_array_get(interfaces, i);
        if (strcasecmp(text_at(interface, "protocolBinding") ?: "", "JSONRPC") == 0 &&
            text_starts_with(text_at(interface, "protocolVersion") ?: "", "1.") && text_at(interface, "url"))
            return interface;
    }
    return NULL;
}

static json_t *capabilities_of(const json_t *card)
{
    json_t *names = json_array();
    AUTO(map) struct map seen = {0};
    const json_t *skills = json_object_get(card, "skills");
    for (size_t i = 0; i < json_array_size(skills); i++) {
        const json_t *skill = json_array_get(skills, i);
        const json_t *tags = json_object_get(skill, "tags");
        for (size_t j = 0; j <= json_array_size(tags); j++) {
            json_t *name = j ? json_array_get(tags, j - 1) : json_object_get(skill, "id");
            const char *text = json_string_value(name);
            if (text && *text && strlen(text) == json_string_length(name) && !map_put(&seen, text, name))
                json_array_append(names, name);
        }
    }
    return names;
}

static bool takes_json(const json_t *card)
{
    const json_t *modes = json_object_get(card, "defaultInputModes");
    for (size_t i = 0; i < json_array_size(modes); i++) {
        if (text_equal(json_string_value(json_array_get(modes, i)), "application/json"))
            return true;
    }
    return false;
}

static enum next read_card(struct talk *talk, const struct reply *reply)
{
    if (!reply_succeeded(reply)) {
        talk_refused(talk, reply);
        AUTO(text) char *cause = talk->answer.error;
        talk->answer.error = text_format("the agent card could not be fetched: %s", cause);
        return NEXT_RETRY;
    }
    const json_t *card = reply->json;
    const json_t *offered = json_object_get(card, "supportedInterfaces");
    const json_t *interface = find_interface(card);
    if (!offered && text_at(card, "url"))
        return talk_fail(talk, "the agent card is one of A2A 0.3 or earlier, and convene speaks A2A 1.0");
    if (!offered)
        return talk_fail_reply(talk, reply, "the reply is no agent card");
    if (!interface)
        return talk_fail_showing(talk, "convene speaks A2A 1.0 over JSONRPC, but the card offers", offered);

    struct session *session = talk->session;
    const struct http_endpoint *own = talk->agent->endpoint;
    session->endpoint = http_endpoint_new(text_at(interface, "url"), &own->route, NULL);
    if (!session->endpoint || session->endpoint->has_login ||
        !text_equal(session->endpoint->origin, own->origin)) {
        AUTO(text) char *what = text_format("the agent card leads away from %s, to", own->origin);
        return talk_fail_showing(talk, what, json_object_get(interface, "url"));
    }
    session->capabilities = capabilities_of(card);
    session->details =
        json_pack("{sO* sb}", "tenant", json_object_get(interface, "tenant"), "takesJson", takes_json(card));
    return NEXT_END;
}

static void open_request(const struct talk *talk, struct buffer *out, const char *method)
{
    const json_t *tenant = json_object_get(talk->session->details, "tenant");
    rpc_open(out, talk->task->id, method);
    if (json_string_length(tenant))
        json_print(json_member(out, "tenant"), tenant);
}

// `label` must need no escaping.
static void add_text_part(struct buffer *out, const char *label, const json_t *value)
{
    buffer_printf(json_item(out), "{\"text\":\"%s", label);
    print_as_words(out, value);
    buffer_add_text(out, "\"}");
}

static void add_input(const struct talk *talk, struct http_request *request)
{
    struct question *question = talk->task->question;
    bool is_text = json_is_string(question->input);
    // A part whose data is null counts as empty.
    bool as_data =
        json_is_true(json_object_get(talk->session->details, "takesJson")) && !json_is_null(question->input);
    struct buffer *out = json_item(&request->body);
    if (is_text || as_data) {
        buffer_add_text(out, is_text ? "{\"text\":" : "{\"mediaType\":\"application/json\",\"data\":");
        http_body_share(request, question_text(question));
        buffer_add_char(out, '}');
    } else {
        buffer_add_text(out, "{\"text\":\"");
        http_body_share(request, question_escaped(question));
        buffer_add_text(out, "\"}");
    }
}

static void write_parts(const struct talk *talk, struct http_request *request)
{
    const struct question *question = talk->task->question;
    struct buffer *out = &request->body;
    if (json_is_string(question->prompt))
        add_text_part(out, "", question->prompt);
    for (size_t i = 0; i < json_array_size(question->prompt); i++) {
        const json_t *message = json_array_get(question->prompt, i);
        AUTO(text) char *label = text_format("%s: ", text_at(message, "role"));
        add_text_part(out, label, json_object_get(message, "content"));
    }
    if (!question->prompt_has_input || out->data[out->size - 1] == '[')
        add_input(talk, request);
    if (question->schema)
        add_text_part(out, "The answer must match this JSON Schema: ", schema_json(question->schema));
    if (talk->task->feedback)
        add_text_part(out, "Feedback on an earlier answer: ", talk->task->feedback);
}

static void write_request(struct talk *talk, struct http_request *request)
{
    struct buffer *out = &request->body;
    if (talk->remote) {
        open_request(talk, out, "GetTask");
        json_print_text(json_member(out, "id"), talk->remote);
        buffer_add_text(out, ",\"historyLength\":0");
    } else {
        talk_add_task_headers(talk, &request->headers);
        open_request(talk, out, "SendMessage");
        buffer_add_text(json_member(out, "message"), "{\"role\":\"ROLE_USER\"");
        json_print_text(json_member(out, "messageId"), talk->task->id);
        buffer_add_char(json_member(out, "parts"), '[');
        write_parts(talk, request);
        // Only a task whose id is known can be cancelled, or found again after a restart.
        buffer_add_text(out, "]},\"configuration\":{\"returnImmediately\":true,\"historyLength\":0}");
    }
    rpc_close(out);
}

static void write_cancellation(struct talk *talk, struct http_request *request)
{
    open_request(talk, &request->body, "CancelTask");
    json_print_text(json_member(&request->body, "id"), talk->remote);
    rpc_close(&request->body);
}

// What some messages or artifacts hold.
struct contents {
    json_t *data; // the last, borrowed
    struct buffer text;
    json_t *files; // the parts that are neither, or NULL
};

static void contents_cleanup(struct contents *contents)
{
    buffer_cleanup(&contents->text);
    json_decref(contents->files);
}

// An artifact that was streamed has many text parts, which belong together as they are.
static void gather(struct contents *contents, const json_t *holder)
{
    const json_t *parts = json_object_get(holder, "parts");
    bool first = true;
    for (size_t i = 0; i < json_array_size(parts); i++) {
        json_t *part = json_array_get(parts, i);
        const json_t *text = json_object_get(part, "text");
        json_t *data = json_object_get(part, "data");
        if (json_is_string(text)) {
            if (first && contents->text.size)
                buffer_add_text(&contents->text, "\n\n");
            buffer_add(&contents->text, json_string_value(text), json_string_length(text));
            first = false;
        } else if (data && !json_is_null(data)) {
            contents->data = data;
        } else if (text_at(part, "url") || text_at(part, "raw")) {
            contents->files = contents->files ?: json_array();
            json_array_append(contents->files, part);
        }
    }
}

static enum next read_contents(struct talk *talk, const struct contents *contents)
{
    if (contents->data || (contents->files && !contents->text.size))
        return talk_take_value(talk, contents->data ?: contents->files);
    AUTO(error) struct error err = {0};
    AUTO(json)
    json_t *value =
        model_text_read(buffer_text(&contents->text), contents->text.size, talk->max_values, &err);
    if (!value)
        return talk_fail_quoting(talk, err.message, contents->text.data, contents->text.size);
    return talk_take_value(talk, value);
}

static enum next read_task(struct talk *talk, const json_t *task)
{
    static const char *const working[] = {"TASK_STATE_SUBMITTED", "TASK_STATE_WORKING", NULL};
    static const char *const over[] = {"TASK_STATE_COMPLETED", "TASK_STATE_FAILED", "TASK_STATE_CANCELED",
                                       "TASK_STATE_REJECTED", NULL};
    const char *id = text_at(task, "id");
    const char *state = text_at(json_object_get(task, "status"), "state");
    if (!id || !*id || !state)
        return talk_fail_showing(talk, "the reply is neither a message nor a task with a state", task);
    // A task that waits for more input keeps its name, and so is cancelled when the call fails.
    if (text_is_among(state, over))
        free(STEAL(talk->remote));
    else if (!talk->remote)
        talk->remote = text_copy(id);
    if (text_is_among(state, working)) {
        // Each wait is half as long again as the one before.
        talk->wait = talk->phase = MIN(MAX(talk->phase * 3 / 2, FIRST_POLL), LONGEST_POLL);
        return NEXT_REQUEST;
    }

    AUTO(contents) struct contents contents = {0};
    bool completed = text_equal(state, "TASK_STATE_COMPLETED");
    const json_t *artifacts = completed ? json_object_get(task, "artifacts") : NULL;
    for (size_t i = 0; i < json_array_size(artifacts); i++)
        gather(&contents, json_array_get(artifacts, i));
    // Not the history: it holds what the agent said while it worked.
    if (!json_array_size(artifacts))
        gather(&contents, json_at_path(task, "status.message"));
    if (completed)
        return read_contents(talk, &contents);
    AUTO(text) char *what = text_format("the task came to %s", state);
    return talk_fail_quoting(talk, what, contents.text.data, contents.text.size);
}

static enum next read_reply(struct talk *talk, const struct reply *reply)
{
    enum next next = NEXT_END;
    const json_t *result = rpc_result(talk, reply, reply->json, &next);
    if (!result && talk->remote && rpc_error_code(reply->json) == TASK_NOT_FOUND) {
        free(STEAL(talk->remote));
        return NEXT_ASK_AGAIN;
    }
    if (!result && talk->remote && rpc_error_code(reply->json) == INTERNAL_ERROR)
        return NEXT_RETRY;
    // The card may name another path by now.
    if (!result)
        return reply->status == 404 ? NEXT_GREET : next;
    talk->answer.charged = true;
    const json_t *message = talk->remote ? NULL : json_object_get(result, "message");
    if (!message)
        return read_task(talk, talk->remote ? result : json_object_get(result, "task") ?: result);
    AUTO(contents) struct contents contents = {0};
    gather(&contents, message);
    return read_contents(talk, &contents);
}

const struct protocol protocol_a2a = {
    .name = "a2a",
    .finds_capabilities = true,
    .names_tasks = true,
    .locate = locate,
    .prepare = prepare,
    .greeting = {ask_for_card, read_card},
    .call = {write_request, read_reply},
    .cancel = write_cancellation,
};
