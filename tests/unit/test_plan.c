// Resolving sub-patterns, and the stored form of a plan.
#include "unit.h"

#include "base/text.h"
#include "pattern/plan.h"
#include "semver/semver.h"

struct shelf {
    VECTOR(struct pattern *) patterns; // higher versions first
};

static void shelf_cleanup(struct shelf *shelf)
{
    VECTOR_EACH(pattern, &shelf->patterns)
        pattern_release(*pattern);
    VECTOR_FREE(&shelf->patterns);
}

static struct pattern *shelve(struct shelf *shelf, const char *name, int version, const char *body)
{
    AUTO(text) char *text = text_format("\ufeffname: %s\r\nversion: %d\r\n%s", name, version, body);
    AUTO(error) struct error err = {0};
    struct pattern *pattern = pattern_load(text, strlen(text), &err);
    ck_assert_msg(pattern, "%s", err.message);
    return *VECTOR_PUSH(&shelf->patterns, pattern);
}

static struct pattern *find(void *context, const char *name, const char *range, struct error *err)
{
    struct shelf *shelf = context;
    VECTOR_EACH(pattern, &shelf->patterns)
        if (text_equal((*pattern)->name, name) && semver_satisfies((*pattern)->version, range))
            return *pattern;
    error_set(err, ERR_NOT_FOUND, "not on the shelf");
    return NULL;
}

START_TEST(test_a_plan_survives_storage)
{
    AUTO(shelf) struct shelf shelf = {0};
    struct pattern *top = shelve(&shelf, "a", 2, "steps: [{pattern: b}, {pattern: a@1}, {pattern: b@1.x}]");
    shelve(&shelf, "a", 1, "steps: [{pattern: b}]");
    shelve(&shelf, "b", 1, "agents: {}\nchannels: {c: {}}");
    AUTO(plan) struct plan *plan = plan_new(top, find, &shelf, NULL);
    AUTO(buffer) struct buffer stored = {0};
    AUTO(buffer) struct buffer again = {0};
    plan_print(&stored, plan);
    AUTO(plan) struct plan *loaded = plan_load(stored.data, stored.size, NULL);
    plan_print(&again, loaded);
    ck_assert_str_eq(again.data, stored.data);
    ck_assert_str_eq(loaded->hash, plan->hash);
    ck_assert(plan->has_channels && loaded->has_channels && loaded->uses.count == 3);
    ck_assert_ptr_eq(map_get(&loaded->uses, "b"), map_get(&loaded->uses, "b@1.x"));
    ck_assert_str_eq(((struct pattern *)map_get(&loaded->uses, "a@1"))->version, "1.0.0");

    pattern_release(shelf.patterns.items[--shelf.patterns.count]);
    shelve(&shelf, "b", 1, "agents: {}");
    AUTO(plan) struct plan *changed = plan_new(top, find, &shelf, NULL);
    ck_assert_str_ne(changed->hash, plan->hash);
    ck_assert(!changed->has_channels);
}

START_TEST(test_unknown_patterns_and_cycles)
{
    AUTO(shelf) struct shelf shelf = {0};
    AUTO(error) struct error err = {0};
    struct pattern *top = shelve(&shelf, "top", 1, "steps: [{pattern: ping}]");
    shelve(&shelf, "ping", 1, "steps: [{pattern: pong}]");
    ck_assert_ptr_null(plan_new(top, find, &shelf, &err));
    ck_assert_int_eq(err.code, ERR_INVALID_PATTERN);
    assert_contains(err.message, "ping@1.0.0 uses the pattern pong: not on the shelf");
    shelve(&shelf, "pong", 1, "agents: {}\nvalidation: {fallback: {type: pattern, pattern: ping@1}}");
    ck_assert_ptr_null(plan_new(top, find, &shelf, &err));
    assert_contains(err.message, "cycle: ping@1.0.0 > pong@1.0.0 > ping@1.0.0");
}

START_TEST(test_what_cannot_be_restored)
{
    static const char *const cases[][2] = {
        {"nonsense", "damaged"},
        {"{\"language\": 1, \"patterns\": []}", "damaged"},
        {"{\"language\": 1, \"patterns\": [\"{name: a, version: 1, steps: [{pattern: b}]}\"]}", "damaged"},
        {"{\"language\": 1, \"patterns\": [7]}", "empty"},
        {"{\"language\": 99}", "version 99"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(error) struct error err = {0};
        ck_assert_ptr_null(plan_load(cases[i][0], strlen(cases[i][0]), &err));
        assert_contains(err.message, cases[i][1]);
    }
}

UNIT_MAIN("plan", test_a_plan_survives_storage, test_unknown_patterns_and_cycles,
          test_what_cannot_be_restored)
