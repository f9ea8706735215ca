// What daemons that share a database need of it. Call it on the event loop; its callbacks run there too.
#pragma once

#include "store/reader.h"

// The first part is for any store. Where the database is one process's alone, it does nothing.

struct node_state {
    bool shared;       // other nodes may use the database
    bool available;    // this node holds its lease and reaches the database; always, unless shared
    int64_t id;        // new with each lease; 0 without one
    size_t nodes;      // that hold a lease
    uint64_t lapses;   // leases that this node has lost
    uint64_t forwards; // requests that it has sent to other nodes
};
struct node_state store_node(const struct store *store);

// Tells of each pattern, agent or tally that any node has changed since the store was opened, as it is now:
// `value` is NULL once it is gone. Notices and commits' callbacks come in the order of their effects. For
// RECORD_WEBHOOK, it tells of each delivery that this node takes over.
typedef void record_notice(void *context, const struct stored_record *record);
void store_follow(struct store *store, enum record_kind kind, record_notice *notice, void *context);
// Calls back, possibly at once, when the other nodes have had their notices of all that is committed. It
// waits a second at most for a node that does not answer.
void store_spread(struct store *store, void (*done)(void *context), void *context);

// The rest is for a shared database. A node holds the runs that it has started or claimed, until they finish,
// it releases them or its lease ends. A change to an unfinished run that it does not hold is STORE_FENCED.
struct membership;

// NULL unless the database is shared.
struct membership *store_membership(const struct store *store);

// A request from another node.
struct inquiry;

struct run_progress {
    int64_t run;
    enum run_status status;
    bool escalated; // since the last report, or since the watch began
};

struct membership_handlers {
    // The lease is over, or may be: the node holds no run and no webhook delivery any more. It is called
    // before anything else on the loop can act on them. The node gets a new lease by itself.
    void (*lapsed)(void *context);
    // Follows each renewal. `wake_at` is the earliest of the runs that no node holds, or NEVER.
    void (*renewed)(void *context, int64_t wake_at);
    // Each inquiry needs one membership_answer(), even after it has been withdrawn.
    void (*asked)(void *context, struct inquiry *inquiry, const char *bytes, size_t size);
    // `note` is what membership_note() attached to it.
    void (*withdrawn)(void *context, void *note);
    void (*progressed)(void *context, const struct run_progress *progress);
};

struct membership_options {
    const char *name; // a node that had this name is known to be dead, so its lease is not waited for
    int64_t lease_timeout;
    const struct membership_handlers *handlers;
    void *context;
};

// Takes a lease, which commits need, before it returns. store_close() gives it up.
bool membership_join(struct membership *member, const struct membership_options *options, struct error *err);
// Whether the lease still holds at this very moment. If not, `lapsed` has been called or is about to be.
bool membership_holds(const struct membership *member);
// Calls `lapsed` now if it is due.
void membership_check(struct membership *member);
// The lowest run number from `from` on that no other node would choose.
int64_t membership_next_run(const struct membership *member, int64_t from);

enum claim_outcome { CLAIM_HELD, CLAIM_ELSEWHERE, CLAIM_FINISHED, CLAIM_MISSING };

struct claim {
    int64_t run;
    enum claim_outcome outcome; // set by the store
    int64_t holder;             // with CLAIM_ELSEWHERE: its address, or 0 if it has just let go
};

// Its parts are applied in this order.
struct lease_batch {
    VECTOR(int64_t) releases;
    VECTOR(struct claim) claims;
    // Also claims up to `due_limit` runs that no node holds and that wake before this, and adds their claims.
    int64_t due_before;
    size_t due_limit;
    int64_t next_wake_at; // set with those: the earliest of the runs that are left, or NEVER
};
void lease_batch_cleanup(struct lease_batch *batch);
// As store_commit(), and in order with it.
void membership_lease(struct membership *member, struct lease_batch *batch, store_done *done, void *context);

// A request to another node.
struct errand;

enum errand_outcome {
    ERRAND_ANSWERED,
    ERRAND_UNDELIVERED, // that node went away without having seen it
    ERRAND_LOST,        // nobody knows what became of it
};

// The errand is gone once this returns.
typedef void errand_done(void *context, enum errand_outcome outcome, const char *answer, size_t size);
// These take the bytes.
struct errand *membership_ask(struct membership *member, int64_t address, struct buffer *bytes,
                              errand_done *done, void *context);
void membership_answer(struct inquiry *inquiry, struct buffer *bytes);
// Asks for the answer at once.
void membership_withdraw(struct errand *errand);
void membership_note(struct inquiry *inquiry, void *note);

// Reports where a run stands, and then its commits on any node, of which several may share a report.
// Repeating either call does nothing.
void membership_watch(struct membership *member, int64_t run);
void membership_unwatch(struct membership *member, int64_t run);
