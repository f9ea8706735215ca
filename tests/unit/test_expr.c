// The expression language: values, faults and limits.
#include "unit.h"

#include "base/text.h"
#include "expr/expr.h"

static const char variables_text[] =
    "{'n': 7, 'zero': 0, 'largest': 9223372036854775807, 'text': 'hé😀', 'list': [3, 1, 2], 'n-1': 'dashed',"
    " 'people': [{'name': 'Ada', 'age': 36}, {'name': 'Bo', 'age': 9}], 'pair': {'x': 1, 'y': [1.0]},"
    " 'größe': {'length': 'long', '2nd': 2}, 'data': '{{ $n }}', 'item': 'outer', 'open': '('}";

// $step.confidence exists only as a field, as a step's does.
static json_t *look_up(void *variables, const char *name, const char *field)
{
    if (field)
        return text_equal(name, "step") && text_equal(field, "confidence") ? json_real(0.5) : NULL;
    return json_incref(json_object_get(variables, name));
}

static char *refuse_bad(UNUSED void *context, const char *name, const char *field)
{
    return text_starts_with(name, "bad") ? text_format("no $%s then %s", name, field ? field : "nothing")
                                         : NULL;
}

static struct expr *compile(const char *text, enum expr_mode mode, struct error *err)
{
    AUTO(json) json_t *source = json_string(text);
    return expr_compile(source, mode, refuse_bad, NULL, err);
}

static json_t *run_with(json_t *variables, const char *text, struct error *err)
{
    struct expr *expr = compile(text, EXPR_VALUE, err);
    ck_assert_msg(expr, "%s: %s", text, err->problems.items[0].message);
    json_t *value = expr_evaluate(expr, look_up, variables, err);
    expr_free(expr);
    return value;
}

static json_t *run(const char *text, struct error *err)
{
    AUTO(json) json_t *variables = unit_json(variables_text);
    return run_with(variables, text, err);
}

// Each case is a source, put between `open` and `close`, and its value.
static void assert_values(const char *open, const char *close, const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO(error) struct error err = {0};
        AUTO(text) char *text = text_format("%s%s%s", open, cases[i][0], close);
        AUTO(json) json_t *value = run(text, &err);
        ck_assert_msg(value, "%s", err.message);
        assert_json(value, cases[i][1]);
    }
}

START_TEST(test_operators)
{
    static const char *const cases[][2] = {
        {"[1 + 2 * 3, (1 + 2) * -3, 10 - 4 - 3, 1-1, $n -1, $n-$zero, --$n]", "[7, -9, 3, 0, 6, 7, 7]"},
        {"[$n / 2, $largest / 1, $largest - 1, 0.1 + 0.2, 1e3]",
         "[3.5, 9223372036854775807, 9223372036854775806, 0.30000000000000004, 1000]"},
        {"[-$n % 4, $n % -4, 5.5 % 2, -9223372036854775808 % -1]", "[-3, 3, 1.5, 0]"},
        {"['a' + \"b\", $list + [4], '' + '']", "['ab', [3, 1, 2, 4], '']"},
        {"[$none ?? 1 + 1, $zero ?? 5, $none ?? 1 < 2, false ?? 1, $n ?? 1 / $zero]",
         "[2, 0, true, false, 7]"},
        {"[1 < 2 == 3 >= 3, true || false && false, !($n <= 7)]", "[true, true, false]"},
        {"[false && 1 / 0 > 0, true || $none < 1]", "[false, true]"},
        {"['Z' < 'a', 'z' < 'é', 'a' < 'ab', '\\uffff' < '😀', $largest > 9223372036854775806]",
         "[true, true, true, true, true]"},
        {"$n > 9 ? 'big' : $n > 5 ? 'medium' : 'small'", "'medium'"},
        {"[$pair == {y: [1], x: 1.0}, $n != '7', [] == {}, $none == null]", "[true, true, false, true]"},
        {"'\\'\\n\\\\ \\d \\ud83d\\ude00\\u0000'", "'\\u0027\\n\\\\ \\\\d 😀\\u0000'"},
        {"{n: $n + 1, 'two words': [{},], a-b: {c: '}}'}}",
         "{'n': 8, 'two words': [{}], 'a-b': {'c': '}}'}}"},
    };
    assert_values("{{ ", " }}", cases, COUNT(cases));
}

START_TEST(test_paths)
{
    static const char *const cases[][2] = {
        {"[$people[0].name, $list[-1], $list[$zero + 1], $list[2 / 1.0], $list.0, $pair['x']]",
         "['Ada', 2, 1, 2, 3, 1]"},
        {"[$n-1, $größe.2nd, $größe.length, $list.length, $text.length]", "['dashed', 2, 'long', 3, 3]"},
        {"[$people.*.age, $people.*.name.length, ($people.*.name).length]", "[[36, 9], [3, 2], 2]"},
        {"[$pair.*, $n.*, [[1], 2, {a: 3}].*.*]", "[[1, [1]], null, [[1], null, [3]]]"},
        {"[$list[9], $list[-4], $none.a.b, $n.length, $pair[0], $pair[$none], $pair['x\\u0000']]",
         "[null, null, null, null, null, null, null]"},
        {"[$step.confidence, $step['confidence'], $step, {size: $n}.size]", "[0.5, 0.5, null, 7]"},
    };
    assert_values("{{ ", " }}", cases, COUNT(cases));
}

START_TEST(test_functions)
{
    static const char *const cases[][2] = {
        {"[length($list), length($text), keys($pair)]", "[3, 3, ['x', 'y']]"},
        {"[min($list), max($list), sum($list), avg($list), sum([])]", "[1, 3, 6, 2, 0]"},
        {"[min(4, 2.5), max('a', 'b'), sum(1, 2, 3, 0.5), avg(1, 2), avg($largest, $largest)]",
         "[2.5, 'b', 6.5, 1.5, 9223372036854775807]"},
        {"[round(2 / 3, 2), round(2.5), round(-2.5, 0), round(0.125, 2), round(1.005, 2)]",
         "[0.67, 3, -3, 0.13, 1.01]"},
        {"[round(0.49999999999999994), round(1250, -2), round(7, -99), round(1.5e-7, 7), round(1e300, 2)]",
         "[0, 1300, 0, 2e-7, 1e300]"},
        {"[contains('haystack', 'st'), contains('', ''), contains($list, 2.0), contains([1], '1')]",
         "[true, true, true, false]"},
        {"[matches('ab12', '^[a-z]+\\d{2}$'), matches('a b', '\\bb'), matches('ab', $text)]",
         "[true, true, false]"},
        {"[lower('ÀB ΟΔΟΣ Σ'), upper('straße é'), upper(''), trim('\\u00a0 a b\\n')]",
         "['àb οδος σ', 'STRASSE É', '', 'a b']"},
        {"[split('a,,b,', ','), split('', ','), split($text, ''), split('a--b', '--')]",
         "[['a', '', 'b', ''], [''], ['h', 'é', '😀'], ['a', 'b']]"},
        {"[join(['a', 1, null, [2]], '-'), join([], '-')]", "['a-1--[2]', '']"},
        {"[slice($list, 1, 9), slice($list, -9, -1), slice($list, 2, 1), slice($text, -2), slice($text, 1, "
         "2)]",
         "[[1, 2], [3, 1], [], 'é😀', 'é']"},
        {"[chunk($list, 2), chunk($text, 2), chunk('', 1), chunk($list, $largest)]",
         "[[[3, 1], [2]], ['hé', '😀'], [], [[3, 1, 2]]]"},
        {"flatten([[1, 2], [[3]], 4])", "[1, 2, [3], 4]"},
        {"map(filter($people, $item.age > 17), upper($item.name))", "['ADA']"},
        {"[map([[1], [2]], map($item, $item * 2) + $item), $item]", "[[[2, 1], [4, 2]], 'outer']"},
    };
    assert_values("{{ ", " }}", cases, COUNT(cases));
}

START_TEST(test_strings)
{
    static const char *const cases[][2] = {
        {"$list[0] * 2\n", "6"},
        {"sum($list) + 1", "7"},
        {"summary(1)", "'summary(1)'"},
        {"sum (1)", "'sum (1)'"},
        {"$5 for $n", "'$5 for $n'"},
        {"$$n", "'$n'"},
        {"$${{ $n }}", "'$7'"},
        {"${{ $n }}", "'$7'"},
        {"{{$n}}", "7"},
        {"{{ $n }}\n", "'7\\n'"},
        {"{{ $n }}{{ $none }}", "'7'"},
        {"{{ $list }} {{ true }} {{ '{{' }} }}", "'[3,1,2] true {{ }}'"},
        {"<{{ $data }}>", "'<{{ $n }}>'"},
        {"", "''"},
    };
    assert_values("", "", cases, COUNT(cases));
}

START_TEST(test_errors_quote_the_expression)
{
    static const char *const cases[][2] = {
        {"$none < 1", "not null and a number"},
        {"$text * 2", "* needs a number, not text"},
        {"$text + $n", "not text and a number"},
        {"true && $n", "each side of && must be true or false"},
        {"!$none", "! needs true or false, not null"},
        {"$n ? 1 : 2", "before ?"},
        {"1 / 0", "division by zero"},
        {"1 % $zero", "division by zero"},
        {"$largest + 1", "64-bit"},
        {"$largest * 2", "64-bit"},
        {"-(-$largest - 1)", "64-bit"},
        {"sum($largest, 1)", "64-bit"},
        {"round($largest, -1)", "64-bit"},
        {"1e308 * 10", "too large"},
        {"avg([])", "empty"},
        {"max([])", "empty"},
        {"min($none)", "null"},
        {"sum($people)", "needs numbers, not an object"},
        {"$list[0.5]", "not a fraction"},
        {"chunk($list, 0)", "at least 1"},
        {"slice($list, 0.5)", "argument 2 of slice() must be a whole number"},
        {"contains($text, 1)", "only contain text"},
        {"filter($list, $item)", "condition of filter()"},
        {"matches($text, $open)", "not a valid regular expression"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(error) struct error err = {0};
        AUTO(text) char *text = text_format("a {{ %s }} b", cases[i][0]);
        AUTO(text) char *quoted = text_format(", in `%s`", cases[i][0]);
        ck_assert_msg(!run(text, &err), "%s", text);
        ck_assert_int_eq(err.code, ERR_EXPRESSION_ERROR);
        assert_contains(err.message, cases[i][1]);
        assert_contains(err.message, quoted);
    }
}

static void assert_refused(const char *text, enum expr_mode mode, const char *message)
{
    AUTO(error) struct error err = {0};
    ck_assert_msg(!compile(text, mode, &err), "%.100s", text);
    ck_assert_uint_eq(err.problems.count, 1);
    assert_contains(err.problems.items[0].message, message);
}

START_TEST(test_compile_errors)
{
    static const char *const cases[][2] = {
        {"$n +", "expected a value at the end"},
        {"$n dollars", "before `dollars`"},
        {"$n = 1", "expected an operator"},
        {"a {{ $n", "expected `}}`"},
        {"{{ }}", "expected a value"},
        {"{{ name }}", "write $name"},
        {"{{ uper($text) }}", "did you mean upper()?"},
        {"lower(1, 2)", "lower() takes 1 argument, not 2"},
        {"sum()", "at least 1 argument"},
        {"round(1, 2, 3)", "at most 2 arguments"},
        {"matches($text, '(')", "not a valid regular expression"},
        {"{{ 'open }}", "closing '"},
        {"{{ '\\ud83d' }}", "surrogate"},
        {"{{ 9223372036854775808 }}", "too large"},
        {"{{ {a: 1, 'a': 2} }}", "twice"},
        {"$list[$list.length-1]", "subtraction needs spaces"},
        {"$bad.key.more", "no $bad then key"},
        {"{{ 1 + $bad['key'] }}", "no $bad then key"},
        {"{{ true ? 1 : ($bad).key }}", "no $bad then nothing"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_refused(cases[i][0], EXPR_VALUE, cases[i][1]);
}

START_TEST(test_every_fault_has_its_path)
{
    AUTO(error) struct error err = {0};
    AUTO(json) json_t *source = unit_json("{'a/b': [1, '$bad1 + $bad2'], 'c': '{{'}");
    ck_assert_ptr_null(expr_compile(source, EXPR_VALUE, refuse_bad, NULL, &err));
    ck_assert_uint_eq(err.problems.count, 3);
    ck_assert_str_eq(err.problems.items[1].path, "/a~1b/1");
    ck_assert_str_eq(err.problems.items[2].path, "/c");
}

START_TEST(test_conditions)
{
    AUTO(json) json_t *variables = unit_json(variables_text);
    static const char *const texts[] = {"!($n < 7)", "{{ $n == 7 }}", "true", "$n"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        AUTO(error) struct error err = {0};
        bool holds = false;
        struct expr *expr = compile(texts[i], EXPR_CONDITION, &err);
        if (expr_test(expr, look_up, variables, &holds, &err))
            ck_assert(holds && i < 3);
        else
            ck_assert_str_eq(err.message, "a condition must be true or false, not a number, in `$n`");
        expr_free(expr);
    }
    assert_refused("1 + 1", EXPR_CONDITION, "true or false");
    assert_refused("{{ $n }} > 1", EXPR_CONDITION, "true or false");
}

START_TEST(test_values_are_shared)
{
    AUTO(json) json_t *variables = unit_json(variables_text);
    AUTO(json)
    json_t *source = unit_json("{'fixed': {'$n': [1]}, 'people': '$people', 'folded': ['{{ [1 + 1] }}']}");
    struct expr *expr = expr_compile(source, EXPR_VALUE, NULL, NULL, NULL);
    AUTO(json) json_t *first = expr_evaluate(expr, look_up, variables, NULL);
    AUTO(json) json_t *second = expr_evaluate(expr, look_up, variables, NULL);
    ck_assert_ptr_null(expr_constant(expr));
    ck_assert_ptr_eq(json_object_get(first, "fixed"), json_object_get(source, "fixed"));
    ck_assert_ptr_eq(json_object_get(first, "people"), json_object_get(variables, "people"));
    ck_assert_ptr_eq(json_object_get(first, "folded"), json_object_get(second, "folded"));
    assert_json(json_object_get(first, "folded"), "[[2]]");
    expr_free(expr);
}

static char *repeat(const char *before, const char *middle, const char *after, size_t times)
{
    struct buffer text = {0};
    buffer_add_text(&text, "{{ ");
    for (size_t i = 0; i <= 2 * times; i++)
        buffer_add_text(&text, i < times ? before : i == times ? middle : after);
    buffer_add_text(&text, " }}");
    return buffer_take(&text);
}

START_TEST(test_nesting_is_capped)
{
    static const char *const shapes[][2] = {{"(", ")"},    {"[", "]"},        {"!", ""},
                                            {"$n + ", ""}, {"$n ? 1 : ", ""}, {"$n[", "]"}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        AUTO(text) char *text = repeat(shapes[i][0], "$n", shapes[i][1], 100000);
        assert_refused(text, EXPR_VALUE, "more than 200");
    }
}

static void assert_over_limit(json_t *variables, const char *text, const char *message)
{
    AUTO(error) struct error err = {0};
    ck_assert_ptr_null(run_with(variables, text, &err));
    ck_assert_int_eq(err.code, ERR_LIMIT_EXCEEDED);
    assert_contains(err.message, message);
}

START_TEST(test_limits)
{
    enum { SIZE = 33 << 20, ITEMS = 100000 };
    AUTO(memory) char *bytes = memset(memory_new(SIZE), 'x', SIZE);
    json_t *many = json_array();
    for (size_t i = 0; i < ITEMS; i++)
        json_array_append_new(many, json_true());
    AUTO(json)
    json_t *variables = json_pack("{s:o,s:o}", "big", json_stringn_nocheck(bytes, SIZE), "many", many);
    assert_over_limit(variables, "$big + $big", "64 MiB");
    assert_over_limit(variables, "{{ [$big, $big] }}", "64 MiB");
    assert_over_limit(variables, "{{ $big }}{{ $big }}", "64 MiB");
    assert_over_limit(variables, "join($many, $big)", "64 MiB");
    assert_over_limit(variables, "map($many, contains($big, 'y'))", "too much work");
    AUTO(text) char *deep = repeat("[", "1", "]", JSON_MAX_DEPTH + 1);
    assert_over_limit(variables, deep, "128 deep");

    // Sixty doublings are cheap to build, since the halves are shared, and endless to walk.
    AUTO(text) char *doubled = repeat("map(", "[$big]", ", [$item, $item])", 60);
    int size = (int)strlen(doubled) - 4;
    AUTO(text) char *compared = text_format("{{ %.*s == %.*s }}", size, doubled + 2, size, doubled + 2);
    assert_over_limit(variables, doubled, "64 MiB");
    assert_over_limit(variables, compared, "too much work");

    // None of these walks its variable, so all can be done for each item.
    AUTO(json)
    json_t *cheap = run_with(
        variables,
        "filter($many, $many[$many.length - 1] && $big != null && slice($big, 0, 1) == 'x').length", NULL);
    assert_json(cheap, "100000");
}

START_TEST(test_any_text_gives_a_value_or_a_message)
{
    static const char *const pieces[] = {"$n",   "$list",  "$text",  "$people", "$item",  "$largest",
                                         "1",    "0.5",    "'é'",    "null",    ".*",     ".name",
                                         "[",    "]",      "(",      ")",       ",",      " + ",
                                         "-",    "/",      "<",      "==",      "??",     "?",
                                         ":",    "!",      "{a:",    "}",       "'",      "\\",
                                         "map(", "slice(", "round(", "chunk(",  "upper(", "max("};
    AUTO(json) json_t *variables = unit_json(variables_text);
    uint64_t seed = 1;
    size_t values = 0;
    for (size_t round = 0; round < 30000; round++) {
        AUTO(buffer) struct buffer text = {0};
        AUTO(error) struct error err = {0};
        for (uint64_t count = 2 + unit_random(&seed, 5); count; count--)
            buffer_add_text(&text, pieces[unit_random(&seed, COUNT(pieces))]);
        AUTO(text) char *template = text_format("{{ %s }}", text.data);
        struct expr *expr = compile(template, EXPR_VALUE, &err);
        AUTO(json) json_t *value = expr ? expr_evaluate(expr, look_up, variables, &err) : NULL;
        if (!value && !(expr ? err.code == ERR_EXPRESSION_ERROR : err.problems.count > 0))
            ck_abort_msg("%s", template);
        values += value != NULL;
        expr_free(expr);
    }
    ck_assert_uint_gt(values, 100);
}

UNIT_MAIN("expr", test_operators, test_paths, test_functions, test_strings, test_errors_quote_the_expression,
          test_compile_errors, test_every_fault_has_its_path, test_conditions, test_values_are_shared,
          test_nesting_is_capped, test_limits, test_any_text_gives_a_value_or_a_message)
