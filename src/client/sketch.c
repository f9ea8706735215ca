// The tree that a pattern is built in, and its text.
#include "client/sketch.h"

#include "client/scan.h"

#include <math.h>
#include <string.h>

enum { MAX_DEPTH = 128 };

struct convene_error *sketch_error(struct convene_step *part)
{
    return part->pattern->error.kind ? NULL : &part->pattern->error;
}

static struct convene_step *new_part(struct convene_pattern *pattern, const char *key, size_t size)
{
    struct convene_step *part = calloc(1, sizeof *part + size + 1);
    if (!part)
        return NULL;
    part->pattern = pattern;
    part->older = pattern->newest;
    memcpy(part->key, key, size);
    return pattern->newest = part;
}

static struct convene_step *add_part(struct convene_step *parent, const char *key, size_t size)
{
    struct convene_step *part = NULL;
    if (parent->depth == MAX_DEPTH) {
        fault_set(sketch_error(parent), CONVENE_BAD_ARGUMENT, "the pattern is nested over %d deep",
                  MAX_DEPTH);
    } else if (!(part = new_part(parent->pattern, key, size))) {
        fault_no_memory(sketch_error(parent));
    } else {
        part->depth = parent->depth + 1;
        *(parent->last ? &parent->last->next : &parent->first) = part;
        parent->last = part;
    }
    return part;
}

static bool check_kind(struct convene_step *part, enum sketch_kind kind)
{
    return part && (part->kind == kind ||
                    fault_set(sketch_error(part), CONVENE_BAD_ARGUMENT,
                              "'%s' has its value, so nothing can be put inside it", part->key));
}

static struct convene_step *find(struct convene_step *object, const char *key, size_t size)
{
    struct convene_step *member = object && object->kind == SKETCH_OBJECT ? object->first : NULL;
    while (member && (strncmp(member->key, key, size) != 0 || member->key[size]))
        member = member->next;
    return member;
}

struct convene_step *sketch_find(struct convene_step *object, const char *key)
{
    return find(object, key, strlen(key));
}

static struct convene_step *find_or_add(struct convene_step *object, const char *key, size_t size)
{
    if (!check_kind(object, SKETCH_OBJECT))
        return NULL;
    struct convene_step *member = find(object, key, size);
    return member ? member : add_part(object, key, size);
}

struct convene_step *sketch_member(struct convene_step *object, const char *key)
{
    if (object && !key)
        fault_set(sketch_error(object), CONVENE_BAD_ARGUMENT, "a name in '%s' is missing", object->key);
    return key ? find_or_add(object, key, strlen(key)) : NULL;
}

struct convene_step *sketch_at(struct convene_step *object, const char *path)
{
    for (const char *dot = NULL; path && (dot = strchr(path, '.')); path = dot + 1)
        object = find_or_add(object, path, (size_t)(dot - path));
    return sketch_member(object, path);
}

struct convene_step *sketch_append(struct convene_step *list)
{
    if (list && list->kind == SKETCH_OBJECT && !list->first)
        list->kind = SKETCH_LIST;
    return check_kind(list, SKETCH_LIST) ? add_part(list, "", 0) : NULL;
}

// What it held stays allocated, since the caller may still have one of those steps.
static struct draft *clear(struct convene_step *part, enum sketch_kind kind)
{
    part->kind = kind;
    part->first = part->last = NULL;
    draft_cleanup(&part->value);
    return &part->value;
}

void sketch_put_text(struct convene_step *part, const char *text)
{
    if (part && text)
        draft_add_quoted(clear(part, SKETCH_VALUE), text);
    else if (part)
        fault_set(sketch_error(part), CONVENE_BAD_ARGUMENT, "the value of '%s' is missing", part->key);
}

void sketch_put_json(struct convene_step *part, const char *json)
{
    if (part && fault_unless_json(sketch_error(part), part->key, json))
        draft_add_text(clear(part, SKETCH_VALUE), json);
}

void convene_step_set_text(struct convene_step *step, const char *path, const char *text)
{
    sketch_put_text(sketch_at(step, path), text);
}

void convene_step_set_json(struct convene_step *step, const char *path, const char *json)
{
    sketch_put_json(sketch_at(step, path), json);
}

void convene_step_set_number(struct convene_step *step, const char *path, double number)
{
    struct convene_step *part = sketch_at(step, path);
    if (part && isfinite(number))
        scan_print_number(clear(part, SKETCH_VALUE), number);
    else if (part)
        fault_set(sketch_error(part), CONVENE_BAD_ARGUMENT, "'%s' must be a finite number", path);
}

void convene_step_set_list(struct convene_step *step, const char *path, const char *const *texts)
{
    struct convene_step *list = sketch_at(step, path);
    if (list)
        clear(list, SKETCH_LIST);
    for (; texts && *texts; texts++)
        sketch_put_text(sketch_append(list), *texts);
}

struct convene_pattern *convene_pattern_new(const char *name, const char *version)
{
    struct convene_pattern *pattern = calloc(1, sizeof *pattern);
    if (!pattern || !(pattern->top = new_part(pattern, "", 0))) {
        free(pattern);
        return NULL;
    }
    convene_step_set_text(pattern->top, "name", name);
    convene_step_set_text(pattern->top, "version", version ? version : "1.0.0");
    return pattern;
}

void convene_pattern_free(struct convene_pattern *pattern)
{
    if (!pattern)
        return;
    while (pattern->newest) {
        struct convene_step *part = pattern->newest;
        pattern->newest = part->older;
        draft_cleanup(&part->value);
        free(part);
    }
    draft_cleanup(&pattern->json);
    free(pattern);
}

struct convene_step *convene_pattern_top(struct convene_pattern *pattern)
{
    return pattern ? pattern->top : NULL;
}

static void start_line(struct draft *out, int depth)
{
    draft_add_text(out, "\n");
    while (depth--)
        draft_add_text(out, "  ");
}

// One key a line: the daemon keeps this text for people to read, and its problems name lines.
static void print_part(struct draft *out, const struct convene_step *part)
{
    if (part->kind == SKETCH_VALUE) {
        out->failed |= part->value.failed;
        draft_add(out, part->value.data, part->value.size);
        return;
    }
    draft_add_text(out, part->kind == SKETCH_LIST ? "[" : "{");
    for (const struct convene_step *inner = part->first; inner; inner = inner->next) {
        start_line(out, inner->depth);
        if (part->kind == SKETCH_OBJECT) {
            draft_add_quoted(out, inner->key);
            draft_add_text(out, ": ");
        }
        print_part(out, inner);
        if (inner->next)
            draft_add_text(out, ",");
        else
            start_line(out, part->depth);
    }
    draft_add_text(out, part->kind == SKETCH_LIST ? "]" : "}");
}

const char *convene_pattern_json(struct convene_pattern *pattern, struct convene_error *error)
{
    if (pattern && pattern->error.kind) {
        fault_copy(error, &pattern->error);
        return NULL;
    }
    if (pattern) {
        draft_cleanup(&pattern->json);
        print_part(&pattern->json, pattern->top);
        draft_add_text(&pattern->json, "\n");
    }
    if (pattern && !pattern->json.failed)
        return pattern->json.data;
    fault_no_memory(error);
    return NULL;
}
