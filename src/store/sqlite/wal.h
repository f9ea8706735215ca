// Keeps the write-ahead log short, by checkpoints that do most of their copying on a thread of their own.
#pragma once

#include "store/sqlite/sql.h"

#include <ev.h>

struct wal;

// On the loop's thread. `writer` is the one connection that writes.
struct wal *wal_start(struct ev_loop *loop, struct sql *writer, const char *vfs, struct error *err);
void wal_stop(struct wal *wal);
// Starts a checkpoint if one is due.
void wal_poll(struct wal *wal);

// Around each read transaction of this process, on its thread.
void wal_read_begin(struct wal *wal);
void wal_read_end(struct wal *wal);

// On the writer's thread, between transactions. Call this before each; it waits if the log is at its limit.
void wal_prepare(struct wal *wal);
// On the writer's thread: the transaction under way writes large values.
void wal_note_bulk(struct wal *wal);
// Moves the whole log into the database file and cuts it to nothing. That fails on a full disk, and while
// another process reads an older snapshot.
bool wal_empty(struct wal *wal);
