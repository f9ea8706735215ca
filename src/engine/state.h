// A run's state, which only the applying of facts changes. What is marked "live" is not in the journal.
#pragma once

#include "aggregate/poll.h"
#include "base/list.h"
#include "base/text.h"
#include "base/time.h"
#include "engine/engine.h"
#include "engine/scope.h"
#include "engine/timers.h"

struct message {
    json_t *value; // NULL once nobody can get it
    uint64_t sender;
    const char *from; // the run's
    bool taken;       // from a queue
};

struct channel {
    const struct channel_spec *spec;
    VECTOR(struct message) messages;
    size_t head, pending; // of a queue: the first message that is not taken, and how many are not
    struct map cursors;   // party → the number of messages before the first that it could get
    struct list receivers, senders;
    struct link stirred;
};

// One who sends or receives: a step, an agent in its call, or a client.
struct waiter {
    struct channel *channel;
    struct link link; // in the channel, while it waits
    bool sends, only_tries;
    json_t *value;
    struct frame *frame; // a step's
    // The others are live.
    struct stage_call *call;
    char *client, *key;
    void *ticket;
    struct timer timer;
    struct link request; // in the run
};

// One run of one pattern. Its counts include its sub-patterns'.
struct instance {
    struct instance *parent;
    struct pattern *pattern;
    json_t *input;
    int64_t started_at;
    struct budget budget;
    int64_t calls, tokens;
    double cost, reserved; // the latter: the prices of open calls
    struct map agents;     // address of a name → itself
    struct channel *channels;
    bool talks; // it, or a pattern around it, has channels
};

struct held_message {
    struct channel *channel;
    size_t index;
};

struct stage_call {
    int64_t number;
    struct frame *frame;
    struct link link;
    size_t seat;
    bool judges, queued, accepted;
    const char *agent;
    struct question *question;
    int64_t started_at, deadline;
    double price;
    char *remote;
    struct timer timer;
    VECTOR(struct held_message) held; // what it has received
    struct map replies;               // to its keyed requests
    struct member *member;            // live; NULL if the agent has gone
};

struct names {
    VECTOR(const char *) list;
};

struct call_failure {
    const char *agent;
    json_t *error;
};

struct selection {
    json_t *capabilities, *only, *exclude, *prefer; // lists of texts, or NULL
};

struct stage_state {
    struct question *question;
    json_t *evaluated; // holds those of the selection that the pattern does not
    struct selection selection;
    struct list calls;
    struct names asked; // in any attempt
    // Of the latest attempt. The poll is NULL between attempts.
    struct panel *panel;
    struct poll *poll;
    size_t next_seat;
    VECTOR(size_t) arrivals, failed; // seats; the latter have yet to be taken over or given up
    VECTOR(struct call_failure) failures;
    size_t judge_failures; // the last of the failures
    json_t *verdict;
    size_t examined;     // live: the arrivals that `first` has rejected
    bool exhausted;      // live: every agent that matches has had a seat
    double spare_weight; // live; negative: not known
};

// How far a stage or group has come in handling a failure.
struct handling {
    int64_t retries;
    json_t *feedback;
    struct timer pause;
    struct record *rejected; // by the last attempt, for a fallback that comes before the next
    json_t *cause, *detail;  // of the fallback, once it has begun
    struct record *outcome;  // of the fallback's pattern
    json_t *escalation;
    int64_t escalated_at, escalation_number;
    struct link link; // in the run, while the escalation is open
};

// The progress of a list of steps, of a fork's paths or of a forEach's items.
struct progress {
    struct steps steps;
    size_t next, ended;
    struct record *last; // that ran
    json_t *failure;
    double lowest; // confidence; NaN: none
    const char *weakest;
};

struct fork_path {
    struct scope scope;
    struct record *record;
};

// The kinds of frame are those of steps, and this one.
enum { FRAME_ITEM = STEP_KINDS, FRAME_KINDS };

// A step, a forEach item or a pattern while it runs.
struct frame {
    struct run *run;
    struct frame *parent;
    int64_t number;
    unsigned kind;
    const struct step *step; // NULL for an item, the run's own pattern and a fallback's
    size_t position;         // in its parent
    bool shown, begun;
    bool repeats; // the same place may run again, in a loop or a retry
    // Hashes of the way to it: the same in every pass of a loop, and not.
    uint64_t place, visit;
    struct list children;
    struct link sibling, ready;
    struct timer timer;
    bool expired; // live: the timer has rung

    struct instance *instance;
    struct frame *item, *loop, *party; // the nearest in the same pattern, itself included
    struct scope *outer;               // where its outcome is bound
    struct scope *scope, own;          // what its expressions and its children see
    json_t *previous;
    json_t *value; // a stage's input, or a forEach's items
    struct progress progress;
    struct handling handling;
    json_t *agents; // as in the record of the nearest named step that holds it or is it; or NULL
    json_t *passed; // when preparing a retry: the outcomes under it that can be reused
    union {
        struct stage_state stage;
        struct fork_path *paths;
        json_t *results; // of a forEach
        int64_t iteration;
        size_t choice; // of a switch
        struct waiter waiter;
    };
};

// Who sat at one place before.
struct seat_memory {
    struct names kept, asked;
};

// What is kept of every call, to know a repeat of its answer.
struct task_note {
    const char *agent;
    int64_t fingerprint;
};

// The latest vote of one stage.
struct vote {
    const struct pattern *pattern;
    const struct step *step;
    struct panel *panel;
    int64_t frame, retries; // which tell it from the run's other votes
    json_t *origin;         // if it is reused: its name in the run that held it
    json_t *lesson;         // what feedback on it has added to each tally
};

struct run {
    char id[RUN_ID_SIZE + 1];
    struct plan *plan;
    struct run_overview overview;
    struct journal journal;
    struct host *host; // live
    void *owner;       // live
    json_t *settings;  // as in the first fact
    json_t *reusable;  // key → outcome
    bool prepares_retry;

    struct frame *root; // it outlasts the end of the run, for its channels
    struct map frames, calls;
    struct map escalated; // an open escalation's number → its frame
    int64_t frame_count, steps, escalation_count;
    size_t unseated;   // the facts that an attempt's seats are still owed, which follow it at once
    struct list ready; // frames; the last goes first
    struct list stirred, requests, escalations;
    struct timers timers;
    size_t moves; // live: since it last had nothing to do
    json_t *doom; // live: an error that no handler may see

    struct map names;    // text → its one copy
    struct map memories; // place → seat_memory
    struct map replies;  // to clients' keyed requests
    VECTOR(struct task_note) tasks;
    VECTOR(struct vote) votes;
};

// run.c

// Writes a fact at the present time, and applies it.
void run_emit(struct run *run, struct fact *fact);
// Closes all that is open. `fact` has the status and the outcome.
void run_finish(struct run *run, struct fact *fact);
// A copy that lasts as long as the run, at one address for equal texts.
const char *run_name(struct run *run, const char *text);

static inline void fact_set_confidence(struct fact *fact, double confidence)
{
    fact->confidence = isnan(confidence) ? 0 : confidence;
    fact->flags |= isnan(confidence) ? 0 : FACT_CONFIDENT;
}

static inline double fact_confidence(const struct fact *fact)
{
    return fact->flags & FACT_CONFIDENT ? fact->confidence : NAN;
}

// apply.c. It and each applier give false for a fact that does not fit the state, as in a damaged journal.

bool fact_apply(struct run *run, const struct fact *fact);
typedef bool fact_applier(struct frame *frame, const struct fact *fact);
typedef bool call_applier(struct stage_call *call, const struct fact *fact);

// frame.c

// What differs between the kinds of frame. All but `advance` may be NULL.
struct frame_kind {
    const char *name;
    // Makes the next decision, if one is due. It may close the frame.
    void (*advance)(struct frame *frame);
    // These apply facts.
    void (*opened)(struct frame *frame);
    fact_applier *begun;
    void (*child_closed)(struct frame *frame, size_t position, struct record *record);
    void (*closing)(struct frame *frame, struct record *record, const struct fact *fact);
    void (*release)(struct frame *frame);
};
extern const struct frame_kind stage_kind, pattern_kind, group_kind, fork_kind, for_each_kind, item_kind,
    loop_kind, switch_kind, set_kind, sleep_kind, fail_kind, send_kind, recv_kind, try_recv_kind;

const struct frame_kind *frame_kind(unsigned kind);
struct frame *frame_new(struct run *run, struct frame *parent, unsigned kind, const struct step *step,
                        size_t position);
// With its children.
void frame_free(struct frame *frame);
void frame_wake(struct frame *frame);
// Sets `expired` and wakes the frame at that time; 0: never.
void frame_set_deadline(struct frame *frame, int64_t deadline);
// Gives the frame a scope of its own.
void frame_enclose(struct frame *frame, const struct scope *parent);
const char *frame_name(const struct frame *frame);
uint64_t place_within(uint64_t place, uint64_t part);
fact_applier frame_apply_opened, frame_apply_skipped, frame_apply_closed;

// steps.c

// Opens the next step of `progress`, or skips it.
void step_open(struct frame *parent);
void part_open(struct frame *parent, size_t position, int64_t flags);
// Counts a step, or anything else that could repeat for ever. False after dooming the run.
bool step_count(struct frame *frame);
// Cancels the frame's children, calls and escalation.
void frame_halt(struct frame *frame);
// Each of these closes the frame, which is then gone. `fact` has the outcome.
void frame_close(struct frame *frame, struct fact *fact);
void frame_complete(struct frame *frame, json_t *result, double confidence);
void frame_pass_on(struct frame *frame);
void frame_fail(struct frame *frame, const struct error *err);
void frame_fail_with(struct frame *frame, json_t *failure, int64_t flags);

// failure.c. A failure is {code, message, step, details}.

#define SCHEMA_MISMATCH "the result does not match agents.schema"

json_t *failure_new(const struct frame *frame, const struct error *err);
enum error_code failure_code(const json_t *failure);
const char *failure_message(const json_t *failure);
// Adds what each agent of a stage answered, or why it failed.
void failure_tell_answers(const struct frame *frame, struct error *err);
// A new reference to the message without that, but with how an answer broke agents.schema.
json_t *failure_feedback(const json_t *failure);

// variables.c

// What an expression sees.
struct view {
    struct frame *frame;
    const struct record *outcome; // gives $result and $confidence, and for a stage $results and the like
    json_t *results;              // in a fork's `merge`
};
json_t *view_evaluate(struct view view, const struct expr *expr, struct error *err);
bool view_test(struct view view, const struct expr *expr, bool *holds, struct error *err);
// A borrowed reference to what a stage or sub-pattern gets when it has no `input`.
json_t *frame_default_input(const struct frame *frame);

// sequence.c

void progress_start(struct frame *frame, struct steps steps);
// Takes a confidence into account.
void progress_weigh(struct progress *progress, const struct record *record);
void sequence_child_closed(struct frame *frame, size_t position, struct record *record);
// Opens the next step. Returns whether the list is over instead, with or without a failure.
bool sequence_advance(struct frame *frame);
// Closes the frame as its list has ended.
void sequence_close(struct frame *frame);
fact_applier loop_apply_pass;

// instance.c

void instance_begin(struct frame *frame, struct pattern *pattern, json_t *input, int64_t at);
// Whether that many more calls, of that price together, fit every budget around the frame.
bool budget_allows(const struct frame *frame, size_t calls, double price, struct error *err);
bool budget_limits_cost(const struct frame *frame);

// handling.c

// A record on the stack, which borrows all it holds.
struct record outcome_of(struct frame *frame, json_t *result, double confidence, json_t *detail);
bool outcome_validate(struct frame *frame, const struct record *outcome, struct error *err);
void outcome_accept(struct frame *frame, const struct record *outcome, int64_t flags);
// Retries, falls back or fails. `rejected` may be NULL; `flags` may be FACT_REJECTED.
void handling_take(struct frame *frame, json_t *failure, const struct record *rejected, int64_t flags);
void handling_take_error(struct frame *frame, const struct error *err, const struct record *rejected,
                         int64_t flags);
// Fails with ERR_TIMEOUT, keeping the message that `err` has as the cause.
void handling_time_out(const struct frame *frame, struct error *err);
// Handles a timeout that comes before an attempt has begun.
void handling_expire_unbegun(struct frame *frame);
// Goes on with a fallback or a retry's delay. False if the frame is in neither.
bool handling_advance(struct frame *frame);
// Closes the frame with what its fallback gave.
void handling_stand_in(struct frame *frame, json_t *result, double confidence);
// From 1, over the frame's own retries and those of the groups around it.
int64_t handling_attempt(const struct frame *frame);
json_t *handling_feedback(const struct frame *frame);
void handling_release(struct frame *frame);
fact_applier handling_apply_retried, handling_apply_fell_back;

// escalation.c

void escalation_open(struct frame *frame, const struct record *rejected);
// Tells the driver that it has closed, if the frame has one.
void escalation_withdraw(struct frame *frame);
void escalation_release(struct frame *frame);
fact_applier escalation_apply_opened, escalation_apply_resolved;

// stage.c

// Ends the attempt, keeping its answers.
void stage_end_attempt(struct frame *frame);
fact_applier stage_apply_attempt, stage_apply_seated, stage_apply_vacated;
// Applies the end of a call to its seat.
void stage_take_answer(struct stage_call *call, const struct fact *fact);

// seating.c

// Begins an attempt. Fails with ERR_NO_AGENTS.
bool seating_fill(struct frame *frame, struct error *err);
// False if nobody is left to take the seat over.
bool seating_replace(struct frame *frame, size_t seat);
// The weight of the heaviest agent that could take a seat over, or 0.
double seating_spare_weight(struct frame *frame);
// A judge that has not failed in this attempt. Fails with ERR_NO_AGENTS or ERR_INSUFFICIENT_RESULTS.
const char *seating_judge(struct frame *frame, struct error *err);
// Notes who sat, for the next time that the place runs.
void seating_remember(struct frame *frame);
void seating_forget(struct run *run);

// conclusion.c

// Closes the stage if the answers in hand settle it, and returns whether it did.
bool conclusion_early(struct frame *frame);
// Ends the attempt with the answers in hand.
void conclusion_draw(struct frame *frame);

// calls.c

// Both fail with ERR_BUDGET_EXCEEDED. The first asks that many seats from `first` on.
bool calls_start(struct frame *frame, size_t first, size_t count, struct error *err);
bool calls_start_judge(struct frame *frame, const char *agent, json_t *question, struct error *err);
void calls_cancel(struct frame *frame);
void calls_resume(struct run *run);
void calls_free(struct stage_call *call);
fact_applier calls_apply_started;
call_applier calls_apply_queued, calls_apply_noted, calls_apply_accepted, calls_apply_ended;

// channel.c

struct channel *channel_named(const struct instance *instance, const char *name);
// Sends or receives, and returns whether it could. A message that is received is given as {value, from}.
bool channel_exchange(struct run *run, const struct waiter *waiter, json_t **message);
// The reply that a request with the same key got, or for a send its value. NULL if there was none.
json_t *channel_recall(struct run *run, const struct waiter *waiter);
// The name of the party that a step belongs to.
const char *channel_party_name(struct frame *frame);
void channel_join(struct waiter *waiter);
void channel_leave(struct waiter *waiter);
// As a call closes: what it has received is spent, or is offered again.
void channel_settle(struct stage_call *call, bool spent);
void channel_release(struct run *run, struct channel *channel);
void replies_release(struct map *replies);
fact_applier channel_apply_message;

// messaging.c

// Serves the waiters of one channel that has changed.
void messaging_serve(struct run *run);
// Ends the requests that one call's agent is waiting in, or with no call all of them.
void messaging_refuse(struct run *run, const struct stage_call *call);
void messaging_forget(struct run *run);

// feedback.c

void feedback_note_vote(struct frame *frame, bool reused);
// A new reference to the name that a stage's latest vote has here and in every retry, or NULL for no vote.
json_t *feedback_vote_name(const struct frame *frame);
void feedback_release(struct run *run);
fact_applier feedback_apply;

// reuse.c

// Closes a stage with the outcome that it had in the run that this one retries, if it can.
bool reuse_outcome(struct frame *frame);
// The name of the vote whose outcome the stage has reused. Borrowed.
json_t *reuse_origin(const struct frame *frame);
// Applies a frame's end to what can be reused.
void reuse_note(struct frame *frame, const struct record *record, const struct fact *fact);
// A new reference to what a retry of the run can reuse.
json_t *reuse_table(const struct run *run);
