// An MCP server over Streamable HTTP, with each pattern as a tool. It stores no session in either era: the
// revisions that begin with `initialize`, and the one from 2026-07-28 on, which names itself in each request.
#include "api/follow.h"

#include "base/text.h"
#include "schema/schema.h"
#include "json/print.h"

#include <sodium.h>

#define MODERN_REVISION "2026-07-28"
#define META(key) "io.modelcontextprotocol/" key
#define SESSION_HEADER "Mcp-Session-Id"

enum { LONGEST_QUOTE = 200, SESSION_BYTES = 16 };

// A repeat can overtake the news that its client gave up, so it waits this long where that may be coming.
static const int64_t OVERTAKING = 250;

// Newest first.
static const char *const handshake_revisions[] = {"2025-11-25", "2025-06-18", "2025-03-26"};

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_VERSION = -32022,
};

struct rpc {
    struct request *request;
    json_t *id;
    bool modern;
    char session[2 * SESSION_BYTES + 1]; // a new one, to be given with the reply
    // Of a tool's call
    json_t *tool, *arguments;
    struct tool_call call;
    bool cancelled, resumed;
};

static void rpc_free(void *own)
{
    AUTO(memory) struct rpc *rpc = own;
    tool_call_close(&rpc->request->api->tool_calls, &rpc->call);
    json_decref(rpc->id);
    json_decref(rpc->tool);
    json_decref(rpc->arguments);
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static json_t *server_info(void)
{
    return json_pack("{ss ss}", "name", "convene", "version", CONVENE_VERSION);
}

static void rpc_reply(struct request *request, unsigned status, const char *key, json_t *value)
{
    const struct rpc *rpc = request->own;
    AUTO(json) json_t *message = json_pack("{ss sO? so}", "jsonrpc", "2.0", "id", rpc->id, key, value);
    buffer_truncate(&request->out, 0);
    json_print(&request->out, message);
    const char *headers[] = {*rpc->session ? SESSION_HEADER : NULL, rpc->session, NULL};
    request_reply(request, &(struct server_reply){.status = status,
                                                  .type = "application/json",
                                                  .headers = headers,
                                                  .body = &request->out});
}

// Takes the data, which may be NULL. Returns false.
static bool rpc_fail(struct request *request, unsigned status, enum rpc_code code, const char *message,
                     json_t *data)
{
    rpc_reply(request, status, "error",
              json_pack("{si ss so*}", "code", code, "message", message, "data", data));
    return false;
}

// Takes the result. One that a client might cache is marked as stale at once and as this token's alone.
static void rpc_succeed(struct request *request, json_t *result, bool cacheable)
{
    if (((struct rpc *)request->own)->modern) {
        json_object_update_missing_new(result, json_pack("{ss s{}}", "resultType", "complete", "_meta"));
        json_object_set_new(json_object_get(result, "_meta"), META("serverInfo"), server_info());
        if (cacheable)
            json_object_update_new(result, json_pack("{si ss}", "ttlMs", 0, "cacheScope", "private"));
    }
    rpc_reply(request, 200, "result", result);
}

static bool is_handshake_revision(const char *revision)
{
    for (size_t i = 0; i < COUNT(handshake_revisions); i++)
        if (text_equal(revision, handshake_revisions[i]))
            return true;
    return false;
}

// The session's id only tells one client's request ids from another's, so any node takes any.
static void initialize(struct request *request, const json_t *params)
{
    struct rpc *rpc = request->own;
    unsigned char random[SESSION_BYTES];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(rpc->session, sizeof rpc->session, random, sizeof random);
    const char *wanted = text_at(params, "protocolVersion");
    rpc_succeed(request,
                json_pack("{ss s{s{}} so}", "protocolVersion",
                          is_handshake_revision(wanted) ? wanted : handshake_revisions[0], "capabilities",
                          "tools", "serverInfo", server_info()),
                false);
}

static void discover(struct request *request, UNUSED const json_t *params)
{
    rpc_succeed(request,
                json_pack("{s[s] s{s{}}}", "supportedVersions", MODERN_REVISION, "capabilities", "tools"),
                true);
}

static void ping(struct request *request, UNUSED const json_t *params)
{
    rpc_succeed(request, json_object(), false);
}

// The latest release, or NULL where there is none or the token may not see it.
static const struct pattern *find_tool(const struct request *request, const char *name)
{
    return name && token_sees(request->token, name)
               ? catalog_find(request->api->options.catalog, name, NULL, NULL)
               : NULL;
}

// A client refuses the whole list of tools if one field has `true` or `false` for its schema.
static json_t *input_schema(const struct pattern *pattern)
{
    if (!pattern->input)
        return json_pack("{ss}", "type", "object");
    json_t *schema = memory_check(json_copy(schema_json(pattern->input)));
    json_t *fields = json_object();
    const char *name = NULL;
    json_t *field = NULL;
    json_object_foreach(json_object_get(schema, "properties"), name, field) {
        if (json_is_boolean(field))
            json_object_set_new(fields, name,
                                json_is_true(field) ? json_object() : json_pack("{s{}}", "not"));
        else
            json_object_set(fields, name, field);
    }
    json_object_set_new(schema, "properties", fields);
    return schema;
}

static void list_tools(struct request *request, UNUSED const json_t *params)
{
    AUTO(json) json_t *entries = catalog_list(request->api->options.catalog);
    json_t *tools = json_array();
    size_t index = 0;
    json_t *entry = NULL;
    json_array_foreach(entries, index, entry) {
        const struct pattern *pattern = find_tool(request, text_at(entry, "name"));
        if (!pattern)
            continue;
        json_array_append_new(tools, json_pack("{ss ss* so}", "name", pattern->name, "description",
                                               pattern->description, "inputSchema", input_schema(pattern)));
    }
    rpc_succeed(request, json_pack("{so}", "tools", tools), true);
}

static void describe_outcome(struct buffer *text, const json_t *run, enum run_status status)
{
    const json_t *error = json_object_get(run, "error");
    if (status == RUN_COMPLETED)
        json_print_plain(text, json_object_get(run, "output"));
    else if (status == RUN_FAILED)
        buffer_printf(text, "%s: %s", text_at(error, "code"), text_at(error, "message"));
    else if (status == RUN_CANCELLED)
        buffer_printf(text, "The run %s was cancelled.", text_at(run, "id"));
    else
        buffer_printf(
            text,
            "The run %s %s. It goes on, and its outcome will be at /v1/runs/%s. Calling this tool again "
            "would start another run.",
            text_at(run, "id"), status == RUN_WAITING ? "waits for a person to decide" : "has not ended yet",
            text_at(run, "id"));
}

// A refused input is the tool's failure and not the protocol's, so that the model can read it and mend it.
static void present_run(struct request *request)
{
    const struct rpc *rpc = request->own;
    AUTO(json)
    json_t *run =
        request->err.code ? NULL : json_loadb(request->out.data, request->out.size, JSON_ALLOW_NUL, NULL);
    AUTO(buffer) struct buffer text = {0};
    if (run)
        describe_outcome(&text, run, request->status);
    else
        buffer_printf(&text, "%s: %s", error_name(request->err.code), request->err.message);
    bool completed = run && request->status == RUN_COMPLETED;
    json_t *output = json_object_get(run, "output");
    json_t *result = json_pack("{s[{ss so}] sO* sb}", "content", "type", "text", "text",
                               json_from_buffer(&text), "structuredContent",
                               completed && json_is_object(output) ? output : NULL, "isError", !completed);
    if (run)
        json_object_set_new(result, "_meta",
                            json_pack("{sO? sO? so*}", "convene/runId", json_object_get(run, "id"),
                                      "convene/confidence", json_object_get(run, "confidence"),
                                      "convene/resumed", rpc->resumed ? json_true() : NULL));
    rpc_succeed(request, result, false);
}

static bool is_given_up(const struct request *request)
{
    return ((const struct rpc *)request->own)->cancelled || server_interrupted(request->http);
}

static void abandon_call(struct request *request)
{
    if (request->run)
        tool_call_abandon(&request->api->tool_calls, &((struct rpc *)request->own)->call, request->run);
}

static void start_call(struct request *request);

static void end_call(struct request *request)
{
    struct rpc *rpc = request->own;
    bool erased = request->err.code == ERR_NOT_FOUND;
    if (is_given_up(request) || (request->err.code && !erased))
        abandon_call(request);
    if (rpc->cancelled) {
        buffer_truncate(&request->out, 0);
        request_reply_out(request, 202);
    } else if (erased && rpc->resumed && !is_given_up(request)) {
        request_stop_waiting(request);
        error_cleanup(&request->err);
        buffer_truncate(&request->out, 0);
        request->run = 0;
        request->due = rpc->resumed = false;
        start_call(request);
    } else {
        tool_call_close(&request->api->tool_calls, &rpc->call);
        present_run(request);
    }
}

static bool resume_call(struct request *request)
{
    struct rpc *rpc = request->own;
    request->run = tool_call_inherit(&request->api->tool_calls, &rpc->call);
    if (!request->run)
        return false;
    rpc->resumed = true;
    follow_run(request);
    return true;
}

static void start_call(struct request *request)
{
    const struct rpc *rpc = request->own;
    if (is_given_up(request)) {
        error_set(&request->err, ERR_UNAVAILABLE, "the call was interrupted, so no run was started");
        request->present(request);
    } else if (!resume_call(request)) {
        follow_submission(
            request, &(struct submission){.pattern = json_string_value(rpc->tool), .input = rpc->arguments});
    }
}

static void on_held_long_enough(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    start_call(CONTAINER_OF(timer, struct request, timer));
}

static json_t *call_name(const struct request *request, const json_t *id)
{
    return json_pack("[s o O?]", request->token->name,
                     json_string_nocheck(server_header(request->http, SESSION_HEADER) ?: ""), id);
}

static void call_tool(struct request *request, const json_t *params)
{
    struct rpc *rpc = request->own;
    const char *name = text_at(params, "name");
    const struct pattern *pattern = find_tool(request, name);
    rpc->arguments = json_incref(json_object_get(params, "arguments")) ?: json_object();
    if (!name || !json_is_object(rpc->arguments)) {
        rpc_fail(request, 200, RPC_INVALID_PARAMS, "tools/call takes a name and an object of arguments",
                 NULL);
        return;
    }
    if (!pattern) {
        AUTO(buffer) struct buffer message = {0};
        buffer_add_text(&message, "there is no tool named ");
        text_excerpt(&message, name, strlen(name), LONGEST_QUOTE);
        rpc_fail(request, 200, RPC_INVALID_PARAMS, message.data, NULL);
        return;
    }
    rpc->tool = json_string(pattern->name);
    request->wait = HOUR;
    request->ends_if_waiting = true;
    request->present = end_call;
    request->cut_short = abandon_call;
    AUTO(json)
    json_t *subject =
        json_pack("[s O s O]", request->token->name, rpc->tool, pattern->version, rpc->arguments);
    AUTO(json) json_t *own_name = call_name(request, rpc->id);
    tool_call_open(&request->api->tool_calls, &rpc->call, subject, own_name);
    if (tool_call_has_elder(&rpc->call, OVERTAKING))
        request_start_timer(request, OVERTAKING, on_held_long_enough);
    else
        start_call(request);
}

// With a handshake, a client that gives up says so and leaves the call's connection open. Without, it hangs
// up.
static void take_notification(struct request *request, const char *method, const json_t *params)
{
    AUTO(json) json_t *name = call_name(request, json_object_get(params, "requestId"));
    struct tool_call *call = text_equal(method, "notifications/cancelled")
                                 ? tool_calls_find(&request->api->tool_calls, name)
                                 : NULL;
    if (call) {
        struct rpc *rpc = CONTAINER_OF(call, struct rpc, call);
        rpc->cancelled = true;
        rpc->request->wait = 0;
        if (rpc->request->interrupt)
            rpc->request->interrupt(rpc->request);
    }
    request_reply_out(request, 202);
}

static const struct {
    const char *name;
    bool with_handshake, modern;
    void (*serve)(struct request *request, const json_t *params);
} methods[] = {
    {"initialize", true, false, initialize},    {"ping", true, false, ping},
    {"server/discover", false, true, discover}, {"tools/list", true, true, list_tools},
    {"tools/call", true, true, call_tool},
};

// A client may wrap any value of an Mcp-* header as =?base64?…?=.
static bool header_says(const struct request *request, const char *name, const char *expected)
{
    const char *header = server_header(request->http, name);
    size_t size = sodium_base64_encoded_len(strlen(expected), sodium_base64_VARIANT_ORIGINAL);
    AUTO(text)
    char *encoded = sodium_bin2base64(memory_new(size), size, (const unsigned char *)expected,
                                      strlen(expected), sodium_base64_VARIANT_ORIGINAL);
    AUTO(text) char *wrapped = text_format("=?base64?%s?=", encoded);
    return text_equal(header, expected) || text_equal(header, wrapped);
}

static bool refuse_revision(struct request *request, const char *requested)
{
    json_t *supported = json_pack("[s]", MODERN_REVISION);
    for (size_t i = 0; i < COUNT(handshake_revisions); i++)
        json_array_append_new(supported, json_string(handshake_revisions[i]));
    return rpc_fail(
        request, 400, RPC_UNSUPPORTED_VERSION, "Unsupported protocol version",
        json_pack("{so ss}", "supported", supported, "requested", is_utf8(requested) ? requested : ""));
}

// Tells the request's era, and checks that its headers and its body agree.
static bool check_revision(struct request *request, const char *method, const json_t *params)
{
    const json_t *meta = json_object_get(params, "_meta");
    const char *header = server_header(request->http, "MCP-Protocol-Version");
    const char *claimed = text_at(meta, META("protocolVersion"));
    if (!json_object_get(meta, META("protocolVersion")) && !text_equal(header, MODERN_REVISION))
        return !header || is_handshake_revision(header) || text_equal(method, "initialize") ||
               refuse_revision(request, header);

    ((struct rpc *)request->own)->modern = true;
    if (!claimed || !json_is_object(json_object_get(meta, META("clientCapabilities"))))
        return rpc_fail(request, 400, RPC_INVALID_PARAMS,
                        "params._meta needs " META("protocolVersion") " and " META("clientCapabilities"),
                        NULL);
    if (!text_equal(header, claimed))
        return rpc_fail(request, 400, RPC_HEADER_MISMATCH, "MCP-Protocol-Version must match params._meta",
                        NULL);
    if (!text_equal(claimed, MODERN_REVISION))
        return refuse_revision(request, claimed);
    if (!text_equal(server_header(request->http, "Mcp-Method"), method))
        return rpc_fail(request, 400, RPC_HEADER_MISMATCH, "Mcp-Method must match the body's method", NULL);
    const char *tool = text_equal(method, "tools/call") ? text_at(params, "name") : NULL;
    return !tool || header_says(request, "Mcp-Name", tool) ||
           rpc_fail(request, 400, RPC_HEADER_MISMATCH, "Mcp-Name must match params.name", NULL);
}

static void serve_method(struct request *request, const char *method, const json_t *params)
{
    bool modern = ((struct rpc *)request->own)->modern;
    for (size_t i = 0; i < COUNT(methods); i++) {
        if (text_equal(methods[i].name, method) && (modern ? methods[i].modern : methods[i].with_handshake)) {
            methods[i].serve(request, params);
            return;
        }
    }
    // With a handshake, 404 would mean that the session has expired.
    rpc_fail(request, modern ? 404 : 200, RPC_METHOD_NOT_FOUND, "Method not found", NULL);
}

void mcp_serve(struct request *request)
{
    const json_t *message = request->body;
    json_t *id = json_object_get(message, "id");
    const char *method = text_at(message, "method");
    const json_t *params = json_object_get(message, "params");
    bool valid_id = json_is_string(id) || json_is_number(id);
    request->own = NEW(struct rpc, request, .id = valid_id ? json_incref(id) : NULL);
    request->release = rpc_free;

    if (!message)
        rpc_fail(request, request->err.code == ERR_TOO_LARGE ? 413 : 400, RPC_PARSE_ERROR,
                 request->err.code ? request->err.message : "the body is empty", NULL);
    else if (!text_equal(text_at(message, "jsonrpc"), "2.0") || !method || (id && !valid_id))
        rpc_fail(request, 400, RPC_INVALID_REQUEST, "the body must be one JSON-RPC request or notification",
                 NULL);
    else if (!id)
        take_notification(request, method, params);
    else if (check_revision(request, method, params))
        serve_method(request, method, params);
}
