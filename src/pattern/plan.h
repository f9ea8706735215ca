// A pattern together with the exact sub-patterns that it will run. References are counted atomically.
#pragma once

#include "base/map.h"
#include "pattern/pattern.h"

enum { PLAN_HASH_SIZE = 32, PLAN_MAX_DEPTH = 32 };

struct plan {
    _Atomic size_t references;
    struct pattern *top;
    struct map uses;               // `name` or `name@range`, as written in any of the patterns → pattern
    char hash[PLAN_HASH_SIZE + 1]; // hexadecimal, of all that plan_print() writes
    bool has_channels;             // any of the patterns has
};

// Finds the highest version of `name` in `range`: a borrowed reference. Otherwise it fails with a message
// that lists the versions that exist.
typedef struct pattern *plan_finder(void *context, const char *name, const char *range, struct error *err);

// Fails with ERR_INVALID_PATTERN for a sub-pattern that is not found and for a cycle. Nesting past
// PLAN_MAX_DEPTH is left to the engine.
struct plan *plan_new(struct pattern *top, plan_finder *find, void *context, struct error *err);
struct plan *plan_hold(struct plan *plan);
void plan_release(struct plan *plan);

static inline void plan_cleanup(struct plan **plan)
{
    plan_release(*plan);
}

// The stored form: the texts, their language version and which use means which. Any thread.
void plan_print(struct buffer *out, const struct plan *plan);
struct plan *plan_load(const char *bytes, size_t size, struct error *err);
