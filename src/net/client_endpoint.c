// Checks URLs, and the addresses that they lead to.
#include "net/client_endpoint.h"

#include "base/text.h"
#include "net/client.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <curl/curl.h>

static bool ipv4_is_link_local(const uint8_t *bytes)
{
    return bytes[0] == 169 && bytes[1] == 254;
}

static bool ipv6_is_link_local(const uint8_t *bytes)
{
    // Mapped, compatible and NAT64 addresses end in an IPv4 one.
    static const uint8_t wrappers[][12] = {{[10] = 0xff, 0xff}, {0}, {0, 0x64, 0xff, 0x9b}};
    for (size_t i = 0; i < COUNT(wrappers); i++) {
        if (memcmp(bytes, wrappers[i], sizeof wrappers[i]) == 0)
            return ipv4_is_link_local(bytes + sizeof wrappers[i]);
    }
    return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
}

bool address_is_link_local(const struct sockaddr *address)
{
    const uint8_t *bytes = (const uint8_t *)address;
    if (address->sa_family == AF_INET)
        return ipv4_is_link_local(bytes + offsetof(struct sockaddr_in, sin_addr));
    return address->sa_family == AF_INET6 &&
           ipv6_is_link_local(bytes + offsetof(struct sockaddr_in6, sin6_addr));
}

// libcurl has already rewritten other spellings of an address, such as a single number.
static bool host_is_link_local(const char *host)
{
    uint8_t bytes[sizeof(struct in6_addr)];
    if (host[0] != '[')
        return inet_pton(AF_INET, host, bytes) == 1 && ipv4_is_link_local(bytes);
    AUTO(text) char *inside = text_copy_sized(host + 1, strcspn(host + 1, "]"));
    return inet_pton(AF_INET6, inside, bytes) == 1 && ipv6_is_link_local(bytes);
}

// NULL where the URL has no such part.
static char *url_part(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(url, which, &part, which == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
    char *copy = text_copy(part);
    curl_free(part);
    return copy;
}

static bool locate(struct http_endpoint *endpoint, const char *url, struct error *err)
{
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return error_set(err, ERR_BAD_REQUEST, "the URL must start with http:// or https://");
    CURLUcode fault = curl_url_set(endpoint->url, CURLUPART_URL, url, 0);
    if (fault)
        return error_set(err, ERR_BAD_REQUEST, "the URL is malformed: %s", curl_url_strerror(fault));

    AUTO(text) char *scheme = url_part(endpoint->url, CURLUPART_SCHEME);
    AUTO(text) char *host = memory_check(url_part(endpoint->url, CURLUPART_HOST));
    AUTO(text) char *port = url_part(endpoint->url, CURLUPART_PORT);
    AUTO(text) char *user = url_part(endpoint->url, CURLUPART_USER);
    AUTO(text) char *password = url_part(endpoint->url, CURLUPART_PASSWORD);
    const struct http_route *route = &endpoint->route;
    if (route->guarded && host_is_link_local(host))
        return error_set(err, ERR_BAD_REQUEST, "the URL names a link-local address");
    for (char *letter = host; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);

    endpoint->secure = text_equal(scheme, "https");
    endpoint->has_login = user || password;
    endpoint->origin = text_format("%s://%s:%s", scheme, host, port);
    endpoint->key = text_format("%s %d%d\n%s\n%s\n%s", endpoint->origin, route->guarded, route->direct,
                                route->ca ?: "", route->cert ?: "", route->key ?: "");
    return true;
}

struct http_endpoint *http_endpoint_new(const char *url, const struct http_route *route, struct error *err)
{
    AUTO(http_endpoint)
    struct http_endpoint *endpoint =
        NEW(struct http_endpoint, .references = 1, .url = memory_check(curl_url()));
    if (route) {
        endpoint->route = (struct http_route){text_copy(route->ca), text_copy(route->cert),
                                              text_copy(route->key), route->guarded, route->direct};
    }
    return locate(endpoint, url, err) ? STEAL(endpoint) : NULL;
}

struct http_endpoint *http_endpoint_below(const struct http_endpoint *base, const char *overlap,
                                          const char *suffix)
{
    AUTO(text) char *url = memory_check(url_part(base->url, CURLUPART_URL));
    struct http_endpoint *endpoint = memory_check(http_endpoint_new(url, &base->route, NULL));
    AUTO(text) char *path = memory_check(url_part(base->url, CURLUPART_PATH));
    size_t size = strlen(path);
    size -= size && path[size - 1] == '/';
    if (size >= strlen(overlap) && text_starts_with(path + size - strlen(overlap), overlap))
        size -= strlen(overlap);
    AUTO(text) char *longer = text_format("%.*s%s", (int)size, path, suffix);
    curl_url_set(endpoint->url, CURLUPART_PATH, longer, 0);
    return endpoint;
}

struct http_endpoint *http_endpoint_hold(struct http_endpoint *endpoint)
{
    if (endpoint)
        endpoint->references++;
    return endpoint;
}

void http_endpoint_release(struct http_endpoint *endpoint)
{
    if (!endpoint || --endpoint->references)
        return;
    curl_url_cleanup(endpoint->url);
    free(endpoint->origin);
    free(endpoint->key);
    free(endpoint->route.ca);
    free(endpoint->route.cert);
    free(endpoint->route.key);
    free(endpoint);
}

bool http_url_valid(const char *url)
{
    AUTO(http_endpoint) struct http_endpoint *endpoint = http_endpoint_new(url, NULL, NULL);
    return endpoint != NULL;
}
