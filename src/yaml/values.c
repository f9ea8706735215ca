// Builds the value that an outline stands for, by YAML 1.2's core schema.
#include "yaml/values.h"

#include "base/text.h"

#include <errno.h>
#include <math.h>

#define DIGITS "0123456789"

struct builder {
    const struct outline *outline;
    json_t **built; // by index, for aliases to share
    struct buffer path;
    struct error *err;
    bool failed;
};

// Returns null, so that building can go on to find the other faults.
static json_t *fault(struct builder *builder, size_t index, const char *format, ...) PRINTF(3, 4);
static json_t *fault(struct builder *builder, size_t index, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(text) char *message = text_vformat(format, arguments);
    va_end(arguments);
    const struct part *part = &builder->outline->parts.items[index];
    error_add_problem(builder->err, buffer_text(&builder->path), part->line, part->column, "%s", message);
    builder->failed = true;
    return json_null();
}

static bool is_one_of(const char *text, const char *first, const char *second, const char *third)
{
    return !strcmp(text, first) || !strcmp(text, second) || !strcmp(text, third);
}

static bool is_run_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

static const char *skip_sign(const char *text)
{
    return text + (*text == '-' || *text == '+');
}

// 0 for what is no integer.
static int integer_base(const char *text)
{
    if (text_starts_with(text, "0x"))
        return is_run_of(text + 2, DIGITS "abcdefABCDEF") ? 16 : 0;
    if (text_starts_with(text, "0o"))
        return is_run_of(text + 2, "01234567") ? 8 : 0;
    return is_run_of(skip_sign(text), DIGITS) ? 10 : 0;
}

static bool is_fraction(const char *text)
{
    const char *at = skip_sign(text);
    if (is_one_of(at, ".inf", ".Inf", ".INF") || is_one_of(text, ".nan", ".NaN", ".NAN"))
        return true;
    size_t whole = strspn(at, DIGITS);
    at += whole;
    size_t decimals = *at == '.' ? strspn(++at, DIGITS) : 0;
    at += decimals;
    return whole + decimals && (!*at || ((*at == 'e' || *at == 'E') && is_run_of(skip_sign(at + 1), DIGITS)));
}

static enum scalar_type type_by_spelling(const char *text)
{
    if (*text && !strchr("~nNtTfF+-." DIGITS, *text))
        return SCALAR_TEXT;
    if (!*text || !strcmp(text, "~") || is_one_of(text, "null", "Null", "NULL"))
        return SCALAR_NULL;
    if (is_one_of(text, "true", "True", "TRUE") || is_one_of(text, "false", "False", "FALSE"))
        return SCALAR_BOOLEAN;
    if (integer_base(text))
        return SCALAR_INTEGER;
    return is_fraction(text) ? SCALAR_FRACTION : SCALAR_TEXT;
}

static json_t *build_number(struct builder *builder, size_t index, const char *text, enum scalar_type type)
{
    errno = 0;
    if (type == SCALAR_INTEGER) {
        int base = integer_base(text);
        json_int_t integer = strtoll(base == 10 ? text : text + 2, NULL, base);
        if (!errno)
            return json_integer(integer);
        return fault(builder, index, "the integer %.60s is too big for 64 bits; quote it to make it text",
                     text);
    }
    char *end = NULL;
    double number = strtod(text, &end);
    if (!*end && isfinite(number) && (!errno || number != 0))
        return json_real(number);
    return fault(builder, index, "the number %.60s can't be held in JSON; quote it to make it text", text);
}

static json_t *build_scalar(struct builder *builder, size_t index, const struct part *part)
{
    const char *text = outline_text(builder->outline, part);
    enum scalar_type type = part->type == SCALAR_TEXT ? SCALAR_TEXT : type_by_spelling(text);
    if (part->type == SCALAR_FRACTION && integer_base(text) == 10)
        type = SCALAR_FRACTION;
    if (part->type != SCALAR_PLAIN && part->type != type)
        return fault(builder, index, "the value is not of the type that its tag gives");
    switch (type) {
    case SCALAR_NULL:
        return json_null();
    case SCALAR_BOOLEAN:
        return json_boolean(*text == 't' || *text == 'T');
    case SCALAR_INTEGER:
    case SCALAR_FRACTION:
        return build_number(builder, index, text, type);
    default:
        return memory_check(json_stringn_nocheck(text, part->size));
    }
}

static json_t *build(struct builder *builder, size_t index);

static json_t *build_list(struct builder *builder, size_t index, const struct part *part)
{
    json_t *list = json_array();
    size_t path_size = builder->path.size;
    for (size_t item = index + 1; item < part->end; item = outline_next(builder->outline, item)) {
        json_pointer_add_index(&builder->path, json_array_size(list));
        json_array_append(list, build(builder, item));
        buffer_truncate(&builder->path, path_size);
    }
    return list;
}

// The members that `<<` brings; of a list of mappings, the earlier wins.
static json_t *build_merged(struct builder *builder, size_t index)
{
    json_t *source = build(builder, index);
    json_t *merged = json_object();
    for (size_t i = 0; i < (json_is_array(source) ? json_array_size(source) : 1); i++)
        if (json_object_update_missing(merged, json_is_array(source) ? json_array_get(source, i) : source))
            fault(builder, index, "<< takes a mapping or a list of mappings");
    return merged;
}

static void build_member(struct builder *builder, size_t index, json_t *own, json_t **merged)
{
    const struct part *key = outline_part(builder->outline, index);
    size_t value = outline_next(builder->outline, index);
    if (key->kind != PART_SCALAR) {
        fault(builder, index, "a key must be text; a value that starts with {{ needs quotes around it");
        return;
    }
    const char *name = outline_text(builder->outline, key);
    bool merges = outline_is_merge_key(builder->outline, key);
    json_pointer_add(&builder->path, name);
    if (strlen(name) != key->size)
        fault(builder, index, "a key can't hold the character U+0000");
    else if (merges ? *merged != NULL : json_object_get(own, name) != NULL)
        fault(builder, index, "duplicate key '%s'", name);
    else if (merges)
        *merged = build_merged(builder, value);
    else
        json_object_set_nocheck(own, name, build(builder, value));
}

static json_t *build_mapping(struct builder *builder, size_t index, const struct part *part)
{
    const struct outline *outline = builder->outline;
    AUTO(json) json_t *own = json_object();
    json_t *merged = NULL;
    size_t path_size = builder->path.size;
    for (size_t key = index + 1; key < part->end; key = outline_next(outline, outline_next(outline, key))) {
        build_member(builder, key, own, &merged);
        buffer_truncate(&builder->path, path_size);
    }
    if (!merged)
        return STEAL(own);
    json_object_update(merged, own);
    return merged;
}

// A borrowed reference.
static json_t *build(struct builder *builder, size_t index)
{
    const struct part *part = &builder->outline->parts.items[index];
    if (part->kind == PART_ALIAS)
        return build(builder, part->target);
    if (!builder->built[index])
        builder->built[index] = part->kind == PART_SCALAR ? build_scalar(builder, index, part)
                                : part->kind == PART_LIST ? build_list(builder, index, part)
                                                          : build_mapping(builder, index, part);
    return builder->built[index];
}

json_t *values_build(const struct outline *outline, struct error *err)
{
    if (!outline->parts.count)
        return json_null();
    struct builder builder = {outline, memory_zeroed(outline->parts.count, sizeof(json_t *)), .err = err};
    json_t *root = build(&builder, 0);
    json_t *value = builder.failed ? NULL : json_incref(root);
    for (size_t i = 0; i < outline->parts.count; i++)
        json_decref(builder.built[i]);
    free(builder.built);
    buffer_cleanup(&builder.path);
    return value;
}
