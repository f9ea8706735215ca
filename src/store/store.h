// Durable storage, with no SQL in its interface. Call it on the event loop; its callbacks run there too,
// never from inside the call that was given them. Reads are in store/reader.h.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/time.h"
#include "journal/status.h"

#include <ev.h>

// A run's number is its creation time in milliseconds, shifted by this, plus a counter.
enum { RUN_NUMBER_TIME_SHIFT = 20, STORE_KEY_SIZE = 32 };

// Whatever is not a run is a record: a kind, a text key, a number and bytes. The kinds' numbers are stored.
enum record_kind {
    RECORD_PLAN = 1,        // definition hash → the definitions that runs have pinned
    RECORD_PATTERN = 2,     // name@version → a published pattern's text
    RECORD_AGENT = 3,       // id → an agent given through the API; number: when it expires
    RECORD_IDEMPOTENCY = 4, // digest of token and key → digest of the request; one is inserted with a run
    RECORD_ESCALATION = 5,  // time-ordered id → an open escalation
    RECORD_WEBHOOK = 6,     // delivery id → what to deliver; number: when it was made
    RECORD_TALLY = 7,       // what is counted → nothing; number: the count
};

enum record_action {
    RECORD_PUT,    // add or replace
    RECORD_INSERT, // add; if the key exists, the whole change is STORE_DUPLICATE
    RECORD_ADD,    // add to the number, from 0; the record goes when it comes to 0
    RECORD_DELETE,
    RECORD_EXPIRE, // delete, unless the stored number is higher
};

struct record_change {
    enum record_action action;
    enum record_kind kind;
    char *key;
    int64_t run; // the record is erased with this run; 0: none
    int64_t number;
    struct buffer value;
};

struct blob {
    int64_t number; // within its run
    struct buffer bytes;
};

enum store_outcome {
    STORE_OK,
    STORE_DUPLICATE,  // a new run's number, a journal row's place or a key to insert was taken
    STORE_MISSING,    // the run to write to or to erase is not there
    STORE_UNFINISHED, // the run to erase has not finished
    STORE_FENCED,     // this node does not hold the run: see store/nodes.h
};

// Applied whole or not at all. It owns what it points to.
struct store_change {
    int64_t run;   // 0: it has only records
    bool erase;    // erases that run, leaving no trace in the files, and does nothing else
    char *pattern; // not NULL: the run is new
    enum run_status status;
    int64_t wake_at; // when the run next needs the daemon: 0 for at once, or NEVER (always, once finished)
    struct buffer summary; // the run as the API shows it. Empty: it, the status and wake_at are unchanged
    // One journal row, unless `facts` is empty. Rows are ordered by both numbers, and unique in them.
    int64_t first_seq, part;
    struct buffer facts;
    VECTOR(struct blob) blobs;
    VECTOR(struct record_change) records;

    enum store_outcome outcome;    // set by the store
    struct record_change existing; // with STORE_DUPLICATE of a key: the run, number and value that it has
};

// A zeroed batch is empty.
struct store_batch {
    VECTOR(struct store_change) changes;
};

void record_change_cleanup(struct record_change *record);
void store_change_cleanup(struct store_change *change);
// Leaves the batch empty.
void store_batch_cleanup(struct store_batch *batch);

struct store;

// Opens or creates a SQLite file, for this process alone, or a PostgreSQL database, which nodes share. A
// foreign or newer one is refused untouched.
struct store *store_open(struct ev_loop *loop, const char *database, struct error *err);
// Finishes the commits and reads that are under way, with their callbacks.
void store_close(struct store *store);

// STORE_KEY_SIZE random bytes that were made with the database.
const unsigned char *store_key(const struct store *store);

// `err` is NULL once the batch is synced to disk, and then each change has its outcome. Otherwise it is
// ERR_UNAVAILABLE (the disk is full, say), none of it was applied, and the batch may be committed again.
// Only a node that has lost its lease can get that error for a batch that was applied.
typedef void store_done(void *context, const struct error *err);

// The batch stays the caller's, who leaves it alone until `done`. Batches are applied in order, and those
// that arrive during a commit share the next one. A batch that erases works on a full disk, so keep
// other changes out of it. A failed sync ends the process.
void store_commit(struct store *store, struct store_batch *batch, store_done *done, void *context);

// The same for one record, which it takes. `existing` is as in a store_change.
typedef void store_record_done(void *context, const struct error *err, enum store_outcome outcome,
                               const struct record_change *existing);
void store_commit_record(struct store *store, struct record_change *record, store_record_done *done,
                         void *context);

// From now on, erases runs that finished longer ago than this, and gives their room back. 0: never.
// A run stays while it has a RECORD_WEBHOOK.
void store_set_retention(struct store *store, int64_t retention);

// Writes a consistent, synced copy of a database, which a daemon may be using, to a new file of mode 0600.
bool store_backup(const char *database, const char *file, struct error *err);
// Copies a SQLite database that no daemon is using into an unused PostgreSQL one, and counts its runs.
bool store_migrate(const char *file, const char *url, int64_t *runs, struct error *err);
