// Reads and checks a pattern's test file.
#include "sim/script.h"

#include "sim/action.h"
#include "sim/expect.h"
#include "yaml/fields.h"

static const struct field script_fields[] = {
    {.key = "pattern", .read = field_text, .offset = offsetof(struct script, pattern)},
    {.key = "agents"},
    {.key = "tests", .required = true},
};

static const struct field test_fields[] = {
    {.key = "name", .read = field_text, .offset = offsetof(struct script_test, name), .required = true},
    {.key = "input"},
    {.key = "agents"},
    {.key = "answers"},
    {.key = "outside"},
    {.key = "timeout", .read = field_duration, .offset = offsetof(struct script_test, timeout), .min = 1},
    {.key = "budget"},
    {.key = "expect", .required = true},
};

static bool check_extras(const struct node *answer)
{
    struct node expect = node_member(answer, "expect");
    struct node talk = node_member(answer, "talk");
    bool fine = expect_read(&expect, OF_TASK);
    return actions_check(&talk, true) && fine;
}

static void read_test(const struct node *node, const struct roster *shared, struct script_test *test)
{
    fields_read(node, test_fields, COUNT(test_fields), test);
    AUTO(roster) struct roster own = {0};
    struct node agents = node_member(node, "agents");
    cast_read_agents(&agents, &own);
    if (agents.value)
        test->agents = agents.value;
    struct node answers = node_member(node, "answers");
    cast_read(&test->cast, &answers, agents.value ? &own : shared);
    struct node outside = node_member(node, "outside");
    actions_check(&outside, false);
    struct node budget = node_member(node, "budget");
    budget_read(&budget, &test->budget);
    struct node expect = node_member(node, "expect");
    expect_read(&expect, OF_RUN);
}

bool script_read(struct script *script, const char *text, size_t size, struct error *err)
{
    script->document = document_parse(text, size, err);
    if (!script->document)
        return false;
    struct node root = document_root(script->document, err);
    fields_read(&root, script_fields, COUNT(script_fields), script);
    AUTO(roster) struct roster roster = {0};
    struct node agents = node_member(&root, "agents");
    cast_read_agents(&agents, &roster);
    struct node tests = node_member(&root, "tests");
    if (tests.value && !json_array_size(tests.value))
        node_problem(&tests, "must be a list of at least one test");
    for (size_t i = 0; i < json_array_size(tests.value); i++) {
        struct node item = node_item(&tests, i);
        struct script_test test = {
            .index = i, .source = item.value, .agents = agents.value, .cast.check_extras = check_extras};
        read_test(&item, &roster, VECTOR_PUSH(&script->tests, test));
    }
    document_sort_problems(err);
    return !err->problems.count || error_summarize(err, ERR_BAD_REQUEST, "the test file is not valid");
}

void script_cleanup(struct script *script)
{
    VECTOR_EACH(test, &script->tests) {
        free(test->name);
        cast_cleanup(&test->cast);
    }
    VECTOR_FREE(&script->tests);
    free(script->pattern);
    document_cleanup(&script->document);
}
