// Reads a run from a reply.
#pragma once

#include "client/draft.h"

#include <convene/client.h>

// Takes the reply's text.
struct convene_run *run_from_reply(struct draft *reply, struct convene_error *error);

static inline bool run_has_ended(const struct convene_run *run)
{
    return run->status != CONVENE_RUNNING && run->status != CONVENE_WAITING;
}
