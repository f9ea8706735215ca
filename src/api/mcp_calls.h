// Keeps the MCP tool calls that are open, and the runs of those that their clients gave up on. A client that
// times out can only call again, with nothing to mark the repeat, and must not pay for a second run.
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "json/value.h"

enum { CALL_DIGEST_SIZE = 16 };

// A zeroed one is empty.
struct tool_calls {
    struct map subjects;   // digest → the calls that ask for the same
    struct map named;      // digest of a name → an open call
    struct list abandoned; // runs, oldest first
};

// Its holder owns it. A zeroed one is not open.
struct tool_call {
    struct subject *subject;
    unsigned char name[CALL_DIGEST_SIZE];
    int64_t opened_at;
    struct link link;
};

// `subject` is equal for a call and its repeat. `name` is what a cancellation finds it by.
void tool_call_open(struct tool_calls *calls, struct tool_call *call, const json_t *subject,
                    const json_t *name);
// Does nothing for one that is not open.
void tool_call_close(struct tool_calls *calls, struct tool_call *call);
// Closes it, and keeps its run for a repeat.
void tool_call_abandon(struct tool_calls *calls, struct tool_call *call, int64_t run);
// Takes the run of an abandoned call with the same subject, or gives 0.
int64_t tool_call_inherit(struct tool_calls *calls, const struct tool_call *call);
// Whether another with the same subject has been open for that long.
bool tool_call_has_elder(const struct tool_call *call, int64_t age);

// NULL if no open call has that name.
struct tool_call *tool_calls_find(const struct tool_calls *calls, const json_t *name);
// Once no call is open.
void tool_calls_cleanup(struct tool_calls *calls);
