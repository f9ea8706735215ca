// A store in a scratch folder, and calls that wait for it.
#pragma once

#include "store/nodes.h"
#include "unit.h"

struct fixture {
    struct ev_loop *loop;
    char *folder, *database;
    struct store *store;
    struct membership_options member; // for a shared database; what is left zeroed gets a default
};

// With the store not yet open.
struct fixture fixture_new(void);
// With an empty store open.
struct fixture fixture_start(void);
// Puts it on a new database of the server in $CONVENE_POSTGRES, which scripts/with-postgres provides.
void fixture_use_postgres(struct fixture *fixture);
// Runs SQL on a PostgreSQL database, and returns the number in the first row, if any.
int64_t fixture_sql(const char *url, const char *text);
// Closes the store first if it is open.
void fixture_open(struct fixture *fixture);
void fixture_close(struct fixture *fixture);
void fixture_cleanup(struct fixture *fixture);
// Runs the loop for a few milliseconds.
void fixture_turn(struct fixture *fixture);

#define FIXTURE_AWAIT(fixture, condition)                                                                    \
    while (!(condition))                                                                                     \
    fixture_turn(fixture)

// Returns whether it was committed; a failure must be ERR_UNAVAILABLE.
bool fixture_try(struct fixture *fixture, struct store_batch *batch);
// Commits and empties a batch, all of which must be STORE_OK.
void fixture_commit(struct fixture *fixture, struct store_batch *batch);
// Commits and releases one change.
enum store_outcome fixture_apply(struct fixture *fixture, struct store_change change);
void fixture_read(struct fixture *fixture, reader_work *work, void *context);
bool fixture_has_run(struct fixture *fixture, int64_t run);
size_t fixture_count_records(struct fixture *fixture, enum record_kind kind);
// The run that has an idempotency key, or 0.
int64_t fixture_key_run(struct fixture *fixture, const char *key);

struct buffer bytes_of(const char *text);
// `text` over and over, to at least `size` bytes.
struct buffer bytes_repeated(const char *text, size_t size);
// `pattern` is NULL for a run that exists. The text is its summary, and its journal row at `seq`.
struct store_change run_change(int64_t run, const char *pattern, enum run_status status, int64_t seq,
                               const char *text);
void add_record(struct store_change *change, enum record_action action, enum record_kind kind,
                const char *key, int64_t number, const char *value);
