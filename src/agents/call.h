// The inside of the pool, shared by the files that make it up.
#pragma once

#include "agents/backoff.h"
#include "agents/pool.h"
#include "agents/protocol.h"
#include "agents/turns.h"

struct pool {
    struct pool_options options;
    struct roster roster;
    struct map lanes;    // by id
    struct list chores;  // calls that the pool makes for itself: all but tasks
    size_t undiscovered; // peers of the config whose capabilities have not been asked for yet
    uint64_t chance;
};

// An agent's id, with the limits that hold across changes of its settings.
struct lane {
    size_t references; // its peers
    struct pool *pool;
    char *id;
    struct peer *from_config, *from_api;
    int64_t max_concurrency, requests_per_minute; // those of its latest settings
    size_t active;                                // calls that hold a slot
    size_t accepted;                              // of those, the ones that need no connection
    struct fair_queue queue;
    struct rate_window window;
    ev_timer timer;
};

// One version of an agent's settings, with its session.
struct peer {
    size_t references; // its calls, and its lane while it is in use there
    struct lane *lane;
    struct agent *agent;
    struct session *session;
    struct call *greeting;
    struct list waiting;  // calls, for the greeting
    json_t *capabilities; // from its settings or its last greeting; may be NULL
    bool undiscovered;
    int64_t failed_greetings;
    ev_timer rediscover;
};

// Nobody reads the reply to the last two. An aside POSTs its note.
enum call_kind { CALL_TASK, CALL_GREETING, CALL_CANCELLATION, CALL_ASIDE };

struct call {
    struct talk talk;
    enum call_kind kind;
    struct pool *pool;
    struct peer *peer;                    // NULL for an unknown agent
    const struct call_handlers *handlers; // NULL: nobody waits for it
    void *context;

    struct ticket ticket;
    struct link waiting_link, chore_link;
    bool has_slot, accepted;
    bool started; // so its deadline runs, or has passed
    bool noted;
    ev_timer deadline, pause;
    struct http_exchange *exchange;
    size_t overheard;        // how much of its reply
    struct reading *reading; // a worker has the talk
    int64_t failures, backoffs, greetings;
    char addresses[]; // the callback's base URL and token
};

// lane.c: slots and turns

struct lane *lane_new(struct pool *pool, const char *id);
void lane_release(struct lane *lane);
// Gives the call a slot and returns true, or else queues it for call_proceed().
bool lane_enter(struct lane *lane, struct call *call);
// The call keeps a slot, or takes one whatever the limit, but needs no connection.
void lane_accept(struct lane *lane, struct call *call);
// Takes the call out of its slot or the queue.
void lane_leave(struct lane *lane, struct call *call);
// Lets queued calls go, later in this turn of the loop, as far as the limits allow.
void lane_review(struct lane *lane);

// peer.c: sessions, and capabilities that are fetched

struct peer *peer_new(struct lane *lane, struct agent *agent, bool from_config);
struct peer *peer_hold(struct peer *peer);
void peer_release(struct peer *peer);
// The lane has no more use for it. Takes NULL.
void peer_retire(struct peer *peer);
// Gives the call a session and returns true, or else keeps it for call_proceed() or call_turn_away().
bool peer_provide_session(struct peer *peer, struct call *call);
// The call's session is over.
void peer_forget_session(struct peer *peer, struct call *call);
void peer_greeted(struct peer *peer, struct session *session, const char *error);
void session_release(struct session *session);

// pool.c

// Brings the roster in step with the lane.
void pool_publish(struct lane *lane);
// Gives a call that is about to be sent its agent's latest settings, unless it is tied to the earlier ones.
void pool_refresh_call(struct call *call);

// call.c

// `callback` may be NULL.
struct call *call_new(struct pool *pool, struct peer *peer, enum call_kind kind,
                      const struct callback_address *callback);
void call_begin(struct call *call, struct task *task);
// Sends its next request.
void call_proceed(struct call *call);
// Ends it later in this turn of the loop.
void call_fail(struct call *call, const char *error);
void call_free(struct call *call);
// The greeting that it waited for has failed.
void call_turn_away(struct call *call, const char *error);
