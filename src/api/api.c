// Takes each request from its headers to its route's handler: route, access, parameters and body.
#include "api/access.h"

#include "api/metrics.h"
#include "api/registrations.h"
#include "base/text.h"
#include "os/log.h"
#include "runtime/history.h"
#include "json/parse.h"

#include <inttypes.h>

static bool refuse_parameter(struct request *request, const char *name)
{
    AUTO(buffer) struct buffer known = {0};
    for (enum parameter parameter = 0; parameter < PARAMETERS; parameter++)
        if (request->route->parameters & 1U << parameter)
            buffer_printf(&known, "%s%s", known.size ? ", " : "", route_parameters[parameter].name);
    return error_set(&request->err, ERR_BAD_REQUEST, "unknown parameter '%s'; this request takes %s", name,
                     known.size ? known.data : "none");
}

static bool take_parameter(void *context, const char *name, const char *value)
{
    struct request *request = context;
    if (!is_utf8(name) || !is_utf8(value))
        return error_set(&request->err, ERR_BAD_REQUEST, "the query is not valid UTF-8");
    for (enum parameter parameter = 0; parameter < PARAMETERS; parameter++) {
        if (!(request->route->parameters & 1U << parameter) ||
            !text_equal(route_parameters[parameter].name, name))
            continue;
        if (request->query[parameter])
            return error_set(&request->err, ERR_BAD_REQUEST, "the parameter '%s' is given twice", name);
        request->query[parameter] = value;
        return true;
    }
    return refuse_parameter(request, name);
}

static bool read_include(struct request *request)
{
    AUTO(text) char *words = text_copy(request->query[PARAMETER_INCLUDE]);
    for (char *rest = words, *word = NULL; (word = strsep(&rest, ", "));) {
        unsigned part = text_equal(word, "input")   ? INCLUDE_INPUT
                        : text_equal(word, "calls") ? INCLUDE_CALLS
                                                    : 0;
        if (*word && !part)
            return request_refuse(request, ERR_BAD_REQUEST, "include takes input and calls, not '%s'", word);
        request->include |= part;
    }
    return true;
}

static bool read_query(struct request *request)
{
    server_parameters(request->http, take_parameter, request);
    if (request->err.code)
        return request_fail(request, &request->err);
    const char *wait = request->query[PARAMETER_WAIT];
    if (wait && (!duration_parse(wait, &request->wait) || request->wait > HOUR))
        return request_refuse(request, ERR_BAD_REQUEST,
                              "wait must be a duration of at most 1h, such as 500ms or 30s, not '%s'", wait);
    return read_include(request);
}

static void refuse_path(struct request *request)
{
    const char *path = request->http->path;
    if (text_starts_with(path, "/v1/") && !access_authenticate(request))
        return;
    AUTO(text) char *methods = routes_methods(path);
    if (methods)
        request_refuse(request, ERR_METHOD_NOT_ALLOWED, "%s takes only %s", path, methods);
    else
        request_refuse(request, ERR_NOT_FOUND, "there is nothing at %s; /openapi.json lists the routes",
                       path);
}

static void on_begin(void *context, struct server_request *http)
{
    size_t size = strlen(http->path) + 1;
    struct request *request = memory_new(sizeof *request + size);
    *request = (struct request){.api = context, .http = http, .wait = -1};
    memcpy(request->path, http->path, size);
    http->state = request;
    if (http->has_nul || !is_utf8(http->path)) {
        request_refuse(request, ERR_BAD_REQUEST, "the URL must be valid UTF-8, without %%00");
    } else if (!(request->route = routes_find(http->method, http->path))) {
        refuse_path(request);
    } else {
        route_split(request->route, request->path, request->parts);
        if (!access_check(request))
            return;
        // An open route takes no body from anyone, and ignores the parameters that probes and browsers add.
        if (request->route->access == ACCESS_OPEN)
            request->route->handle(request);
        else
            read_query(request);
    }
}

static void parse_body(void *context, UNUSED size_t thread)
{
    struct request *request = context;
    const struct buffer *text = &request->http->body;
    request->body = json_parse(text->data, text->size, request->api->max_values, &request->err);
}

static void run_handler(void *context)
{
    struct request *request = context;
    const struct route *route = request->route;
    if (route->body != BODY_TEXT)
        server_drop_body(request->http);
    if (request->err.code && route->body != BODY_RPC)
        request_fail(request, &request->err);
    else if (route->takes || !request->body || request_fields(request, NULL, 0, NULL))
        route->handle(request);
    json_decref(STEAL(request->body));
}

static void on_handle(struct server_request *http)
{
    struct request *request = http->state;
    bool parsed = http->body.size && request->route->body != BODY_TEXT;
    size_t limit = request->route->max_bytes;
    if (limit && http->body.size > limit) {
        request_refuse(request, ERR_TOO_LARGE, "this request's body may have at most %zu bytes", limit);
    } else if (parsed && http->body.size > JSON_LARGE_TEXT) {
        workers_run(request->api->options.workers, parse_body, run_handler, request);
    } else {
        if (parsed)
            parse_body(request, 0);
        run_handler(request);
    }
}

static void on_refuse(struct server_request *http, const struct error *err)
{
    request_fail(http->state, err);
}

static void on_interrupt(struct server_request *http)
{
    struct request *request = http->state;
    if (request->interrupt)
        request->interrupt(request);
}

static void on_more(struct server_request *http)
{
    events_continue(http->state);
}

static void on_end(struct server_request *http)
{
    struct request *request = http->state;
    request_stop_waiting(request);
    if (request->release)
        request->release(request->own);
    token_release(request->token);
    buffer_cleanup(&request->out);
    error_cleanup(&request->err);
    free(request);
}

const struct server_handlers api_handlers = {
    .begin = on_begin,
    .handle = on_handle,
    .refuse = on_refuse,
    .interrupt = on_interrupt,
    .more = on_more,
    .end = on_end,
};

struct api *api_new(const struct api_options *options, struct error *err)
{
    struct api *api =
        NEW(struct api, .options = *options, .max_values = (size_t)options->config->limits.max_values,
            .metrics = metrics_new(), .anonymous = options->no_auth ? token_new_admin("anonymous") : NULL);
    if (registrations_restore(api, err))
        return api;
    api_free(api);
    return NULL;
}

static bool logs_all_runs(const struct api *api)
{
    return api->options.config->logged_runs == LOGGED_RUNS_ALL;
}

static void on_run_started(UNUSED void *context, const struct run_report *report)
{
    log_run(LOG_INFO, report->id, "%s started: version=%s%s%s", report->pattern, report->version,
            report->retry_of ? " retryOf=" : "", report->retry_of ?: "");
}

static void on_run_finished(void *context, const struct run_report *report)
{
    struct api *api = context;
    bool failed = report->status == RUN_FAILED;
    metrics_count_run(api->metrics, report);
    if (!failed && !logs_all_runs(api))
        return;
    // The error's message may quote inputs and answers, which DELETE could not erase from a log.
    const char *code = json_string_value(json_object_get(report->error, "code"));
    const char *step = json_string_value(json_object_get(report->error, "step"));
    log_run(failed ? LOG_WARNING : LOG_INFO, report->id,
            "%s %s%s%s%s%s: durationMs=%" PRId64 " calls=%" PRId64 " cost=%g", report->pattern,
            run_status_name(report->status), code ? " with " : "", code ?: "", step ? " at step " : "",
            step ?: "", report->duration, report->calls, report->usage.cost);
}

static void observe_runs(struct api *api)
{
    runtime_observe(api->runtime, logs_all_runs(api) ? on_run_started : NULL, on_run_finished, api);
}

void api_attach(struct api *api, struct runtime *runtime, struct server *server)
{
    api->runtime = runtime;
    api->server = server;
    observe_runs(api);
}

static bool lost_its_token(const struct server_request *http)
{
    const struct request *request = http->state;
    return request->token && !request->api->anonymous &&
           !tokens_hold_same(&request->api->options.config->tokens, request->token);
}

void api_configure(struct api *api, const struct config *config)
{
    api->options.config = config;
    observe_runs(api);
    server_interrupt(api->server, lost_its_token);
}

void api_drain(struct api *api)
{
    api->draining = true;
}

void api_free(struct api *api)
{
    if (!api)
        return;
    registrations_cleanup(api);
    tool_calls_cleanup(&api->tool_calls);
    metrics_free(api->metrics);
    buffer_cleanup(&api->openapi);
    buffer_cleanup(&api->pattern_schema);
    token_release(api->anonymous);
    free(api);
}
