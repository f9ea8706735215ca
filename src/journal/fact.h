// A fact: one choice or happening in a run. A run's state is its facts, applied in order.
#pragma once

#include "json/value.h"

enum { RUN_ID_SIZE = 28, TASK_ID_SIZE = RUN_ID_SIZE + 21 };

// The numbers are stored, and never reused. Each comment lists the fields that the kind uses.
enum fact_kind {
    FACT_RUN_STARTED = 1, // name, version, key: the plan's hash, value: input, detail: settings, extra: what
                          // it may reuse, deadline
    FACT_RUN_FINISHED,    // status, value: output, confidence, error
    FACT_STEP_OPENED,     // frame, parent, position, step, name: its kind, holder, item, iteration
    FACT_STEP_CLOSED,  // frame, step, status, value, confidence, error, detail, name: what detail is, extra,
                       // key: the method
    FACT_STEP_SKIPPED, // parent, position, step, name, holder, item, iteration
    FACT_PART_OPENED,  // as for a step, but no event: a top group, an item or a fallback's pattern
    FACT_PART_CLOSED,
    FACT_BEGUN,          // frame, and what its step evaluated: value, prompt, detail, position, deadline
    FACT_PASS_BEGUN,     // frame
    FACT_ATTEMPT_BEGUN,  // frame, position: how many seats
    FACT_SEATED,         // frame, seat, agent, position: in seat order, weight, right, judged
    FACT_SEAT_VACATED,   // frame, seat
    FACT_CALL_STARTED,   // frame, step, task, agent, seat, attempt, deadline, cost, value: a judge's question
    FACT_CALL_QUEUED,    // task
    FACT_CALL_NOTED,     // task, key: the protocol's note
    FACT_CALL_ACCEPTED,  // frame, step, task, agent, deadline
    FACT_CALL_COMPLETED, // frame, step, task, agent, value, confidence, detail: reasoning, usage, fingerprint
    FACT_CALL_FAILED,    // frame, step, task, agent, error: text, usage, fingerprint
    FACT_CALL_CANCELLED, // frame, step, task, agent
    FACT_RETRIED,        // frame, step, attempt, error, deadline: of the delay; and, if a timeout could
                         // hand them to a fallback, the rejected value, confidence and detail
    FACT_FELL_BACK,      // frame, error, detail
    FACT_ESCALATED,      // frame, step, value: the escalation, deadline
    FACT_RESOLVED,       // frame, step, key: its id, party, value, confidence
    FACT_SENT,           // frame, step and task, or none for a client; channel, party, key, value
    FACT_RECEIVED,       // the same, with position: the message's, and name: its sender
    FACT_FEEDBACK,       // name: the pattern, step, value, detail: what it adds to each tally
    FACT_KINDS,
};

// Stored too.
enum fact_flag {
    FACT_CONFIDENT = 1,  // it has a confidence
    FACT_STATED = 2,     // which is the agent's own
    FACT_AS_GIVEN = 4,   // in place of a value: a step's default input, or $previous as its result
    FACT_CONTINUES = 8,  // the failure is only a warning
    FACT_REJECTED = 16,  // the failure is of the frame's own validation
    FACT_REUSED = 32,    // the outcome comes from the run that this one retries
    FACT_JUDGE = 64,     // the call is a judge's
    FACT_FALLBACK = 128, // the part is a fallback's pattern; the outcome is a fallback's
};

enum step_status { STEP_COMPLETED, STEP_FAILED, STEP_SKIPPED, STEP_CANCELLED, STEP_STATUSES };

static inline const char *step_status_name(enum step_status status)
{
    static const char *const names[] = {"completed", "failed", "skipped", "cancelled"};
    return names[status];
}

// It borrows its texts and values. A field that is 0 or NULL takes no room in the journal.
struct fact {
    enum fact_kind kind;
    int64_t at, flags, status, deadline;
    int64_t frame, parent, position;
    int64_t holder;          // the nearest enclosing frame that has events
    int64_t item, iteration; // of the nearest forEach and loop, from 1
    int64_t task, seat, attempt, duration, fingerprint;
    int64_t input_tokens, output_tokens, right, judged;
    double confidence, weight, cost;
    const char *step, *name, *version, *key, *agent, *channel, *party;
    json_t *value, *error, *detail, *prompt, *extra;
};

// The type of the event that a fact is shown as, or NULL if it is none.
const char *fact_event_type(const struct fact *fact);
// Appends that event as JSON on one line.
void fact_print_event(struct buffer *out, const struct fact *fact, const char *run_id, int64_t seq);
// Appends the members that say how a call ended, from its last fact.
void fact_print_call_end(struct buffer *out, const struct fact *fact);
void fact_task_id(char id[TASK_ID_SIZE + 1], const char *run_id, int64_t task);
