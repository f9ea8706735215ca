// The records of RECORD_IDEMPOTENCY. Their keys are random, so an ordinary index would write a page for each
// run. These are appended to a table, found through memory at first, and join the index in groups.
#pragma once

#include "store/sqlite/sql.h"
#include "store/store.h"

struct keys;

// `secret` is the store's key, which keeps clients from choosing where their keys go.
struct keys *keys_load(struct sql *writer, const unsigned char *secret, struct error *err);
void keys_free(struct keys *keys);

// On any thread. Returns the run that has the key, or 0. A reader calls it before its snapshot begins.
int64_t keys_find(struct keys *keys, struct sql *sql, const char *key);

// Within a transaction of the writer.
void keys_add(struct keys *keys, const struct record_change *record);
void keys_erase(struct keys *keys, int64_t run);
// After each of its transactions.
void keys_settle(struct keys *keys, bool committed);
