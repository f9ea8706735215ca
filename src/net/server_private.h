// What the server's two halves share: connections in server.c, and the requests on them in server_request.c.
#pragma once

#include "base/list.h"
#include "net/server.h"

#include <microhttpd.h>

struct server {
    struct server_options options;
    char *certificate, *key;
    double timeout; // in seconds
    size_t max_surplus;
    ev_io listener, hang_ups;
    ev_timer sweep, accept_pause, nudge;
    struct list shards, connections, lingerers;
    size_t surplus;  // connections past the cap
    size_t unused;   // connections whose first request has not begun
    size_t requests; // that have begun and not ended
    size_t buffered; // bytes in their bodies
    uint64_t handled, refused, timed_out;
    bool closing;
    double closing_deadline;
    void (*closed)(void *context);
    void *closed_context;
};

// One libmicrohttpd daemon. Each resume makes it walk all its suspended connections, so it gets only a few.
struct shard {
    struct link link;
    struct server *server;
    struct MHD_Daemon *daemon;
    ev_io ready;
    ev_timer again;
    size_t connections;
    bool retired; // its certificate is out of date
};

enum request_phase {
    PHASE_IDLE,
    PHASE_READING,
    PHASE_WAITING, // for the handlers
    PHASE_SENDING,
};

struct connection {
    struct link link;
    struct server *server;
    struct shard *shard;
    struct MHD_Connection *handle;
    int socket;
    double deadline; // by which the client must have done its part
    bool surplus, hung_up, used;
    bool unread; // a reply went out before the body came in

    // The current request
    struct server_request request;
    enum request_phase phase;
    bool suspended, interrupted, hurried;
    struct MHD_Response *response; // made, and not yet queued
    unsigned status;
    struct buffer stream;
    size_t streamed;
    bool stream_ended;
};

// Has the shard's daemon run in this turn of the loop.
void shard_wake(struct shard *shard);
// Gives the client so many seconds from now.
void connection_allow(struct connection *connection, double seconds);
void connection_interrupt(struct connection *connection);

// libmicrohttpd's callbacks
void *connection_on_target(void *context, const char *target, struct MHD_Connection *handle);
enum MHD_Result connection_on_request(void *context, struct MHD_Connection *handle, const char *path,
                                      const char *method, const char *version, const char *bytes,
                                      size_t *size, void **state);
void connection_on_end(void *context, struct MHD_Connection *handle, void **state,
                       enum MHD_RequestTerminationCode reason);
