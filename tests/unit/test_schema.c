// Compiling schemas, checking values, and accepting inputs.
#include "unit.h"

#include "base/text.h"
#include "schema/schema.h"

static void schema_cleanup(struct schema **schema)
{
    schema_free(*schema);
}

static struct schema *compile(const char *text, bool input)
{
    AUTO(json) json_t *source = unit_json(text);
    AUTO(error) struct error err = {0};
    struct schema *schema = input ? schema_compile_input(source, &err) : schema_compile(source, &err);
    error_summarize(&err, ERR_INVALID_PATTERN, "refused");
    ck_assert_msg(schema, "%.300s %s", text, err.message);
    return schema;
}

static bool passes(const struct schema *schema, const char *text)
{
    AUTO(json) json_t *value = unit_json(text);
    AUTO(error) struct error err = {0};
    bool valid = schema_check(schema, value, &err);
    ck_assert(valid == schema_check(schema, value, NULL));
    ck_assert(valid == !err.problems.count);
    return valid;
}

START_TEST(test_each_keyword)
{
    static const char *const rows[][3] = {
        // the schema, a valid value, an invalid one
        {"'integer'", "2.0", "2.5"},
        {"'boolean'", "false", "0"},
        {"{'type':['string',null]}", "null", "1"},
        {"{'type':'array','items':'number'}", "[1.5]", "['1']"},
        {"{'items':'any','maxItems':1}", "[null]", "[1,2]"},
        {"{'minItems':1}", "'text'", "[]"},
        {"{'const':{'a':1}}", "{'a':1.0}", "{'a':1,'b':null}"},
        {"{'enum':[1,'a']}", "1.0", "'A'"},
        {"{'enum':[1,2,3,4,5,6,7,[8],'9']}", "[8.0]", "9"},
        {"{'enum':[1,2,3,4,5,6,7,[8],'9']}", "'9'", "'1'"},
        {"{'uniqueItems':true}", "[1,true,'1']", "[1,1.0]"},
        {"{'uniqueItems':true}", "[1,2,3,4,5,6,7,8,9]", "[{'a':1,'b':2},2,3,4,5,6,7,8,{'b':2,'a':1.0}]"},
        {"{'maxLength':1}", "'\U0001f600'", "'ab'"},
        {"{'minLength':2}", "'ab'", "'\U0001f600'"},
        {"{'pattern':'b+$'}", "'abb'", "'abb\\n'"},
        {"{'minimum':1}", "1", "0.9"},
        {"{'maximum':9007199254740992}", "9007199254740992", "9007199254740993"},
        {"{'exclusiveMinimum':1}", "1.1", "1"},
        {"{'exclusiveMaximum':1}", "0", "1.0"},
        {"{'multipleOf':0.01}", "19.99", "19.991"},
        {"{'multipleOf':1.5}", "-4.5", "35"},
        {"{'multipleOf':20}", "0", "10"},
        {"{'multipleOf':0.5}", "1e308", "0.25"},
        {"{'prefixItems':['string'],'items':'integer'}", "['x',1]", "['x','y']"},
        {"{'prefixItems':['string'],'items':false}", "['x']", "['x',1]"},
        {"{'propertyNames':{'maxLength':2}}", "{'ab':'long'}", "{'abc':1}"},
        {"{'minProperties':1}", "{'x':1}", "{}"},
        {"{'maxProperties':1}", "{'x':1}", "{'x':1,'y':2}"},
        {"{'properties':{'a':'string'},'additionalProperties':'number'}", "{'a':'x','b':1}", "{'b':'x'}"},
        {"{'properties':{'a':{'required':true},'b':'any'}}", "{'a':null}", "{'b':1}"},
        {"{'anyOf':['string',{'minimum':2}]}", "3", "1"},
        {"{'oneOf':['integer',{'minimum':2}]}", "1", "2"},
        {"{'allOf':['integer',{'minimum':2}]}", "2", "1"},
        {"{'not':'string'}", "1", "'1'"},
        {"{'type':'array','items':{'$ref':'#'}}", "[[],[[]]]", "[[1]]"},
        {"{'$ref':'#/$defs/a~1b%25','$defs':{'a/b%':'string'}}", "'x'", "1"},
        {"{'format':'email'}", "'ada.l+x@example.invalid'", "'ada..l@example.invalid'"},
        {"{'format':'email'}", "'\\'a b\\'@[127.0.0.1]'", "'ada'"},
        {"{'format':'uri'}", "'urn:example:thing'", "'not a uri'"},
        {"{'format':'uri'}", "'http://u:p@[::1]:80/a%20b?c=d#e'", "'http://example.invalid/%zz'"},
        {"{'format':'uuid'}", "'2EB8AA08-aa98-11ea-b4aa-73b441d16380'", "'2eb8aa08'"},
        {"{'format':'date'}", "'2024-02-29'", "'2023-02-29'"},
        {"{'format':'date-time'}", "'2016-12-31T15:59:60.5-08:00'", "'2016-12-31T15:59:00'"},
        {"{'type':'string','format':'ipv4','deprecated':true,'discriminator':{}}", "'no address'", "4"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO(schema) struct schema *schema = compile(rows[i][0], false);
        AUTO(schema) struct schema *standard = schema_compile(schema_json(schema), NULL);
        ck_assert_msg(passes(schema, rows[i][1]) && passes(standard, rows[i][1]), "%s refuses", rows[i][0]);
        ck_assert_msg(!passes(schema, rows[i][2]) && !passes(standard, rows[i][2]), "%s accepts", rows[i][0]);
    }
}
END_TEST

START_TEST(test_a_faulty_input_schema_is_refused_at_its_place)
{
    static const char *const rows[][3] = {
        {"{'minLenght':1}", "/f/minLenght", "did you mean `minLength`"},
        {"{'if':{}}", "/f/if", "`if` is not supported"},
        {"{'nullable':true}", "/f/nullable", "add `null` to the type"},
        {"{'definitions':{}}", "/f/definitions", "write `$defs`"},
        {"'strng'", "/f", "did you mean `string`"},
        {"null", "/f", "needs a schema"},
        {"7", "/f", "not a number"},
        {"{'type':[]}", "/f/type", "at least one"},
        {"{'minItems':-1}", "/f/minItems", "0 or more"},
        {"{'multipleOf':0}", "/f/multipleOf", "above 0"},
        {"{'enum':'a'}", "/f/enum", "a list"},
        {"{'pattern':'('}", "/f/pattern", "parenthesis"},
        {"{'anyOf':[]}", "/f/anyOf", "one or more"},
        {"{'items':['string']}", "/f/items", "prefixItems"},
        {"{'items':{'required':true}}", "/f/items/required", "only a field"},
        {"{'required':['a'],'properties':{'a':{'required':false}}}", "/f", "`a` is listed"},
        {"{'$ref':'other.json'}", "/f/$ref", "into this schema"},
        {"{'$ref':'#/$defs/gone'}", "/f/$ref", "no schema"},
        {"{'$ref':'#'}", "/f/$ref", "leads back"},
        {"{'anyOf':['string',{'not':{'$ref':'#'}}]}", "/f", "leads back"},
        {"{'type':'integer','default':'ten'}", "/f/default", "a whole number"},
        {"{'properties':{'a':{'$ref':'#','default':{}},'b':{'$ref':'#','default':{}}}}",
         "/f/properties/a/default", "too deeply"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO(json) json_t *source = json_pack("{s:o}", "f", unit_json(rows[i][0]));
        AUTO(error) struct error err = {0};
        ck_assert_msg(!schema_compile_input(source, &err), "%s loads", rows[i][0]);
        ck_assert_uint_eq(err.problems.count, 1);
        ck_assert_str_eq(err.problems.items->path, rows[i][1]);
        assert_contains(err.problems.items->message, rows[i][2]);
        ck_assert(err.problems.items->at_key == (i < 4));
    }
}
END_TEST

START_TEST(test_a_whole_schema_in_place_of_the_fields_is_explained)
{
    AUTO(json) json_t *source = unit_json("{'type':'object','properties':{'text':{'type':'string'}}}");
    AUTO(error) struct error err = {0};
    ck_assert(!schema_compile_input(source, &err));
    assert_contains(err.problems.items[err.problems.count - 1].message, "under `properties` here");
}
END_TEST

START_TEST(test_the_standard_form)
{
    AUTO(schema)
    struct schema *plain =
        compile("{'required':['a'],'properties':{'a':'any','b':{'type':'string','required':true}}}", false);
    assert_json(schema_json(plain), "{'required':['a','b'],'properties':{'a':{},'b':{'type':'string'}}}");

    AUTO(schema)
    struct schema *input = compile("{'a b':{'$schema':'x','items':{'$ref':'#'}},"
                                   "'c':{'type':'array','items':{'$ref':'#'},'default':[]}}",
                                   true);
    assert_json(schema_json(input),
                "{'type':'object','required':['a b'],'additionalProperties':false,'properties':{"
                "'a b':{'items':{'$ref':'#/properties/a%20b'}},"
                "'c':{'default':[],'anyOf':[{'type':'array','items':{'$ref':'#/properties/c/anyOf/0'}},"
                "{'type':'null'}]}}}");
    AUTO(schema) struct schema *standard = schema_compile(schema_json(input), NULL);
    for (int i = 0; i < 2; i++) {
        ck_assert(passes(i ? standard : input, "{'a b':1,'c':null}"));
        ck_assert(passes(i ? standard : input, "{'a b':1,'c':[[]]}"));
        ck_assert(!passes(i ? standard : input, "{'a b':1,'c':[null]}"));
    }
}
END_TEST

static const char form[] =
    "{'name':'string','note':{'type':'string','required':false},"
    "'size':{'type':'integer','minimum':1,'default':10},"
    "'home':{'required':false,'properties':{'city':{'type':'string','required':true},"
    "'country':{'type':'string','default':'NL'}}},"
    "'pets':{'required':false,'items':{'anyOf':[{'$ref':'#/$defs/pet'},'null']},"
    "'$defs':{'pet':{'type':'object','properties':{'legs':{'type':'integer','default':4}}}}}}";

START_TEST(test_an_accepted_input_has_its_defaults)
{
    static const char *const rows[][2] = {
        {"{'name':'Ada'}", "{'name':'Ada','size':10}"},
        {"'Ada'", "{'name':'Ada','size':10}"},
        {"{'name':'Ada','size':null,'note':null}", "{'name':'Ada','size':null,'note':null}"},
        {"{'name':'Ada','size':2,'home':{'city':'X'}}",
         "{'name':'Ada','size':2,'home':{'city':'X','country':'NL'}}"},
        {"{'name':'Ada','pets':[{},null,{'legs':2}]}",
         "{'name':'Ada','size':10,'pets':[{'legs':4},null,{'legs':2}]}"},
    };
    AUTO(schema) struct schema *schema = compile(form, true);
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO(json) json_t *value = unit_json(rows[i][0]);
        AUTO(json) json_t *input = schema_accept_input(schema, value, NULL);
        assert_json(input, rows[i][1]);
        assert_json(value, rows[i][0]);
    }
}
END_TEST

START_TEST(test_a_refused_input_has_every_problem)
{
    static const char *const rows[][2] = {
        {"{'name':null}", "/name: must be text, not null"},
        {"{'name':1,'size':0}", "/name: must be text, not a number; /size: must be at least 1"},
        {"{'size':1.5}",
         "/name: the field `name` is required; /size: must be a whole number, not a fraction"},
        {"{'name':'Ada','home':{}}", "/home/city: the field `city` is required"},
        {"{'name':'Ada','sise':1}", "/sise: unknown field `sise`; did you mean `size`?"},
        {"{'name':'Ada','pets':[{'legs':'x'},1]}",
         "/pets/0/legs: must be a whole number, not text; /pets/1: must be an object or null, not a number"},
    };
    AUTO(schema) struct schema *schema = compile(form, true);
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO(json) json_t *value = unit_json(rows[i][0]);
        AUTO(error) struct error err = {0};
        ck_assert(!schema_accept_input(schema, value, &err));
        ck_assert_int_eq(err.code, ERR_INVALID_INPUT);
        ck_assert_str_eq(strstr(err.message, ": ") + 2, rows[i][1]);
    }
    AUTO(schema) struct schema *two = compile("{'x':'string','y':'string'}", true);
    AUTO(json) json_t *bare = json_string("text");
    ck_assert(!schema_accept_input(two, bare, NULL));
}
END_TEST

// A chain of definitions, each of which refers to the next `width` times.
static void assert_chain_refused(int length, int width, const char *why)
{
    AUTO(buffer) struct buffer text = {0};
    buffer_add_text(&text, "{'$defs':{");
    for (int i = 0; i < length; i++) {
        buffer_printf(&text, "'%d':{'allOf':[true", i);
        for (int j = 0; j < width; j++)
            buffer_printf(&text, ",{'$ref':'#/$defs/%d'}", i + 1);
        buffer_add_text(&text, "]},");
    }
    buffer_printf(&text, "'%d':true}}", length);
    AUTO(json) json_t *source = unit_json(text.data);
    AUTO(error) struct error err = {0};
    ck_assert(!schema_compile(source, &err));
    assert_contains(err.problems.items->message, why);
}

START_TEST(test_references_that_multiply_are_refused)
{
    assert_chain_refused(10, 10, "more than 100,000");
    assert_chain_refused(10000, 1, "more than 32 deep");
}
END_TEST

// Each level tries the level below once for each alternative, which is 2^100 checks if none is remembered.
START_TEST(test_a_recursive_union_is_not_exponential)
{
    AUTO(schema)
    struct schema *schema = compile("{'oneOf':['null',"
                                    "{'type':'object','properties':{'x':{'$ref':'#'},'op':{'const':'a'}}},"
                                    "{'type':'object','properties':{'x':{'$ref':'#'},'op':{'const':'b'}}}]}",
                                    false);
    for (int valid = 0; valid < 2; valid++) {
        AUTO(json) json_t *value = valid ? json_null() : json_true();
        for (int i = 0; i < 100; i++)
            value = json_pack("{s:o,s:s}", "x", value, "op", "b");
        AUTO(error) struct error err = {0};
        ck_assert(schema_check(schema, value, &err) == valid);
        ck_assert(valid || strstr(err.problems.items->message, "none of the 3"));
    }
}
END_TEST

START_TEST(test_long_lists)
{
    AUTO(json) json_t *list = json_array();
    for (int i = 0; i < 100000; i++)
        json_array_append_new(list, i % 2 ? json_integer(i) : json_sprintf("%d", i));
    AUTO(json)
    json_t *source = json_pack("{s:b,s:{s:o}}", "uniqueItems", 1, "items", "enum", json_copy(list));
    AUTO(schema) struct schema *schema = schema_compile(source, NULL);
    ck_assert(schema_check(schema, list, NULL));
    json_array_append_new(list, json_real(1));
    AUTO(error) struct error err = {0};
    ck_assert(!schema_check(schema, list, &err));
    ck_assert_str_eq(err.problems.items->path, "/100000");
}
END_TEST

START_TEST(test_a_huge_key_is_not_copied_into_every_problem)
{
    AUTO(schema) struct schema *schema = compile("{'additionalProperties':{'items':'string'}}", false);
    AUTO(text) char *key = text_format("%0100000d", 0);
    AUTO(json) json_t *value = json_pack("{s:[i,i]}", key, 1, 2);
    AUTO(error) struct error err = {0};
    ck_assert(!schema_check(schema, value, &err));
    ck_assert_uint_eq(err.problems.count, 2);
    ck_assert_uint_lt(strlen(err.problems.items->path), 300);
}
END_TEST

START_TEST(test_a_match_that_gives_up_is_no_pass)
{
    AUTO(schema) struct schema *schema = compile("{'not':{'pattern':'^(a|a)+$'}}", false);
    ck_assert(!passes(schema, "'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab'"));
}
END_TEST

START_TEST(test_many_slow_matches_share_one_bound)
{
    AUTO(schema) struct schema *schema = compile("{'items':{'not':{'pattern':'^(a+)+$'}}}", false);
    AUTO(json) json_t *texts = json_pack("[s]", "aaaaaaaaaaaaaaaaaaab");
    ck_assert(schema_check(schema, texts, NULL));
    for (int i = 0; i < 10000; i++)
        json_array_append(texts, json_array_get(texts, 0));
    AUTO(error) struct error err = {0};
    ck_assert(!schema_check(schema, texts, &err));
    assert_contains(err.problems.items[0].message, "too much work");
}
END_TEST

UNIT_MAIN("schema", test_each_keyword, test_a_faulty_input_schema_is_refused_at_its_place,
          test_a_whole_schema_in_place_of_the_fields_is_explained, test_the_standard_form,
          test_an_accepted_input_has_its_defaults, test_a_refused_input_has_every_problem,
          test_references_that_multiply_are_refused, test_a_recursive_union_is_not_exponential,
          test_long_lists, test_a_huge_key_is_not_copied_into_every_problem,
          test_a_match_that_gives_up_is_no_pass, test_many_slow_matches_share_one_bound)
