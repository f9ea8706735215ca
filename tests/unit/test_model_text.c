// Reading models' text and event streams, and the schemas that models are held to.
#include "agents/model_schema.h"
#include "agents/model_text.h"
#include "agents/sse.h"
#include "base/text.h"
#include "unit.h"
#include "json/print.h"

// The value as JSON, or the error.
static char *reading_of(const char *text, size_t size)
{
    AUTO(error) struct error err = {0};
    AUTO(memory) char *exact = memory_copy(text, MAX(size, 1)); // so that a read past the end is seen
    AUTO(json) json_t *value = model_text_read(exact, size, 1000, &err);
    struct buffer out = {0};
    if (value)
        json_print(&out, value);
    else
        buffer_add_text(&out, err.message);
    return buffer_take(&out);
}

START_TEST(test_what_is_read)
{
    static const char yes[] = "{\"result\":\"yes\"}";
    static const char broken[] = "the reply is broken JSON";
    static const char *const cases[][2] = {
        {"\ufeff{\"result\": \"yes\"}\r\n", yes},
        {"```JSON\r\n{\"result\": \"yes\"}\r\n```", yes},
        {"```{\"result\": \"yes\"}```", yes},
        {"```json\n{\"result\": \"yes\"}", yes},
        {"{\"result\": \"yes\"} I hope that helps.", yes},
        {"A { brace, a \" quote, then {\"result\": \"yes\"}", yes},
        {"The form is {\"result\": ...}, so: {\"result\": \"yes\"}", yes},
        {"First {\"result\": \"no\"}, but really {\"result\": \"yes\"}", yes},
        {"[1] says so: {\"result\": \"yes\"}", yes},
        {"<think>perhaps {\"result\": \"n</think>{\"result\": \"yes\"}", yes},
        {"{\"result\": \"no\"}</think>\n```json\n{\"result\": \"yes\"}\n```", yes},
        {"So: {\"result\": \"</think>\"}.", "{\"result\":\"</think>\"}"},
        {"Use {\"a\": b} there.", "\"Use {\\\"a\\\": b} there.\""},
        {"```c\nint a;\n```", "\"```c\\nint a;\\n```\""},
        {" \n\u00a0", "the reply is empty"},
        {"<think>Hm.</think> ", "the reply is empty"},
        {"<think>I say {\"result\": \"no\"}", "the reply has nothing but thinking"},
        {"Here: {\"result\": \"ye", broken},
        {"Here: {'result': 'yes'}", broken},
        {"{\"result\": \"no\"} Or rather {\"result\": \"ye", broken},
        {"{\"reasoning\": \"a </think> b\", \"result\": \"ye", broken},
        {"{\"answer\": {\"result\": 1}", broken},
        {"[{\"result\": 1}, ", broken},
        {"```json\n{\"label\": \"sp", broken},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(text) char *read = reading_of(cases[i][0], strlen(cases[i][0]));
        ck_assert_msg(text_starts_with(read, cases[i][1]), "%s gave %s", cases[i][0], read);
    }
}
END_TEST

static void add_noise(struct buffer *out, uint64_t *state)
{
    static const char *const bits[] = {"{", "}",  "[",        "]",       "\"",          "\\", "```", "\n",
                                       "é", "\r", "</think>", "<think>", "\"result\":", " ",  "1",   "data:"};
    for (uint64_t count = unit_random(state, 12); count; count--)
        buffer_add_text(out, bits[unit_random(state, COUNT(bits))]);
}

START_TEST(test_any_text_comes_through_and_no_part_of_an_answer_does)
{
    static const char *const wrappings[][2] = {
        {"", ""}, {"```json\n", "\n```"}, {"<think>{\"a\": 1} or?</think>", ""}, {"Here: ", " Done."}};
    uint64_t state = 1;
    for (size_t round = 0; round < 1000; round++) {
        AUTO(buffer) struct buffer noise = {0};
        add_noise(&noise, &state);
        free(reading_of(buffer_text(&noise), noise.size));

        AUTO(buffer) struct buffer answer = {0};
        buffer_add_text(&answer, "{\"result\":");
        json_print_text(&answer, buffer_text(&noise));
        buffer_add_char(&answer, '}');
        const char *const *wrapping = wrappings[round % COUNT(wrappings)];
        AUTO(text) char *text = text_format("%s%s%s", wrapping[0], answer.data, wrapping[1]);
        AUTO(text) char *read = reading_of(text, strlen(text));
        ck_assert_str_eq(read, answer.data);
        AUTO(text) char *cut = reading_of(text, strlen(wrapping[0]) + answer.size - 1);
        ck_assert_msg(text_starts_with(cut, "the reply is"), "part of %s gave %s", text, cut);
    }
}
END_TEST

START_TEST(test_a_megabyte_of_open_brackets)
{
    AUTO(buffer) struct buffer text = {0};
    buffer_add_text(&text, "So ");
    while (text.size < 1 << 20)
        buffer_add_text(&text, "{\"result\":</think>");
    AUTO(text) char *read = reading_of(text.data, text.size);
    assert_contains(read, "broken JSON");
}
END_TEST

static char *events_in(const char *stream)
{
    AUTO(memory) char *exact = memory_copy(stream, MAX(strlen(stream), 1));
    AUTO(sse_reader) struct sse_reader reader = {.at = exact, .left = strlen(stream)};
    struct buffer out = {0};
    while (sse_next(&reader))
        buffer_printf(&out, "<%s>", reader.data.data);
    buffer_printf(&out, "%.*s,%d", (int)reader.id_size, reader.id ?: "", (int)reader.retry);
    return buffer_take(&out);
}

START_TEST(test_event_streams)
{
    static const char *const cases[][2] = {
        {"event: message\ndata: a\n\n", "<a>,0"},
        {"\ufeffdata:a\r\ndata\r\ndata:  b\r\n\r\ndata: c\r\r", "<a\n\n b><c>,0"},
        {": comment\n\nevent: other\ndata: a\n\ndata: b\n\n", "<b>,0"},
        {"id: 1\nretry: 50\ndata: \n\n", "1,50"},
        {"id: 1\ndata: a\n\nretry: 5s\nid: 2\ndata: cut off\n", "<a>1,0"},
        {"retry: 99999999999999999999999\n", ",86400000"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(text) char *events = events_in(cases[i][0]);
        ck_assert_str_eq(events, cases[i][1]);
    }
    uint64_t state = 1;
    for (size_t round = 0; round < 1000; round++) {
        AUTO(buffer) struct buffer stream = {0};
        add_noise(&stream, &state);
        buffer_add_text(&stream, "\r\n\ndata: last\n\n");
        add_noise(&stream, &state);
        AUTO(text) char *events = events_in(stream.data);
        assert_contains(events, "<last>");
    }
}
END_TEST

START_TEST(test_strict_schemas)
{
    static const char *const cases[][2] = {
        {"{'enum': ['a', 'b'], 'description': 'd'}",
         "{'type': 'string', 'enum': ['a', 'b'], 'description': 'd'}"},
        {"{'type': 'integer', 'minimum': 1}", "{'type': 'integer'}"},
        {"{'type': ['array', 'null'], 'items': {'const': 1}, 'uniqueItems': true}",
         "{'anyOf': [{'type': 'array', 'items': {'type': 'number', 'enum': [1]}}, {'type': 'null'}]}"},
        {"{'type': 'object', 'properties': {'a': {'$ref': '#/$defs/a'}}, 'required': ['a'],"
         " '$defs': {'a': {'oneOf': [{'type': 'string'}]}}}",
         "{'type': 'object', 'properties': {'a': {'anyOf': [{'type': 'string'}]}}, 'required': ['a'],"
         " 'additionalProperties': false}"},
        {"{}", NULL},
        {"{'type': 'object'}", NULL},
        {"{'type': 'array'}", NULL},
        {"{'enum': ['a', 1]}", NULL},
        {"{'type': 'object', 'properties': {'a': {'type': 'string'}}}", NULL},
        {"{'type': 'object', 'properties': {'a': {'type': 'string'}}, 'required': ['b']}", NULL},
        {"{'$ref': '#/$defs/a', '$defs': {'a': {'type': 'array', 'items': {'$ref': '#/$defs/a'}}}}", NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(json) json_t *source = unit_json(cases[i][0]);
        AUTO(buffer) struct buffer out = {0};
        bool strict = model_schema_print_strict(&out, "reasoning", source);
        ck_assert_msg(strict == (cases[i][1] != NULL), "%s", cases[i][0]);
        if (!strict)
            model_schema_print_loose(&out, "reasoning", source);
        AUTO(json) json_t *answer = json_loads(out.data, 0, NULL);
        if (!strict && (!json_object_size(source) || strstr(cases[i][0], "array")))
            assert_json(json_at_path(answer, "properties.result.anyOf.0"), "{'type': 'string'}");
        else
            assert_json(json_at_path(answer, "properties.result"), cases[i][1] ?: cases[i][0]);
    }
}
END_TEST

UNIT_MAIN("model text", test_what_is_read, test_any_text_comes_through_and_no_part_of_an_answer_does,
          test_a_megabyte_of_open_brackets, test_event_streams, test_strict_schemas)
