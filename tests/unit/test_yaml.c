// YAML and JSON documents, the places of their problems, and tables of keys.
#include "unit.h"

#include "base/text.h"
#include "yaml/fields.h"

static void assert_reads(const char *text, const char *expected)
{
    AUTO(error) struct error err = {0};
    AUTO(document) struct document *document = document_parse(text, strlen(text), &err);
    ck_assert_msg(document, "%s", err.message);
    assert_json(document_root(document, &err).value, expected);
}

static void assert_problem(const struct error *err, size_t index, const char *expected)
{
    ck_assert_uint_gt(err->problems.count, index);
    const struct problem *problem = &err->problems.items[index];
    AUTO(text)
    char *found =
        text_format("%zu:%zu %s %s", problem->line, problem->column, problem->path, problem->message);
    assert_contains(found, expected);
}

static void assert_refused(const char *text, const char *expected)
{
    AUTO(error) struct error err = {0};
    ck_assert_ptr_null(document_parse(text, strlen(text), &err));
    ck_assert_int_eq(err.code, ERR_INVALID_PATTERN);
    ck_assert_uint_eq(err.problems.count, 1);
    assert_problem(&err, 0, expected);
}

START_TEST(test_scalars_follow_the_core_schema)
{
    assert_reads("[True, FALSE, yes, no, on, ~, Null, 'true', tRue]",
                 "[true, false, 'yes', 'no', 'on', null, null, 'true', 'tRue']");
    assert_reads("[010, -3, +4, 0x1f, 0o17, 1_000, 0b1, 1:30, 2027-01-02]",
                 "[10, -3, 4, 31, 15, '1_000', '0b1', '1:30', '2027-01-02']");
    assert_reads("[1., .5, -1e3, 1e, ., 1.0.0, inf, nan]",
                 "[1, 0.5, -1000, '1e', '.', '1.0.0', 'inf', 'nan']");
    assert_reads("[!!str 1, !!int '2', !!float 3]", "['1', 2, 3]");
    assert_reads("1: a\ntrue: b\nc:\n", "{'1': 'a', 'true': 'b', 'c': null}");
}

START_TEST(test_anchors_and_merges)
{
    assert_reads("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: {'<<': *b}",
                 "{'a': {'x': 1, 'y': 1}, 'b': {'y': 2, 'z': 2}, 'c': {'x': 3, 'y': 1, 'z': 2},"
                 " 'd': {'<<': {'y': 2, 'z': 2}}}");
    assert_reads("&k a: *k", "{'a': 'a'}");
}

START_TEST(test_files_as_people_save_them)
{
    assert_reads("\ufeff# note\r\na: |\r\n  x\r\n  y\r\n\r\n", "{'a': 'x\\ny\\n'}");
    assert_reads("%YAML 1.2\n---\na: 1\n...\n---\n", "{'a': 1}");
    assert_reads("# nothing\n", "null");
    assert_reads("\ufeff\t{\n\t\"a\": \"\\ud83d\\ude00\xc2\x85\"}", "{'a': '\\ud83d\\ude00\\u0085'}");
}

START_TEST(test_faults_are_named_and_placed)
{
    static const char *const cases[][2] = {
        {"a:\n  b: 1\n  b: 2", "3:3 /a/b duplicate key 'b'"},
        {"{\"a\": 1, \"a\": 2}", "1:10 /a duplicate key"},
        {"a: 1\n---\nb: 2", "3:1  a second document"},
        {"a: [9223372036854775808]", "1:5 /a/0 the integer 9223372036854775808"},
        {"a: -.inf", "the number -.inf"},
        {"a: .NaN", "the number .NaN"},
        {"a: 1e999", "the number 1e999"},
        {"a: *b", "1:4  the alias *b has no anchor"},
        {"a: &a [*a]", "inside its own anchor"},
        {"<<: 1", "<< takes a mapping"},
        {"if: ! $done", "quote text that starts with '!'"},
        {"a: {{ $x }}", "needs quotes"},
        {"a: !!int x", "its tag"},
        {"\"a\\0\": 1", "U+0000"},
        {"a:\n\tb: 1", "2:1  invalid YAML: indent with spaces"},
        {"a: b: c", "1:5  invalid YAML"},
        {"a: 1\nb: caf\xe9 au lait", "must be UTF-8"},
        {"\t{\"a\": \"\\ud83d\\ude00\",\n\t\"b\" 1}", "2:6  invalid JSON"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

START_TEST(test_size_is_capped)
{
    AUTO(buffer) struct buffer wide = {0};
    AUTO(buffer) struct buffer deep = {0};
    AUTO(buffer) struct buffer brackets = {0};
    buffer_add_text(&wide, "- &a0 x\n");
    buffer_add_text(&deep, "- &a0 x\n");
    for (int i = 0; i < 200; i++) {
        buffer_printf(&wide, "- &a%d [*a%d, *a%d]\n", i + 1, i, i);
        buffer_printf(&deep, "- &a%d [*a%d]\n", i + 1, i);
        buffer_add_char(&brackets, '[');
    }
    assert_refused(wide.data, "aliases expanded");
    assert_refused(deep.data, "nested more than 128 deep");
    assert_refused(brackets.data, "nested more than 128 deep");
}

START_TEST(test_places)
{
    static const char *const cases[][4] = {
        {"base: &b\n  k/1: [0, 1.10]\nx:\n  <<: *b\n", "2:12 /x/k~11/1 bad", "2:3 /x/k~11 key",
         "4:3 /x/y absent"},
        {"{\"\\ud83d\\ude00\\\"\": 1,\n\t\"x\":{\"é\":0,\"k\\/1\": [0, 1.10]}}", "2:25 /x/k~11/1 bad",
         "2:13 /x/k~11 key", "2:6 /x/y absent"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(error) struct error err = {0};
        AUTO(error) struct error inner = {0};
        AUTO(document) struct document *document = document_parse(cases[i][0], strlen(cases[i][0]), &err);
        struct node root = document_root(document, &err);
        struct node x = node_member(&root, "x");
        struct node list = node_member(&x, "k/1");
        struct node number = node_item(&list, 1);
        struct node absent = node_member(&x, "y");
        error_add_problem(&inner, "/k~11/1", 0, 0, "bad");
        node_adopt_problems(&x, &inner);
        node_key_problem(&list, "key");
        node_problem(&absent, "absent");
        for (size_t j = 0; j < 3; j++)
            assert_problem(&err, j, cases[i][j + 1]);
        ck_assert_str_eq(node_spelling(&number), "1.10");
    }
}

struct sample {
    char *name;
    int64_t count, wait;
    double share;
    bool on;
    int mode;
    json_t *tags;
};

static bool read_sample(const char *text, struct sample *sample, struct error *err)
{
    static const char *const modes[] = {"slow", "fast", NULL};
    static const struct field fields[] = {
        {"name", field_text, offsetof(struct sample, name), .required = true},
        {"count", field_integer, offsetof(struct sample, count), .min = 1},
        {"wait", field_duration, offsetof(struct sample, wait), .max = 60000},
        {"share", field_number, offsetof(struct sample, share), .max = 1},
        {"on", field_boolean, .offset = offsetof(struct sample, on)},
        {"mode", field_choice, offsetof(struct sample, mode), .choices = modes},
        {"tags", field_texts, .offset = offsetof(struct sample, tags)},
    };
    AUTO(document) struct document *document = document_parse(text, strlen(text), err);
    struct node root = document_root(document, err);
    return fields_read(&root, fields, COUNT(fields), sample);
}

START_TEST(test_fields_are_stored)
{
    struct sample sample = {.share = 0.5};
    ck_assert(
        read_sample("{name: a, count: 2.0, wait: 1.5s, on: true, mode: fast, tags: [x]}", &sample, NULL));
    ck_assert_str_eq(sample.name, "a");
    ck_assert(sample.count == 2 && sample.wait == 1500 && sample.on && sample.mode == 1 &&
              sample.share == 0.5);
    assert_json(sample.tags, "['x']");
    free(sample.name);
    json_decref(sample.tags);
}

START_TEST(test_fields_report_every_problem_once)
{
    static const char *const expected[] = {
        "1:1 /nmae unknown key 'nmae'; did you mean 'name'?",
        "/count must be at least 1",
        "/wait must be at most 1m",
        "/share must be from 0 to 1",
        "/on must be true or false",
        "/mode must be slow or fast; did you mean 'fast'?",
        "7:8 /tags/0 must be text",
    };
    AUTO(error) struct error err = {0};
    struct sample sample = {0};
    ck_assert(
        !read_sample("nmae: a\ncount: 0\nwait: 2m\nshare: 2\non: yes\nmode: fst\ntags: [1]", &sample, &err));
    document_sort_problems(&err);
    ck_assert_uint_eq(err.problems.count, COUNT(expected));
    for (size_t i = 0; i < COUNT(expected); i++)
        assert_problem(&err, i, expected[i]);
}

UNIT_MAIN("yaml", test_scalars_follow_the_core_schema, test_anchors_and_merges,
          test_files_as_people_save_them, test_faults_are_named_and_placed, test_size_is_capped, test_places,
          test_fields_are_stored, test_fields_report_every_problem_once)
