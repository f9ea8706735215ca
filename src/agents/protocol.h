// What a protocol does: it turns a task into requests, and their replies into an answer. It does no I/O.
#pragma once

#include "agents/settings.h"
#include "engine/task.h"

// What a greeting found out, for all the calls to an agent. It doesn't change once the greeting is over.
struct session {
    size_t references;
    struct http_endpoint *endpoint; // NULL: the agent's own
    struct buffer headers;          // beside the agent's own
    json_t *capabilities;           // may be NULL
    json_t *details;                // the protocol's own
};

// One call or one greeting, as its protocol sees it.
struct talk {
    const struct agent *agent;
    struct task *task;       // NULL in a greeting
    struct session *session; // the one in use, or the one that the greeting fills in
    const char *callback_base, *callback_token;
    int64_t time_left; // when the request is written
    size_t max_values;
    int phase;     // the protocol's own; it starts at 0
    int rounds;    // likewise
    char *remote;  // what the agent calls the task; see `names_tasks` for when it outlasts a restart
    char *note;    // the protocol's own, from one request to the next
    int64_t wait;  // for NEXT_REQUEST
    bool resuming; // the next request only asks for the rest of a reply
    struct answer answer;
};

struct reply {
    long status;
    const struct buffer *body;
    json_t *json;       // NULL: the body is not JSON
    const char *fault;  // why not
    const char *broken; // why a stream broke off, or NULL
    const char *header; // the value of the protocol's `reply_header`, or NULL
};

enum next {
    NEXT_END,      // the answer has its result or its error; a greeting has succeeded unless it has an error
    NEXT_ACCEPTED, // the answer will come to the callback
    NEXT_REQUEST,  // after `wait`, keeping the slot
    // With these the answer has an error, which stands if there is no further try.
    NEXT_RETRY,      // after a backoff, if the status and headers call for one
    NEXT_ASK_AGAIN,  // at once
    NEXT_GREET,      // the session is over: make a new one and send the request again
    NEXT_START_OVER, // likewise, but the work was lost with it, so this counts as a retry
};

// `write` runs on the event loop, with the endpoint and common headers in place. `read` runs on any thread.
struct dialogue {
    void (*write)(struct talk *talk, struct http_request *request);
    enum next (*read)(struct talk *talk, const struct reply *reply);
};

struct protocol {
    const char *name;
    const char *const *keys;  // its own settings, ended by NULL; the first is required
    const char *reply_header; // one that `read` needs
    const char *reasons_key;  // the field in which a model is asked to explain its answer
    bool finds_capabilities;  // its greeting does
    bool names_tasks;         // `remote` comes from a reply, and names work that goes on between requests
    bool retries_conflicts;   // a 409 is a passing fault
    // The rest may be absent, except for `call`.
    struct http_endpoint *(*locate)(const struct http_endpoint *url);
    bool (*prepare)(struct agent *agent, const struct node *node);
    // Why the task can't be sent, or NULL.
    const char *(*object_to)(const struct task *task);
    struct dialogue greeting, call;
    // Writes the request that stops the task that `remote` names.
    void (*cancel)(struct talk *talk, struct http_request *request);
    // For replies that may be event streams. It is given the events that have come since it last ran, and
    // says whether the response is among them. It adds to `asides` the bodies to POST meanwhile, each ended
    // by a NUL.
    bool (*overhear)(const struct talk *talk, const char *bytes, size_t size, struct buffer *asides);
};

extern const struct protocol protocol_native, protocol_json, protocol_openai, protocol_anthropic,
    protocol_a2a, protocol_mcp;

static inline bool reply_succeeded(const struct reply *reply)
{
    return reply->status >= 200 && reply->status < 300;
}

// These set the answer's error and return NEXT_END. What they quote from the agent is redacted, then cut.
enum next talk_fail(struct talk *talk, const char *what);
enum next talk_fail_quoting(struct talk *talk, const char *what, const char *bytes, size_t size);
// Quotes a text as it is and another value as JSON, or nothing for NULL.
enum next talk_fail_showing(struct talk *talk, const char *what, const json_t *value);
// With the status, `what` (which may be NULL) and the start of the body.
enum next talk_fail_reply(struct talk *talk, const struct reply *reply, const char *what);
// For a status that is no success. Quotes the body's `error.message` if it has one. Returns NEXT_RETRY.
enum next talk_refused(struct talk *talk, const struct reply *reply);

// Appends Idempotency-Key and traceparent.
void talk_add_task_headers(const struct talk *talk, struct buffer *headers);
// Takes the secrets out of the answer's result and reasoning.
void talk_redact(struct talk *talk);

// Takes {result, confidence, reasoning} leniently, and any other value as the result. Returns NEXT_END.
enum next talk_take_value(struct talk *talk, json_t *value);
// Reads {result, confidence, reasoning, usage} strictly.
enum next native_read_answer(struct talk *talk, json_t *body);

// A count of tokens from an agent; 0 for anything that is none.
int64_t token_count(const json_t *value);
// The text under a key, or NULL.
const char *text_at(const json_t *object, const char *key);
// Appends the texts of the {type: text, text} in a list. `out` stays as it is if there are none.
void join_text_parts(struct buffer *out, const json_t *parts, const char *separator);
// Appends a text, or another value's JSON, to a JSON string that is open.
void print_as_words(struct buffer *out, const json_t *value);
