// Small readers and checks that many parts of a pattern need.
#include "pattern/loader.h"

#include "semver/semver.h"

enum { LONGEST_NAME = 128 };

static bool table_has(const struct table *table, const char *key)
{
    for (size_t i = 0; i < table->count; i++)
        if (text_equal(table->fields[i].key, key))
            return true;
    return false;
}

bool loader_read(const struct loader *loader, const struct node *node, const struct table *table,
                 void *target)
{
    if (fields_read(node, table->fields, table->count, target))
        return true;
    if (!json_is_object(node->value))
        names_excuse(loader->names, node->value);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(node->value, key, value)
        if (!table_has(table, key))
            names_excuse(loader->names, value);
    return false;
}

bool loader_meant(const struct node *node, const char *key)
{
    if (json_object_get(node->value, key))
        return true;
    const char *written = NULL;
    json_t *value = NULL;
    json_object_foreach(node->value, written, value) {
        struct suggestion suggestion = {.word = written};
        suggestion_offer(&suggestion, key);
        if (suggestion.best)
            return true;
    }
    return false;
}

int loader_choice(const struct node *node, const char *key, int usual)
{
    return (node->value && !json_is_object(node->value)) || loader_meant(node, key) ? UNSURE : usual;
}

void loader_refuse(const struct node *node, const char *key, const char *reason)
{
    struct node member = node_member(node, key);
    if (member.value)
        node_key_problem(&member, "'%s' %s", key, reason);
}

bool loader_list(const struct node *node, const char *item)
{
    if (!node->value)
        return false;
    if (!json_is_array(node->value))
        return node_problem(node, "must be a list of %ss, not %s", item, json_kind(node->value));
    return json_array_size(node->value) || node_problem(node, "must hold at least one %s", item);
}

bool loader_check_name(const struct node *node, const char *name)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return (size && size <= LONGEST_NAME && !name[size]) ||
           node_problem(node, "a name is 1 to %d ASCII letters, digits, '-' and '_'", LONGEST_NAME);
}

bool field_name(const struct node *node, const struct field *field, void *slot)
{
    if (!field_text(node, field, slot))
        return false;
    if (loader_check_name(node, *(char **)slot))
        return true;
    free(STEAL(*(char **)slot));
    return false;
}

bool field_schema(const struct node *node, UNUSED const struct field *field, void *slot)
{
    AUTO(error) struct error found = {0};
    *(struct schema **)slot = schema_compile(node->value, &found);
    return *(struct schema **)slot || node_adopt_problems(node, &found);
}

const char *const fail_or_continue[] = {"fail", "continue", NULL};

bool field_continues(const struct node *node, const struct field *field, void *slot)
{
    int chosen = 0;
    bool fine = field_choice(node, field, &chosen);
    *(bool *)slot = chosen;
    return fine;
}

char *loader_use(const struct loader *loader, const struct node *node)
{
    AUTO(text) char *use = NULL;
    if (!node->value || !field_text(node, NULL, &use))
        return NULL;
    const char *range = strchr(use, '@');
    AUTO(text) char *name = text_copy_sized(use, strcspn(use, "@"));
    if (!loader_check_name(node, name))
        return NULL;
    if (range && (!range[1] || !semver_range_valid(range + 1))) {
        node_problem(node, "'%s' is not a version range, such as 2.1.0, 2.x or ^2.1.0", range + 1);
        return NULL;
    }
    if (set_add(&loader->reading->uses, use))
        VECTOR_PUSH(&loader->pattern->uses, json_string_value(node->value));
    return STEAL(use);
}
