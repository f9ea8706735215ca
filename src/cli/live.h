// Shows a run while it happens.
#pragma once

#include "cli/remote.h"
#include "cli/terminal.h"

// Prints a line for each call, verdict and message until the run ends, and keeps the open calls on the
// status line.
bool live_show(struct remote *remote, const char *run_id, struct terminal *terminal);

// Sees a run that has just been accepted to its end, and prints its output, or with --json the whole run.
// With `detach`, prints its id at once. Frees the run; NULL stands for a failure of the library.
enum exit_status live_follow(struct remote *remote, struct convene_run *run, bool detach);

// Says on standard error why a run that has ended did not complete, and gives the exit status for it.
enum exit_status live_outcome(const struct convene_run *run);

static inline void convene_run_cleanup(struct convene_run **run)
{
    convene_run_free(*run);
}
