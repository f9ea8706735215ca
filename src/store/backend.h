// What a kind of database provides. The operations block; store.c gives them their threads.
#pragma once

#include "store/nodes.h"

// Each back end's own state starts with these.
struct backend {
    const struct backend_operations *operations;
    unsigned char key[STORE_KEY_SIZE];
    struct store *store;
    struct membership *member; // NULL unless the database is shared
    _Atomic bool stalled;      // the writer is waiting for the database, so further commits fail at once
};

struct reader {
    const struct reader_operations *operations;
};

// One thread at a time. Apart from the first three, they are those of store/reader.h.
struct reader_operations {
    void (*begin)(struct reader *reader);
    // Fails if any read since `begin` did.
    bool (*end)(struct reader *reader, struct error *err);
    void (*close)(struct reader *reader);

    __typeof__(reader_run) *run;
    __typeof__(reader_runs) *runs;
    __typeof__(reader_last_run) *last_run;
    __typeof__(reader_due) *due;
    __typeof__(reader_journal) *journal;
    __typeof__(reader_blob) *blob;
    __typeof__(reader_record) *record;
    __typeof__(reader_records) *records;
    __typeof__(reader_escalations) *escalations;
};

struct backend_operations {
    // On the loop's thread. Readers are closed before their back end.
    struct backend *(*open)(struct ev_loop *loop, const char *database, struct error *err);
    struct reader *(*open_reader)(struct backend *backend, struct error *err);
    // Starts no more work of its own. May be NULL.
    void (*stop)(struct backend *backend);
    void (*close)(struct backend *backend);
    // Follows each `commit` and `tidy`, for starting work in the background.
    void (*written)(struct backend *backend);

    // On the writer's thread. Applies all the batches durably, or none. If `erasing`, each of them erases a
    // run, and a full disk must not stop it.
    bool (*commit)(struct backend *backend, struct store_batch *const *batches, size_t count, bool erasing,
                   struct error *err);
    // Takes one short step of retention and giving room back. Returns the delay to the next, or NEVER.
    int64_t (*tidy)(struct backend *backend, int64_t retention);

    __typeof__(store_backup) *backup;
};

extern const struct backend_operations sqlite_backend, postgres_backend;

// Runs `work` on the writer's thread, in order with the commits, and then `done` on the loop.
void backend_run(struct backend *backend, void (*work)(void *context, size_t thread),
                 void (*done)(void *context), void *context);

// What a shared database provides for the first part of store/nodes.h, and for store_migrate().
struct node_state membership_state(const struct membership *member);
void membership_follow(struct membership *member, enum record_kind kind, record_notice *notice,
                       void *context);
void membership_spread(struct membership *member, void (*done)(void *context), void *context);
bool postgres_import(struct backend *from, const char *url, int64_t *runs, struct error *err);
