// Fuzzes schemas. The input is a schema on one line, and then a value.
#include "fuzz.h"

#include "agents/model_schema.h"
#include "schema/schema.h"

static void require_model_forms(json_t *standard)
{
    AUTO(buffer) struct buffer both = {0};
    buffer_add_char(&both, '[');
    model_schema_print_loose(&both, "reasoning", standard);
    buffer_add_char(&both, ',');
    if (!model_schema_print_strict(&both, "reasoning", standard))
        buffer_add_text(&both, "null");
    buffer_add_char(&both, ']');
    AUTO(json) json_t *parsed = json_loadb(both.data, both.size, JSON_ALLOW_NUL, NULL);
    REQUIRE(parsed);
}

static void try_schema(json_t *source, json_t *value)
{
    AUTO(error) struct error err = {0};
    struct schema *schema = schema_compile(source, &err);
    bool holds = schema && schema_check(schema, value, &err);
    if (!holds)
        require_explained(&err);
    if (!schema)
        return;
    REQUIRE(holds == schema_check(schema, value, NULL));
    require_printable(schema_json(schema));
    require_model_forms(schema_json(schema));
    schema_free(schema);
}

static void try_input(json_t *fields, json_t *value)
{
    AUTO(error) struct error err = {0};
    AUTO(json) json_t *before = json_deep_copy(value);
    struct schema *schema = schema_compile_input(fields, &err);
    AUTO(json) json_t *accepted = schema ? schema_accept_input(schema, value, &err) : NULL;
    if (accepted)
        require_printable(accepted);
    else
        require_explained(&err);
    REQUIRE(json_equal(value, before));
    schema_free(schema);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *start = (const char *)data;
    AUTO(json) json_t *source = json_parse(start, fuzz_line(&data, &size), FUZZ_MAX_VALUES, NULL);
    AUTO(json) json_t *value = json_parse((const char *)data, size, FUZZ_MAX_VALUES, NULL) ?: json_null();
    if (source) {
        try_schema(source, value);
        try_input(source, value);
    }
    return 0;
}
