// What every unit test program shares.
#include "unit.h"

#include "base/text.h"
#include "json/parse.h"
#include "json/print.h"

int unit_run(const char *name, const TTest *const *tests, size_t count)
{
    Suite *suite = suite_create(name);
    TCase *group = tcase_create(name);
    tcase_set_timeout(group, 120);
    for (size_t i = 0; i < count; i++)
        tcase_add_test(group, tests[i]);
    suite_add_tcase(suite, group);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

json_t *unit_json(const char *text)
{
    AUTO(text) char *quoted = text_copy(text);
    for (char *quote = quoted; (quote = strchr(quote, '\''));)
        *quote = '"';
    AUTO(error) struct error err = {0};
    json_t *value = json_parse(quoted, strlen(quoted), SIZE_MAX, &err);
    if (!value)
        ck_abort_msg("%s in %.500s", err.message, text);
    return value;
}

void assert_json(const json_t *actual, const char *expected)
{
    AUTO(json) json_t *wanted = unit_json(expected);
    if (json_same(actual, wanted))
        return;
    AUTO(buffer) struct buffer text = {0};
    json_print(&text, actual);
    ck_abort_msg("got %.1500s, expected %.1500s", text.data, expected);
}

void assert_contains(const char *text, const char *part)
{
    ck_assert_msg(text && strstr(text, part), "\"%.1500s\" lacks \"%s\"", text ? text : "(nothing)", part);
}

uint64_t unit_random(uint64_t *state, uint64_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 24) % bound;
}
