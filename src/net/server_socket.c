// The address that the server listens on, and its socket.
#include "net/server_socket.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/in.h>
#include <strings.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

bool socket_address_parse(const char *text, struct socket_address *address, struct error *err)
{
    const char *colon = strrchr(text, ':');
    const char *port = colon ? colon + 1 : "";
    size_t length = colon ? (size_t)(colon - text) : 0;
    size_t brackets = length > 2 && text[0] == '[' && text[length - 1] == ']';
    AUTO(text) char *host = text_copy_sized(text + brackets, length - 2 * brackets);
    if (!*host || (!brackets && strchr(host, ':')) || !*port || port[strspn(port, "0123456789")] ||
        strtoul(port, NULL, 10) > UINT16_MAX)
        return error_set(err, ERR_BAD_REQUEST, "expected HOST:PORT, such as 127.0.0.1:7420 or [::1]:7420");

    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int fault = getaddrinfo(host, port, &wanted, &found);
    if (fault)
        return error_set(err, ERR_BAD_REQUEST, "cannot find the host %s: %s", host, gai_strerror(fault));
    // Where a name has both, as localhost does, more clients can reach the IPv4 address.
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    chosen = chosen->ai_family == AF_INET ? chosen : found;
    memcpy(&address->storage, chosen->ai_addr, chosen->ai_addrlen);
    address->size = chosen->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

bool socket_address_is_local(const struct socket_address *address)
{
    const struct sockaddr_in *four = (const void *)&address->storage;
    const struct sockaddr_in6 *six = (const void *)&address->storage;
    if (address->storage.ss_family == AF_INET)
        return ntohl(four->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (address->storage.ss_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&six->sin6_addr);
    return address->storage.ss_family == AF_UNIX;
}

bool host_names_loopback(const char *host)
{
    size_t length = *host == '[' ? strcspn(host, "]") + (strchr(host, ']') != NULL) : strcspn(host, ":");
    AUTO(text) char *name = text_copy_sized(host, length);
    struct in_addr address;
    return strcasecmp(name, "localhost") == 0 || text_equal(name, "[::1]") ||
           (inet_pton(AF_INET, name, &address) == 1 && text_starts_with(name, "127."));
}

char *socket_address_text(const struct socket_address *address)
{
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    if (address->storage.ss_family == AF_UNIX ||
        getnameinfo((const struct sockaddr *)&address->storage, address->size, host, sizeof host, port,
                    sizeof port, NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return NULL;
    if (text_equal(host, "0.0.0.0") || text_equal(host, "::"))
        gethostname(host, sizeof host);
    return strchr(host, ':') ? text_format("[%s]:%s", host, port) : text_format("%s:%s", host, port);
}

static int open_socket(const struct socket_address *address, struct error *err)
{
    int listener = socket(address->storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener >= 0 && setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(listener, (const struct sockaddr *)&address->storage, address->size) == 0 &&
        listen(listener, INT_MAX) == 0)
        return listener;
    int cause = errno;
    AUTO(text) char *name = socket_address_text(address);
    error_set(err, ERR_UNAVAILABLE, "cannot listen on %s: %s", name, strerror(cause));
    if (listener >= 0)
        close(listener);
    return -1;
}

int socket_listen(struct socket_address *address, struct error *err)
{
    int handed = sd_listen_fds(true);
    if (handed > 1 || (handed == 1 && sd_is_socket(SD_LISTEN_FDS_START, AF_UNSPEC, SOCK_STREAM, 1) <= 0)) {
        error_set(err, ERR_UNAVAILABLE, "the socket unit must have exactly one ListenStream=, and Accept=no");
        return -1;
    }
    int listener = handed == 1 ? SD_LISTEN_FDS_START : open_socket(address, err);
    if (listener >= 0) {
        fcntl(listener, F_SETFL, O_NONBLOCK);
        address->size = sizeof address->storage;
        getsockname(listener, (struct sockaddr *)&address->storage, &address->size);
    }
    return listener;
}
