// The address that the server listens on, and its socket.
#pragma once

#include "base/error.h"

#include <sys/socket.h>

struct socket_address {
    struct sockaddr_storage storage;
    socklen_t size;
};

// Reads HOST:PORT, with an IPv6 host in brackets. The port 0 means any that is free.
bool socket_address_parse(const char *text, struct socket_address *address, struct error *err);
// Whether only this machine can reach it.
bool socket_address_is_local(const struct socket_address *address);
// By how the host, with or without a port, is written: whoever owns a name can point it at this machine.
bool host_names_loopback(const char *host);
// HOST:PORT, with the machine's name for a wildcard; NULL for a Unix socket. Released with free().
char *socket_address_text(const struct socket_address *address);

// The listening socket that systemd has handed over, or else a new one on `address`, which becomes the
// socket's real address. Negative after a failure.
int socket_listen(struct socket_address *address, struct error *err);
