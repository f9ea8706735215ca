// Reads a mapping into a struct, by a table of its keys.
#pragma once

#include "yaml/document.h"

struct field;
// Checks a value that is present and stores it in `slot`. Returns false after adding a problem.
typedef bool field_reader(const struct node *node, const struct field *field, void *slot);

struct field {
    const char *key;
    field_reader *read; // NULL: the key is known, and the caller reads it
    size_t offset;      // of the slot in the struct
    bool required;
    double min, max;            // for numbers and durations; a `max` of 0 means none
    const char *const *choices; // ended by NULL
    const char *help;           // for a table that is also published as a JSON Schema: its `description`,
    const char *schema;         // and JSON with the keywords that the members above don't give
};

// Reports every problem: not a mapping, unknown keys (with a close known one), missing keys, bad values.
// Slots of absent keys stay as they are. Returns whether there was none; an absent node has none.
bool fields_read(const struct node *node, const struct field *fields, size_t count, void *target);

field_reader field_text;     // char *, owned by the struct; not empty, and without NUL
field_reader field_boolean;  // bool
field_reader field_integer;  // int64_t
field_reader field_number;   // double
field_reader field_duration; // int64_t, in milliseconds
field_reader field_choice;   // an enum: the index in `choices`
field_reader field_texts;    // json_t *, a new reference to a list of texts
field_reader field_json;     // json_t *, a new reference to any value
