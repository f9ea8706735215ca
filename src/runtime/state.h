// What the parts of the runtime share.
#pragma once

#include "base/text.h"
#include "engine/engine.h"
#include "runtime/runtime.h"

#include <pthread.h>
#include <sodium.h>

enum { DIGEST_SIZE = 16, DIGEST_TEXT_SIZE = 2 * DIGEST_SIZE };

// A command, from when it is given until it is answered. It owns what the command points to.
struct order {
    struct command command;
    command_done *done;
    void *context;
    struct runtime *runtime;
    struct link link; // in its resident, until its reply is held
};

// A submission, until it is answered.
struct admission {
    submit_done *done;
    void *context;
    char key[DIGEST_TEXT_SIZE + 1]; // of its idempotency record, or empty
    unsigned char request[DIGEST_SIZE];
};

// An effect that waits for a commit.
struct held {
    enum { HELD_CALL, HELD_CANCEL, HELD_DROP, HELD_REPLY } kind;
    struct task *task; // a call's
    int64_t number;    // of the task to cancel or drop
    struct order *order;
    struct error err;
    json_t *message;
};

// What a run has to let out once its facts so far are durable.
struct outbox {
    VECTOR(struct held) held;
    struct admission *admission;
    size_t escalated; // how many escalations have opened
};

// A run in memory.
struct resident {
    struct runtime *runtime;
    int64_t number;
    struct run *run; // NULL while it is being loaded
    struct outbox outbox;
    VECTOR(struct record_change) records;
    int64_t wake_at; // as stored
    bool stored;     // its first commit has begun
    bool in_flight;  // it is in the commit that is under way
    bool reported;   // its end has gone into a commit
    bool lingers;    // it was loaded for a command, and may get another
    bool active;     // it counts against maxActiveRuns
    bool choked;     // it has more to do once its backlog is committed
    bool gone;       // the store no longer has it
    bool claimed;    // this node has claimed it from a shared database
    bool lapsed;     // the lease that it was held under is over
    struct list orders;
    struct map calls; // task → its call in the pool
    size_t slots;     // accepted calls that hold a slot
    ev_periodic timer;
    int64_t timer_at, idle_since;
    struct list *queue; // the one of the gate's that it is in
    struct link queued, busy, idle;
};

// One run's share of a commit.
struct passenger {
    struct resident *resident;
    struct outbox outbox;
    int64_t last_seq;
    bool ends; // the run's end is in it
};

struct gate {
    struct list urgent; // residents with something to let out
    struct list lazy;   // residents that only have facts
    ev_timer patience, retry;
    // The commit under way: one change for each passenger.
    struct store_batch batch;
    VECTOR(struct passenger) passengers;
    ev_tstamp began;
    bool closed, failing;
};

enum phase { PHASE_SERVING, PHASE_DRAINING, PHASE_CLOSING, PHASE_CLOSED };

struct runtime {
    struct runtime_options options;
    struct cluster *cluster; // NULL unless the database is shared
    char *callback_base;
    unsigned char id_key[crypto_shorthash_KEYBYTES];
    uint32_t counter; // in run numbers
    struct host host;
    struct ledger ledger;
    struct map residents; // number → resident
    struct map watchers;  // number → list
    struct list busy;     // residents with more to do than one turn allows
    struct list idle;     // residents that only wait, the longest first
    struct gate gate;
    ev_check turn;
    ev_idle restless;
    ev_timer eviction, grace;
    size_t reads; // under way

    // The plans that are known to be stored, by hash. Readers' threads use them too.
    pthread_mutex_t plans_lock;
    struct map plans;

    // Finding stored runs as they come due.
    ev_periodic alarm;
    int64_t wake_from, wake_next;
    bool waking;

    enum phase phase;
    void (*drained)(void *context);
    void *drained_context;
    struct runtime_stats stats;
    run_observer *on_started, *on_finished;
    void *observer_context;
};

// runtime.c

// Makes sure that the loop comes round to the busy runs and the gate before it sleeps.
void runtime_stir(struct runtime *runtime);
// Sets the engine's clock.
void runtime_tick(struct runtime *runtime);
// Before a commit: calls that failed for want of the lease must not be recorded.
void runtime_check_lease(struct runtime *runtime);
bool refuse_unknown_run(struct error *err);

// identity.c

void identity_start(struct runtime *runtime);
int64_t identity_new_run(struct runtime *runtime);
void identity_task_token(const struct runtime *runtime, const char *task_id,
                         char token[DIGEST_TEXT_SIZE + 1]);

// residents.c

struct resident *resident_new(struct runtime *runtime, int64_t number);
void resident_load(struct resident *resident);
// The resident with that number, which may be loading from now on.
struct resident *resident_summon(struct runtime *runtime, int64_t number);
// After a call to the engine: lets the run go on, and then resident_settle().
void resident_turn(struct resident *resident);
// Gives it another turn soon.
void resident_keep_busy(struct resident *resident);
// Puts the resident where its state says that it belongs. It may free it.
void resident_settle(struct resident *resident);
// What is to be stored as its wake_at.
int64_t resident_wake_at(const struct resident *resident);
// Answers all that waits on it with `err`, drops its calls and frees it. It must not be in flight.
void resident_discard(struct resident *resident, const struct error *err);
void residents_evict(struct runtime *runtime);

// loading.c

// `run` is the callback's to keep; it is NULL with ERR_NOT_FOUND or ERR_UNAVAILABLE.
struct loaded {
    struct run *run;
    int64_t wake_at;
    struct error err;
    bool unreadable; // trying again won't help
};
typedef void loading_done(void *context, struct loaded *loaded);
// Replays a stored run on a reader's thread.
void loading_start(struct runtime *runtime, int64_t number, bool for_retry, loading_done *done,
                   void *context);
bool plans_has(struct runtime *runtime, const struct plan *plan);
void plans_add(struct runtime *runtime, struct plan *plan);
void plans_clear(struct runtime *runtime);

// gate.c

void gate_start(struct runtime *runtime);
void gate_stop(struct runtime *runtime);
// Queues the resident for a commit if it has anything to commit or to let out, or else if `forced`.
void gate_review(struct resident *resident, bool forced);
void gate_forget(struct resident *resident);
// Treats every queued resident as urgent.
void gate_hurry(struct runtime *runtime);
// Discards the passengers of a failed commit whose lease is over.
void gate_turn_back_lapsed(struct runtime *runtime, const struct error *err);
// Begins a commit, unless one is under way.
void gate_flush(struct runtime *runtime);

// outbox.c

extern const struct effects outbox_effects;
// Holds an order's reply. `err` and `message` may be NULL.
void outbox_reply(struct resident *resident, struct order *order, const struct error *err, json_t *message);
// Lets everything out, and leaves the outbox empty.
void outbox_release(struct outbox *outbox, struct resident *resident);
// Answers with `err` instead. With `all` it drops the other effects too; without, it keeps them, and the
// replies that it would be unsafe for a client to repeat.
void outbox_refuse(struct outbox *outbox, const struct error *err, bool all);

// dispatch.c

// Takes the task.
void dispatch_send(struct resident *resident, struct task *task);
void dispatch_drop(struct resident *resident, int64_t task, bool cancel);
void dispatch_drop_all(struct resident *resident);

// submit.c

// Both free the admission. The second is for a change that the store found to be a duplicate.
void admission_answer(struct admission *admission, const struct error *err, const struct run_news *news);
void admission_repeat(struct admission *admission, const struct record_change *existing);

// commands.c

// Takes the order to its run.
void order_give(struct order *order);
// The order's reply goes into the outbox, now or later. The resident needs a turn afterwards.
void order_carry_out(struct resident *resident, struct order *order);
// Frees it.
void order_answer(struct order *order, const struct error *err, const json_t *message);

// waking.c

void waking_start(struct runtime *runtime);
// A run that is not in memory needs the daemon at that time.
void waking_expect(struct runtime *runtime, int64_t at);
// Looks at every stored run again, soon.
void waking_retry(struct runtime *runtime);
// Makes a watcher ring at that time of day, in milliseconds, or with NEVER not at all.
void alarm_set(struct ev_loop *loop, ev_periodic *alarm, int64_t at);

// watchers.c

void watchers_tell(struct runtime *runtime, const struct run_news *news);
