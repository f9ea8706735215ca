// JSON Schema, with type names as a short form. A compiled schema is immutable and suits any thread.
#pragma once

#include "json/value.h"

struct schema;

// Both fail after adding problems, without lines, to `err`; paths start from `source`.
struct schema *schema_compile(json_t *source, struct error *err);
// A pattern's `input`: a mapping from field names to their schemas.
struct schema *schema_compile_input(json_t *fields, struct error *err);
void schema_free(struct schema *schema);

// The same schema in standard JSON Schema 2020-12, for agents and clients. A borrowed reference.
json_t *schema_json(const struct schema *schema);

// Adds a problem for each fault, with its path in `value`, and sets no code. `err` may be NULL.
bool schema_check(const struct schema *schema, const json_t *value, struct error *err);

// For an input schema: takes a bare value as the one required field, fills in defaults and checks the
// outcome, of which it returns a new reference. `value` is not changed. Fails with ERR_INVALID_INPUT.
json_t *schema_accept_input(const struct schema *schema, json_t *value, struct error *err);
