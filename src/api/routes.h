// The API's routes. The dispatcher, the OpenAPI document and the metrics all go by this table.
#pragma once

#include "config/tokens.h"

struct request;
typedef void route_handler(struct request *request);

// Who may call a route, where it is not the holders of a scope. An open route's handler must reply at once.
enum { ACCESS_OPEN = SCOPES, ACCESS_TASK };

enum parameter {
    PARAMETER_WAIT,
    PARAMETER_INCLUDE,
    PARAMETER_PATTERN,
    PARAMETER_STATUS,
    PARAMETER_SINCE,
    PARAMETER_UNTIL,
    PARAMETER_LIMIT,
    PARAMETER_CURSOR,
    PARAMETER_AFTER,
    PARAMETER_TO,
    PARAMETER_AS,
    PARAMETER_VERSION,
    PARAMETER_DRY_RUN,
    PARAMETER_CAPABILITY,
    PARAMETERS,
};

struct parameter_spec {
    const char *name, *type, *help;
};
extern const struct parameter_spec route_parameters[PARAMETERS];

enum body_kind {
    BODY_JSON, // parsed for the handler, if there is one
    BODY_RPC,  // the same, but a fault in it is left in `err` for the handler to report
    BODY_TEXT,
};

struct route {
    const char *method, *path;
    int access; // a scope, or one of the above
    route_handler *handle;
    const char *name, *summary;
    unsigned parameters; // a bit for each that it takes
    bool keyed;          // it honours Idempotency-Key
    bool spreads;        // it changes what every node keeps a copy of, so its reply waits for them
    enum body_kind body;
    size_t max_bytes;           // of the body, where that is less than the config allows; otherwise 0
    const char *takes, *gives;  // the names of the schemas of the body and the reply, or a reply's media type
    unsigned short statuses[2]; // of success
};

extern const struct route routes[];
extern const size_t route_count;

// NULL if there is none. HEAD finds what GET does.
const struct route *routes_find(const char *method, const char *path);
// The methods that a path takes, as in an Allow header, or NULL for none. Released with free().
char *routes_methods(const char *path);
// Cuts what stands for each {…} out of a path that matches the route.
void route_split(const struct route *route, char *path, const char **parts);

route_handler agents_delete, agents_list, agents_put, agents_show;
route_handler channels_receive, channels_send, tasks_result;
route_handler console_serve, health_live, health_ready, mcp_serve, metrics_show, openapi_pattern_schema,
    openapi_show;
route_handler escalations_list, escalations_resolve, events_list, listing_runs;
route_handler patterns_delete, patterns_list, patterns_publish, patterns_show;
route_handler runs_cancel, runs_delete, runs_feedback, runs_retry, runs_show, runs_submit;

// Gives an event stream its next part.
route_handler events_continue;
// Whether the console has a file at that path.
bool console_has(const char *path);
