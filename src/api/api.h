// The HTTP API: the handlers that the server calls. It runs on the event loop.
#pragma once

#include "config/config.h"
#include "net/server.h"
#include "runtime/runtime.h"

struct api;

struct api_options {
    struct ev_loop *loop;
    struct store *store;
    struct workers *workers;
    struct catalog *catalog;
    struct pool *pool;
    const struct config *config; // borrowed until api_configure() gives another
    bool no_auth;
};

// Their context is the API.
extern const struct server_handlers api_handlers;

// Puts the stored agents in the pool, as the runtime needs before it starts.
struct api *api_new(const struct api_options *options, struct error *err);
// Before the loop runs.
void api_attach(struct api *api, struct runtime *runtime, struct server *server);
// For its tokens, agents and logging. It ends the waits and streams of a token that has gone or changed.
void api_configure(struct api *api, const struct config *config);
// From now on the daemon is not ready.
void api_drain(struct api *api);
// After the server has been freed and the store closed. Takes NULL.
void api_free(struct api *api);
