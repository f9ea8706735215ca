// HTTP requests on the event loop.
#pragma once

#include "base/buffer.h"

#include <ev.h>

struct http_client;
struct http_exchange;

// `proxy` may be NULL. Past `max_connections`, requests wait their turn.
struct http_client *http_client_new(struct ev_loop *loop, size_t max_connections, const char *proxy);
// Open exchanges end without their callback.
void http_client_free(struct http_client *client);

struct http_reply {
    long status;         // 0: there was no whole reply
    const char *error;   // why, where the status is 0
    struct buffer *body; // the callback may take its contents
};

// `done` is called once, never from inside this function, and the exchange is gone when it returns.
typedef void http_done(void *context, const struct http_reply *reply);

// POSTs JSON, copying its arguments. `headers` are whole lines, ended by NULL. Redirects are not followed.
struct http_exchange *http_post(struct http_client *client, const char *url, const char *const *headers,
                                const char *body, size_t size, int64_t timeout, http_done *done,
                                void *context);
// Closes the connection. `done` is not called.
void http_cancel(struct http_exchange *exchange);

// Whether it is a well-formed http or https URL.
bool http_url_valid(const char *url);
