// What the files of the SQLite back end share.
#pragma once

#include "store/backend.h"
#include "store/sqlite/keys.h"
#include "store/sqlite/reserve.h"
#include "store/sqlite/sql.h"
#include "store/sqlite/wal.h"

struct database {
    struct backend backend;
    char *path; // absolute
    int lock;   // the file, held with flock()
    sqlite3_vfs *vfs;
    struct wal *wal;
    struct keys *keys;

    // The writer's thread alone
    struct sql writer;
    struct reserve reserve;
    bool has_traces;     // of erased runs, in the log or in pages that it has not replaced yet
    int64_t swept_up_to; // the last run that retention has looked at in this round, or 0
    bool vacuuming;      // the round is over, and its free pages are being given back
};

static inline struct database *database_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct database, backend);
}

// write.c
bool database_commit(struct backend *backend, struct store_batch *const *batches, size_t count, bool erasing,
                     struct error *err);
// Runs `work` in a transaction that frees room, and so may use the reserve. It may be run twice.
bool database_free_room(struct database *database, void (*work)(struct database *database, void *context),
                        void *context, struct error *err);
// Returns whether the reserve is whole.
bool database_fill_reserve(struct database *database);
// Within a transaction that frees room.
void database_erase_run(struct database *database, int64_t run);
// After it. Returns whether none are left.
bool database_remove_traces(struct database *database);

// tidy.c
int64_t database_tidy(struct backend *backend, int64_t retention);

// read.c
// Whether the record exists. `sql` is the calling thread's connection.
bool database_read_record(const struct database *database, struct sql *sql, enum record_kind kind,
                          const char *key, record_visitor *visit, void *context);
struct reader *database_open_reader(struct backend *backend, struct error *err);

// backup.c
bool database_backup(const char *database, const char *file, struct error *err);
