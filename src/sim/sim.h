// Drives the engine on a simulated clock, one run at a time, with the caller playing the agents and clients.
#pragma once

#include "base/list.h"
#include "sim/agenda.h"
#include "sim/tape.h"

enum sim_mode {
    SIM_FORGETS, // the journal is thrown away
    SIM_RECORDS, // it is kept on the tape
    // It commits after each of the engine's moves and then crashes, losing the effects that it held, and goes
    // on with a run replayed from the tape.
    SIM_RESTARTS,
};

// A send or recv by an agent or a client. The caller owns it, and keeps it until it has ended or the sim's
// run is gone.
struct sim_request {
    const char *channel;
    int64_t task;       // not 0: that call's agent makes it
    const char *client; // otherwise
    int64_t wait;       // negative: none was given
    json_t *value;      // to send, borrowed; NULL for a recv
    sim_action *done;   // called with `context` once it has ended; may be NULL
    void *context;
    // The sim sets the rest.
    bool ended;
    struct error err;
    json_t *message; // {value, from}, or NULL
    struct link link;
    int64_t number, made_at;
    bool lost_a_reply;
};

void sim_request_cleanup(struct sim_request *request);

// Set the first fields, fill the roster and leave the others zeroed. It must not move once it has had a run.
struct sim {
    enum sim_mode mode;
    // An agent has been sent a task, which is good until its call closes. It may only use sim_after(). May be
    // NULL.
    void (*called)(void *context, const struct task *task);
    void *context;
    struct roster roster;

    // These may be read.
    struct ledger ledger;
    struct host host;
    struct run *run; // another one after each restart
    struct tape tape;
    json_t *escalations;  // the open ones, by key
    int64_t failed_calls; // of this run, by the agent's word or the engine's
    char *fault;          // how the engine broke its contract, after which nothing moves; else NULL

    struct plan *plan;
    struct agenda agenda;
    struct map calls; // the open ones, by task number
    VECTOR(int64_t) unsent;
    struct list requests, replied;
    int64_t request_count;
};

#define SIM_RUN_ID "run_000000000000000000000000"

// Starts a run in place of the last one, whose appointments and requests are dropped. The clock, the roster
// and the ledger go on. Fails as run_start() does, leaving no run.
bool sim_start(struct sim *sim, struct plan *plan, const struct run_settings *settings, struct error *err);
void sim_cleanup(struct sim *sim);

// Lets the run do what is due, commits, and releases the effects. Call it after changing sim->run directly.
void sim_settle(struct sim *sim);

// Calls `action` once `delay` has passed, unless that is NEVER.
void sim_after(struct sim *sim, int64_t delay, sim_action *action, void *context, int64_t number);
// Moves the clock to the next thing that is due by `until`, and does it. False if there is none.
bool sim_step(struct sim *sim, int64_t until);
// Lets that much time pass.
void sim_advance(struct sim *sim, int64_t duration);

// The oldest open call to that agent, or NULL.
const struct task *sim_call_to(const struct sim *sim, const char *agent);
// The oldest open escalation, borrowed, or NULL.
json_t *sim_escalation(const struct sim *sim);

// Both settle. An answer to a call that is closed is ignored.
void sim_answer(struct sim *sim, int64_t task, const struct answer *answer);
void sim_request(struct sim *sim, struct sim_request *request);
