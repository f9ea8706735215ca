// Builds the value that an outline stands for. Private to this folder.
#pragma once

#include "yaml/outline.h"
#include "json/value.h"

// Fails after adding a located problem for each fault.
json_t *values_build(const struct outline *outline, struct error *err);
