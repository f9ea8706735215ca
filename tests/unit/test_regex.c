// Regular expressions: their dialect and their bound on work.
#include "unit.h"

#include "base/regex.h"

static bool search(const char *pattern, const char *text, bool *found, struct error *err)
{
    struct regex *regex = regex_compile(pattern, strlen(pattern), err);
    bool searched = regex && regex_search(regex, text, strlen(text), found, &(size_t){0}, err);
    regex_free(regex);
    return searched;
}

START_TEST(test_dialect)
{
    static const struct {
        const char *pattern, *text;
        bool found;
    } cases[] = {
        {"[0-9]", "a1b", true},
        {"", "", true},
        {"^a$", "a\n", false},
        {"^.$", "😀", true},
        {"^\\u00e9$", "é", true},
        {"^\\ud83d\\ude00$", "😀", true},
        {"^\\u{1F600}\\x{41}$", "😀A", true},
        {"^\\p{Letter}+$", "πé", true},
        {"^\\p{Letter}+$", "π1", false},
        {"^\\P{gc=Decimal_Number}$", "1", false},
        {"^\\p{Script=Greek}\\pL$", "πa", true},
        {"^\\\\u0041$", "\\u0041", true},
        {"^\\Q\\u0041\\E\\u0041$", "\\u0041A", true},
        {"^\\d$", "٣", false},
        {"^[^]$", "\n", true},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(error) struct error err = {0};
        bool found = false;
        ck_assert_msg(search(cases[i].pattern, cases[i].text, &found, &err), "%s", err.message);
        ck_assert_msg(found == cases[i].found, "%s", cases[i].pattern);
    }
}

START_TEST(test_faulty_patterns)
{
    static const char *const patterns[] = {"(",   "a\\",    "\\u12", "\\p{Letter", "\\p{Nonsense}",
                                           "\\C", "\\ud83d"};
    for (size_t i = 0; i < COUNT(patterns); i++) {
        AUTO(error) struct error err = {0};
        ck_assert_ptr_null(regex_compile(patterns[i], strlen(patterns[i]), &err));
        assert_contains(err.message, "not a valid regular expression");
    }
}

START_TEST(test_work_is_bounded)
{
    AUTO(error) struct error err = {0};
    AUTO(buffer) struct buffer spaces = {0};
    buffer_printf(&spaces, "%1000000s", "x");
    bool found = false;
    ck_assert(search("^\\s+x$", spaces.data, &found, &err) && found);
    ck_assert(!search("\\s+$", spaces.data, &found, &err));
    ck_assert(!search("^(a+)+$", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!", &found, &err));
    ck_assert_int_eq(err.code, ERR_EXPRESSION_ERROR);
    assert_contains(err.message, "too much work");
}

UNIT_MAIN("regex", test_dialect, test_faulty_patterns, test_work_is_bounded)
