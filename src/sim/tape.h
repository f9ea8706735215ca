// One run's journal, kept in memory in place of a store.
#pragma once

#include "engine/engine.h"

// A zeroed one is empty.
struct tape {
    VECTOR(struct journal_row) rows;
    struct map blobs; // number → a buffer in one of the rows
};

// Takes the row's contents.
void tape_add(struct tape *tape, struct journal_row *row);
// Replays every row into a run that has no facts yet.
bool tape_replay(struct tape *tape, struct run *run);
// A new reference to the list of events, as the API shows them.
json_t *tape_events(struct tape *tape, const char *run_id);
// Leaves it empty.
void tape_cleanup(struct tape *tape);
