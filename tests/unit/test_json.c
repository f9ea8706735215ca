// Reading, printing and comparing JSON.
#include "unit.h"
#include "json/parse.h"
#include "json/print.h"

#include <math.h>

START_TEST(test_text_passes_through_unchanged)
{
    const char *text = "{\"a{\":[0.9,0.30000000000000004,1.0,-0.0,5e-324,1e+21,-9223372036854775808,{},[]],"
                       "\"b\":\"a long text with \\\"\\\\\\n\\u0000\\u001f \U0001f600 inside\",\"c\":null}";
    AUTO(json) json_t *value = json_parse(text, strlen(text), 100, NULL);
    AUTO(buffer) struct buffer printed = {0};
    json_print(&printed, value);
    ck_assert_str_eq(printed.data, text);
}
END_TEST

START_TEST(test_every_fraction_reads_back_the_same)
{
    uint64_t seed = 7;
    size_t wrong = 0;
    for (int i = 0; i < 20000; i++) {
        double number = (double)unit_random(&seed, 1ULL << (1 + i % 39)) / pow(10, i % 41 - 20);
        AUTO(json) json_t *value = json_real(number);
        AUTO(buffer) struct buffer text = {0};
        json_print(&text, value);
        AUTO(json) json_t *again = json_parse(text.data, text.size, 1, NULL);
        wrong += !json_equal(value, again);
    }
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(test_values_are_counted_outside_strings)
{
    const char *text = "[\"a,\\\",b\\\\\",[],{\"k\":1}]";
    AUTO(json) json_t *value = json_parse(text, strlen(text), 5, NULL);
    ck_assert_ptr_nonnull(value);
    AUTO(error) struct error err = {0};
    ck_assert_ptr_null(json_parse(text, strlen(text), 4, &err));
    ck_assert_int_eq(err.code, ERR_TOO_LARGE);
}
END_TEST

START_TEST(test_equality_and_identity_agree)
{
    AUTO(json)
    json_t *pairs =
        unit_json("[[{'a':1,'b':[2.0]}, {'b':[2],'a':1.0}, true], [1, '1', false], [0, -0.0, true],"
                  "[9007199254740993, 9007199254740992.0, false], [{'a':null}, {}, false]]");
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        json_t *pair = json_array_get(pairs, i);
        AUTO(buffer) struct buffer left = {0};
        AUTO(buffer) struct buffer right = {0};
        json_identity(&left, json_array_get(pair, 0));
        json_identity(&right, json_array_get(pair, 1));
        bool same = json_is_true(json_array_get(pair, 2));
        ck_assert(json_same(json_array_get(pair, 0), json_array_get(pair, 1)) == same);
        ck_assert((left.size == right.size && memcmp(left.data, right.data, left.size) == 0) == same);
    }
}
END_TEST

UNIT_MAIN("json", test_text_passes_through_unchanged, test_every_fraction_reads_back_the_same,
          test_values_are_counted_outside_strings, test_equality_and_identity_agree)
