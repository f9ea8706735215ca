// The engine: runs a plan without I/O or a clock. A driver tells a run what has happened and calls
// run_advance(); the run writes facts to its journal and asks for effects. All of it is for one thread,
// except that a run may be made, replayed and freed on any thread until it is given a host.
#pragma once

#include "engine/ledger.h"
#include "engine/roster.h"
#include "engine/task.h"
#include "journal/journal.h"
#include "journal/status.h"
#include "pattern/plan.h"

enum { RUN_MAX_STEPS = 1000000, RUN_MAX_WARNINGS = 100, CHANNEL_MAX_MESSAGES = 100000 };

struct run;

// A driver must hold each effect until the facts written so far are durable, and must not call the engine
// from inside one. `owner` is the one that the run was started or resumed with.
struct effects {
    // Takes the task: send it, unless run_call_open() is false by then or it is `accepted`. The driver times
    // the call out after task->timeout, until it reports run_call_accepted(); from then on the run does.
    void (*call)(void *owner, struct task *task);
    // The run has closed that call, and will ignore its answer.
    void (*cancel)(void *owner, int64_t task);
    // Ends a run_send() or run_recv(). `message` is {value, from}, or NULL. Both are borrowed.
    void (*reply)(void *owner, void *ticket, const struct error *err, json_t *message);
    // An escalation has opened or, with NULL, closed. Keys sort by the time of opening. Borrowed.
    void (*escalation)(void *owner, const char *key, json_t *escalation);
    // To be stored, and given to ledger_add().
    void (*tally)(void *owner, const char *key, int64_t change);
};

// What all the runs of one driver share.
struct host {
    struct roster *roster;
    const struct ledger *ledger;
    const struct effects *effects;
    int64_t now;         // the driver sets it before it calls the engine
    size_t most_backlog; // see run_backlogged(); 0: no limit
};

// A run with no facts yet: start it, or replay it. It takes a reference of its own to the plan. The id has
// at most RUN_ID_SIZE bytes.
struct run *run_new(const char *id, struct plan *plan);
// With no effects. Requests that still wait are forgotten.
void run_free(struct run *run);

// All borrowed, and all optional.
struct run_settings {
    json_t *input, *metadata;
    int64_t timeout;
    const struct budget *budget;
    const char *webhook, *traceparent;
    // A replayed run that failed or was cancelled. It gives the input, the metadata, the webhook, the
    // outcomes to reuse, and the timeout and budget unless they are set here.
    const struct run *retry_of;
};

// Fails with ERR_INVALID_INPUT, leaving the run without facts.
bool run_start(struct run *run, struct host *host, void *owner, const struct run_settings *settings,
               struct error *err);

// Before replaying a run that is to be a `retry_of`.
void run_prepare_retry(struct run *run);
// Applies the next row of the run's journal. `reader` is the same for all rows. After a failure, the run can
// only be freed.
bool run_replay(struct run *run, struct journal_reader *reader, const char *row, size_t size);
// After the last row. It asks for each open call again.
void run_resume(struct run *run, struct host *host, void *owner);

// Does what is due, in at most `quota` moves. Returns whether more is due. Call it after each of the other
// functions that change a run, and when run_deadline() comes.
bool run_advance(struct run *run, size_t quota);
// Whether its journal holds more bytes that are not yet taken than the host allows. It makes no move then.
bool run_backlogged(const struct run *run);
// When the run next needs run_advance() if nothing else happens, or NEVER.
int64_t run_deadline(const struct run *run);
// Take its rows with journal_take(), between calls to the engine.
struct journal *run_journal(struct run *run);

// News of a call. They ignore one that is not open.
void run_call_queued(struct run *run, int64_t task);
void run_call_noted(struct run *run, int64_t task, const char *remote);
void run_call_accepted(struct run *run, int64_t task);
void run_call_ended(struct run *run, int64_t task, const struct answer *answer);
bool run_call_open(const struct run *run, int64_t task);
// The agent of a call, open or closed. NULL if the run has made no such call.
const char *run_call_agent(const struct run *run, int64_t task);
// Whether a closed call ended with this very answer.
bool run_call_ended_with(const struct run *run, int64_t task, const struct answer *answer);

// Fails with ERR_RUN_FINISHED if the run has completed or failed.
bool run_cancel(struct run *run, struct error *err);
// Fails with ERR_NOT_FOUND, ERR_CONFLICT or ERR_INVALID_INPUT. `by` is recorded.
bool run_resolve(struct run *run, const char *escalation_id, json_t *result, double confidence,
                 const char *by, struct error *err);
// Gives the right answer of a voting stage; `step` may be NULL. Fails with ERR_INVALID_INPUT.
bool run_feedback(struct run *run, const char *step, json_t *right, struct error *err);

// A send or recv from outside the pattern. All borrowed.
struct channel_request {
    const char *channel;
    int64_t task;       // not 0: that call's agent makes it
    const char *client; // otherwise
    const char *key;    // for idempotency; may be NULL
    int64_t wait;       // negative: it was not given, which makes a recv a tryRecv
    void *ticket;       // given back in the one `reply` effect that ends it, which may come at once
};
void run_send(struct run *run, const struct channel_request *request, json_t *value);
void run_recv(struct run *run, const struct channel_request *request);
// Ends the wait of the request with that ticket, or of all with NULL, as if it had run out.
void run_withdraw(struct run *run, const void *ticket);

// Its texts and values are borrowed.
struct run_overview {
    const char *id, *webhook, *retry_of;
    const struct plan *plan;
    enum run_status status;
    json_t *output, *metadata;
    double confidence;                   // NaN: none
    json_t *error, *fallback, *warnings; // may be NULL
    int64_t created_at, finished_at;
    int64_t calls;
    struct usage usage;
    size_t open_calls; // less the accepted ones
    size_t requests;   // sends and recvs that wait
};
const struct run_overview *run_overview(const struct run *run);
// Appends the run as the API shows it, with up to that many of its newest open escalations.
void run_print(struct buffer *out, const struct run *run, size_t escalations);
