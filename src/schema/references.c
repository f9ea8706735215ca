// Resolves `$ref`s, and bounds what they can make a check do.
#include "base/text.h"
#include "schema/node.h"

#include <ctype.h>

enum { MAX_HEIGHT = 32, MAX_REACH = 100000 };

json_t *references_add(struct compiler *compiler, struct node *from, const json_t *text)
{
    const char *fragment = json_string_value(text);
    if (!text_equal(fragment, "#") && !text_starts_with(fragment, "#/"))
        return compiler_fail(compiler, "must point into this schema, as `#` or `#/$defs/name` do");
    AUTO(buffer) struct buffer to = {0};
    buffer_add(&to, compiler->path.data, compiler->root_size);
    for (const char *at = fragment + 1; *at; at++) {
        char byte = *at;
        if (byte == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]) &&
            !text_starts_with(at, "%00")) {
            byte = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        buffer_add_char(&to, byte);
    }
    VECTOR_PUSH(&compiler->references, (struct reference){from, buffer_take(&to)});
    return json_sprintf("#%s%s", buffer_text(&compiler->base), fragment + 1);
}

static bool refuse(struct compiler *compiler, const struct node *node, const char *why)
{
    buffer_truncate(&compiler->path, 0);
    buffer_printf(&compiler->path, "%s%s", node->path, node->target ? "/$ref" : "");
    compiler_fail(compiler, "%s", why);
    return false;
}

static bool measure(struct compiler *compiler, struct node *node, size_t depth);

static bool measure_parts(struct compiler *compiler, struct node *const *parts, size_t count, size_t depth,
                          size_t *reach, size_t *height)
{
    for (size_t i = 0; i < count; i++) {
        if (!measure(compiler, parts[i], depth + 1))
            return false;
        *reach += parts[i]->reach;
        *height = MAX(*height, parts[i]->height + 1);
    }
    return true;
}

// Follows the keywords that apply further schemas to the same value. Those that step into the value end when
// it does. A node with a reach but no height yet is one of the callers.
static bool measure(struct compiler *compiler, struct node *node, size_t depth)
{
    static const char too_deep[] = "`$ref`, `allOf`, `anyOf`, `oneOf` and `not` nest more than 32 deep here";
    if (node->height)
        return true;
    if (node->reach)
        return refuse(compiler, node, "`$ref` leads back here without stepping into a field or an item");
    if (depth > MAX_HEIGHT)
        return refuse(compiler, node, too_deep);
    size_t reach = node->reach = 1;
    size_t height = 1;
    if (!measure_parts(compiler, &node->target, node->target != NULL, depth, &reach, &height) ||
        !measure_parts(compiler, &node->negated, node->negated != NULL, depth, &reach, &height) ||
        !measure_parts(compiler, node->all_of.items, node->all_of.count, depth, &reach, &height) ||
        !measure_parts(compiler, node->any_of.items, node->any_of.count, depth, &reach, &height) ||
        !measure_parts(compiler, node->one_of.items, node->one_of.count, depth, &reach, &height))
        return false;
    node->reach = reach;
    node->height = height;
    if (reach > MAX_REACH)
        return refuse(compiler, node, "this applies more than 100,000 schemas to one value");
    return height <= MAX_HEIGHT + 1 || refuse(compiler, node, too_deep);
}

void references_resolve(struct compiler *compiler)
{
    AUTO(map) struct map by_path = {0};
    if (compiler->references.count)
        VECTOR_EACH(node, &compiler->schema->nodes)
            if (!(*node)->nullable)
                map_put(&by_path, (*node)->path, *node);
    VECTOR_EACH(reference, &compiler->references) {
        if ((reference->from->target = map_get(&by_path, reference->to)))
            continue;
        buffer_truncate(&compiler->path, 0);
        buffer_printf(&compiler->path, "%s/$ref", reference->from->path);
        compiler_fail(compiler, "points to no schema; is its name under `$defs`?");
    }
    VECTOR_EACH(node, &compiler->schema->nodes)
        if (!measure(compiler, *node, 0))
            return;
}
