// The patterns by name and version.
#pragma once

#include "pattern/plan.h"

// In the order of precedence.
enum source { SOURCE_FILE, SOURCE_API, SOURCES };

// At least one source has it.
struct version {
    struct pattern *from[SOURCES];
};

// A zeroed one is empty.
struct versions {
    struct map names; // → the versions of that name
    struct map plans; // a pattern's address → its plan, until anything changes
};

// `name@version` without the version's build, which does not tell two versions apart. Released with free().
char *version_key(const char *name, const char *version);

// The pattern that runs use.
static inline struct pattern *version_pattern(const struct version *version)
{
    return version->from[SOURCE_FILE] ? version->from[SOURCE_FILE] : version->from[SOURCE_API];
}

static inline const char *version_source(const struct version *version)
{
    return version->from[SOURCE_FILE] ? "file" : "api";
}

// Holds the pattern, in place of any from that source with its name and version.
void versions_add(struct versions *versions, enum source source, struct pattern *pattern);
// For a pattern that was added.
void versions_remove(struct versions *versions, enum source source, const struct pattern *pattern);

// By a complete version. NULL if there is none; else good until the next change.
const struct version *versions_get(const struct versions *versions, const char *name, const char *version);
// Fails with ERR_NOT_FOUND for `wanted`, a version or range, listing the versions that exist.
bool versions_not_found(const struct versions *versions, const char *name, const char *wanted,
                        struct error *err);

// As catalog_find(), catalog_plan() and catalog_list().
struct pattern *versions_find(const struct versions *versions, const char *name, const char *range,
                              struct error *err);
struct plan *versions_plan(struct versions *versions, const char *name, const char *range,
                           const json_t *visible, struct error *err);
json_t *versions_list(const struct versions *versions);

void versions_cleanup(struct versions *versions);
