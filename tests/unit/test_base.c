// Containers, text and time.
#include "base/map.h"
#include "base/text.h"
#include "base/time.h"
#include "unit.h"

START_TEST(test_a_map_agrees_with_an_array)
{
    enum { KEYS = 3000 };
    static char slots[KEYS];
    bool present[KEYS] = {0};
    AUTO(map) struct map map = {0};
    uint64_t seed = 1;
    size_t wrong = 0;
    for (int turn = 0; turn < 100000; turn++) {
        size_t key = unit_random(&seed, KEYS);
        bool wanted = unit_random(&seed, 100) < (turn < 50000 ? 80U : 2U);
        AUTO(text) char *name = text_format("%0*zu", (int)(key % 30), key);
        wrong += map_put(&map, name, wanted ? &slots[key] : NULL) != (present[key] ? &slots[key] : NULL);
        present[key] = wanted;
    }
    MAP_EACH(entry, &map)
        wrong += !present[strtoul(map_key(entry), NULL, 10)];
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(test_folding)
{
    const char *const cases[][2] = {{" YES! ", "yes"},
                                    {"Stra\u00dfe.", "strasse"},
                                    {"\u00a0CAFE\u0301\u2003", "caf\u00e9"},
                                    {"a?", "a?"},
                                    {".", ""}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(buffer) struct buffer folded = {0};
        text_fold(&folded, cases[i][0], strlen(cases[i][0]));
        ck_assert_str_eq(folded.data, cases[i][1]);
    }
}
END_TEST

START_TEST(test_an_excerpt_is_one_line_of_utf8)
{
    AUTO(buffer) struct buffer out = {0};
    text_excerpt(&out, "a\n\xff\0\u00e9tail", 10, 5);
    ck_assert_str_eq(out.data, "a \ufffd \u00e9\u2026");
}
END_TEST

START_TEST(test_suggestions)
{
    struct suggestion near = {.word = "mni"};
    struct suggestion far = {.word = "surprise"};
    for (const char *const *word = (const char *[]){"max", "min", "schema", NULL}; *word; word++) {
        suggestion_offer(&near, *word);
        suggestion_offer(&far, *word);
    }
    ck_assert_str_eq(near.best, "min");
    ck_assert_ptr_null(far.best);
}
END_TEST

START_TEST(test_durations)
{
    int64_t duration = 0;
    ck_assert(duration_parse("1.5s", &duration) && duration == 1500);
    ck_assert(duration_parse("250", &duration) && duration == 250);
    ck_assert(duration_parse("7d", &duration) && duration == 7 * DAY);
    const char *const bad[] = {"", "soon", "-1s", "1e3", " 1s", "1 s", "0x10", "1.2.3s", "99999999d", "inf"};
    for (size_t i = 0; i < COUNT(bad); i++)
        ck_assert_msg(!duration_parse(bad[i], &duration), "%s", bad[i]);
    AUTO(text) char *text = duration_text(90 * SECOND);
    ck_assert_str_eq(text, "90s");
}
END_TEST

START_TEST(test_timestamps)
{
    int64_t timestamp = 0;
    ck_assert(timestamp_parse("2027-01-02T11:00:00.004+01:00", &timestamp));
    AUTO(buffer) struct buffer text = {0};
    timestamp_print(&text, timestamp);
    ck_assert_str_eq(text.data, "2027-01-02T10:00:00.004Z");
    ck_assert(timestamp_parse("1970-01-02", &timestamp) && timestamp == DAY);
    ck_assert(!timestamp_parse("2027-02-30", &timestamp));
    ck_assert(!timestamp_parse("2027-01-02T10:00:00", &timestamp));
}
END_TEST

UNIT_MAIN("base", test_a_map_agrees_with_an_array, test_folding, test_an_excerpt_is_one_line_of_utf8,
          test_suggestions, test_durations, test_timestamps)
