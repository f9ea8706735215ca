// The patterns that were published through the API and are kept in the store. Private to src/catalog.
#pragma once

#include "catalog/catalog.h"
#include "catalog/versions.h"

// Starts zeroed but for the first two.
struct published {
    struct store *store;
    struct versions *versions;
    struct map queues;  // version_key() → the requests about it, of which the first is being committed
    json_t *unloadable; // version_key() → the faults of a stored pattern that this build refuses
};

// Adds what the store has to the versions.
bool published_load(struct published *published, struct error *err);
void published_cleanup(struct published *published);

// As catalog_publish() and catalog_delete().
void published_add(struct published *published, struct pattern *pattern, catalog_done *done, void *context);
void published_delete(struct published *published, const char *name, const char *version, catalog_done *done,
                      void *context);
