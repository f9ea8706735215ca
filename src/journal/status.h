// The states of a run. The numbers are stored.
#pragma once

#include <stdbool.h>

enum run_status { RUN_RUNNING, RUN_WAITING, RUN_COMPLETED, RUN_FAILED, RUN_CANCELLED, RUN_STATUSES };

static inline bool run_status_finished(enum run_status status)
{
    return status >= RUN_COMPLETED;
}

static inline const char *run_status_name(enum run_status status)
{
    static const char *const names[] = {"running", "waiting", "completed", "failed", "cancelled"};
    return names[status];
}
