// Idempotency keys for a batch of runs, by which the daemon answers a second attempt from its record.
// A run is known by its input and by how often that has come before, so editing a file repeats no other run.
#pragma once

#include "cli/remote.h"
#include "store/sqlite/sql.h"

#include <sodium.h>

// One pattern's part of a batch.
struct batch_identity {
    unsigned char bytes[crypto_generichash_BYTES];
};

// A batch is named by the user, or else by the full path of its file. With neither, it is like no other.
struct batch_identity batch_identify(const char *name, const char *file, const json_t *definition);

// `counts` starts zeroed, and is released with sql_cleanup(). Returns NULL with the remote's error set.
char *batch_next_key(struct sql *counts, const struct batch_identity *identity, const struct buffer *input,
                     struct remote *remote);
