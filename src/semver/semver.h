// Semantic versions and npm's ranges.
#pragma once

#include "base/error.h"

// The full form of a version (`1.10` gives `1.10.0`), released with free(); NULL if it is none.
char *semver_complete(const char *text);
// Orders two complete versions by precedence: below, at or above 0.
int semver_compare(const char *left, const char *right);

// `latest` is a range too, and means `*`.
bool semver_range_valid(const char *range);
bool semver_satisfies(const char *version, const char *range);
