// The agents that the daemon knows, and the calls that are open to them. All of it runs on the event loop.
#pragma once

#include "agents/agent.h"
#include "engine/roster.h"
#include "engine/task.h"
#include "net/client.h"
#include "os/workers.h"

struct pool;

struct pool_options {
    struct ev_loop *loop;
    struct http_client *client;
    struct workers *workers; // parse large replies; stopped before the pool is freed
    size_t max_body_bytes, max_values;
};

struct pool *pool_new(const struct pool_options *options);
// Every call must have been dropped.
void pool_free(struct pool *pool);

// The pool keeps it in step with its agents.
struct roster *pool_roster(struct pool *pool);
// False until the agents of the config whose capabilities must be fetched have been tried once.
bool pool_ready(const struct pool *pool);

// Replaces the agents that come from the config, taking references of its own. Open calls go on as they were.
void pool_configure(struct pool *pool, struct agent *const *agents, size_t count);

enum agent_source { AGENT_ABSENT, AGENT_FROM_CONFIG, AGENT_FROM_API };
enum agent_source pool_source(const struct pool *pool, const char *id);
// Add, replace or remove an agent from the API. One from the config with the same id hides it.
void pool_put(struct pool *pool, struct agent *agent);
void pool_remove(struct pool *pool, const char *id);
// A new object with the agent's settings less its secrets, and source, healthy, inFlight and
// stats: {calls, failures, meanLatencyMs}. NULL for an unknown id.
json_t *pool_describe(const struct pool *pool, const char *id);

struct call;

// None of these is called from inside a pool_ or call_ function.
struct call_handlers {
    // It has to wait for its turn, so its timeout has not started.
    void (*queued)(void *context);
    // The agent answered 202. The call keeps its slot, with no connection or timer, until it is dropped.
    void (*accepted)(void *context);
    // The protocol wants this text back, as task->remote, after a restart.
    void (*noted)(void *context, const char *remote);
    // The last one: the call is gone once it returns. The answer is borrowed and already redacted.
    void (*ended)(void *context, const struct answer *answer);
};

struct callback_address {
    const char *base_url; // the task's id is appended to it
    const char *token;
};

// Takes the task and copies the address. Queues, sends, retries and times out the call. An accepted task only
// takes its slot. An unknown agent ends the call with an error.
struct call *pool_call(struct pool *pool, struct task *task, const struct callback_address *callback,
                       const struct call_handlers *handlers, void *context);

// Ends a call, with no further handler. `cancel` also tells an agent whose protocol can be told; it is
// false when the daemon stops and will go on with the task later.
void call_drop(struct call *call, bool cancel);
// Whether dropping an accepted call would free a `maxConcurrency` slot.
bool call_holds_slot(const struct call *call);

// Reads what an agent posted to its callback as the answer of a long task.
void pool_read_answer(const struct pool *pool, const char *agent, const char *callback_token, json_t *body,
                      struct answer *answer);
// A new reference to `value` without that agent's credentials or callback token.
json_t *pool_redact(const struct pool *pool, const char *agent, const char *callback_token, json_t *value);
