// One request to the daemon, repeated until it has an answer or the client's patience is used up.
#pragma once

#include "base/list.h"
#include "client/draft.h"
#include "client/fault.h"

#include <convene/client.h>
#include <curl/curl.h>

enum { TRANSFER_KEY_SIZE = 33, LONGEST_WAIT_MS = 3600 * 1000 };

// Of a descriptor. libcurl says when a connection closes, but not when the resolver's descriptors do.
enum { SOCKET_OTHER, SOCKET_CONNECTION, SOCKET_READING, SOCKET_RESTING };

struct convene_client {
    char *url; // with no final slash
    char *ca_file;
    struct draft authorization; // the whole header; empty without a token
    int64_t patience_ms;
    bool reached; // something has answered at that URL
    bool closing;

    CURLM *multi;
    int poller;
    int64_t curl_due;                    // when libcurl wants its next turn
    struct list sending, resting, spare; // of transfers
    unsigned char sockets[4096];
};

// For libcurl, with the client as their context.
int client_on_connect(void *context, curl_socket_t socket, curlsocktype purpose);
int client_on_close(void *context, curl_socket_t socket);

struct transfer;

// `error` is NULL after a 2xx reply. The transfer is gone once this returns, but its reply may be taken.
typedef void transfer_done(struct transfer *transfer, const struct convene_error *error);

struct transfer {
    struct convene_client *client;
    struct list *list; // the one of its client that it is in, if any
    struct link link;
    CURL *easy;
    struct curl_slist *headers;
    struct draft body, reply;
    int status;
    bool repeatable; // sending it twice does no harm
    bool stream;
    bool cut_off; // it was sent once, and the connection broke
    int64_t failing_since, due;
    transfer_done *done;
    void *context;
    char cause[CURL_ERROR_SIZE];
};

// NULL for an empty list.
static inline struct transfer *transfer_first(const struct list *list)
{
    return LIST_HEAD_ITEM(list, struct transfer, link);
}

// After NULL, `done` is never called; otherwise once, from convene_poll(). A `stream` of events has no time
// limit and its `reply` grows meanwhile. Once it has begun it is not repeated, and ends with no error.
struct transfer *transfer_start(struct convene_client *client, const struct convene_request *request,
                                bool stream, transfer_done *done, void *context, struct convene_error *error);
// Ends it without calling `done`.
void transfer_stop(struct transfer *transfer);
// From inside `done`: whether the daemon knew the request's idempotency key.
bool transfer_replayed(struct transfer *transfer);

// For the client's loop: libcurl has finished with it; its rest is over; the client is being freed.
void transfer_conclude(struct transfer *transfer, CURLcode result);
void transfer_resume(struct transfer *transfer);
void transfer_finish(struct transfer *transfer, const struct convene_error *error);
void transfer_free(struct transfer *transfer);

// Makes a random idempotency key.
bool transfer_new_key(char key[TRANSFER_KEY_SIZE], struct convene_error *error);
// Refuses text that cannot be the value of a header.
bool transfer_check_header(const char *what, const char *value, struct convene_error *error);

// Milliseconds on a clock that never jumps, and the time on it after a timeout that may be CONVENE_FOREVER.
int64_t transfer_now(void);
int64_t transfer_deadline(int64_t timeout_ms);
