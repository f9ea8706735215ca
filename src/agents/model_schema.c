// Writes the schema of a model's answer. A provider refuses the whole request over one keyword it lacks.
#include "agents/model_schema.h"

#include "agents/protocol.h"
#include "base/text.h"
#include "json/print.h"

// Well within what providers accept.
enum { DEEPEST = 8, MOST_PARTS = 250, MOST_UNIONS = 16 };

#define NO_LIST                                                                                              \
    "{\"type\":\"string\"},{\"type\":\"number\"},{\"type\":\"boolean\"},{\"type\":\"null\"},{\"type\":"      \
    "\"object\"}"

struct printer {
    struct buffer *out;
    const json_t *definitions;
    size_t parts, unions;
};

static bool print_schema(struct printer *printer, const json_t *schema, size_t depth);

static const char *literal_type(const json_t *value)
{
    if (json_is_string(value))
        return "string";
    if (json_is_number(value))
        return "number";
    return json_is_boolean(value) ? "boolean" : NULL;
}

// `choices` is a list, or else `only` is the one value.
static bool print_literals(struct printer *printer, const json_t *choices, const json_t *only)
{
    const char *type = literal_type(only ?: json_array_get(choices, 0));
    json_print_text(json_member(printer->out, "type"), type);
    buffer_add_char(json_member(printer->out, "enum"), '[');
    size_t count = only ? 1 : json_array_size(choices);
    for (size_t i = 0; i < count; i++) {
        const json_t *choice = only ?: json_array_get(choices, i);
        if (!text_equal(literal_type(choice), type) || ++printer->parts > MOST_PARTS)
            return false;
        json_print(json_item(printer->out), choice);
    }
    buffer_add_char(printer->out, ']');
    return type != NULL;
}

static bool print_fields(struct printer *printer, const json_t *schema, size_t depth)
{
    json_t *fields = json_object_get(schema, "properties");
    const json_t *required = json_object_get(schema, "required");
    const json_t *others = json_object_get(schema, "additionalProperties");
    size_t count = json_object_size(fields);
    if (!count || count != json_array_size(required) || (others && !json_is_false(others)))
        return false;
    AUTO(map) struct map named = {0};
    for (size_t i = 0; i < count; i++)
        map_put(&named, json_string_value(json_array_get(required, i)), printer);

    struct buffer *out = printer->out;
    buffer_add_char(json_member(out, "properties"), '{');
    const char *name = NULL;
    json_t *field = NULL;
    json_object_foreach(fields, name, field) {
        json_print_text(out, name);
        buffer_add_char(out, ':');
        if (!map_get(&named, name) || !print_schema(printer, field, depth + 1))
            return false;
        buffer_add_char(out, --count ? ',' : '}');
    }
    json_print(json_member(out, "required"), required);
    buffer_add_text(json_member(out, "additionalProperties"), "false");
    return true;
}

static bool print_type(struct printer *printer, const json_t *schema, const char *type, size_t depth)
{
    json_print_text(json_member(printer->out, "type"), type);
    if (text_equal(type, "object"))
        return print_fields(printer, schema, depth);
    if (!text_equal(type, "array"))
        return type != NULL;
    json_member(printer->out, "items");
    return !json_object_get(schema, "prefixItems") &&
           print_schema(printer, json_object_get(schema, "items"), depth + 1);
}

// Each alternative is a schema, or the name of one of this schema's types.
static bool print_union(struct printer *printer, const json_t *schema, const json_t *alternatives,
                        size_t depth)
{
    struct buffer *out = printer->out;
    buffer_add_char(json_member(out, "anyOf"), '[');
    for (size_t i = 0; i < json_array_size(alternatives); i++) {
        const json_t *alternative = json_array_get(alternatives, i);
        json_item(out);
        if (json_is_string(alternative)) {
            buffer_add_char(out, '{');
            if (!print_type(printer, schema, json_string_value(alternative), depth))
                return false;
            buffer_add_char(out, '}');
        } else if (!print_schema(printer, alternative, depth + 1)) {
            return false;
        }
    }
    buffer_add_char(out, ']');
    return ++printer->unions <= MOST_UNIONS;
}

static bool print_keywords(struct printer *printer, const json_t *schema, size_t depth)
{
    const json_t *choices = json_object_get(schema, "enum");
    const json_t *only = json_object_get(schema, "const");
    const json_t *type = json_object_get(schema, "type");
    const json_t *alternatives = json_object_get(schema, "anyOf") ?: json_object_get(schema, "oneOf");
    if (choices || only)
        return print_literals(printer, choices, only);
    if (alternatives)
        return !type && print_union(printer, schema, alternatives, depth);
    if (json_is_array(type))
        return print_union(printer, schema, type, depth);
    return print_type(printer, schema, json_string_value(type), depth);
}

static bool print_schema(struct printer *printer, const json_t *schema, size_t depth)
{
    static const char prefix[] = "#/$defs/";
    if (depth > DEEPEST || ++printer->parts > MOST_PARTS || json_object_get(schema, "allOf"))
        return false;
    const char *reference = text_at(schema, "$ref");
    if (reference) {
        return text_starts_with(reference, prefix) && !json_object_get(schema, "properties") &&
               print_schema(printer, json_object_get(printer->definitions, reference + strlen(prefix)),
                            depth + 1);
    }
    buffer_add_char(printer->out, '{');
    if (!print_keywords(printer, schema, depth))
        return false;
    if (text_at(schema, "description"))
        json_print(json_member(printer->out, "description"), json_object_get(schema, "description"));
    buffer_add_char(printer->out, '}');
    return true;
}

static void open_answer(struct buffer *out, const char *reasons_key)
{
    buffer_add_text(out, "{\"type\":\"object\",\"properties\":{");
    json_print_text(out, reasons_key);
    buffer_add_text(out, ":{\"type\":\"string\"},\"result\":");
}

static void close_answer(struct buffer *out, const char *reasons_key)
{
    buffer_add_text(out, ",\"confidence\":{\"type\":\"number\"}},\"required\":[");
    json_print_text(out, reasons_key);
    buffer_add_text(out, ",\"result\",\"confidence\"],\"additionalProperties\":false}");
}

bool model_schema_print_strict(struct buffer *out, const char *reasons_key, const json_t *result)
{
    if (!result)
        return false;
    size_t start = out->size;
    struct printer printer = {.out = out, .definitions = json_object_get(result, "$defs")};
    open_answer(out, reasons_key);
    if (!print_schema(&printer, result, 1)) {
        buffer_truncate(out, start);
        return false;
    }
    close_answer(out, reasons_key);
    return true;
}

// Not with a reference, which would point to the wrong place from inside the answer, or with a list that has
// no `items`, which OpenAI's SDK refuses.
static bool can_be_embedded(json_t *part)
{
    if (text_at(part, "$ref") ||
        (text_equal(text_at(part, "type"), "array") && !json_object_get(part, "items")))
        return false;
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(part, key, member) {
        if (!can_be_embedded(member))
            return false;
    }
    for (size_t i = 0; i < json_array_size(part); i++) {
        if (!can_be_embedded(json_array_get(part, i)))
            return false;
    }
    return true;
}

void model_schema_print_loose(struct buffer *out, const char *reasons_key, json_t *result)
{
    // llama.cpp takes the schema {} to mean an object, so the types are spelt out.
    static const char any[] =
        "{\"anyOf\":[" NO_LIST ",{\"type\":\"array\",\"items\":{\"anyOf\":[" NO_LIST "]}}]}";
    open_answer(out, reasons_key);
    if (json_object_size(result) && can_be_embedded(result))
        json_print(out, result);
    else
        buffer_add_text(out, any);
    close_answer(out, reasons_key);
}
