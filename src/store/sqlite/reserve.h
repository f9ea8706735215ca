// A file that holds disk space back, so that the daemon can start and erase runs when the rest is gone.
#pragma once

#include "base/memory.h"

struct reserve {
    char *path;    // NULL: not in use
    int64_t step;  // bytes
    int64_t steps; // how many the file is known to hold
};

// Names the file beside a database, and takes no room yet.
void reserve_init(struct reserve *reserve, const char *database);
// Takes the room, or as much as there is, and fails if that is not all of it. `backlog` is how much the
// database file has to grow by to take in its log.
bool reserve_fill(struct reserve *reserve, int64_t backlog);
void reserve_release(struct reserve *reserve);
// Once the database is closed: takes what room there is, for the next start.
void reserve_leave(struct reserve *reserve);
// The file stays.
void reserve_cleanup(struct reserve *reserve);
