// The receivers of webhooks that the config names, and their signatures.
#pragma once

#include "runtime/webhooks.h"

struct webhook_target {
    char *name, *url;
    struct buffer key;
};

// NULL if there is none of that name, or `targets` is NULL.
const struct webhook_target *webhook_target_find(const struct webhook_targets *targets, const char *name);

// The value of `webhook-signature`, as Standard Webhooks defines it. Released with free().
char *webhook_signature(const struct webhook_target *target, const char *id, int64_t seconds,
                        const char *body, size_t size);
