// Drives the engine: takes runs and commands, commits their facts, and only then lets anything out.
// All of it runs on the event loop. Each callback is called exactly once, possibly before the call returns.
#pragma once

#include "agents/pool.h"
#include "base/list.h"
#include "catalog/catalog.h"
#include "runtime/webhooks.h"
#include "store/store.h"

struct runtime;

struct runtime_options {
    struct ev_loop *loop;
    struct store *store;
    struct catalog *catalog;
    struct pool *pool;
    struct webhooks *webhooks;
    const char *public_url; // with no final slash
    size_t max_active_runs;
    // With a shared database. No other live process may have the name.
    const char *node_name;
    int64_t lease_timeout;
};

// Goes on with the stored runs, as the loop turns. The pool must have its agents, the stored ones too.
struct runtime *runtime_start(const struct runtime_options *options, struct error *err);
// Refuses new runs, starts no more calls and gives the open ones `grace` to end. Then it drops the rest,
// ends each waiting command and calls `drained`, once everything is committed.
void runtime_drain(struct runtime *runtime, int64_t grace, void (*drained)(void *context), void *context);
// After `drained` and store_close(), and before pool_free().
void runtime_free(struct runtime *runtime);

// The number in a run's id; 0 if no run of this database could have that id.
int64_t runtime_run_number(const struct runtime *runtime, const char *id);
void runtime_run_id(const struct runtime *runtime, int64_t run, char id[RUN_ID_SIZE + 1]);
// Whether `token` is the callback token of that task. If so, it gives the numbers in the task's id.
bool runtime_task_token_valid(const struct runtime *runtime, const char *task_id, const char *token,
                              int64_t *run, int64_t *task);

// What a commit made durable about a run.
struct run_news {
    int64_t run;
    enum run_status status;
    bool escalated;               // an escalation opened
    int64_t last_seq;             // of its events
    const struct buffer *summary; // the run as the API shows it; NULL where it must be read from the store
};

// The runtime copies what it needs of this.
struct submission {
    const char *pattern, *version; // the version may be NULL
    int64_t retry_of;              // not 0: that run gives the definitions, input, metadata and webhook
    json_t *input;                 // NULL: none was given
    json_t *metadata;              // may be NULL
    int64_t timeout;               // 0: none
    const struct budget *budget;   // NULL: the pattern's
    const char *webhook;           // may be NULL
    const char *traceparent;       // a valid one, or NULL
    const json_t *visible;         // the names of the patterns that the caller may see; NULL: all
    const char *token_name;
    const char *idempotency_key; // may be NULL
    const json_t *request;       // with a key: the whole body, to tell a repeat from another request
};

// Once the run is durable, and before any watcher hears of it. For a repeated key, `repeated` is set and only
// news->run means anything. `news` is NULL with an error.
typedef void submit_done(void *context, const struct error *err, const struct run_news *news, bool repeated);
void runtime_submit(struct runtime *runtime, const struct submission *submission, submit_done *done,
                    void *context);

// Hears of each later commit of one run. The caller owns it, and may remove it from inside `changed`.
struct watcher {
    int64_t run;
    void (*changed)(struct watcher *watcher, const struct run_news *news);
    struct link link;
};
void runtime_watch(struct runtime *runtime, struct watcher *watcher);
// Does nothing for a watcher that is not watching.
void runtime_unwatch(struct runtime *runtime, struct watcher *watcher);

enum command_kind {
    COMMAND_CANCEL,
    COMMAND_DELETE,
    COMMAND_RESOLVE,  // target: the escalation's id; value: the result; confidence; caller
    COMMAND_FEEDBACK, // target: the step, or NULL; value: the right answer
    COMMAND_RESULT,   // task; value: the whole body
    COMMAND_SEND,     // target: the channel; value; task or caller; key; wait
    COMMAND_RECV,     // target: the channel; task or caller; key; wait
};

// The runtime copies what it needs of this.
struct command {
    enum command_kind kind;
    int64_t run;
    const json_t *visible; // as in a submission
    const char *target;
    json_t *value;
    double confidence;
    int64_t task;       // not 0: it comes through that task's callback
    const char *caller; // otherwise the token's name, or for a channel `TOKEN/NAME`
    const char *key;    // the Idempotency-Key, or NULL
    int64_t wait;       // negative: none was given
};

// Once the command's effect is durable. `reply` is borrowed: {value, from} for a recv that got a message,
// otherwise NULL.
typedef void command_done(void *context, const struct error *err, const json_t *reply);
void runtime_command(struct runtime *runtime, const struct command *command, command_done *done,
                     void *context);
// Ends the wait of the send or recv that was given `context`, as if it had run out: its client has hung up.
void runtime_withdraw(struct runtime *runtime, int64_t run, void *context);

// A new reference: [{pattern, step, right, judged}], from the feedback on that agent's votes.
json_t *runtime_accuracy(const struct runtime *runtime, const char *agent_id);

struct runtime_stats {
    bool writable; // false while commits fail
    size_t active_runs, resident_runs, open_calls;
    uint64_t started, commits, commit_failures;
    uint64_t finished[RUN_STATUSES];
    double commit_seconds;
};
struct runtime_stats runtime_stats(const struct runtime *runtime);
// False, with ERR_UNAVAILABLE, while nothing can be written.
bool runtime_check_writable(const struct runtime *runtime, struct error *err);

// A run as it starts or finishes, once that is durable.
struct run_report {
    const char *id, *pattern, *version;
    const char *retry_of; // may be NULL
    enum run_status status;
    int64_t duration, calls;
    struct usage usage;
    const json_t *error; // {code, message, step, details}, or NULL
};
typedef void run_observer(void *context, const struct run_report *report);
// Either may be NULL. A later call replaces both.
void runtime_observe(struct runtime *runtime, run_observer *started, run_observer *finished, void *context);
