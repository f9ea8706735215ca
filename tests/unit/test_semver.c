// Versions, their order and ranges.
#include "unit.h"

#include "base/text.h"
#include "semver/semver.h"

START_TEST(test_completion)
{
    static const char *const cases[][2] = {
        {"1", "1.0.0"},
        {"1.10", "1.10.0"},
        {"0.0.0", "0.0.0"},
        {"1.2.3-rc.1+007", "1.2.3-rc.1+007"},
        {""},
        {"one"},
        {"1.02.0"},
        {"1."},
        {"1.x"},
        {"v1.0.0"},
        {"1.2.3.4"},
        {"1.2-rc"},
        {"1.0.0-01"},
        {"1.0.0-"},
        {"1.0.0-a..b"},
        {"1.0.0+"},
        {"1.0.0 "},
        {"99999999999999999999.0.0"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(text) char *complete = semver_complete(cases[i][0]);
        ck_assert_pstr_eq(complete, cases[i][1]);
    }
}

START_TEST(test_order)
{
    static const char *const rising[] = {"0.9.9",      "2.0.0-9",     "2.0.0-10",   "2.0.0-Z",   "2.0.0-rc",
                                         "2.0.0-rc.2", "2.0.0-rc.11", "2.0.0-rc.a", "2.0.0-rc1", "2.0.0-s",
                                         "2.0.0",      "2.2.0",       "2.10.0",     "10.0.0"};
    for (size_t i = 0; i < COUNT(rising); i++) {
        for (size_t j = 0; j < COUNT(rising); j++) {
            int order = semver_compare(rising[i], rising[j]);
            ck_assert_msg((order < 0) == (i < j) && (order > 0) == (i > j), "%s, %s", rising[i], rising[j]);
        }
    }
    ck_assert_int_eq(semver_compare("1.0.0-a+x.1", "1.0.0-a+y"), 0);
}

START_TEST(test_ranges)
{
    // A range, a version inside it and one outside.
    static const char *const cases[][3] = {
        {"latest", "4.0.0", "4.0.0-rc"},
        {"", "0.0.0", "0.0.0-0"},
        {"v3.1.4", "3.1.4+build", "3.1.5"},
        {"3.1", "3.1.9", "3.2.0"},
        {"3.X.4", "3.9.0", "4.0.0"},
        {">3.1", "3.2.0", "3.1.9"},
        {"<= 3.1", "3.1.9", "3.2.0"},
        {"<3.1", "3.0.9", "3.1.0"},
        {"~>3.1.4", "3.1.9", "3.2.0"},
        {"~3", "3.9.0", "4.0.0"},
        {"^3.1.4", "3.9.0", "3.1.3"},
        {"^0.3.1", "0.3.9", "0.4.0"},
        {"^0.0.3", "0.0.3", "0.0.4"},
        {"^0.0", "0.0.9", "0.1.0"},
        {"^0.x", "0.9.0", "1.0.0"},
        {"^3.0.0-rc.2", "3.0.0-rc.10", "3.0.1-rc.10"},
        {"3.1 - 4", "4.9.9", "5.0.0"},
        {">=3.0.0 <4.0.0||6.x", "6.1.0", "5.0.0"},
        {">3.1 <=3.2.0-rc || 1", "1.0.0", "3.2.0-beta"},
        {">* || <* || 1", "1.0.0", "2.0.0"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *range = cases[i][0];
        ck_assert_msg(semver_range_valid(range) && semver_satisfies(cases[i][1], range), "%s", range);
        ck_assert_msg(!semver_satisfies(cases[i][2], range), "%s", range);
    }
}

START_TEST(test_malformed_ranges)
{
    static const char *const ranges[] = {"newest", ">",       "1 | 2", "1 -2", "1 - ",  "1 - 2 3",
                                         ">1 - 2", "1.2.3.4", "01",    "1,2",  "1 || y"};
    for (size_t i = 0; i < COUNT(ranges); i++)
        ck_assert_msg(!semver_range_valid(ranges[i]) && !semver_satisfies("1.0.0", ranges[i]), "%s",
                      ranges[i]);
}

UNIT_MAIN("semver", test_completion, test_order, test_ranges, test_malformed_ranges)
