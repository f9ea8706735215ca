// One request as a route's handler sees it, and the ways to answer it.
#pragma once

#include "api/api.h"
#include "api/mcp_calls.h"
#include "api/routes.h"
#include "store/nodes.h"
#include "yaml/fields.h"

struct api {
    struct api_options options;
    size_t max_values;
    struct runtime *runtime;
    struct server *server;
    struct token *anonymous;  // under --no-auth
    struct map registrations; // id → an agent that was given through the API
    struct tool_calls tool_calls;
    struct metrics *metrics;
    struct buffer openapi, pattern_schema; // empty until they are asked for
    bool draining;
};

enum { MAX_PATH_PARTS = 2 };

struct request;
typedef void request_step(struct request *request);

// It lasts until its reply has been sent. Once it is handled, one reply must follow, now or later.
struct request {
    struct api *api;
    struct server_request *http;
    const struct route *route;
    struct token *token;               // NULL on a route that is open to all or to a task
    const char *parts[MAX_PATH_PARTS]; // what stands for each {…} of the route's path
    const char *query[PARAMETERS];     // NULL: not given
    int64_t wait;                      // negative: not given
    unsigned include;
    json_t *body; // good until the handler returns
    int64_t run, task;
    enum command_kind command; // the one that it has given

    // Where a reader's or a worker's thread leaves its findings
    struct buffer out;
    struct error err;
    struct reader *reader;
    request_step *read, *after_read;
    bool reading;
    enum run_status status;
    unsigned reply_status; // while the reply waits for other nodes

    // While it waits. A reply ends all three.
    struct watcher watcher;
    ev_timer timer;
    request_step *interrupt;

    bool due;             // something has happened since the last read began
    bool submitted;       // following a run: the request started it
    bool replayed;        // or an earlier one with its Idempotency-Key did
    bool ends_if_waiting; // following a run: an escalation that is open already ends the wait too
    // Following a run: gives the reply from `out` or `err`, in another form than the usual one.
    request_step *present;
    request_step *cut_short; // following a run: told at once when the wait is interrupted; may be NULL

    void *own; // the handler's, which `release` is given at the end
    void (*release)(void *own);
    char path[]; // holds the parts
};

void request_reply(struct request *request, const struct server_reply *reply);
// With `out` as the JSON body, or with no body if that is empty.
void request_reply_out(struct request *request, unsigned status);
// Takes the value.
void request_reply_json(struct request *request, unsigned status, json_t *value);

// As problem+json. Both return false.
bool request_fail(struct request *request, const struct error *err);
bool request_refuse(struct request *request, enum error_code code, const char *format, ...) PRINTF(3, 4);

// Runs `read` on a reader's thread and then `after` on the loop, also if either has set `err`.
void request_read(struct request *request, request_step *read, request_step *after);
// An `after` that replies with `err`, or else with 200 and `out`.
void request_reply_read(struct request *request);
// On a reader's thread: visits `run` and notes its status, or sets `err` if the token sees no such run.
// `visit` may be NULL, and gets the request as its context.
bool request_read_run(struct request *request, run_visitor *visit);

void request_watch(struct request *request, void (*changed)(struct watcher *, const struct run_news *));
void request_start_timer(struct request *request, int64_t delay,
                         void (*expired)(struct ev_loop *, ev_timer *, int));
void request_stop_waiting(struct request *request);

// Each of the rest refuses the request when it returns false.

// Sets `run` from the path's first part.
bool request_find_run(struct request *request);
// Whether the token may see that pattern.
bool request_check_pattern(struct request *request, const char *name);
// Reads the body by a table of its fields. An empty body is {}.
bool request_fields(struct request *request, const struct field *fields, size_t count, void *target);
// Leaves `*number` alone for NULL text.
bool request_number(struct request *request, const char *name, const char *text, int64_t min, int64_t max,
                    int64_t *number);
// Gives NULL where there is none.
bool request_idempotency_key(struct request *request, const char **key);

// For request_fields(). What they store is borrowed from the body.
field_reader field_borrowed_text; // const char *
field_reader field_borrowed_json; // json_t *

bool is_utf8(const char *text);
