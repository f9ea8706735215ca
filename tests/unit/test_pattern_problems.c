// What loading refuses. Each mistake gives exactly one problem, at its own place.
#include "unit.h"

#include "base/text.h"
#include "pattern/pattern.h"

// Each case is a text, which replaces the @ in `form`, and the start of its one problem: "PATH MESSAGE".
static void assert_each_refused(const char *form, const char *const (*cases)[2], size_t count)
{
    const char *gap = strchr(form, '@');
    for (size_t i = 0; i < count; i++) {
        AUTO(text) char *text = text_format("%.*s%s%s", (int)(gap - form), form, cases[i][0], gap + 1);
        AUTO(error) struct error err = {0};
        ck_assert_msg(!pattern_load(text, strlen(text), &err), "loaded %s", text);
        ck_assert_msg(err.problems.count == 1, "%s gave %s", text, err.message);
        const struct problem *problem = err.problems.items;
        AUTO(text) char *found = text_format("%s %s", problem->path, problem->message);
        ck_assert_msg(text_starts_with(found, cases[i][1]), "%s gave %s", text, found);
        ck_assert(err.code == ERR_INVALID_PATTERN && problem->line && problem->column);
    }
}

#define HEAD "name: p\nversion: 1\n"

START_TEST(test_top_level)
{
    static const char *const cases[][2] = {
        {"", " the document is empty"},
        {"[1]", " must be a mapping"},
        {HEAD, " a pattern needs 'agents' or 'steps'"},
        {"version: 1\nagents: {}", "/name 'name' is required"},
        {"name: a.b\nversion: 1\nagents: {}", "/name a name is"},
        {"name: p\nversion: 1.02.0\nagents: {}", "/version '1.02.0' is not"},
        {HEAD "agents: {}\nresult: 1", "/result 'result' applies only beside steps"},
        {HEAD "agents: {}\nbudget: {maxCalls: 0}", "/budget/maxCalls must be at least 1"},
        {HEAD "agents: {}\ninput: {a: strng}\noutput: $input.a", "/input/a"},
        {HEAD "agents: {}\ninput: {query: string}\nprompt: $input.qeury", "/prompt"},
        {HEAD "steps: [{sleep: 1}]\nprompt: x", "/prompt 'prompt' applies only to a stage"},
        {HEAD "steps: [{sleep: 1}]\nagents: {min: 1}", "/agents/min 'min' belongs to a stage"},
        {HEAD "steps: [{sleep: 1}]\nexecution: {strategy: race}", "/execution/strategy"},
        {HEAD "steps: []", "/steps must hold at least one step"},
        {HEAD "execution: {steps: [{sleep: 1}]}", "/execution/steps 'steps' needs strategy: sequential"},
    };
    assert_each_refused("@", cases, COUNT(cases));
}

START_TEST(test_agents)
{
    static const char *const cases[][2] = {
        {"capabilities: a", "/agents/capabilities must be a list"},
        {"prefer: [1]", "/agents/prefer/0 must be text"},
        {"only: []", "/agents/only must hold"},
        {"min: 3, max: 2", "/agents/max must be at least min"},
        {"taskTimeout: 0", "/agents/taskTimeout must be at least 1ms"},
        {"schema: {minLenght: 1}", "/agents/schema/minLenght"},
        {"channels: [c]", "/agents/channels/0 no channel 'c'"},
        {"exclude: $results.*.agent", "/agents/exclude"},
    };
    assert_each_refused(HEAD "agents: {@}", cases, COUNT(cases));
}

START_TEST(test_aggregation)
{
    static const char *const cases[][2] = {
        {"method: majority", "/aggregation/strategy 'strategy' is required"},
        {"strategy: voting, method: deep", "/aggregation/method must be majority, unanimous"},
        {"strategy: consensus, method: deep", "/aggregation/method 'method' applies only"},
        {"strategy: voting, weights: {a: 1}", "/aggregation/weights"},
        {"strategy: voting, method: weighted, weights: {a: -1}", "/aggregation/weights/a"},
        {"strategy: voting, method: unanimous, tieBreaker: highest-confidence", "/aggregation/tieBreaker"},
        {"strategy: voting, field: a..b", "/aggregation/field"},
        {"strategy: voting, minVotes: 4", "/aggregation/minVotes 4 answers can't come from 3 seats"},
        {"strategy: voting, judge: {capabilities: [$input]}", "/aggregation/judge/capabilities/0"},
        {"strategy: merge, deduplicationKey: id", "/aggregation/deduplicationKey"},
        {"strategy: first, minVotes: 1", "/aggregation/minVotes"},
        {"strategy: consensus, threshold: 0", "/aggregation/threshold must be above 0"},
        {"strategy: consensus, combine: fields, judge: {capabilities: [j]}", "/aggregation/judge"},
    };
    assert_each_refused(HEAD "agents: {min: 3}\naggregation: {@}", cases, COUNT(cases));
}

START_TEST(test_execution)
{
    static const char *const cases[][2] = {
        {"{strategy: race}\naggregation: {strategy: voting}", "/aggregation/strategy a race"},
        {"{strategy: race, waitForAll: false}", "/execution/waitForAll"},
        {"{waitForAll: true}\naggregation: {strategy: first}", "/execution/waitForAll"},
        {"{minResults: 1}", "/execution/minResults"},
        {"{strategy: adaptive}", "/execution/strategy adaptive needs"},
        {"{certainty: 0.9}\naggregation: {strategy: voting}", "/execution/certainty"},
        {"{strategy: adaptive, certainty: 1}\naggregation: {strategy: voting}",
         "/execution/certainty must be"},
        {"{strategy: adaptive, certainty: 0.9}\naggregation: {strategy: consensus}", "/execution/certainty"},
        {"{strategy: adaptive}\naggregation: {strategy: voting, method: learned}", "/aggregation/method"},
        {"{waitForAll: false}\naggregation: {strategy: consensus, tolerance: 1}", "/aggregation/tolerance"},
    };
    assert_each_refused(HEAD "agents: {}\nexecution: @", cases, COUNT(cases));
}

START_TEST(test_validation)
{
    static const char *const cases[][2] = {
        {"onFailure: fallback", "/validation/onFailure there is no 'fallback'"},
        {"retryDelay: 1s", "/validation/retryDelay"},
        {"onFailure: fail, fallback: {type: escalate}", "/validation/fallback 'fallback' is never used"},
        {"fallback: {type: default}", "/validation/fallback/value 'value' is required"},
        {"fallback: {type: default, value: 1, to: me}", "/validation/fallback/to"},
        {"fallback: {type: escalate, on: [BUDGET_EXCEEDED]}", "/validation/fallback/on/0"},
        {"fallback: {type: pattern, pattern: q@one}",
         "/validation/fallback/pattern 'one' is not a version range"},
        {"checks: [{name: n}]", "/validation/checks/0/condition"},
        {"checks: {name: n}", "/validation/checks must be a list"},
    };
    assert_each_refused(HEAD "agents: {}\nvalidation: {@}", cases, COUNT(cases));
}

START_TEST(test_steps)
{
    static const char *const cases[][2] = {
        {"7", "/steps/0 must be a mapping"},
        {"{id: a}", "/steps/0 a step needs one of"},
        {"{capability: a, sleep: 1}", "/steps/0 a step does one thing"},
        {"{id: a, sleep: 1}, {id: a, sleep: 1}", "/steps/1/id another step"},
        {"{sleep: 1, output: vote}", "/steps/0/output 'vote' is reserved"},
        {"{set: {1st: 1}}", "/steps/0/set/1st a variable's name"},
        {"{sleep: 1, input: 1}", "/steps/0/input"},
        {"{pattern: q, validation: {}}", "/steps/0/validation"},
        {"{capability: a, agents: {capabilities: [b]}}", "/steps/0/agents/capabilities"},
        {"{capability: $nothing}", "/steps/0/capability "},
        {"{capability: a, prompt: [{role: user}]}", "/steps/0/prompt/0/content"},
        {"{steps: [{sleep: 1}], confidence: 2}", "/steps/0/confidence must be from 0 to 1"},
        {"{fork: {mode: race, merge: 1, paths: [{sleep: 1}]}}", "/steps/0/fork/merge"},
        {"{forEach: {items: x, steps: [{sleep: 1}]}}", "/steps/0/forEach/items"},
        {"{loop: {onExhausted: fail, steps: [{sleep: 1}]}}", "/steps/0/loop/onExhausted"},
        {"{switch: {value: 1, cases: {a: [], A.: []}}}",
         "/steps/0/switch/cases/A. this case can never match"},
        {"{recv: {channel: nose}}",
         "/steps/0/recv/channel no channel 'nose' is declared; did you mean 'note'?"},
        {"{recv: {channel: note, timeout: never}}", "/steps/0/recv/timeout"},
        {"{tryRecv: {channel: note, timeout: 1}}", "/steps/0/tryRecv/timeout unknown key"},
        {"{send: {channel: note, value: x, timeout: 1}}", "/steps/0/send/timeout"},
        {"{send: {channel: note, value: 1}}", "/steps/0/send/value does not match"},
    };
    assert_each_refused(HEAD "channels: {note: {mode: value, schema: string}}\nsteps: [@]", cases,
                        COUNT(cases));
}

START_TEST(test_variables)
{
    static const char *const cases[][2] = {
        {"$drat", "did you mean $draft?"},
        {"$write", "$steps.write.result"},
        {"$steps.wirte", "did you mean $steps.write?"},
        {"$result", "$result exists only in"},
        {"$vote.result", "$vote needs a stage whose aggregation strategy is voting"},
        {"$execution.cals", "$execution has no field 'cals'"},
        {"$index", "only inside forEach"},
        {"$iteration", "only inside loop"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(text)
        char *text = text_format(HEAD "steps: [{set: {x: %s}}, {id: write, output: draft, capability: a}]",
                                 cases[i][0]);
        AUTO(error) struct error err = {0};
        ck_assert(!pattern_load(text, strlen(text), &err) && err.problems.count == 1);
        assert_contains(err.message, cases[i][1]);
    }
}

START_TEST(test_a_mistake_has_no_sequel)
{
    static const char *const cases[][2] = {
        {"stesp: [{set: {x: 1}}]\noutput: $x", "/stesp"},
        {"steps: [{capability: a, outptu: x}]\noutput: $x", "/steps/0/outptu"},
        {"steps: [{capabilty: a}]\noutput: $results", "/steps/0/capabilty"},
        {"steps: [{loop: {step: [{set: {x: 1}}]}}]\noutput: $x", "/steps/0/loop/step"},
        {"steps: {set: {x: 1}}\noutput: $x", "/steps must be a list"},
        {"steps: [{sleep: 1, output: a b}]\noutput: $result", "/steps/0/output"},
        {"agents: {}\naggregation: {strategy: vote, weights: {}}\noutput: $vote", "/aggregation/strategy"},
        {"agents: {}\nagregation: {strategy: voting}\nexecution: {strategy: adaptive}\noutput: $vote",
         "/agregation"},
        {"agents: {}\naggregation: {strategy: voting, method: weigted, weights: {}}", "/aggregation/method"},
        {"agents: {}\naggregation: {strategy: voting, metod: weighted, weights: {}}", "/aggregation/metod"},
        {"agents: {}\nexecution: {stratgy: race}\noutput: $first", "/execution/stratgy"},
        {"agents: {min: 1, maks: 3}\naggregation: {strategy: voting, minVotes: 2}", "/agents/maks"},
        {"agents: {}\nvalidation: {onFailure: rety, maxRetries: 1}", "/validation/onFailure"},
        {"execution: {strategy: sequential, step: [{sleep: 1}]}", "/execution/step"},
        {"chanels: {c: {}}\nsteps: [{recv: {channel: c}}]", "/chanels"},
        {"channels: {c: {external: yes}}\nsteps: [{recv: {channel: c, timeout: never}}]",
         "/channels/c/external"},
    };
    assert_each_refused(HEAD "@", cases, COUNT(cases));
}

START_TEST(test_every_problem_comes_in_the_order_of_the_text)
{
    static const char text[] = "output: $nothing\nexecution: {stratgy: race}\nagents: {min: many}\n" HEAD;
    static const size_t columns[] = {9, 13, 15};
    AUTO(error) struct error err = {0};
    ck_assert_ptr_null(pattern_load(text, strlen(text), &err));
    ck_assert_uint_eq(err.problems.count, COUNT(columns));
    for (size_t i = 0; i < COUNT(columns); i++)
        ck_assert(err.problems.items[i].line == i + 1 && err.problems.items[i].column == columns[i]);
}

START_TEST(test_an_oversized_text)
{
    AUTO(memory) char *text = memory_zeroed(PATTERN_MAX_BYTES + 1, 1);
    AUTO(error) struct error err = {0};
    ck_assert_ptr_null(pattern_load(text, PATTERN_MAX_BYTES + 1, &err));
    assert_contains(err.message, "at most 4 MiB");
}

UNIT_MAIN("pattern problems", test_top_level, test_agents, test_aggregation, test_execution, test_validation,
          test_steps, test_variables, test_a_mistake_has_no_sequel,
          test_every_problem_comes_in_the_order_of_the_text, test_an_oversized_text)
