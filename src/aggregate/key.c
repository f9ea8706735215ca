// Writes the key under which answers are grouped: JSON in one form for all values that count as equal.
#include "aggregate/key.h"

#include "base/text.h"
#include "json/print.h"

#include <math.h>
#include <sodium.h>

static void add_value(struct key *key, const struct aggregation *rule, const json_t *value);

static void add_folded(struct buffer *out, const json_t *text)
{
    size_t start = out->size;
    buffer_add_char(out, '"');
    text_fold(out, json_string_value(text), json_string_length(text));
    for (size_t at = start + 1; at < out->size; at++) {
        if ((unsigned char)out->data[at] < ' ' || out->data[at] == '"' || out->data[at] == '\\') {
            size_t size = out->size - start - 1;
            AUTO(text) char *folded = text_copy_sized(out->data + start + 1, size);
            buffer_truncate(out, start);
            json_print_string(out, folded, size);
            return;
        }
    }
    buffer_add_char(out, '"');
}

// A path's tolerance also holds for the numbers inside it, unless they have their own.
static double tolerance_at(const json_t *tolerance, const struct buffer *path)
{
    if (!json_is_object(tolerance))
        return json_number_value(tolerance);
    for (size_t size = path->size; size; size--) {
        bool whole_names = size == path->size || path->data[size] == '.';
        const json_t *found = whole_names ? json_object_getn(tolerance, path->data, size) : NULL;
        if (found)
            return json_number_value(found);
    }
    return 0;
}

static void add_number(struct key *key, const struct aggregation *rule, const json_t *number)
{
    double value = json_number_value(number);
    double tolerance = tolerance_at(rule->tolerance, &key->path);
    if (tolerance > 0) {
        VECTOR_PUSH(&key->loose, (struct loose_number){value, tolerance});
        buffer_add_char(&key->text, '~');
    } else if (json_is_integer(number)) {
        buffer_add_integer(&key->text, json_integer_value(number));
    } else if (trunc(value) == value && value >= -0x1p63 && value < 0x1p63) {
        buffer_add_integer(&key->text, (int64_t)value);
    } else {
        buffer_printf(&key->text, "%.17g", value);
    }
}

static void add_list(struct key *key, const struct aggregation *rule, const json_t *list)
{
    buffer_add_char(&key->text, '[');
    for (size_t i = 0, size = key->path.size; i < json_array_size(list); i++) {
        if (json_is_object(rule->tolerance))
            buffer_printf(&key->path, "%s%zu", size ? "." : "", i);
        json_item(&key->text);
        add_value(key, rule, json_array_get(list, i));
        buffer_truncate(&key->path, size);
    }
    buffer_add_char(&key->text, ']');
}

struct member {
    const char *name;
    json_t *value;
};

static int compare_members(const void *left, const void *right)
{
    return strcmp(((const struct member *)left)->name, ((const struct member *)right)->name);
}

static void add_object(struct key *key, const struct aggregation *rule, const json_t *object)
{
    struct member few[16];
    size_t count = json_object_size(object);
    AUTO(memory) struct member *many = count > COUNT(few) ? memory_zeroed(count, sizeof *many) : NULL;
    struct member *members = many ? many : few;
    struct member member = {0};
    count = 0;
    json_object_foreach((json_t *)object, member.name, member.value)
        if (!json_is_null(member.value))
            members[count++] = member;
    qsort(members, count, sizeof *members, compare_members);

    buffer_add_char(&key->text, '{');
    for (size_t i = 0, size = key->path.size; i < count; i++) {
        if (json_is_object(rule->tolerance))
            buffer_printf(&key->path, "%s%s", size ? "." : "", members[i].name);
        buffer_add_text(&key->text, i ? "," : "");
        json_print_text(&key->text, members[i].name);
        buffer_add_char(&key->text, ':');
        add_value(key, rule, members[i].value);
        buffer_truncate(&key->path, size);
    }
    buffer_add_char(&key->text, '}');
}

static void add_value(struct key *key, const struct aggregation *rule, const json_t *value)
{
    if (json_is_string(value) && !rule->exact)
        add_folded(&key->text, value);
    else if (json_is_number(value))
        add_number(key, rule, value);
    else if (json_is_array(value))
        add_list(key, rule, value);
    else if (json_is_object(value))
        add_object(key, rule, value);
    else
        json_print(&key->text, value);
}

void key_add(struct key *key, const struct aggregation *rule, const json_t *part, const char *path)
{
    buffer_truncate(&key->path, 0);
    if (json_is_object(rule->tolerance))
        buffer_add_text(&key->path, path);
    add_value(key, rule, part);
}

void key_reset(struct key *key)
{
    buffer_truncate(&key->text, 0);
    key->loose.count = 0;
}

void key_cleanup(struct key *key)
{
    buffer_cleanup(&key->text);
    buffer_cleanup(&key->path);
    VECTOR_FREE(&key->loose);
}

void key_shorten(struct buffer *text, size_t start)
{
    enum { LONGEST = 128 };
    unsigned char digest[crypto_generichash_BYTES_MIN];
    char hex[2 * sizeof digest + 1];
    if (text->size - start <= LONGEST)
        return;
    crypto_generichash(digest, sizeof digest, (const unsigned char *)text->data + start, text->size - start,
                       NULL, 0);
    buffer_truncate(text, start);
    buffer_printf(text, "#%s", sodium_bin2hex(hex, sizeof hex, digest, sizeof digest));
}

json_t *aggregation_vote(const struct aggregation *rule, json_t *result)
{
    return rule->field ? json_at_path(result, rule->field) : result;
}

void aggregation_key(const struct aggregation *rule, const json_t *vote, struct buffer *out)
{
    AUTO(key) struct key key = {.text = *out};
    key_add(&key, rule, vote, "");
    key_shorten(&key.text, out->size);
    *out = key.text;
    key.text = (struct buffer){0};
}
