// The receivers of webhooks that the config names, and their signatures.
#pragma once

#include "yaml/document.h"

struct webhook_targets;

struct webhook_target {
    char *name, *url;
    struct buffer key;
};

// Reads the config's list of {name, url, secret}; an absent node gives none. NULL after reporting every
// problem.
struct webhook_targets *webhook_targets_read(const struct node *node, const char *config_path);
void webhook_targets_free(struct webhook_targets *targets);

// NULL if there is none of that name, or `targets` is NULL.
const struct webhook_target *webhook_target_find(const struct webhook_targets *targets, const char *name);

// The value of `webhook-signature`, as Standard Webhooks defines it. Released with free().
char *webhook_signature(const struct webhook_target *target, const char *id, int64_t seconds,
                        const char *body, size_t size);
