// Writes the key under which answers are grouped: JSON in one form for all values that count as equal.
#pragma once

#include "aggregate/aggregation.h"

// A number that may differ from its counterpart in another answer. The key has `~` in its place.
struct loose_number {
    double value, tolerance;
};

struct key {
    struct buffer text;
    VECTOR(struct loose_number) loose;
    struct buffer path; // of the part being written, where the tolerance is by path
};

// Appends a part of an answer that is at the dotted `path`, "" for the whole. A NULL part counts as null.
void key_add(struct key *key, const struct aggregation *rule, const json_t *part, const char *path);
// Puts a digest in place of a long key that `text` has from `start` on, for a key that is to be stored.
void key_shorten(struct buffer *text, size_t start);
// Starts the next key in the same memory.
void key_reset(struct key *key);
void key_cleanup(struct key *key);
