// The client: runs, their events and their channels, and any other request of the daemon's API.
//
// A client belongs to one thread at a time, and keeps its connections open between requests. Clients share
// nothing. Callbacks run on the calling thread, inside convene_poll() or any function that waits, and may
// call everything but convene_client_free().
#ifndef CONVENE_CLIENT_H
#define CONVENE_CLIENT_H

#include <convene/common.h>

#define CONVENE_DEFAULT_URL "http://127.0.0.1:7420"

struct convene_client;

struct convene_client_options {
    const char *url;     // default: CONVENE_DEFAULT_URL. Proxy variables are ignored
    const char *token;   // default: none
    const char *ca_file; // for https, certificates to trust in place of the system's
    // How long a request is repeated when it is cut off, when a daemon that has answered before is gone, or
    // when the answer is 429 or 503.
    // Runs and messages carry an Idempotency-Key, so a repeat never makes a second one.
    // Default: 30 seconds. Negative: never repeat.
    int64_t patience_ms;
};

// Makes no connection yet.
CONVENE_API struct convene_client *convene_client_new(const struct convene_client_options *options,
                                                      struct convene_error *error);
// Callbacks that are still due get CONVENE_ABANDONED; their runs go on in the daemon. Takes NULL.
CONVENE_API void convene_client_free(struct convene_client *client);

// Runs

enum convene_status {
    CONVENE_RUNNING,
    CONVENE_WAITING, // an escalation is open
    CONVENE_COMPLETED,
    CONVENE_FAILED,
    CONVENE_CANCELLED,
};

// A run as it stood at one moment. It owns its texts, and may outlive the client.
struct convene_run {
    const char *id, *pattern, *version;
    enum convene_status status;
    const char *output;                     // JSON; NULL unless the run has completed
    double confidence;                      // NaN where there is none
    const char *error_code, *error_message; // NULL unless the run has an error
    int64_t calls, input_tokens, output_tokens;
    double cost;
    bool replayed;    // its idempotency key was known, so the request started nothing
    const char *json; // the whole run, as the API shows it
};

// Takes NULL.
CONVENE_API void convene_run_free(struct convene_run *run);

// How long to follow a run.
enum convene_until {
    CONVENE_UNTIL_FINISHED,  // completed, failed or cancelled
    CONVENE_UNTIL_ESCALATED, // that, or waiting for a person
    CONVENE_UNTIL_ACCEPTED,  // not at all: it is on the daemon's disk
};

struct convene_run_options {
    const char *version; // an npm range, such as "2.x"; default: the latest
    enum convene_until until;
    int64_t timeout_ms;          // after which the daemon fails the run with TIMEOUT; default: none
    const char *budget;          // JSON, such as {"maxCost": 0.5}, in place of the pattern's
    const char *metadata;        // a JSON object that is kept with the run
    const char *webhook;         // the name of one in the daemon's config
    const char *idempotency_key; // the same key gives the same run; default: a random one
};

// Runs a pattern on `input`, which is JSON or NULL for none.
CONVENE_API struct convene_run *convene_execute(struct convene_client *client, const char *pattern,
                                                const char *input, const struct convene_run_options *options,
                                                struct convene_error *error);

// Starts a new run of a failed or cancelled one, which reuses the stages that passed. The options may not
// have a version, metadata or a webhook.
CONVENE_API struct convene_run *convene_retry(struct convene_client *client, const char *run_id,
                                              const struct convene_run_options *options,
                                              struct convene_error *error);

// Follows a run. Once `timeout_ms` has passed it gives the run as it stands, so 0 only looks.
CONVENE_API struct convene_run *convene_wait(struct convene_client *client, const char *run_id,
                                             enum convene_until until, int64_t timeout_ms,
                                             struct convene_error *error);

// Closes the run's open calls. Repeating it is harmless; a run that ended otherwise is RUN_FINISHED.
CONVENE_API struct convene_run *convene_cancel(struct convene_client *client, const char *run_id,
                                               struct convene_error *error);

// Many runs at once

// Gets either a run, which it must free, or an error.
typedef void convene_run_callback(void *context, struct convene_run *run, const struct convene_error *error);

// As convene_execute() and convene_retry(), but they return at once. After true, `done` is called exactly
// once, later; after false, never. Each run that is being followed holds one connection.
CONVENE_API bool convene_execute_async(struct convene_client *client, const char *pattern, const char *input,
                                       const struct convene_run_options *options, convene_run_callback *done,
                                       void *context, struct convene_error *error);
CONVENE_API bool convene_retry_async(struct convene_client *client, const char *run_id,
                                     const struct convene_run_options *options, convene_run_callback *done,
                                     void *context, struct convene_error *error);

// Waits up to `timeout_ms` for anything to happen, and calls the callbacks that are due. Returns the number
// of requests still under way: while (convene_poll(client, CONVENE_FOREVER)) sees them all through.
CONVENE_API size_t convene_poll(struct convene_client *client, int64_t timeout_ms);

// Events

// Its texts last until the callback returns.
struct convene_event {
    int64_t seq;      // from 1, without gaps
    const char *type; // such as "call.completed"
    const char *json; // the whole event
};

// Returns false to stop.
typedef bool convene_event_callback(void *context, const struct convene_event *event);

// Gives `each` the run's events after the one numbered `after`, as they happen, and each only once even if
// the daemon restarts. Returns true when the run has ended or `each` has stopped it.
CONVENE_API bool convene_events(struct convene_client *client, const char *run_id, int64_t after,
                                convene_event_callback *each, void *context, struct convene_error *error);

// Channels

// One end of a channel that the run's pattern declares `external`.
struct convene_channel {
    const char *run_id, *name;
    const char *party; // tells apart several parties under one token; may be NULL
};

struct convene_message {
    const char *value; // JSON
    const char *from;
    const char *json; // both, as the API shows them
};

// Takes NULL.
CONVENE_API void convene_message_free(struct convene_message *message);

// Sends `value`, which is JSON. It waits up to `timeout_ms` for room in a full queue, then is CHANNEL_FULL.
CONVENE_API bool convene_send(struct convene_client *client, const struct convene_channel *channel,
                              const char *value, int64_t timeout_ms, struct convene_error *error);

// Waits up to `timeout_ms` for a message. If none comes, it returns true and `*message` is NULL.
CONVENE_API bool convene_recv(struct convene_client *client, const struct convene_channel *channel,
                              int64_t timeout_ms, struct convene_message **message,
                              struct convene_error *error);

// Never waits. On a `value` channel it gives the current value even if this party has received it before.
CONVENE_API bool convene_try_recv(struct convene_client *client, const struct convene_channel *channel,
                                  struct convene_message **message, struct convene_error *error);

// Patterns, and the rest of the API

// Publishes a pattern from its YAML or JSON text, such as convene_pattern_json() gives. The same again is
// harmless; another definition under the same version is CONFLICT.
CONVENE_API bool convene_register(struct convene_client *client, const char *document,
                                  struct convene_error *error);

struct convene_parameter {
    const char *name;
    const char *value; // NULL leaves the parameter out
};

// The library escapes the path's segments and the query's values.
struct convene_request {
    const char *method;                    // default: GET
    const char *const *path;               // such as CONVENE_LIST("v1", "runs", id)
    const struct convene_parameter *query; // ended by a NULL name; may be NULL
    const char *body;                      // may be NULL
    const char *idempotency_key;           // may be NULL
    int64_t wait_ms;                       // above 0, it is sent as `wait`
};

struct convene_reply {
    int status; // 0 if none came
    char *body; // NULL if none came; release it with free()
    size_t size;
};

// Returns true for a 2xx status. `reply`, which may be NULL, is always filled in: a refusal's body has the
// path, line and column of each problem.
CONVENE_API bool convene_request(struct convene_client *client, const struct convene_request *request,
                                 struct convene_reply *reply, struct convene_error *error);

#endif
