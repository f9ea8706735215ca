// The tree that a pattern is built in. Each function takes the NULL that a failed one returned; the failure
// stays in the pattern.
#pragma once

#include "client/draft.h"
#include "client/fault.h"

#include <convene/pattern.h>

enum sketch_kind { SKETCH_OBJECT, SKETCH_LIST, SKETCH_VALUE };

// Any part of the document. Those that are steps are handed to the caller.
struct convene_step {
    struct convene_pattern *pattern;
    struct convene_step *older; // in the pattern's list of all its parts
    struct convene_step *first, *last, *next;
    enum sketch_kind kind;
    int depth;
    struct draft value; // JSON
    char key[];
};

struct convene_pattern {
    struct convene_step *top, *newest;
    struct convene_error error; // the first
    struct draft json;
};

// Where to report a failure: NULL if there has been one already.
struct convene_error *sketch_error(struct convene_step *part);

// NULL if the object has no such member.
struct convene_step *sketch_find(struct convene_step *object, const char *key);
// These make what is not there yet, as an empty object.
struct convene_step *sketch_member(struct convene_step *object, const char *key);
struct convene_step *sketch_at(struct convene_step *object, const char *path);
// Appends an empty object to a list, which an empty object becomes.
struct convene_step *sketch_append(struct convene_step *list);

// Each of these replaces what the part held.
void sketch_put_text(struct convene_step *part, const char *text);
void sketch_put_json(struct convene_step *part, const char *json);
