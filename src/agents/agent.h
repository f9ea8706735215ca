// One agent's settings, from the config or the API. Immutable once read; references are counted atomically.
#pragma once

#include "yaml/document.h"

struct agent;

// Reports every problem. `config_path` is as for secret_read(): NULL for an agent given through the API,
// which alone may have a `ttl`.
struct agent *agent_read(const struct node *node, const char *config_path);
void agent_release(struct agent *agent);

const char *agent_id(const struct agent *agent);
// 0 for none.
int64_t agent_ttl(const struct agent *agent);
