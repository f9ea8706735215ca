// What the API counts for /metrics.
#pragma once

#include "api/routes.h"
#include "runtime/runtime.h"

struct metrics *metrics_new(void);
void metrics_free(struct metrics *metrics);

// `route` is NULL for a request that matched none.
void metrics_count_reply(struct metrics *metrics, const struct route *route, unsigned status);
void metrics_count_run(struct metrics *metrics, const struct run_report *report);
