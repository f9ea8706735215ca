// HTTP requests on the event loop.
#pragma once

#include "base/buffer.h"
#include "net/client_endpoint.h"

#include <ev.h>

struct http_client;
struct http_exchange;

// `proxy` may be NULL. Past `max_connections`, requests wait their turn.
struct http_client *http_client_new(struct ev_loop *loop, size_t max_connections, const char *proxy);
// Asks `may_send` at the last moment before each request leaves. If not, the exchange fails as transient.
void http_client_guard(struct http_client *client, bool (*may_send)(void *context), void *context);
// Open exchanges end without their callback.
void http_client_free(struct http_client *client);

struct http_reply {
    long status;         // 0: there was no whole reply
    const char *error;   // why, where the status is 0
    struct buffer *body; // the callback may take its contents
    bool transient;      // the status is 0, for a cause that may pass
    bool broken;         // the status is 200 and the body is a stream as far as it came; `error` says why
    void *transfer;      // for http_reply_header()
};

// The first header of that name, or NULL. It is good until the next look-up or the end of the callback.
const char *http_reply_header(const struct http_reply *reply, const char *name);

// `done` is called once, never from inside this function, and the exchange is gone when it returns.
typedef void http_done(void *context, const struct http_reply *reply);

// POSTs JSON, copying its arguments. `headers` are whole lines, ended by NULL. Redirects are not followed.
struct http_exchange *http_post(struct http_client *client, const char *url, const char *const *headers,
                                const char *body, size_t size, int64_t timeout, http_done *done,
                                void *context);

struct http_request {
    struct http_endpoint *endpoint;
    struct buffer headers; // see http_header_add()
    struct buffer body;    // empty: the request is a GET
    // Bytes that belong in the body at `shared_at`. They are not copied, and must outlive the exchange.
    const struct buffer *shared;
    size_t shared_at;
    size_t reply_limit; // a longer body fails the exchange
    int64_t timeout;    // 0: none
    // For a reply that is a stream; may be NULL. It is shown the body a moment after that has grown, unless
    // the reply has ended by then, and true makes that the whole body. It may send other requests.
    bool (*is_enough)(void *context, const struct buffer *body);
};

bool http_header_name_valid(const char *name);
// Appends a header, as a line ended by a NUL. Neither text may hold a control character.
void http_header_add(struct buffer *headers, const char *name, const char *value);
// Appends bytes to the body, sharing them if they are many. At most once for a request.
void http_body_share(struct http_request *request, const struct buffer *bytes);

// Takes the request's buffers and holds its endpoint. Redirects are not followed.
struct http_exchange *http_send(struct http_client *client, struct http_request *request, http_done *done,
                                void *context);
// Whether a user of the client who has `held` exchanges open may open another and still leave room for the
// others, should all of its own hang.
bool http_client_has_room(const struct http_client *client, size_t held);

// Closes the connection. `done` is not called.
void http_cancel(struct http_exchange *exchange);

// Whether it is a well-formed http or https URL.
bool http_url_valid(const char *url);
