// Threads that do slow work for the event loop.
#pragma once

#include "base/memory.h"

#include <ev.h>

struct workers;

// Threads start with every signal blocked.
struct workers *workers_start(struct ev_loop *loop, size_t threads, const char *name);
// The same at a lower priority, for long computations that must not keep the loop or a commit from a core.
struct workers *workers_start_yielding(struct ev_loop *loop, size_t threads, const char *name);

// From the loop's thread. `work` runs on a worker, whose number it gets, and then `done` on the loop.
void workers_run(struct workers *workers, void (*work)(void *context, size_t thread),
                 void (*done)(void *context), void *context);

// Finishes every job, also those that a `done` adds meanwhile.
void workers_finish(struct workers *workers);
// The same, and ends the threads.
void workers_stop(struct workers *workers);
