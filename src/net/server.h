// An HTTP server on the event loop, which bounds its connections, their memory and their time.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <ev.h>

struct server;

// It lasts until the `end` handler, which is never called while the request waits for a reply or for more of
// a stream, nor from inside a server_ function that is given the request.
struct server_request {
    const char *method;
    const char *path;   // decoded
    bool has_nul;       // the target holds %00, so the path or a parameter is cut short
    struct buffer body; // until server_drop_body()
    void *state;        // the handlers' own
};

struct server_handlers {
    // The headers are in. A reply from inside this call refuses the request without reading its body.
    void (*begin)(void *context, struct server_request *request);
    // The body is in. One reply must follow, now or later.
    void (*handle)(struct server_request *request);
    // The server refuses the request, with ERR_TOO_LARGE or ERR_UNAVAILABLE; the reply must be given now.
    void (*refuse)(struct server_request *request, const struct error *err);
    // The request is waiting, and server_interrupted() has become true.
    void (*interrupt)(struct server_request *request);
    // A stream has sent all that it was given, and waits for one server_write(), now or later.
    void (*more)(struct server_request *request);
    void (*end)(struct server_request *request);
};

struct server_options {
    struct ev_loop *loop;
    int socket;                    // listening; the server takes it
    const char *certificate, *key; // PEM, or NULL without TLS
    size_t max_body_bytes;
    size_t max_connections; // a few more are accepted, to be told 503
    size_t descriptors;     // how many it may use in all, which may lower that
    int64_t client_timeout; // for a request's headers, and for a body or reply beyond what its size allows
    const struct server_handlers *handlers;
    void *context;
};

struct server *server_start(const struct server_options *options, struct error *err);
// New connections get this certificate. After a failure they go on getting the old one.
bool server_set_certificate(struct server *server, const char *certificate, const char *key,
                            struct error *err);
// Interrupts the requests that `chosen` picks among those that have begun.
void server_interrupt(struct server *server, bool (*chosen)(const struct server_request *request));
// Takes no more requests, interrupts those that wait, and calls `closed` when the last has ended.
void server_close(struct server *server, void (*closed)(void *context), void *context);
// After `closed`, or before the loop has run.
void server_free(struct server *server);

struct server_stats {
    size_t connections, max_connections;
    uint64_t refused, timed_out;
};
struct server_stats server_stats(const struct server *server);

// Frees the body, which until then counts against the memory that all bodies together may take.
void server_drop_body(struct server_request *request);
// NULL if there is no such header.
const char *server_header(const struct server_request *request, const char *name);
// Visits the query's parameters while `visit` returns true. One without `=` has the value "".
typedef bool parameter_visitor(void *context, const char *name, const char *value);
void server_parameters(const struct server_request *request, parameter_visitor *visit, void *context);
// Whether it must wait no longer: the client has hung up, the server is closing or server_interrupt() chose
// it.
bool server_interrupted(const struct server_request *request);

// "Not Found" for 404.
const char *server_status_phrase(unsigned status);

struct server_reply {
    unsigned status;
    const char *type;           // NULL without a body
    const char *const *headers; // name, value, …, NULL; or NULL
    struct buffer *body;        // its contents are taken; may be NULL
    const void *fixed;          // instead of `body`: bytes that outlive the server
    size_t fixed_size;
    bool stream; // `body` is only the start
};
void server_reply(struct server_request *request, const struct server_reply *reply);

// Answers the `more` handler, taking the contents of `bytes`. NULL ends the stream.
void server_write(struct server_request *request, struct buffer *bytes);
