// What a pattern compiles to.
#include "unit.h"

#include "base/text.h"
#include "base/time.h"
#include "os/file.h"
#include "pattern/pattern.h"

// Every key of every table, between them.
static const char everything[] =
    "description: All of it\nauthor: {name: x}\ntags: [a]\nmetadata: 1\n"
    "input: {topic: string}\n"
    "budget: {maxCalls: 5, maxTokens: 10, maxCost: 0.5}\n"
    "channels: {jobs: {capacity: 2, schema: string}, inbox: {mode: value, external: true}}\n"
    "agents: {taskTimeout: 7m}\nexecution: {timeout: 1h}\n"
    "steps:\n"
    "  - id: poll\n"
    "    agents: {capabilities: [a], only: [b], exclude: [c], prefer: $input.topic, min: 3, max: 5,\n"
    "             schema: string, channels: [jobs]}\n"
    "    prompt: [{role: system, content: 'On {{ $input.topic }}'}, $previous]\n"
    "    execution: {strategy: adaptive, certainty: 0.9, minConfidence: 0.2}\n"
    "    aggregation: {strategy: voting, method: plurality, field: a.b, match: exact, minVotes: 2,\n"
    "                  tieBreaker: highest-confidence}\n"
    "    validation: {minConfidence: 0.5, schema: string, checks: [{name: n, condition: $confidence > 0}],\n"
    "                 onFailure: retry, maxRetries: 3, retryDelay: 1s,\n"
    "                 fallback: {type: escalate, to: desk, timeout: 1d, on: [TIMEOUT, NO_AGENTS]}}\n"
    "  - {pattern: helper@^1.2, input: $later, output: help, if: 'true', onError: continue}\n"
    "  - fork: {mode: settle, merge: '$results[0]', paths: [{sleep: 2s}, {fail: oops}]}\n"
    "  - forEach: {items: [1], as: n, concurrency: 2, steps: [{capability: a}]}\n"
    "  - loop: {until: $iteration > 1, maxIterations: 3, onExhausted: continue, steps: [{set: {later: 1}}]}\n"
    "  - switch: {value: $vote.result, cases: {'Yes!': [{tryRecv: {channel: jobs}}], 1: []}, default: []}\n"
    "  - send: {channel: jobs, value: x}\n"
    "  - recv: {channel: inbox, timeout: never}\n"
    "  - {steps: [{pattern: helper@^1.2}], result: $result, confidence: 0.5,\n"
    "     validation: {fallback: {type: pattern, pattern: spare}}}\n"
    "  - agents: {min: 2}\n"
    "    execution: {minResults: 2, waitForAll: true}\n"
    "    aggregation: {strategy: consensus, threshold: 0.6, tolerance: {n: 1}, fields: [n], combine: "
    "fields,\n"
    "                  conflictResolution: first, minConfidence: 0.1}\n"
    "    validation: {fallback: {type: default, value: null}}\n"
    "  - {agents: {}, aggregation: {strategy: voting, method: weighted, weights: {a: 2}, judge: "
    "{capabilities: [j]}}}\n"
    "  - {agents: {}, aggregation: {strategy: merge, method: union, deduplicationKey: id}}\n"
    "output: [$steps.poll.status, $merged, $consensus.reached]\n";

static struct pattern *load(const char *body)
{
    AUTO(text) char *text = text_format("name: p\nversion: 1.10\n%s", body);
    AUTO(error) struct error err = {0};
    struct pattern *pattern = pattern_load(text, strlen(text), &err);
    ck_assert_msg(pattern, "%s", err.message);
    return pattern;
}

START_TEST(test_defaults)
{
    AUTO(pattern) struct pattern *pattern = load("agents: {capabilities: [a]}");
    const struct step *top = &pattern->top;
    ck_assert_str_eq(pattern->version, "1.10.0");
    assert_json(json_object_get(pattern->definition, "version"), "'1.10'");
    ck_assert_str_eq(top->name, "main");
    ck_assert(top->kind == STEP_STAGE && !top->duration && !pattern->output && !pattern->input);
    ck_assert(top->stage.min == 1 && top->stage.max == SIZE_MAX && top->stage.wait_for_all);
    ck_assert_int_eq(top->stage.task_timeout, 120 * SECOND);
    ck_assert(top->stage.aggregation.strategy == AGGREGATE_NONE && !top->validation.max_retries);
    ck_assert(!top->validation.has_min_confidence && top->validation.fallback.type == FALLBACK_NONE);
    ck_assert(pattern->budget.max_calls == BUDGET_DEFAULT_CALLS && pattern->budget.max_tokens < 0 &&
              pattern->budget.max_cost < 0);
}

START_TEST(test_seats_and_strategies)
{
    static const struct {
        const char *step;
        size_t min, max;
        enum aggregation_strategy strategy;
        enum aggregation_method method;
        double valid_confidence;
    } cases[] = {
        {"capability: a", 1, 1, AGGREGATE_NONE, 0, 0},
        {"capability: a, agents: {max: 3}, validation: {minConfidence: 0.5}", 1, 3, AGGREGATE_NONE, 0, 0.5},
        {"capability: a, agents: {min: 2}, aggregation: {strategy: merge}", 2, 2, AGGREGATE_MERGE,
         METHOD_DEEP, 0},
        {"agents: {min: 2}, execution: {strategy: adaptive}, aggregation: {strategy: voting}", 2, SIZE_MAX,
         AGGREGATE_VOTING, METHOD_MAJORITY, 0},
        {"agents: {}, execution: {strategy: race, minConfidence: 0.25}", 1, SIZE_MAX, AGGREGATE_FIRST, 0,
         0.25},
        {"agents: {}, execution: {waitForAll: false}", 1, SIZE_MAX, AGGREGATE_FIRST, 0, 0},
        {"agents: {}, aggregation: {strategy: average, minConfidence: 0}, validation: {minConfidence: 1}", 1,
         SIZE_MAX, AGGREGATE_AVERAGE, METHOD_MEDIAN, 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(text) char *body = text_format("steps: [{%s}]", cases[i].step);
        AUTO(pattern) struct pattern *pattern = load(body);
        const struct stage *stage = &pattern->top.steps.items[0].stage;
        ck_assert_msg(stage->min == cases[i].min && stage->max == cases[i].max &&
                          stage->aggregation.strategy == cases[i].strategy &&
                          stage->aggregation.method == cases[i].method &&
                          stage->valid_confidence == cases[i].valid_confidence,
                      "%s", cases[i].step);
    }
}

START_TEST(test_a_full_stage)
{
    AUTO(pattern) struct pattern *pattern = load(everything);
    const struct step *poll = &pattern->top.steps.items[0];
    const struct aggregation *rule = &poll->stage.aggregation;
    const struct validation *validation = &poll->validation;
    ck_assert(poll->stage.execution == EXECUTE_ADAPTIVE && poll->stage.task_timeout == 7 * MINUTE);
    assert_json(expr_constant(poll->stage.exclude), "['c']");
    assert_json(poll->stage.channels, "['jobs']");
    ck_assert(rule->method == METHOD_PLURALITY && rule->exact && rule->break_ties && rule->min_votes == 2);
    ck_assert(rule->certainty == 0.9 && rule->min_confidence == 0.2 && text_equal(rule->field, "a.b"));
    ck_assert(validation->max_retries == 3 && validation->retry_delay == SECOND &&
              validation->checks.count == 1);
    ck_assert(validation->fallback.type == FALLBACK_ESCALATE && validation->fallback.timeout == DAY);
    ck_assert_uint_eq(validation->fallback.on, 1ULL << ERR_TIMEOUT | 1ULL << ERR_NO_AGENTS);
    rule = &pattern->top.steps.items[9].stage.aggregation;
    ck_assert(rule->combine && rule->conflict == CONFLICT_FIRST && rule->threshold == 0.6 &&
              rule->min_results == 2);
    assert_json(pattern->top.steps.items[10].stage.aggregation.judge, "['j']");
}

START_TEST(test_every_kind_of_step)
{
    AUTO(pattern) struct pattern *pattern = load(everything);
    const struct step *steps = pattern->top.steps.items;
    ck_assert(pattern->top.kind == STEP_GROUP && pattern->top.duration == HOUR);
    ck_assert(steps[1].kind == STEP_PATTERN && steps[1].continues && steps[1].condition && steps[1].input);
    ck_assert(steps[2].kind == STEP_FORK && steps[2].fork_mode == FORK_SETTLE && steps[2].value);
    ck_assert(steps[2].steps.items[0].kind == STEP_SLEEP && steps[2].steps.items[0].duration == 2 * SECOND);
    ck_assert_str_eq(steps[2].steps.items[1].name, "/steps/2/fork/paths/1");
    ck_assert(steps[3].each.concurrency == 2 && text_equal(steps[3].each.as, "n"));
    ck_assert(steps[4].loop.max_iterations == 3 && steps[4].loop.may_exhaust && steps[4].value);
    ck_assert(steps[5].choice.has_default && steps[5].choice.cases.count == 2);
    ck_assert_str_eq(steps[5].choice.cases.items[0].key, "yes");
    ck_assert(steps[6].kind == STEP_SEND && steps[6].duration == 5 * MINUTE);
    ck_assert(steps[7].kind == STEP_RECV && steps[7].duration == NEVER &&
              text_equal(steps[7].channel, "inbox"));
    ck_assert(steps[8].kind == STEP_GROUP && steps[8].validation.fallback.on == UINT64_MAX);
    ck_assert_uint_eq(pattern->uses.count, 2);
    ck_assert_str_eq(pattern->uses.items[0], "helper@^1.2");
    ck_assert_str_eq(pattern->uses.items[1], "spare");
    ck_assert(pattern->channels.items[0].capacity == 2 && pattern->channels.items[1].mode == CHANNEL_VALUE);
}

START_TEST(test_names)
{
    static const char *const expected[][3] = {{"a", "a", "a"},
                                              {"b", "b", "b"},
                                              {"c", "c", "d"},
                                              {"input", "input", NULL},
                                              {"/steps/4", NULL, NULL}};
    AUTO(pattern)
    struct pattern *pattern =
        load("steps: [{id: a, sleep: 1}, {output: b, sleep: 1}, {id: c, output: d, sleep: 1},"
             " {id: input, sleep: 1}, {sleep: 1}]");
    for (size_t i = 0; i < COUNT(expected); i++) {
        const struct step *step = &pattern->top.steps.items[i];
        ck_assert_str_eq(step->name, expected[i][0]);
        ck_assert_pstr_eq(step->id, expected[i][1]);
        ck_assert_pstr_eq(step->binds, expected[i][2]);
    }
}

START_TEST(test_the_innermost_default_input_wins)
{
    AUTO(pattern)
    struct pattern *pattern =
        load("execution:\n  strategy: sequential\n  steps:\n    - capability: a\n"
             "    - forEach: {items: $previous, steps: [{loop: {steps: [{pattern: q}]}}]}");
    const struct step *steps = pattern->top.steps.items;
    ck_assert(pattern->top.kind == STEP_GROUP && pattern->top.default_input == INPUT_OF_PATTERN);
    ck_assert_int_eq(steps[0].default_input, INPUT_PREVIOUS);
    ck_assert_int_eq(steps[1].steps.items[0].steps.items[0].default_input, INPUT_ITEM);
    ck_assert(steps[1].each.concurrency == 8 && steps[1].steps.items[0].loop.max_iterations == 10);
}

START_TEST(test_evaluated_prompts)
{
    static const char *const cases[][2] = {
        {"'text'", NULL},
        {"[{'role': 'user', 'content': 'x'}]", NULL},
        {"7", "must be text or a list"},
        {"[]", "at least one message"},
        {"['$input']", "/0: must be a mapping"},
        {"[{'role': '$input', 'content': 'x'}]", "/0/role: must be system, user or assistant"},
        {"[{'role': 'user', 'content': 1}]", "/0/content: must be text"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(json) json_t *prompt = unit_json(cases[i][0]);
        AUTO(error) struct error err = {0};
        ck_assert_int_eq(prompt_check(prompt, &err), !cases[i][1]);
        if (cases[i][1])
            assert_contains(err.message, cases[i][1]);
    }
}

static void assert_described(json_t *mapping)
{
    const char *key = NULL;
    json_t *property = NULL;
    json_object_foreach(json_object_get(mapping, "properties"), key, property)
        ck_assert_msg(json_string_length(json_object_get(property, "description")), "%s has no description",
                      key);
}

START_TEST(test_the_schema_agrees_with_the_loader)
{
    AUTO(json) json_t *source = pattern_schema();
    const char *name = NULL;
    json_t *definition = NULL;
    // Patterns' own schemas have no `if`, so the conditions have a test of their own.
    json_object_foreach(json_object_get(source, "$defs"), name, definition)
        json_object_del(definition, "allOf");
    AUTO(error) struct error err = {0};
    struct schema *schema = schema_compile(source, &err);
    AUTO(pattern) struct pattern *pattern = load(everything);
    bool accepted = schema && schema_check(schema, pattern->definition, &err);
    error_summarize(&err, ERR_INVALID_PATTERN, "refused");
    ck_assert_msg(accepted, "%s", err.message);
    AUTO(json)
    json_t *faulty = unit_json("{'name': 'p', 'version': 1, 'steps': [{'fork': {'mode': 'any'}}]}");
    ck_assert(!schema_check(schema, faulty, NULL));
    schema_free(schema);

    assert_described(source);
    json_object_foreach(json_object_get(source, "$defs"), name, definition)
        assert_described(definition);
    assert_json(json_at_path(source, "$defs.forEach.properties.concurrency.default"), "8");
    assert_json(json_at_path(source, "$defs.fork.properties.mode.enum"), "['all', 'race', 'settle']");
}

// A mapping that has conditions in the schema, and the text around its keys in a pattern.
struct site {
    const char *name, *before, *after;
};

static bool loader_bars(const struct site *site, const char *selector, const char *choice, const char *key)
{
    // A method needs a strategy beside it: that which has a use for the key.
    const char *beside = !text_equal(selector, "method") ? ""
                         : text_equal(key, "weights")    ? "strategy: voting, "
                                                         : "strategy: merge, ";
    AUTO(text)
    char *text =
        text_format("%s{%s%s: %s, %s: {}}%s", site->before, beside, selector, choice, key, site->after);
    AUTO(text) char *refusal = text_format("'%s' ", key);
    AUTO(text) char *wrong_choice = text_format("/%s/%s", site->name, selector);
    AUTO(error) struct error err = {0};
    pattern_load(text, strlen(text), &err);
    VECTOR_EACH(problem, &err.problems)
        if (text_starts_with(problem->message, refusal) ||
            (*beside && text_equal(problem->path, wrong_choice)))
            return true;
    return false;
}

static void assert_condition(const struct site *site, json_t *mapping, json_t *rule)
{
    const char *key = json_object_iter_key(json_object_iter(json_at_path(rule, "else.properties")));
    void *test = json_object_iter(json_at_path(rule, "if.properties"));
    const char *selector = json_object_iter_key(test);
    json_t *choices =
        json_object_get(json_object_get(json_object_get(mapping, "properties"), selector), "enum");
    json_t *allowed = json_object_get(json_object_iter_value(test), "enum");
    ck_assert_uint_gt(json_array_size(choices), 1);
    for (size_t i = 0; i < json_array_size(choices); i++) {
        bool allows = false;
        for (size_t j = 0; j < json_array_size(allowed); j++)
            allows |= json_equal(json_array_get(choices, i), json_array_get(allowed, j));
        const char *choice = json_string_value(json_array_get(choices, i));
        ck_assert_msg(loader_bars(site, selector, choice, key) != allows, "%s with %s: %s", key, selector,
                      choice);
    }
}

START_TEST(test_the_schemas_conditions_agree_with_the_loader)
{
    static const struct site sites[] = {
        {"execution", "agents: {}\naggregation: {strategy: voting}\nexecution: ", ""},
        {"aggregation", "agents: {}\naggregation: ", ""},
        {"validation", "agents: {}\nvalidation: ", ""},
        {"fallback", "agents: {}\nvalidation: {fallback: ", "}"},
        {"channel", "channels: {c: ", "}"},
        {"fork", "steps: [{fork: ", "}]"},
    };
    AUTO(json) json_t *schema = pattern_schema();
    for (const struct site *site = sites; site < sites + COUNT(sites); site++) {
        json_t *mapping = json_object_get(json_object_get(schema, "$defs"), site->name);
        json_t *rules = json_object_get(mapping, "allOf");
        ck_assert_uint_gt(json_array_size(rules), 0);
        for (size_t i = 0; i < json_array_size(rules); i++)
            if (json_object_get(json_array_get(rules, i), "else"))
                assert_condition(site, mapping, json_array_get(rules, i));
    }
    assert_json(json_at_path(schema, "$defs.aggregation.allOf.2.then.properties.method.enum"),
                "['median', 'mean']");
}

// A complete example is a YAML block that starts with the pattern's name.
START_TEST(test_the_manuals_examples_load)
{
    static const char *const pages[] = {"docs/patterns.md", "docs/stages.md", "docs/steps.md"};
    for (size_t i = 0; i < COUNT(pages); i++) {
        AUTO(buffer) struct buffer page = {0};
        AUTO(error) struct error err = {0};
        ck_assert_msg(file_read(pages[i], 1 << 20, &page, &err), "%s", err.message);
        size_t examples = 0;
        for (const char *at = page.data; (at = strstr(at, "```yaml\nname:")); examples++) {
            at += strlen("```yaml\n");
            AUTO(pattern) struct pattern *pattern = pattern_load(at, (size_t)(strstr(at, "```") - at), &err);
            ck_assert_msg(pattern, "%s, %.30s: %s", pages[i], at, err.message);
        }
        ck_assert_uint_gt(examples, 0);
    }
}

UNIT_MAIN("pattern", test_defaults, test_seats_and_strategies, test_a_full_stage, test_every_kind_of_step,
          test_names, test_the_innermost_default_input_wins, test_evaluated_prompts,
          test_the_schema_agrees_with_the_loader, test_the_schemas_conditions_agree_with_the_loader,
          test_the_manuals_examples_load)
