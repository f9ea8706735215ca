// The patterns that can be run: from folders, which it watches, and published ones. It runs on the event
// loop.
#pragma once

#include "os/workers.h"
#include "pattern/plan.h"
#include "store/store.h"

struct catalog;

// Loads the published patterns and the folders before it returns. A broken file is listed, not an error.
struct catalog *catalog_open(struct ev_loop *loop, struct store *store, struct workers *workers,
                             const json_t *folders, struct error *err);
// After the store and the workers have stopped.
void catalog_close(struct catalog *catalog);

// Reads the folders, a list of paths, again, off the loop.
void catalog_reload(struct catalog *catalog, const json_t *folders);

// The highest version in `range` (NULL: the latest), as a borrowed reference that is good for this turn of
// the loop. Fails with ERR_BAD_REQUEST for a malformed range, or with ERR_NOT_FOUND, listing the versions
// that exist.
struct pattern *catalog_find(struct catalog *catalog, const char *name, const char *range, struct error *err);
// The same with its sub-patterns, as a new reference; it can also fail with ERR_INVALID_PATTERN. That error
// tells nothing of a pattern that is not `visible`. Plans are cached until the catalog changes.
struct plan *catalog_plan(struct catalog *catalog, const char *name, const char *range, const json_t *visible,
                          struct error *err);
// "file" or "api", for a pattern from catalog_find().
const char *catalog_source(const struct catalog *catalog, const struct pattern *pattern);

// New references: [{name, version, versions, description, source}] by name, and
// [{file, path, message, line, column}].
json_t *catalog_list(struct catalog *catalog);
json_t *catalog_errors(const struct catalog *catalog);

// Called once the change is durable and visible, or with why it was refused; possibly at once.
typedef void catalog_done(void *context, const struct error *err, bool changed);
// It takes a reference of its own to the pattern.
void catalog_publish(struct catalog *catalog, struct pattern *pattern, catalog_done *done, void *context);
void catalog_delete(struct catalog *catalog, const char *name, const char *version, catalog_done *done,
                    void *context);
