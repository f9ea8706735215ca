// The agents that were given through the API: in the store, in the pool, and until their `ttl` passes.
#pragma once

#include "api/request.h"

// Puts the stored ones in the pool. One that this release cannot read is logged and left out.
bool registrations_restore(struct api *api, struct error *err);
void registrations_cleanup(struct api *api);

// Once the change is durable and in the pool, or has failed. `existed`: there was such an agent before it.
typedef void registration_done(void *context, const struct error *err, bool existed);
// Takes the agent, which was read from `settings`. A NULL agent removes the one with that id.
void registrations_change(struct api *api, const char *id, struct agent *agent, const json_t *settings,
                          registration_done *done, void *context);
