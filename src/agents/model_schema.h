// The JSON Schema of {REASONS_KEY, result, confidence}, for a model's structured output.
#pragma once

#include "json/value.h"

// Appends it in the subset that providers enforce, which leaves out bounds, patterns and formats. `result` is
// standard JSON Schema, or NULL for any value. Returns false, appending nothing, if that subset can't express
// it: for an optional or unnamed field, a value of any type, a tuple or recursion.
bool model_schema_print_strict(struct buffer *out, const char *reasons_key, const json_t *result);
// Appends it for a provider that takes any schema as a hint.
void model_schema_print_loose(struct buffer *out, const char *reasons_key, json_t *result);
