// The daemon's settings, from its config file and its command line.
#pragma once

#include "agents/agent.h"
#include "config/tokens.h"
#include "net/server_socket.h"

struct webhook_targets;

enum { CONFIG_MAX_BYTES = 4 << 20 };

struct limits {
    int64_t max_body_bytes, max_values, max_active_runs, max_connections;
    int64_t client_timeout;
};

struct listener_tls {
    bool by_proxy;
    char *certificate, *key; // paths; NULL unless the daemon itself speaks TLS
};

enum logged_runs { LOGGED_RUNS_FAILED, LOGGED_RUNS_ALL };

// Its paths are absolute, or start from the working directory.
struct config {
    char *listen;
    struct socket_address address;
    char *public_url; // with no final slash; may be NULL
    char *database;
    json_t *patterns; // a list of folders
    struct tokens tokens;
    VECTOR(struct agent *) agents;
    struct webhook_targets *webhooks; // whoever uses them takes them
    struct listener_tls tls;
    int64_t retention; // 0: for ever
    int64_t lease_timeout;
    char *proxy; // may be NULL
    enum logged_runs logged_runs;
    struct limits limits;
};

// Where a config comes from. Each may be NULL; the last three win over the file.
struct config_source {
    const char *path;
    const char *listen, *database;
    const json_t *patterns;
    bool skip_secrets; // for a check: those in files or in the environment are not read
};

// Fails with every problem of the file, located and in order, or else with a message alone.
struct config *config_load(const struct config_source *source, struct error *err);
void config_free(struct config *config);

static inline void config_cleanup(struct config **config)
{
    config_free(*config);
}

// Whether a document looks more like a config than like a pattern.
bool config_recognize(const json_t *document);
// Fails for an address that other machines can reach, unless the config says how traffic is encrypted.
bool config_allows_address(const struct config *config, const struct socket_address *address,
                           struct error *err);
