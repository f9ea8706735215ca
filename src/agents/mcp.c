// The protocol `mcp`: one tool of a Model Context Protocol server, over Streamable HTTP.
//
// The greeting finds out whether the server speaks the stateless revision, and otherwise opens a session.
#include "agents/rpc.h"
#include "agents/sse.h"
#include "base/text.h"
#include "json/parse.h"
#include "json/print.h"

#include <sodium.h>
#include <stdio.h>

#define STATELESS_REVISION "2026-07-28"
#define SESSION_REVISION "2025-11-25"
#define CLIENT_INFO "{\"name\":\"convene\",\"version\":\"" CONVENE_VERSION "\"}"

enum { HEADER_MISMATCH = -32020, UNSUPPORTED_VERSION = -32022, SERVER_ERROR = -32000 };
enum { MOST_DEFERRALS = 10, MOST_PAGES = 64, MOST_ASIDES_AT_ONCE = 16 };
enum { USUAL_PAUSE = 250, REQUEST_ID_SIZE = TASK_ID_SIZE + 16 };
// A greeting's phases. A call's phase counts its requests.
enum { DISCOVER, LIST_TOOLS, INITIALIZE, CONFIRM };
static const char *const greeting_methods[] = {"server/discover", "tools/list", "initialize",
                                               "notifications/initialized"};

// A session's details are the tool's input schema, or null, in the stateless revision, and NULL in the other.
static bool is_stateless(const struct talk *talk)
{
    return talk->session->details != NULL;
}

static bool prepare(struct agent *agent, UNUSED const struct node *node)
{
    agent_default_header(agent, "Accept", "application/json, text/event-stream");
    return true;
}

static const char *object_to(const struct task *task)
{
    return json_is_object(task->question->input)
               ? NULL
               : "an MCP tool takes an object as its arguments; give the stage an `input` that is one";
}

static bool is_printable(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] < ' ' || bytes[i] > '~')
            return false;
    }
    return size && bytes[0] != ' ' && bytes[size - 1] != ' ';
}

// A value that a header can't carry as it is goes in base64.
static void add_encoded_header(struct buffer *headers, const char *name, const char *value, size_t size)
{
    if (is_printable(value, size) && !text_starts_with(value, "=?base64?")) {
        http_header_add(headers, name, value);
        return;
    }
    size_t room = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
    AUTO(text) char *digits = memory_new(room);
    sodium_bin2base64(digits, room, (const unsigned char *)value, size, sodium_base64_VARIANT_ORIGINAL);
    AUTO(text) char *encoded = text_format("=?base64?%s?=", digits);
    http_header_add(headers, name, encoded);
}

// A tool's schema may ask for some of its arguments to be repeated as headers.
static void add_argument_headers(struct buffer *headers, const json_t *schema, const json_t *value)
{
    const char *suffix = text_at(schema, "x-mcp-header");
    if (suffix && http_header_name_valid(suffix) &&
        (json_is_string(value) || json_is_number(value) || json_is_boolean(value))) {
        AUTO(text) char *name = text_format("Mcp-Param-%s", suffix);
        AUTO(buffer) struct buffer text = {0};
        json_print_plain(&text, value);
        add_encoded_header(headers, name, buffer_text(&text), text.size);
    }
    json_t *fields = json_object_get(schema, "properties");
    const char *key = NULL;
    json_t *field = NULL;
    json_object_foreach(fields, key, field)
        add_argument_headers(headers, field, json_object_get(value, key));
}

static void request_id(const struct talk *talk, char *id)
{
    snprintf(id, REQUEST_ID_SIZE, "%s-%d", talk->task ? talk->task->id : "greeting", talk->phase);
}

static void open_request(const struct talk *talk, struct http_request *request, const char *method,
                         bool stateless)
{
    char id[REQUEST_ID_SIZE];
    request_id(talk, id);
    rpc_open(&request->body, id, method);
    if (!stateless)
        return;
    http_header_add(&request->headers, "MCP-Protocol-Version", STATELESS_REVISION);
    http_header_add(&request->headers, "Mcp-Method", method);
    buffer_add_text(&request->body,
                    "\"_meta\":{\"io.modelcontextprotocol/protocolVersion\":"
                    "\"" STATELESS_REVISION "\",\"io.modelcontextprotocol/clientInfo\":" CLIENT_INFO
                    ",\"io.modelcontextprotocol/clientCapabilities\":{}}");
}

static bool is_response(const json_t *message, const char *id)
{
    const json_t *own = json_object_get(message, "id");
    // An error has no id if the server could not read ours.
    bool nameless = (!own || json_is_null(own)) && json_object_get(message, "error");
    return !json_object_get(message, "method") && (nameless || text_equal(json_string_value(own), id));
}

// A new reference to the next message, or NULL. One that can't be read may be the response, so it gives an
// error.
static json_t *next_message(const struct talk *talk, struct sse_reader *events)
{
    while (sse_next(events)) {
        const struct buffer *data = &events->data;
        if (data->data[strspn(data->data, " \t\n")] != '{')
            continue;
        AUTO(error) struct error err = {0};
        return json_parse(data->data, data->size, talk->max_values, &err)
                   ?: json_pack("{s{si ss}}", "error", "code", -32700, "message", err.message);
    }
    return NULL;
}

// A server waits for the answers to its own requests, and its tool with it.
static void answer_request(const json_t *request, struct buffer *out)
{
    bool known = text_equal(text_at(request, "method"), "ping");
    buffer_add_text(out, "{\"jsonrpc\":\"2.0\",\"id\":");
    json_print(out, json_object_get(request, "id"));
    buffer_add_text(out, known ? ",\"result\":{}}"
                               : ",\"error\":{\"code\":-32601,\"message\":\"Method not found\"}}");
    buffer_add_char(out, '\0');
}

static bool overhear(const struct talk *talk, const char *bytes, size_t size, struct buffer *asides)
{
    char id[REQUEST_ID_SIZE];
    request_id(talk, id);
    AUTO(sse_reader) struct sse_reader events = {.at = bytes, .left = size};
    for (size_t requests = 0;;) {
        AUTO(json) json_t *message = next_message(talk, &events);
        if (!message || is_response(message, id))
            return message != NULL;
        if (text_at(message, "method") && json_object_get(message, "id") && requests++ < MOST_ASIDES_AT_ONCE)
            answer_request(message, asides);
    }
}

// A new reference to the response to the last request, in JSON or among events; or NULL.
static json_t *find_response(const struct talk *talk, const struct reply *reply, struct sse_reader *events)
{
    if (reply->json)
        return json_incref(reply->json);
    char id[REQUEST_ID_SIZE];
    request_id(talk, id);
    *events = (struct sse_reader){.at = buffer_text(reply->body), .left = reply->body->size};
    json_t *message = NULL;
    while ((message = next_message(talk, events)) && !is_response(message, id))
        json_decref(message);
    return message;
}

static void write_greeting(struct talk *talk, struct http_request *request)
{
    struct buffer *out = &request->body;
    const char *method = greeting_methods[talk->phase];
    if (talk->phase == CONFIRM)
        rpc_open(out, NULL, method);
    else
        open_request(talk, request, method, talk->phase != INITIALIZE);
    if (talk->phase == INITIALIZE)
        buffer_add_text(out, "\"protocolVersion\":\"" SESSION_REVISION
                             "\",\"capabilities\":{},\"clientInfo\":" CLIENT_INFO);
    if (talk->note)
        json_print_text(json_member(out, "cursor"), talk->note);
    rpc_close(out);
}

static enum next read_discovery(struct talk *talk, const struct reply *reply, const json_t *response)
{
    // These say nothing about the revision.
    long status = reply->status;
    if (status == 401 || status == 403 || status == 408 || status == 429 || status >= 500)
        return talk_refused(talk, reply);
    if (reply->broken && !response) {
        talk_fail(talk, reply->broken);
        return NEXT_RETRY;
    }
    const json_t *versions = json_at_path(response, "result.supportedVersions");
    talk->phase = INITIALIZE;
    for (size_t i = 0; i < json_array_size(versions); i++) {
        if (text_equal(json_string_value(json_array_get(versions, i)), STATELESS_REVISION))
            talk->phase = LIST_TOOLS;
    }
    return NEXT_REQUEST;
}

// A tool that isn't listed is called all the same, so that the server says what is wrong.
static enum next read_tools(struct talk *talk, const json_t *result)
{
    const json_t *tools = json_object_get(result, "tools");
    const json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(tools) && !found; i++) {
        if (text_equal(text_at(json_array_get(tools, i), "name"), talk->agent->tool))
            found = json_array_get(tools, i);
    }
    free(talk->note);
    talk->note = text_copy(text_at(result, "nextCursor"));
    if (!found && talk->note && ++talk->rounds < MOST_PAGES)
        return NEXT_REQUEST;
    talk->session->details = json_or_null(json_object_get(found, "inputSchema"));
    return NEXT_END;
}

static enum next read_initialization(struct talk *talk, const struct reply *reply, const json_t *result)
{
    static const char *const known[] = {SESSION_REVISION, "2025-06-18", "2025-03-26",
                                        "2024-11-05",     "2024-10-07", NULL};
    const char *version = text_at(result, "protocolVersion");
    if (!text_is_among(version, known))
        return talk_fail_showing(talk, "convene does not speak the server's revision of MCP",
                                 json_object_get(result, "protocolVersion"));
    if (reply->header && !is_printable(reply->header, strlen(reply->header)))
        return talk_fail(talk, "the server's Mcp-Session-Id is not printable ASCII");
    http_header_add(&talk->session->headers, "MCP-Protocol-Version", version);
    if (reply->header)
        http_header_add(&talk->session->headers, "Mcp-Session-Id", reply->header);
    talk->phase = CONFIRM;
    return NEXT_REQUEST;
}

static enum next read_greeting(struct talk *talk, const struct reply *reply)
{
    if (talk->phase == CONFIRM)
        return reply_succeeded(reply) ? NEXT_END : talk_refused(talk, reply);
    AUTO(sse_reader) struct sse_reader events = {0};
    AUTO(json) json_t *response = find_response(talk, reply, &events);
    if (talk->phase == DISCOVER)
        return read_discovery(talk, reply, response);
    enum next next = NEXT_END;
    const json_t *result = rpc_result(talk, reply, response, &next);
    if (!result)
        return next;
    return talk->phase == LIST_TOOLS ? read_tools(talk, result) : read_initialization(talk, reply, result);
}

// A call's note is the `requestState` to send back in the stateless revision, and in the other the last
// event of a stream that was broken off.
static void write_call(struct talk *talk, struct http_request *request)
{
    struct question *question = talk->task->question;
    const char *tool = talk->agent->tool;
    struct buffer *out = &request->body;
    bool stateless = is_stateless(talk);
    if (talk->resuming) {
        http_header_add(&request->headers, "Last-Event-ID", talk->note);
        return;
    }
    talk->phase++;
    open_request(talk, request, "tools/call", stateless);
    if (talk->note)
        json_print_text(json_member(out, "requestState"), talk->note);
    else
        talk_add_task_headers(talk, &request->headers);
    json_print_text(json_member(out, "name"), tool);
    json_member(out, "arguments");
    http_body_share(request, question_text(question));
    rpc_close(out);

    free(STEAL(talk->remote));
    if (stateless) {
        add_encoded_header(&request->headers, "Mcp-Name", tool, strlen(tool));
        add_argument_headers(&request->headers, talk->session->details, question->input);
    } else {
        // In a session, a closed connection doesn't stop the tool.
        talk->remote = memory_new(REQUEST_ID_SIZE);
        request_id(talk, talk->remote);
    }
}

static void write_cancellation(struct talk *talk, struct http_request *request)
{
    rpc_open(&request->body, NULL, "notifications/cancelled");
    json_print_text(json_member(&request->body, "requestId"), talk->remote);
    rpc_close(&request->body);
}

static enum next read_tool_result(struct talk *talk, const json_t *result)
{
    const char *type = text_at(result, "resultType") ?: "complete";
    if (text_equal(type, "input_required") && is_stateless(talk) && text_at(result, "requestState") &&
        !json_object_size(json_object_get(result, "inputRequests")) && talk->rounds++ < MOST_DEFERRALS) {
        talk->note = text_copy(text_at(result, "requestState"));
        talk->wait = USUAL_PAUSE;
        return NEXT_REQUEST;
    }
    talk->answer.charged = true;
    if (!text_equal(type, "complete"))
        return talk_fail_quoting(talk, "the tool gave no answer; its resultType", type, strlen(type));

    json_t *content = json_object_get(result, "content");
    json_t *structured = json_object_get(result, "structuredContent");
    AUTO(buffer) struct buffer text = {0};
    join_text_parts(&text, content, "\n");
    if (json_is_true(json_object_get(result, "isError")))
        return talk_fail_quoting(talk, "the tool reported an error", text.data, text.size);
    if (structured && !json_is_null(structured))
        return talk_take_value(talk, structured);
    bool blank = text.data ? strspn(text.data, " \t\r\n") == text.size : !json_array_size(content);
    if (blank && talk->task->question->compared)
        return talk_fail(talk, "the tool's result is empty");
    if (!text.data)
        return talk_take_value(talk, json_array_size(content) ? content : json_null());
    AUTO(json) json_t *value = json_parse(text.data, text.size, talk->max_values, NULL);
    value = value ?: json_from_buffer(&text);
    return talk_take_value(talk, value);
}

// Servers differ in how they say that they don't know a session or a revision, but none has run the tool.
static bool needs_greeting(const struct talk *talk, const struct reply *reply)
{
    int64_t code = rpc_error_code(reply->json);
    bool changed = code == HEADER_MISMATCH || code == UNSUPPORTED_VERSION || code == SERVER_ERROR;
    return reply->status == 404 || (reply->status == 400 && (changed || !is_stateless(talk)));
}

// The tool has been started, so a refusal here is no reason to start it again for nothing.
static enum next read_refused_resumption(struct talk *talk, const struct reply *reply)
{
    enum next next = talk_refused(talk, reply);
    // The server has not yet seen that the last connection is gone.
    if (reply->status == 409) {
        talk->wait = USUAL_PAUSE;
        return NEXT_REQUEST;
    }
    if (reply->status != 404)
        return next;
    talk->resuming = false;
    free(STEAL(talk->note));
    free(STEAL(talk->remote));
    return NEXT_START_OVER;
}

static enum next read_call(struct talk *talk, const struct reply *reply)
{
    AUTO(sse_reader) struct sse_reader events = {0};
    if (talk->resuming && !reply_succeeded(reply))
        return read_refused_resumption(talk, reply);
    AUTO(json) json_t *response = find_response(talk, reply, &events);
    bool has_id = is_printable(events.id, events.id_size);
    talk->resuming = !response && reply_succeeded(reply) && !is_stateless(talk) && (has_id || talk->resuming);
    if (talk->resuming) {
        if (has_id) {
            free(talk->note);
            talk->note = text_copy_sized(events.id, events.id_size);
        }
        talk->wait = events.retry ?: USUAL_PAUSE;
        return NEXT_REQUEST;
    }

    enum next next = NEXT_END;
    const json_t *result = rpc_result(talk, reply, response, &next);
    next = needs_greeting(talk, reply) ? NEXT_GREET : next;
    if (next != NEXT_RETRY)
        free(STEAL(talk->note));
    // A tool whose stream has ended without a response may still be running.
    if (response || !reply_succeeded(reply))
        free(STEAL(talk->remote));
    return result ? read_tool_result(talk, result) : next;
}

const struct protocol protocol_mcp = {
    .name = "mcp",
    .keys = (const char *const[]){"tool", NULL},
    .reply_header = "Mcp-Session-Id",
    .prepare = prepare,
    .object_to = object_to,
    .greeting = {write_greeting, read_greeting},
    .call = {write_call, read_call},
    .cancel = write_cancellation,
    .overhear = overhear,
};
