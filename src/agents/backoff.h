// Whether and when a request is tried again.
#pragma once

#include "base/memory.h"

struct retry_advice {
    bool retry;
    bool free;     // it doesn't count against the agent's `retries`
    int64_t after; // what the server asked for, or 0
};

// Takes the values of a reply's headers x-should-retry, retry-after-ms and Retry-After, or NULL.
struct retry_advice retry_advise(long status, const char *should_retry, const char *after_ms,
                                 const char *after, int64_t now);

// The wait after `earlier` other backoffs: it doubles from 100 ms to 10 s. `chance` is any random number.
int64_t backoff_delay(int64_t earlier, uint64_t chance);
