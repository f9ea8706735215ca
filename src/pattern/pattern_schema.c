// Builds the JSON Schema of a pattern document from the tables that the loader reads it by.
#include "pattern/loader.h"

// The shapes that fields refer to and that no table describes.
static const char shapes[] =
    "{'duration': {'description': 'Milliseconds, or text such as 500ms, 30s, 5m, 2h or 7d.',"
    "              'type': ['string', 'number'], 'minimum': 0, 'pattern': '^[0-9.]+(ms|s|m|h|d)?$'},"
    " 'schema': {'description': 'A type name such as string, or JSON Schema.',"
    "            'anyOf': [{'$ref': '#/$defs/typeName'}, {'$ref': '#/$defs/keywords'},"
    "                      {'type': ['boolean', 'null']}]},"
    " 'typeName': {'type': 'string',"
    "              'enum': ['string', 'number', 'integer', 'boolean', 'array', 'object', 'null', 'any']},"
    // Only the commonest keywords are offered; the others are allowed too.
    " 'keywords': {'type': 'object', 'properties': {"
    "   'type': {'description': 'The kind of value, or a list of kinds.',"
    "            'anyOf': [{'$ref': '#/$defs/typeName'}, {'type': ['array', 'null']}]},"
    "   'description': {'description': 'What the value means.', 'type': 'string'},"
    "   'required': {'description': 'Whether this field is needed, or a list of the properties that are.',"
    "                'type': ['boolean', 'array']},"
    "   'default': {'description': 'Filled in when the input lacks this field.'},"
    "   'enum': {'description': 'The only values that are allowed.', 'type': 'array'},"
    "   'properties': {'description': 'The fields of an object, each with its schema.', 'type': 'object',"
    "                  'additionalProperties': {'$ref': '#/$defs/schema'}},"
    "   'items': {'description': 'The schema of each item of a list.', '$ref': '#/$defs/schema'},"
    "   'minimum': {'description': 'The lowest number.', 'type': 'number'},"
    "   'maximum': {'description': 'The highest number.', 'type': 'number'},"
    "   'minLength': {'description': 'The fewest characters.', 'type': 'integer'},"
    "   'maxLength': {'description': 'The most characters.', 'type': 'integer'},"
    "   'pattern': {'description': 'A regular expression that text must match.', 'type': 'string'}}},"
    " 'condition': {'description': 'An expression that gives true or false.', 'type': ['string', 'boolean']},"
    " 'texts': {'type': 'array', 'items': {'type': 'string'}},"
    " 'prompt': {'type': ['string', 'array'], 'minItems': 1,"
    "            'items': {'anyOf': [{'$ref': '#/$defs/message'}, {'type': 'string'}]}},"
    " 'steps': {'type': 'array', 'minItems': 1, 'items': {'$ref': '#/$defs/step'}},"
    " 'branch': {'type': 'array', 'items': {'$ref': '#/$defs/step'}}}";

// Keys that apply only where another key of their mapping has certain values; null stands for its absence.
// The loader has its own messages for these, and a test holds the two together.
static const struct condition {
    const struct table *table;
    const char *key, *selector, *values;
} conditions[] = {
    {&execution_table, "waitForAll", "strategy", "[null, 'parallel']"},
    {&execution_table, "certainty", "strategy", "['adaptive']"},
    {&execution_table, "steps", "strategy", "['sequential']"},
    {&aggregation_table, "method", "strategy", "['voting', 'merge', 'average']"},
    {&aggregation_table, "minVotes", "strategy", "['voting', 'consensus', 'merge', 'average']"},
    {&aggregation_table, "field", "strategy", "['voting', 'average']"},
    {&aggregation_table, "fields", "strategy", "['consensus', 'merge']"},
    {&aggregation_table, "match", "strategy", "['voting', 'consensus']"},
    {&aggregation_table, "judge", "strategy", "['voting', 'consensus']"},
    {&aggregation_table, "tieBreaker", "strategy", "['voting']"},
    {&aggregation_table, "threshold", "strategy", "['consensus']"},
    {&aggregation_table, "tolerance", "strategy", "['consensus']"},
    {&aggregation_table, "conflictResolution", "strategy", "['consensus']"},
    {&aggregation_table, "combine", "strategy", "['consensus']"},
    {&aggregation_table, "weights", "method", "['weighted']"},
    {&aggregation_table, "deduplicationKey", "method", "['union', 'intersection']"},
    {&validation_table, "maxRetries", "onFailure", "['retry']"},
    {&validation_table, "retryDelay", "onFailure", "['retry']"},
    {&validation_table, "fallback", "onFailure", "[null, 'retry', 'fallback']"},
    {&fallback_table, "value", "type", "['default']"},
    {&fallback_table, "pattern", "type", "['pattern']"},
    {&fallback_table, "to", "type", "['escalate']"},
    {&fallback_table, "timeout", "type", "['escalate']"},
    {&channel_table, "capacity", "mode", "[null, 'queue']"},
    {&fork_table, "merge", "mode", "[null, 'all', 'settle']"},
};

static json_t *parse_fragment(const char *text)
{
    AUTO(text) char *json = text_copy(text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return memory_check(json_loads(json, 0, NULL));
}

static const char *reader_fragment(field_reader *read)
{
    static const struct {
        field_reader *read;
        const char *schema;
    } readers[] = {
        {field_text, "{'type': 'string'}"},
        {field_name, "{'type': 'string', 'pattern': '^[A-Za-z0-9_-]+$'}"},
        {field_boolean, "{'type': 'boolean'}"},
        {field_integer, "{'type': 'integer'}"},
        {field_number, "{'type': 'number'}"},
        {field_duration, REFERENCE("duration")},
        {field_texts, REFERENCE("texts")},
        {field_schema, REFERENCE("schema")},
    };
    for (size_t i = 0; i < COUNT(readers); i++)
        if (readers[i].read == read)
            return readers[i].schema;
    return "{}";
}

static json_t *describe_field(const struct field *field)
{
    json_t *schema = parse_fragment(reader_fragment(field->read));
    json_object_set_new(schema, "description", json_string(field->help));
    if (field->schema)
        json_object_update_new(schema, parse_fragment(field->schema));
    if (field->read == field_integer || field->read == field_number) {
        json_object_set_new(schema, "minimum", json_from_double(field->min));
        if (field->max != 0)
            json_object_set_new(schema, "maximum", json_from_double(field->max));
    }
    if (!field->choices)
        return schema;
    json_t *choices = json_array();
    for (size_t i = 0; field->choices[i]; i++)
        json_array_append_new(choices, json_string(field->choices[i]));
    json_t *choice = json_pack("{s:s,s:o}", "type", "string", "enum", choices);
    if (text_equal(json_string_value(json_object_get(schema, "type")), "array"))
        json_object_set_new(schema, "items", choice);
    else
        json_object_update_new(schema, choice);
    return schema;
}

static json_t *describe_condition(const struct condition *condition)
{
    json_t *values = parse_fragment(condition->values);
    json_t *test = json_pack("{s:{s:{s:o}}}", "properties", condition->selector, "enum", values);
    if (json_is_null(json_array_get(values, 0)))
        json_array_remove(values, 0);
    else
        json_object_set_new(test, "required", json_pack("[s]", condition->selector));
    return json_pack("{s:o,s:{s:{s:b}}}", "if", test, "else", "properties", condition->key, false);
}

// NULL if the table's keys don't depend on each other.
static json_t *describe_conditions(const struct table *table)
{
    AUTO(json)
    json_t *rules = table == &aggregation_table ? aggregation_describe_methods()
                    : table == &step_table      ? step_describe_kinds()
                                                : json_array();
    for (size_t i = 0; i < COUNT(conditions); i++)
        if (conditions[i].table == table)
            json_array_append_new(rules, describe_condition(&conditions[i]));
    return json_array_size(rules) ? STEAL(rules) : NULL;
}

static json_t *describe_table(const struct table *table)
{
    json_t *properties = json_object();
    AUTO(json) json_t *required = json_array();
    for (const struct field *field = table->fields; field < table->fields + table->count; field++) {
        json_object_set_new(properties, field->key, describe_field(field));
        if (field->required)
            json_array_append_new(required, json_string(field->key));
    }
    return json_pack("{s:s,s:o,s:O*,s:b,s:o*}", "type", "object", "properties", properties, "required",
                     json_array_size(required) ? required : NULL, "additionalProperties", false, "allOf",
                     describe_conditions(table));
}

json_t *pattern_schema(void)
{
    static const struct table *const tables[] = {
        &agents_table, &execution_table, &aggregation_table, &judge_table,  &validation_table,
        &check_table,  &fallback_table,  &message_table,     &budget_table, &channel_table,
        &step_table,   &fork_table,      &for_each_table,    &loop_table,   &switch_table,
        &send_table,   &recv_table,      &try_recv_table,
    };
    json_t *definitions = parse_fragment(shapes);
    for (size_t i = 0; i < COUNT(tables); i++)
        json_object_set_new(definitions, tables[i]->name, describe_table(tables[i]));
    json_t *schema = json_pack("{s:s,s:s}", "$schema", "https://json-schema.org/draft/2020-12/schema",
                               "title", "convene pattern");
    json_object_update_new(schema, describe_table(&top_table));
    json_object_set_new(schema, "$defs", definitions);
    return schema;
}
