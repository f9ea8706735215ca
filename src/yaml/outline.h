// The parts of a YAML text in their order, each with its place. Private to this folder.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum part_kind { PART_SCALAR, PART_LIST, PART_MAPPING, PART_ALIAS };

// What a scalar's tag or quotes make it. Without either, its spelling decides.
enum scalar_type { SCALAR_PLAIN, SCALAR_TEXT, SCALAR_INTEGER, SCALAR_FRACTION, SCALAR_BOOLEAN, SCALAR_NULL };

// A list's items, or a mapping's keys and values in turn, follow it.
struct part {
    enum part_kind kind;
    enum scalar_type type;
    size_t line, column;
    size_t end;        // the index of the first part that is not inside this one
    size_t text, size; // a scalar's, in the outline's `texts`
    size_t target;     // the index of what an alias stands for
    struct extent {
        size_t values, bytes, depth;
    } extent; // with aliases expanded
};

struct outline {
    VECTOR(struct part) parts; // the first is the root; none for an empty text
    struct buffer texts;
};

enum { OUTLINE_MAX_VALUES = 1000000, OUTLINE_MAX_BYTES = 32 << 20 };

// Reads UTF-8 without a byte order mark. Fails after adding one located problem.
bool outline_read(struct outline *outline, const char *text, size_t size, struct error *err);
void outline_cleanup(struct outline *outline);

// The part at an index or, for an alias, what it stands for.
static inline const struct part *outline_part(const struct outline *outline, size_t index)
{
    const struct part *part = &outline->parts.items[index];
    return part->kind == PART_ALIAS ? &outline->parts.items[part->target] : part;
}

static inline size_t outline_first_child(const struct outline *outline, const struct part *part)
{
    return (size_t)(part - outline->parts.items) + 1;
}

static inline size_t outline_next(const struct outline *outline, size_t index)
{
    return outline->parts.items[index].end;
}

static inline const char *outline_text(const struct outline *outline, const struct part *scalar)
{
    return outline->texts.data + scalar->text;
}

static inline bool outline_is_merge_key(const struct outline *outline, const struct part *key)
{
    return key->kind == PART_SCALAR && key->type == SCALAR_PLAIN &&
           strcmp(outline_text(outline, key), "<<") == 0;
}
