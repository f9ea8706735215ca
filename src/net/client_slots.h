// The client's libcurl handles, and their sockets on the event loop.
//
// A slot is an easy handle that is set up for one site and used again and again. The work of a multi handle
// grows with the square of its transfers, so a site's slots are spread over several, called shards. A shard
// never has more connections than slots, which is how the descriptors are counted.
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "net/client_endpoint.h"

#include <curl/curl.h>
#include <ev.h>

struct slot {
    CURL *easy;
    struct shard *shard;
    struct link link; // in its shard's idle list
    void *user;
    bool refused;      // a link-local address was passed over
    size_t reply_size; // of its last transfer
    char error[CURL_ERROR_SIZE];
};

struct slots {
    struct ev_loop *loop;
    size_t max_descriptors;
    char *proxy; // owned, or NULL
    // Called for a transfer that has ended by itself.
    void (*ended)(struct slot *slot, CURLcode result);
    // Called once a round of those calls is over.
    void (*freed)(struct slots *slots);

    struct map sites;        // endpoint key → site
    struct list idle_shards; // the longest idle first
    size_t descriptors;      // that the shards may have open
    struct watch **watches;  // by descriptor
    size_t watch_count;
    ev_timer sweep;
};

// The first five fields are set before this.
void slots_start(struct slots *slots);
// Every slot must have been given back.
void slots_stop(struct slots *slots);

// NULL if no descriptor is left.
struct slot *slots_take(struct slots *slots, struct http_endpoint *endpoint);
// The transfer begins later in this turn of the loop.
void slot_run(struct slot *slot);
// Ends the transfer; if it is unfinished, that closes its connection.
void slot_give_back(struct slot *slot);
