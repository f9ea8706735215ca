// A YAML or JSON document as a jansson value, with the place of each part in its text.
#pragma once

#include "json/value.h"

struct document;

// Fails with ERR_INVALID_PATTERN and located problems. Safe on any thread.
struct document *document_parse(const char *text, size_t size, struct error *err);
void document_cleanup(struct document **document);

// A part of a value, and where to report what is wrong with it. Nodes live on the stack, own nothing, and
// must not outlive their parent. For plain JSON, start from (struct node){.value = value, .err = err}.
struct node {
    json_t *value; // NULL: absent
    struct error *err;
    struct document *document; // NULL: problems get a path but no line
    const struct node *parent;
    const char *key; // NULL in a list
    size_t index;
};

struct node document_root(struct document *document, struct error *err);
struct node node_member(const struct node *node, const char *key);
struct node node_item(const struct node *node, size_t index);

// Add a problem, located at the node's value (its parent's, if it is absent) or key, and return false.
bool node_problem(const struct node *node, const char *format, ...) PRINTF(2, 3);
bool node_key_problem(const struct node *node, const char *format, ...) PRINTF(2, 3);

// Adds the problems that were found in the node's value alone, whose paths start from it. Returns false.
bool node_adopt_problems(const struct node *node, const struct error *found);

// Appends the node's JSON Pointer.
void node_pointer(const struct node *node, struct buffer *out);

// A number as the document spells it, which tells 1.10 from 1.1. NULL where that is not known.
const char *node_spelling(const struct node *node);

// Puts the problems in the order of the text.
void document_sort_problems(struct error *err);
