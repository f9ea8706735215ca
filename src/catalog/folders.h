// Keeps the versions that come from files in step with the folders. Private to src/catalog.
#pragma once

#include "catalog/versions.h"
#include "os/workers.h"

struct folders;

// Reads the folders, a list of paths, before it returns.
struct folders *folders_open(struct ev_loop *loop, struct workers *workers, struct versions *versions,
                             const json_t *paths);
// After the workers have stopped.
void folders_close(struct folders *folders);

void folders_reload(struct folders *folders, const json_t *paths);
// A borrowed reference.
json_t *folders_faults(const struct folders *folders);
