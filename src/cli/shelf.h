// Pattern files with their sub-patterns, for the commands that need no daemon.
#pragma once

#include "base/map.h"
#include "cli/cli.h"
#include "pattern/plan.h"

#define SHELF_OPTION                                                                                         \
    {                                                                                                        \
        "patterns", "DIR", "find sub-patterns here, not in the pattern's folder; may be repeated"            \
    }

// Set `arguments`, which may have SHELF_OPTION, and leave the rest zeroed.
struct shelf {
    const struct cli_arguments *arguments;
    struct map folders; // path → what was found there
};

// Loads a pattern's file. Without the option, its sub-patterns come from under `folder` or, if that is NULL,
// from under the file's own. Returns a new reference, or NULL after printing the problems.
struct plan *shelf_plan(struct shelf *shelf, const char *path, const char *folder, FILE *out);
void shelf_cleanup(struct shelf *shelf);
