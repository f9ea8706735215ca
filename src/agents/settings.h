// What an agent's settings hold, for the rest of this folder.
#pragma once

#include "agents/agent.h"
#include "agents/redact.h"
#include "engine/roster.h"
#include "net/client.h"

struct agent {
    _Atomic size_t references;
    char *id;
    const struct protocol *protocol;
    struct http_endpoint *endpoint;               // with the protocol's path
    struct buffer headers;                        // those of every request
    VECTOR(char *) credentials;                   // to be redacted
    json_t *settings, *shown;                     // as given, and less their secrets
    struct profile profile;                       // without capabilities, if they are to be fetched
    int64_t max_concurrency, requests_per_minute; // 0: no limit
    int64_t retries;
    int64_t ttl;

    // Only some protocols have these.
    char *model, *system, *tool;
    json_t *params;
    bool structured_output;
    struct buffer preamble; // how the body of each request starts
};

struct agent *agent_hold(struct agent *agent);
// While it is being read: adds a header, unless the settings have one of that name.
void agent_default_header(struct agent *agent, const char *name, const char *value);
// Whether replacing one with the other would change nothing.
bool agent_same(const struct agent *left, const struct agent *right);
// Both may be NULL.
struct secrets agent_secrets(const struct agent *agent, const char *callback_token);
