// A database on a PostgreSQL server, and this node's part in it: what the files of this folder share.
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "os/workers.h"
#include "store/backend.h"
#include "store/postgres/format.h"

// A run's number ends in its node's slot.
enum { NODE_SLOTS = 1024 };

// On the one channel that nodes listen to, a payload is one of these and a number.
#define NOTIFY_RUN "r"   // a watched run has a new commit
#define NOTIFY_MAIL "m"  // an address has letters
#define NOTIFY_NODES "n" // a node has come or gone

// What belongs to the writer's thread.
struct writer {
    struct pg pg;
    int64_t node;    // 0 without a lease
    int64_t former;  // a lease that is over and may not have been ended in the database yet
    int64_t commits; // tried so far
    uint64_t named;  // the connection that carries the node's name
    int64_t swept_up_to;
};

struct letter {
    int64_t address, kind, number;
    struct buffer body;
};

struct mail {
    VECTOR(struct letter) outgoing;
    struct map errands; // by number
    struct list inquiries;
    struct list spreads; // that wait for the list of peers
    struct map inquiries_by_name;
    int64_t last_number;
    bool waiting; // the inbox has letters
};

struct watches {
    struct map all;   // by run
    struct list news; // those that are to be looked at
    int64_t polled_at;
};

struct follower {
    record_notice *notice;
    void *context;
};

// Whatever is not marked otherwise belongs to the loop's thread.
struct membership {
    struct backend backend;
    char *url;
    struct ev_loop *loop;
    struct membership_options options; // constant once it has joined; the name is a copy
    struct writer writer;
    _Atomic int64_t ended; // a lease that the writer has found to be over

    int64_t node, slot; // the node is 0 between leases
    int64_t renewed_at; // by clock_elapsed(), from before the server was asked
    bool joining, stopped;
    uint64_t lapses, forwards;
    ev_check check;
    ev_timer beat;

    // The keeper renews the lease, listens, and carries letters and watches. Its connection goes to its
    // thread for each round.
    struct workers *keeper;
    struct pg pg;
    ev_io listener;
    ev_prepare prepare;
    bool in_round, beat_due, connected;
    int64_t address; // new with each lease and each connection, since letters may have been lost; 0: none
    VECTOR(int64_t) peers; // addresses
    struct mail mail;
    struct watches watches;

    struct follower followers[RECORD_TALLY + 1];
    int64_t revision; // of the last notice
    bool adopting, catching_up;
};

static inline struct membership *membership_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct membership, backend);
}

// How long a connection may be silent.
static inline int64_t membership_patience(const struct membership *member)
{
    return MAX(member->options.lease_timeout, 3 * SECOND);
}

// read.c
struct reader *server_open_reader(struct backend *backend, struct error *err);
// From the columns key, run, number and value.
struct stored_record server_record(const PGresult *rows, int row);

// write.c
bool server_commit(struct backend *backend, struct store_batch *const *batches, size_t count, bool erasing,
                   struct error *err);
int64_t server_tidy(struct backend *backend, int64_t retention);

// term.c, on the writer's thread unless it is given a connection.

// Ends the lease that it had, and takes a new one.
bool term_begin(struct membership *member, bool first, int64_t *slot, struct error *err);
void term_give_up(struct membership *member);
// Ends another node's lease, if it has run out, and frees what it held.
void term_end_expired(struct pg *pg, int64_t node);
// Queues the naming of a connection, by which other nodes can close it.
void term_name_connection(struct pg *pg, int64_t node, const char *role);

// Makes a transaction that is fenced and whose outcome is known: it fails only if nothing was written, or
// together with the lease. `work` may be run again. It queues statements; if `interactive` it may also wait
// for them, and the commit follows once it has returned.
bool term_transact(struct membership *member, bool interactive,
                   void (*work)(struct membership *member, void *context), void *context, struct error *err);

// keeper.c
void keeper_stop(struct membership *member);

// notices.c
// Reads the notices that are new, tells their followers and then calls `done`, which may be NULL.
void notices_catch_up(struct membership *member, void (*done)(void *context), void *context);
void notices_adopt_webhooks(struct membership *member);

// A part of a round is gathered on the loop, queued on the keeper's thread and taken in on the loop.

// mail.c
struct mail_round {
    VECTOR(struct letter) letters;
    int64_t last_number; // of the errands whose letters have left
    bool fetches, recalls;
    size_t fetched, recalled; // places of results
};
bool mail_pending(const struct membership *member);
void mail_gather(struct membership *member, struct mail_round *round, bool beat);
void mail_queue(struct pg *pg, int64_t address, struct mail_round *round);
// After a beat, it also ends the business with nodes that are no longer among the peers.
void mail_take_in(struct membership *member, struct mail_round *round, bool beat);
void mail_round_cleanup(struct mail_round *round);
// Ends all errands and withdraws all inquiries.
void mail_abandon(struct membership *member);
void mail_cleanup(struct mail *mail);

// watches.c
struct watch_round {
    struct pg_array runs, unmarked;
    size_t looked;
};
void watches_notified(struct membership *member, int64_t run);
void watches_gather(struct membership *member, struct watch_round *round);
void watches_queue(struct pg *pg, struct watch_round *round);
void watches_take_in(struct membership *member, const struct watch_round *round);
void watch_round_cleanup(struct watch_round *round);
