// Reads one schema object, keyword by keyword, into a node and into its standard form.
#include "base/text.h"
#include "schema/node.h"

static const struct {
    const char *name;
    unsigned types;
} type_names[] = {
    {"string", TYPE_STRING}, {"number", TYPE_NUMBER}, {"integer", TYPE_INTEGER}, {"boolean", TYPE_BOOLEAN},
    {"array", TYPE_ARRAY},   {"object", TYPE_OBJECT}, {"null", TYPE_NULL},       {"any", TYPE_ANY},
};

// One keyword of one schema object. `member` is where in the node its row of the table puts it.
struct reading {
    struct compiler *compiler;
    struct node *node;
    json_t *value;
    void *member;
};

static json_t *expected(const struct reading *reading, const char *what)
{
    return compiler_fail(reading->compiler, "must be %s, not %s", what, json_kind(reading->value));
}

static void refuse_word(struct compiler *compiler, const char *what, const struct suggestion *suggestion,
                        const char *otherwise)
{
    if (suggestion->best)
        compiler_fail(compiler, "unknown %s `%s`; did you mean `%s`?", what, suggestion->word,
                      suggestion->best);
    else
        compiler_fail(compiler, "unknown %s `%s`%s", what, suggestion->word, otherwise);
}

// Adds the named type to the node, and its name to `names` unless it is there.
static void add_type(struct compiler *compiler, struct node *node, const json_t *name, json_t *names)
{
    // YAML reads a bare `null` as the value.
    struct suggestion suggestion = {.word = json_is_null(name) ? "null" : json_string_value(name)};
    if (!suggestion.word) {
        compiler_fail(compiler, "must be a type name, not %s", json_kind(name));
        return;
    }
    for (size_t i = 0; i < COUNT(type_names); i++) {
        if (text_equal(type_names[i].name, suggestion.word)) {
            if (type_names[i].types & ~node->types)
                json_array_append_new(names, json_string(suggestion.word));
            node->types |= type_names[i].types;
            return;
        }
        suggestion_offer(&suggestion, type_names[i].name);
    }
    refuse_word(compiler, "type", &suggestion,
                "; the types are string, number, integer, boolean, array, object, null and any");
}

static json_t *read_type(const struct reading *reading)
{
    AUTO(json) json_t *names = json_array();
    bool several = json_is_array(reading->value);
    reading->node->types = 0;
    if (several && !json_array_size(reading->value))
        return compiler_fail(reading->compiler, "must name at least one type");
    for (size_t i = 0; i < json_array_size(reading->value); i++)
        add_type(reading->compiler, reading->node, json_array_get(reading->value, i), names);
    if (!several)
        add_type(reading->compiler, reading->node, reading->value, names);
    if (reading->node->types == TYPE_ANY)
        return NULL;
    return json_incref(several ? names : json_array_get(names, 0));
}

static json_t *read_value(const struct reading *reading)
{
    return json_incref(*(json_t **)reading->member = reading->value);
}

static json_t *read_number(const struct reading *reading)
{
    return json_is_number(reading->value) ? read_value(reading) : expected(reading, "a number");
}

static json_t *read_divisor(const struct reading *reading)
{
    if (json_number_value(reading->value) <= 0)
        return compiler_fail(reading->compiler, "must be a number above 0");
    return read_value(reading);
}

static json_t *read_count(const struct reading *reading)
{
    double count = json_number_value(reading->value);
    if (value_type(reading->value) != TYPE_INTEGER || count < 0)
        return compiler_fail(reading->compiler, "must be a whole number, 0 or more");
    *(size_t *)reading->member = count < (double)SIZE_MAX ? (size_t)count : SIZE_MAX;
    return json_incref(reading->value);
}

static json_t *note_text(const struct reading *reading)
{
    return json_is_string(reading->value) ? json_incref(reading->value) : expected(reading, "text");
}

static json_t *note_flag(const struct reading *reading)
{
    return json_is_boolean(reading->value) ? reading->value : expected(reading, "true or false");
}

static json_t *note_list(const struct reading *reading)
{
    return json_is_array(reading->value) ? json_incref(reading->value) : expected(reading, "a list");
}

static json_t *note_anything(const struct reading *reading)
{
    return json_incref(reading->value);
}

// The standard allows `$schema` only at the root of a document.
static json_t *note_dialect(const struct reading *reading)
{
    AUTO(json) json_t *text = note_text(reading);
    return *reading->node->path ? NULL : STEAL(text);
}

static json_t *read_unique(const struct reading *reading)
{
    reading->node->unique = json_is_true(reading->value);
    return note_flag(reading);
}

static json_t *read_format(const struct reading *reading)
{
    reading->node->format = format_find(json_string_value(reading->value));
    return note_text(reading);
}

static json_t *read_pattern(const struct reading *reading)
{
    if (!json_is_string(reading->value))
        return expected(reading, "text");
    AUTO(error) struct error why = {0};
    reading->node->regex =
        regex_compile(json_string_value(reading->value), json_string_length(reading->value), &why);
    return reading->node->regex ? read_value(reading) : compiler_fail(reading->compiler, "%s", why.message);
}

static json_t *read_enum(const struct reading *reading)
{
    struct node *node = reading->node;
    node->choices = reading->value;
    if (json_array_size(node->choices) <= FEW_VALUES)
        return note_list(reading);
    AUTO(buffer) struct buffer identity = {0};
    size_t i = 0;
    json_t *choice = NULL;
    json_array_foreach(node->choices, i, choice) {
        if (json_is_string(choice)) {
            map_put_bytes(&node->text_choices, json_string_value(choice), json_string_length(choice), choice);
            continue;
        }
        buffer_truncate(&identity, 0);
        json_identity(&identity, choice);
        map_put_bytes(&node->other_choices, identity.data, identity.size, choice);
    }
    return note_list(reading);
}

static json_t *read_reference(const struct reading *reading)
{
    if (!json_is_string(reading->value))
        return expected(reading, "text");
    reading->node->fills = true;
    return references_add(reading->compiler, reading->node, reading->value);
}

static json_t *read_child(const struct reading *reading, json_t *source, bool field, struct node **child)
{
    json_t *standard = compiler_read(reading->compiler, source, field, child);
    reading->node->fills |= (*child)->fills || (field && (*child)->default_value);
    return standard;
}

static json_t *read_schema(const struct reading *reading)
{
    return read_child(reading, reading->value, false, reading->member);
}

static json_t *read_items(const struct reading *reading)
{
    if (json_is_array(reading->value))
        return compiler_fail(reading->compiler,
                             "must be one schema; a list of them belongs in `prefixItems`");
    return read_schema(reading);
}

static json_t *read_schemas(const struct reading *reading)
{
    struct buffer *path = &reading->compiler->path;
    if (!json_array_size(reading->value))
        return compiler_fail(reading->compiler, "must be a list of one or more schemas");
    json_t *standard = json_array();
    for (size_t i = 0, size = path->size; i < json_array_size(reading->value); i++) {
        struct node *child = NULL;
        json_pointer_add_index(path, i);
        json_array_append_new(standard,
                              read_child(reading, json_array_get(reading->value, i), false, &child));
        VECTOR_PUSH((node_list *)reading->member, child);
        buffer_truncate(path, size);
    }
    return standard;
}

static json_t *read_named_schemas(const struct reading *reading, bool fields)
{
    if (!json_is_object(reading->value))
        return expected(reading, "a mapping from names to schemas");
    struct buffer *path = &reading->compiler->path;
    size_t size = path->size;
    json_t *standard = json_object();
    const char *name = NULL;
    json_t *source = NULL;
    json_object_foreach(reading->value, name, source) {
        struct node *child = NULL;
        json_pointer_add(path, name);
        json_object_set_new(standard, name, read_child(reading, source, fields, &child));
        if (fields)
            map_put(&reading->node->property_map, name, child);
        buffer_truncate(path, size);
    }
    return standard;
}

static json_t *read_properties(const struct reading *reading)
{
    reading->node->properties = reading->value;
    return read_named_schemas(reading, true);
}

static json_t *read_definitions(const struct reading *reading)
{
    return read_named_schemas(reading, false);
}

// Only checks the form: gather_required() makes the list, once the properties are known.
static json_t *read_required(const struct reading *reading)
{
    bool names = json_is_array(reading->value);
    for (size_t i = 0; names && i < json_array_size(reading->value); i++)
        names = json_is_string(json_array_get(reading->value, i));
    if (!names && !json_is_boolean(reading->value))
        compiler_fail(reading->compiler, "must be a list of field names, or true or false on a field");
    return NULL;
}

#define IN(member) offsetof(struct node, member)

// A reader returns the keyword's standard value, or NULL to leave it out.
static const struct keyword {
    const char *name;
    json_t *(*read)(const struct reading *reading);
    size_t member;
} keywords[] = {
    {"type", read_type, 0},
    {"enum", read_enum, 0},
    {"const", read_value, IN(constant)},
    {"properties", read_properties, 0},
    {"required", read_required, 0},
    {"additionalProperties", read_schema, IN(additional)},
    {"propertyNames", read_schema, IN(names)},
    {"minProperties", read_count, IN(property_count.least)},
    {"maxProperties", read_count, IN(property_count.most)},
    {"items", read_items, IN(items)},
    {"prefixItems", read_schemas, IN(prefix_items)},
    {"minItems", read_count, IN(item_count.least)},
    {"maxItems", read_count, IN(item_count.most)},
    {"uniqueItems", read_unique, 0},
    {"minLength", read_count, IN(length.least)},
    {"maxLength", read_count, IN(length.most)},
    {"pattern", read_pattern, IN(pattern)},
    {"format", read_format, 0},
    {"minimum", read_number, IN(minimum)},
    {"maximum", read_number, IN(maximum)},
    {"exclusiveMinimum", read_number, IN(above)},
    {"exclusiveMaximum", read_number, IN(below)},
    {"multipleOf", read_divisor, IN(multiple_of)},
    {"anyOf", read_schemas, IN(any_of)},
    {"oneOf", read_schemas, IN(one_of)},
    {"allOf", read_schemas, IN(all_of)},
    {"not", read_schema, IN(negated)},
    {"$defs", read_definitions, 0},
    {"$ref", read_reference, 0},
    {"default", read_value, IN(default_value)},
    {"title", note_text, 0},
    {"description", note_text, 0},
    {"examples", note_list, 0},
    {"deprecated", note_flag, 0},
    {"readOnly", note_flag, 0},
    {"discriminator", note_anything, 0},
    {"$schema", note_dialect, 0},
};

// What to say of a keyword from the rest of JSON Schema, an older draft or OpenAPI; NULL for any other word.
static const char *advice_on(const char *name)
{
    static const char *const others[] = {"$anchor",
                                         "$comment",
                                         "$dynamicAnchor",
                                         "$dynamicRef",
                                         "$id",
                                         "additionalItems",
                                         "contains",
                                         "contentEncoding",
                                         "contentMediaType",
                                         "contentSchema",
                                         "dependencies",
                                         "dependentRequired",
                                         "dependentSchemas",
                                         "else",
                                         "if",
                                         "maxContains",
                                         "minContains",
                                         "patternProperties",
                                         "then",
                                         "unevaluatedItems",
                                         "unevaluatedProperties",
                                         "writeOnly",
                                         NULL};
    return text_equal(name, "definitions") ? "; write `$defs`, here and in each `$ref`"
           : text_equal(name, "nullable")  ? "; add `null` to the type, as in `type: [string, null]`"
           : text_is_among(name, others)   ? ""
                                           : NULL;
}

static json_t *read_keyword(struct compiler *compiler, struct node *node, const char *name, json_t *value)
{
    for (const struct keyword *keyword = keywords; keyword < keywords + COUNT(keywords); keyword++)
        if (text_equal(keyword->name, name))
            return keyword->read(&(struct reading){compiler, node, value, (char *)node + keyword->member});
    struct suggestion suggestion = {.word = name};
    for (size_t i = 0; i < COUNT(keywords); i++)
        suggestion_offer(&suggestion, keywords[i].name);
    struct error *err = compiler->err;
    size_t before = err ? err->problems.count : 0;
    if (advice_on(name))
        compiler_fail(compiler, "the schema keyword `%s` is not supported%s", name, advice_on(name));
    else
        refuse_word(compiler, "schema keyword", &suggestion,
                    "; an object's fields belong under `properties`");
    if (err && err->problems.count > before)
        err->problems.items[before].at_key = true;
    return NULL;
}

// Joins the `required` list with the properties that say `required: true`.
static void gather_required(struct compiler *compiler, struct node *node, const json_t *listed)
{
    AUTO(map) struct map seen = {0};
    AUTO(json) json_t *required = json_array();
    size_t i = 0;
    const char *name = NULL;
    json_t *item = NULL;
    json_array_foreach(listed, i, item)
        if (json_is_string(item) && !map_put(&seen, json_string_value(item), item))
            json_array_append(required, item);
    json_object_foreach(node->properties, name, item) {
        const json_t *flag = json_object_get(item, "required");
        if (json_is_true(flag) && !map_get(&seen, name))
            json_array_append_new(required, json_string(name));
        if (json_is_false(flag) && map_get(&seen, name))
            compiler_fail(compiler, "`%s` is listed in `required`, but says `required: false`", name);
    }
    node->required = json_array_size(required) ? STEAL(required) : NULL;
}

json_t *compiler_read(struct compiler *compiler, json_t *source, bool field, struct node **node)
{
    *node = compiler_add_node(compiler);
    if (json_is_boolean(source)) {
        (*node)->types = json_is_true(source) ? TYPE_ANY : 0;
        return source;
    }
    json_t *standard = json_object();
    if (json_is_string(source) || json_is_null(source))
        json_object_set_new(standard, "type", read_type(&(struct reading){compiler, *node, source, NULL}));
    else if (!json_is_object(source))
        compiler_fail(compiler, "a schema is a type name, true, false or a mapping, not %s",
                      json_kind(source));

    size_t size = compiler->path.size;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(source, name, value) {
        json_pointer_add(&compiler->path, name);
        if (!field && json_is_boolean(value) && text_equal(name, "required"))
            compiler_fail(compiler, "only a field can be required or not; here `required` lists field names");
        json_object_set_new(standard, name, read_keyword(compiler, *node, name, value));
        buffer_truncate(&compiler->path, size);
    }
    gather_required(compiler, *node, json_object_get(source, "required"));
    json_object_set(standard, "required", (*node)->required);
    compiler->schema->has_defaults |= field && (*node)->default_value;
    return standard;
}
