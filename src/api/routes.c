// The API's routes.
#include "api/routes.h"

#include "base/text.h"
#include "pattern/pattern.h"

const struct parameter_spec route_parameters[PARAMETERS] = {
    [PARAMETER_WAIT] = {"wait", "string", "How long to wait, such as `30s`; at most `1h`."},
    [PARAMETER_INCLUDE] = {"include", "string", "What to add to the run: `input`, `calls` or `input,calls`."},
    [PARAMETER_PATTERN] = {"pattern", "string", "Only runs of this pattern."},
    [PARAMETER_STATUS] = {"status", "string", "Only runs with this status."},
    [PARAMETER_SINCE] = {"since", "string", "Only runs created at or after this RFC 3339 time."},
    [PARAMETER_UNTIL] = {"until", "string", "Only runs created before this RFC 3339 time."},
    [PARAMETER_LIMIT] = {"limit", "integer",
                         "The most on a page, up to 1000. By default 50 runs, or 1000 escalations."},
    [PARAMETER_CURSOR] = {"cursor", "string", "The `next` of the page before."},
    [PARAMETER_AFTER] = {"after", "integer", "Only events after the one with this `seq`."},
    [PARAMETER_TO] = {"to", "string", "Only escalations with this label."},
    [PARAMETER_AS] = {"as", "string", "A party of its own under this token, named `TOKEN/NAME`."},
    [PARAMETER_VERSION] = {"version", "string", "An npm version range; the latest release by default."},
    [PARAMETER_DRY_RUN] = {"dryRun", "boolean", "Check the pattern and store nothing."},
    [PARAMETER_CAPABILITY] = {"capability", "string", "Only agents with this capability."},
};

enum {
    WAITS = 1 << PARAMETER_WAIT,
    SHOWS_RUN = WAITS | 1 << PARAMETER_INCLUDE,
    PAGED = 1 << PARAMETER_LIMIT | 1 << PARAMETER_CURSOR,
    FILTERS_RUNS =
        1 << PARAMETER_PATTERN | 1 << PARAMETER_STATUS | 1 << PARAMETER_SINCE | 1 << PARAMETER_UNTIL | PAGED,
};

// clang-format off
const struct route routes[] = {
    {"POST", "/v1/patterns/{name}/runs", SCOPE_RUN, runs_submit, "submitRun", "Start a run",
     SHOWS_RUN, .keyed = true, .takes = "Submission", .gives = "Run", .statuses = {200, 202}},
    {"GET", "/v1/runs/{id}", SCOPE_READ, runs_show, "getRun", "Show a run, or wait for its end",
     SHOWS_RUN, .gives = "Run", .statuses = {200, 202}},
    {"GET", "/v1/runs", SCOPE_READ, listing_runs, "listRuns", "List runs, newest first",
     FILTERS_RUNS, .gives = "RunPage", .statuses = {200}},
    {"GET", "/v1/runs/{id}/events", SCOPE_READ, events_list, "listEvents", "List or stream a run's events",
     1 << PARAMETER_AFTER, .gives = "EventPage", .statuses = {200}},
    {"POST", "/v1/runs/{id}/cancel", SCOPE_RUN, runs_cancel, "cancelRun", "Cancel a run",
     .gives = "Run", .statuses = {200}},
    {"POST", "/v1/runs/{id}/retry", SCOPE_RUN, runs_retry, "retryRun", "Run a failed or cancelled run again",
     SHOWS_RUN, .keyed = true, .takes = "Retry", .gives = "Run", .statuses = {200, 202}},
    {"POST", "/v1/runs/{id}/feedback", SCOPE_RESOLVE, runs_feedback, "giveFeedback", "Tell a vote's right answer",
     .spreads = true, .takes = "Feedback", .gives = "Done", .statuses = {200}},
    {"DELETE", "/v1/runs/{id}", SCOPE_ADMIN, runs_delete, "deleteRun", "Erase a finished run",
     .statuses = {204}},

    {"GET", "/v1/escalations", SCOPE_READ, escalations_list, "listEscalations", "List open escalations, oldest first",
     PAGED | 1 << PARAMETER_TO, .gives = "EscalationList", .statuses = {200}},
    {"POST", "/v1/runs/{id}/escalations/{escalation}", SCOPE_RESOLVE, escalations_resolve, "resolveEscalation",
     "Resolve an escalation", .takes = "Resolution", .gives = "Run", .statuses = {200}},

    {"POST", "/v1/runs/{id}/channels/{channel}/send", SCOPE_RUN, channels_send, "send", "Send on an external channel",
     WAITS | 1 << PARAMETER_AS, .keyed = true, .takes = "Outgoing", .gives = "Done", .statuses = {200}},
    {"POST", "/v1/runs/{id}/channels/{channel}/recv", SCOPE_RUN, channels_receive, "recv",
     "Receive from an external channel",
     WAITS | 1 << PARAMETER_AS, .keyed = true, .gives = "Message", .statuses = {200, 204}},

    {"POST", "/v1/tasks/{task}/result", ACCESS_TASK, tasks_result, "answerTask", "Answer a long task",
     .takes = "Answer", .gives = "Done", .statuses = {200}},
    {"POST", "/v1/tasks/{task}/channels/{channel}/send", ACCESS_TASK, channels_send, "sendFromTask",
     "Send during a call", WAITS, .keyed = true, .takes = "Outgoing", .gives = "Done", .statuses = {200}},
    {"POST", "/v1/tasks/{task}/channels/{channel}/recv", ACCESS_TASK, channels_receive, "recvFromTask",
     "Receive during a call", WAITS, .keyed = true, .gives = "Message", .statuses = {200, 204}},

    {"GET", "/v1/patterns", SCOPE_READ, patterns_list, "listPatterns", "List patterns and broken files",
     .gives = "PatternList", .statuses = {200}},
    {"GET", "/v1/patterns/{name}", SCOPE_READ, patterns_show, "getPattern", "Show a pattern",
     1 << PARAMETER_VERSION, .gives = "Pattern", .statuses = {200}},
    {"POST", "/v1/patterns", SCOPE_ADMIN, patterns_publish, "publishPattern", "Publish or check a pattern",
     1 << PARAMETER_DRY_RUN, .body = BODY_TEXT, .max_bytes = PATTERN_MAX_BYTES, .takes = "Definition",
     .gives = "Pattern", .statuses = {200, 201},
     .spreads = true},
    {"DELETE", "/v1/patterns/{name}/versions/{version}", SCOPE_ADMIN, patterns_delete, "deletePattern",
     "Delete a published version", .spreads = true, .statuses = {204}},

    {"GET", "/v1/agents", SCOPE_READ, agents_list, "listAgents", "List agents",
     1 << PARAMETER_CAPABILITY, .gives = "AgentList", .statuses = {200}},
    {"GET", "/v1/agents/{id}", SCOPE_READ, agents_show, "getAgent", "Show an agent",
     .gives = "Agent", .statuses = {200}},
    {"PUT", "/v1/agents/{id}", SCOPE_AGENT, agents_put, "putAgent", "Register or renew an agent",
     .spreads = true, .max_bytes = 64 << 10, .takes = "AgentSettings", .gives = "Agent", .statuses = {200, 201}},
    {"DELETE", "/v1/agents/{id}", SCOPE_AGENT, agents_delete, "deleteAgent", "Remove a registered agent",
     .spreads = true, .statuses = {204}},

    {"POST", "/mcp", SCOPE_RUN, mcp_serve, "mcp", "Call patterns as MCP tools",
     .body = BODY_RPC, .takes = "JsonRpc", .gives = "JsonRpc", .statuses = {200, 202}},
    {"GET", "/metrics", SCOPE_READ, metrics_show, "getMetrics", "Metrics for Prometheus",
     .gives = "text/plain", .statuses = {200}},
    {"GET", "/healthz", ACCESS_OPEN, health_live, "getHealth", "Whether the daemon is alive",
     .gives = "Health", .statuses = {200}},
    {"GET", "/readyz", ACCESS_OPEN, health_ready, "getReadiness", "Whether the daemon is ready for requests",
     .gives = "Health", .statuses = {200}},
    {"GET", "/openapi.json", ACCESS_OPEN, openapi_show, "getOpenApi", "This document",
     .gives = "Document", .statuses = {200}},
    {"GET", "/schema/pattern.json", ACCESS_OPEN, openapi_pattern_schema, "getPatternSchema", "The JSON Schema of a pattern",
     .gives = "Document", .statuses = {200}},
    {"GET", "/", ACCESS_OPEN, console_serve, "getConsole", "The console",
     .gives = "text/html", .statuses = {200}},
};
// clang-format on

const size_t route_count = COUNT(routes);

static bool path_matches(const char *template, const char *path)
{
    while (*template) {
        if (*template == '{' && *path && *path != '/') {
            template = strchr(template, '}') + 1;
            path = strchrnul(path, '/');
        } else if (*template ++ != *path++) {
            return false;
        }
    }
    return !*path;
}

static bool serves(const struct route *route, const char *path)
{
    return path_matches(route->path, path) || (route->handle == console_serve && console_has(path));
}

const struct route *routes_find(const char *method, const char *path)
{
    method = text_equal(method, "HEAD") ? "GET" : method;
    for (const struct route *route = routes; route < routes + route_count; route++)
        if (text_equal(route->method, method) && serves(route, path))
            return route;
    return NULL;
}

char *routes_methods(const char *path)
{
    struct buffer methods = {0};
    for (const struct route *route = routes; route < routes + route_count; route++)
        if (serves(route, path))
            buffer_printf(&methods, "%s%s", methods.size ? ", " : "", route->method);
    return methods.data;
}

void route_split(const struct route *route, char *path, const char **parts)
{
    for (const char *slash = route->path; slash && path; slash = strchr(slash + 1, '/')) {
        *path++ = '\0';
        if (slash[1] == '{')
            *parts++ = path;
        path = strchr(path, '/');
    }
}
