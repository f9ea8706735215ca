// The runtime as one of several nodes. `runtime->cluster` is NULL unless the database is shared.
//
// A node holds the unfinished runs that it has in memory, and no others: it claims a run before loading it,
// and releases it on dropping it. A finished run needs no claim, and is not kept in memory.
#pragma once

#include "runtime/state.h"
#include "store/nodes.h"

struct cluster {
    struct runtime *runtime;
    struct membership *membership;
    int64_t last_run;

    // For the next batch of leases
    VECTOR(int64_t) wanted;
    struct map releases; // by run
    bool wants_due;
    // The one under way
    struct lease_batch batch;
    int64_t node; // that it was made for
    size_t asked; // claims that were wanted
    bool busy;
    ev_prepare flush;
    ev_timer pause;

    struct map forwards; // an order's context → the request for it
    ev_timer last_call;
};

// cluster.c

// Does nothing where the database is not shared.
bool cluster_start(struct runtime *runtime, struct error *err);
void cluster_free(struct cluster *cluster);
int64_t cluster_new_run(struct cluster *cluster);
// Loads a new resident once this node holds its run, or else passes its orders to the node that does.
void cluster_claim(struct cluster *cluster, struct resident *resident);
// Takes the place of a round of waking.
void cluster_claim_due(struct cluster *cluster);
// For a resident that is being discarded, with that error or none.
void cluster_let_go(struct cluster *cluster, const struct resident *resident, const struct error *err);
// Discards a resident that has lapsed.
void cluster_disown(struct resident *resident);
// To be called when a run has gained its first watcher or lost its last.
void cluster_review_watch(struct cluster *cluster, int64_t run);

// cluster_forward.c

// Has the node at that address carry out the order, and takes it.
void forward_order(struct cluster *cluster, struct order *order, int64_t address);
// As runtime_withdraw(). Returns whether the order is one that was forwarded.
bool forward_withdraw(struct cluster *cluster, void *context);
// Withdraws them all, and gives the other nodes a moment to answer.
void forward_close(struct cluster *cluster);
void forward_on_asked(void *cluster, struct inquiry *inquiry, const char *bytes, size_t size);
void forward_on_withdrawn(void *cluster, void *note);
