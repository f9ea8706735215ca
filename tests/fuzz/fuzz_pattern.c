// Fuzzes the pattern loader, with YAML and JSON under it, and the stored form of what it loads.
#include "fuzz.h"

#include "pattern/plan.h"

static struct pattern *find_none(UNUSED void *context, UNUSED const char *name, UNUSED const char *range,
                                 struct error *err)
{
    error_set(err, ERR_NOT_FOUND, "there is no such pattern");
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(error) struct error err = {0};
    AUTO(pattern) struct pattern *pattern = pattern_load((const char *)data, size, &err);
    AUTO(plan) struct plan *plan = pattern ? plan_new(pattern, find_none, NULL, &err) : NULL;
    if (!plan) {
        REQUIRE(err.code == ERR_INVALID_PATTERN);
        require_explained(&err);
        return 0;
    }
    require_printable(pattern->definition);
    AUTO(buffer) struct buffer stored = {0};
    plan_print(&stored, plan);
    AUTO(plan) struct plan *again = plan_load(stored.data, stored.size, &err);
    REQUIRE(again && text_equal(again->hash, plan->hash));
    return 0;
}
