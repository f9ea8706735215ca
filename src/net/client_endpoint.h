// Where requests go, and how. Immutable; references are counted atomically, so it suits any thread.
#pragma once

#include "base/error.h"

#include <sys/socket.h>

struct http_route {
    char *ca, *cert, *key; // paths of PEM files, or NULL
    bool guarded;          // never connect to a link-local address
    bool direct;           // not through the client's proxy
};

struct http_endpoint {
    _Atomic size_t references;
    struct Curl_URL *url;
    char *origin; // scheme://host:port
    char *key;    // the same for endpoints that may share connections
    bool secure;
    bool has_login; // the URL holds a user name or password
    struct http_route route;
};

// Copies its arguments; `route` may be NULL. The error doesn't quote the URL, which may hold a secret.
struct http_endpoint *http_endpoint_new(const char *url, const struct http_route *route, struct error *err);
// The same place with `suffix` added to its path, less a final slash and then a final `overlap`.
struct http_endpoint *http_endpoint_below(const struct http_endpoint *base, const char *overlap,
                                          const char *suffix);
struct http_endpoint *http_endpoint_hold(struct http_endpoint *endpoint);
void http_endpoint_release(struct http_endpoint *endpoint);

static inline void http_endpoint_cleanup(struct http_endpoint **endpoint)
{
    http_endpoint_release(*endpoint);
}

// Also true for an IPv4 link-local address inside an IPv6 one.
bool address_is_link_local(const struct sockaddr *address);
