// One thing that an agent does during its call, or that happens to a run from outside, in a test.
#pragma once

#include "yaml/document.h"

enum action_kind { ACTION_SLEEP, ACTION_SEND, ACTION_RECV, ACTION_TRY_RECV, ACTION_RESOLVE, ACTION_CANCEL };

// It borrows from what it was read from.
struct action {
    enum action_kind kind;
    int64_t duration; // a sleep, or how long to wait; negative: not at all
    const char *channel, *client;
    json_t *value; // to send, or to resolve with
    double confidence;
    json_t *expect; // may be NULL
};

// An agent can't resolve, cancel or choose its name.
bool action_read(const struct node *node, bool by_agent, struct action *action);
// Checks a list of them, which may be absent.
bool actions_check(const struct node *node, bool by_agent);
