// What is due when on the simulated clock. Things due at the same time come in the order they were added.
#pragma once

#include "base/vector.h"

typedef void sim_action(void *context, int64_t number);

struct appointment {
    int64_t at, order;
    sim_action *action;
    void *context;
    int64_t number;
};

// A zeroed one is empty.
struct agenda {
    VECTOR(struct appointment) heap;
    int64_t added;
};

// It sets the appointment's `order`.
void agenda_add(struct agenda *agenda, struct appointment appointment);
// NEVER if it is empty.
int64_t agenda_next(const struct agenda *agenda);
struct appointment agenda_take(struct agenda *agenda);
void agenda_cleanup(struct agenda *agenda);
