// The engine, as timelines on the simulated clock. Each is played twice: straight through, and with a crash
// and a recovery after every commit.
#include "unit.h"

#include "base/text.h"
#include "base/time.h"
#include "sim/cast.h"
#include "sim/sim.h"

#define TIMELINE(name)                                                                                       \
    static void name##_timeline(struct sim *sim);                                                            \
    START_TEST(name)                                                                                         \
    {                                                                                                        \
        play_both_ways(name##_timeline);                                                                     \
    }                                                                                                        \
    static void name##_timeline(struct sim *sim)

static void play_both_ways(void (*timeline)(struct sim *sim))
{
    AUTO(json)
    json_t *agents = unit_json("[{'id': 'a', 'capabilities': ['x', 'first'], 'cost': {'perCall': 1}},"
                               " {'id': 'b', 'capabilities': ['x', 'second'], 'cost': {'perCall': 2}},"
                               " {'id': 'c', 'capabilities': ['x'], 'cost': {'perCall': 3}}]");
    for (enum sim_mode mode = SIM_RECORDS; mode <= SIM_RESTARTS; mode++) {
        AUTO(sim) struct sim sim = {.mode = mode};
        ck_assert(cast_read_agents(&(struct node){.value = agents}, &sim.roster));
        timeline(&sim);
        ck_assert_msg(!sim.fault, "%s", sim.fault);
        MAP_EACH(entry, &sim.roster.members)
            ck_assert_int_eq(((struct member *)entry->value)->in_flight, 0);
    }
}

static void start_with(struct sim *sim, const char *body, const struct run_settings *settings)
{
    AUTO(text) char *text = text_format("name: p\nversion: 1\n%s", body);
    AUTO(error) struct error err = {0};
    AUTO(pattern) struct pattern *pattern = pattern_load(text, strlen(text), &err);
    ck_assert_msg(pattern, "%s", err.message);
    AUTO(plan) struct plan *plan = plan_new(pattern, NULL, NULL, &err);
    ck_assert_msg(sim_start(sim, plan, settings, &err), "%s", err.message);
}

static void start(struct sim *sim, const char *body)
{
    start_with(sim, body, &(struct run_settings){0});
}

static const struct task *call_to(const struct sim *sim, const char *agent)
{
    const struct task *task = sim_call_to(sim, agent);
    ck_assert_msg(task, "%s has no open call (fault: %s)", agent, sim->fault);
    return task;
}

static void answer(struct sim *sim, const char *agent, const char *result, double confidence)
{
    AUTO(answer)
    struct answer given = {
        .result = unit_json(result), .has_confidence = true, .confidence = confidence, .charged = true};
    sim_answer(sim, call_to(sim, agent)->number, &given);
}

static void fail_call(struct sim *sim, const char *agent)
{
    sim_answer(sim, call_to(sim, agent)->number, &(struct answer){.error = "down"});
}

static void assert_status(const struct sim *sim, enum run_status status)
{
    const struct run_overview *run = run_overview(sim->run);
    ck_assert_msg(run->status == status, "the run is %s: %s (fault: %s)", run_status_name(run->status),
                  json_string_value(json_object_get(run->error, "message")), sim->fault);
    ck_assert(!run_status_finished(status) || !sim->calls.count);
}

static void assert_output(const struct sim *sim, const char *expected)
{
    assert_status(sim, RUN_COMPLETED);
    assert_json(run_overview(sim->run)->output, expected);
}

static void assert_failed(const struct sim *sim, const char *code)
{
    assert_status(sim, RUN_FAILED);
    ck_assert_str_eq(json_string_value(json_object_get(run_overview(sim->run)->error, "code")), code);
}

TIMELINE(test_a_race_goes_to_the_first_confident_answer)
{
    start(sim, "agents: {capabilities: [x]}\nexecution: {strategy: race, minConfidence: 0.7}");
    answer(sim, "a", "'maybe'", 0.4);
    sim_advance(sim, 900);
    answer(sim, "b", "'yes'", 0.9);
    assert_output(sim, "{'result': 'yes', 'confidence': 0.9}");
    ck_assert_int_eq(run_overview(sim->run)->finished_at - run_overview(sim->run)->created_at, 900);
}

TIMELINE(test_a_silent_agents_seat_is_taken_over)
{
    start(sim, "agents: {capabilities: [x], min: 2, prefer: [a, b], taskTimeout: 5s}\n"
               "aggregation: {strategy: voting}\noutput: $results.*.agent");
    answer(sim, "b", "1", 1);
    sim_advance(sim, 5 * SECOND - 1);
    ck_assert(!sim_call_to(sim, "c"));
    sim_advance(sim, 1);
    answer(sim, "c", "1", 1);
    assert_output(sim, "['c', 'b']");
}

TIMELINE(test_a_retry_waits_and_says_why)
{
    start(sim, "agents: {capabilities: [first]}\nvalidation: {minConfidence: 0.8, onFailure: retry, "
               "retryDelay: 1m}\n"
               "output: [$result, $validation.retryCount]");
    answer(sim, "a", "'guess'", 0.3);
    sim_advance(sim, MINUTE - 1);
    ck_assert(!sim_call_to(sim, "a"));
    sim_advance(sim, 1);
    ck_assert_int_eq(call_to(sim, "a")->attempt, 2);
    assert_contains(json_string_value(call_to(sim, "a")->feedback), "0.8");
    answer(sim, "a", "'sure'", 0.9);
    assert_output(sim, "['sure', 1]");
}

TIMELINE(test_a_stages_timeout_counts_the_answers_in_hand)
{
    start(sim, "agents: {capabilities: [x]}\nexecution: {timeout: 10s}\naggregation: {strategy: "
               "voting}\noutput: $result");
    answer(sim, "a", "'yes'", 1);
    answer(sim, "c", "'Yes.'", 1);
    assert_status(sim, RUN_RUNNING);
    sim_advance(sim, 10 * SECOND);
    assert_output(sim, "'yes'");
}

TIMELINE(test_adaptive_asks_the_dearest_only_to_break_a_tie)
{
    start(sim, "agents: {capabilities: [x]}\nexecution: {strategy: adaptive}\naggregation: {strategy: "
               "voting}\noutput: $result");
    answer(sim, "a", "1", 1);
    ck_assert(!sim_call_to(sim, "c"));
    answer(sim, "b", "2", 1);
    answer(sim, "c", "2", 1);
    assert_output(sim, "2");
    ck_assert_double_eq(run_overview(sim->run)->usage.cost, 6);
}

TIMELINE(test_a_retried_group_starts_from_its_old_variables)
{
    start(sim, "steps:\n- set: {n: 0}\n- validation: {onFailure: retry}\n  steps:\n  - set: {n: $n + 1}\n"
               "  - {capability: first}\n  - {capability: second}\noutput: $n");
    answer(sim, "a", "'done'", 1);
    fail_call(sim, "b");
    ck_assert_int_eq(call_to(sim, "a")->attempt, 2);
    answer(sim, "a", "'done again'", 1);
    answer(sim, "b", "'ok'", 1);
    assert_output(sim, "1");
}

TIMELINE(test_a_failed_item_cancels_the_rest_and_keeps_what_is_done)
{
    start(sim, "steps: [{forEach: {items: [1, 2, 3, 4], concurrency: 2, steps: [{capability: first}]}}]");
    answer(sim, "a", "'one'", 1);
    assert_json(call_to(sim, "a")->question->input, "2");
    fail_call(sim, "a");
    assert_failed(sim, "INSUFFICIENT_RESULTS");
    assert_json(json_at_path(run_overview(sim->run)->error, "details.partial"), "['one', null, null, null]");
    ck_assert_int_eq(run_overview(sim->run)->calls, 3);
}

TIMELINE(test_branches_share_one_budget)
{
    start(sim, "budget: {maxCalls: 3}\nsteps:\n- fork:\n    paths:\n"
               "    - {loop: {steps: [{capability: first}]}, onError: continue}\n    - {capability: second}");
    answer(sim, "a", "1", 1);
    answer(sim, "a", "2", 1);
    assert_failed(sim, "BUDGET_EXCEEDED");
    ck_assert_int_eq(run_overview(sim->run)->calls, 3);
}

TIMELINE(test_the_runs_timeout_passes_every_handler)
{
    start_with(sim,
               "steps: [{sleep: 1d, onError: continue}]\nvalidation: {fallback: {type: default, value: 1}}",
               &(struct run_settings){.timeout = HOUR});
    sim_advance(sim, HOUR - 1);
    assert_status(sim, RUN_RUNNING);
    sim_advance(sim, 1);
    assert_failed(sim, "TIMEOUT");
}

TIMELINE(test_a_large_value_comes_back_whole)
{
    AUTO(text) char *large = text_format("%*s", 2 * JOURNAL_LARGE_VALUE, "x");
    AUTO(json) json_t *input = json_string(large);
    start_with(sim, "steps: [{capability: first}, {capability: second}]\noutput: $input.length",
               &(struct run_settings){.input = input});
    answer(sim, "a", "1", 1);
    ck_assert(json_same(call_to(sim, "b")->question->input, input));
    answer(sim, "b", "2", 1);
    assert_output(sim, "8192");
    ck_assert_uint_eq(sim->tape.blobs.count, 1);
}

TIMELINE(test_an_escalation_waits_for_days)
{
    start(sim,
          "agents: {capabilities: [first]}\nvalidation: {minConfidence: 0.8, fallback: {type: escalate}}");
    answer(sim, "a", "'guess'", 0.3);
    sim_advance(sim, 30 * DAY);
    assert_status(sim, RUN_WAITING);
    AUTO(json) json_t *escalation = json_incref(sim_escalation(sim));
    assert_json(json_object_get(escalation, "proposed"), "'guess'");
    ck_assert(run_resolve(sim->run, json_string_value(json_object_get(escalation, "id")), json_true(), 1,
                          "ops", NULL));
    sim_settle(sim);
    assert_output(sim, "{'result': true, 'confidence': 1}");
    ck_assert(!sim_escalation(sim));
}

TIMELINE(test_what_a_failed_call_received_is_offered_again)
{
    start(sim, "channels: {jobs: {}}\nsteps:\n- send: {channel: jobs, value: job}\n"
               "- {agents: {capabilities: [x], min: 1, prefer: [a, b]}}\noutput: $result");
    AUTO(sim_request) struct sim_request first = {.channel = "jobs", .task = call_to(sim, "a")->number};
    sim_request(sim, &first);
    assert_json(json_object_get(first.message, "value"), "'job'");
    fail_call(sim, "a");
    AUTO(sim_request) struct sim_request second = {.channel = "jobs", .task = call_to(sim, "b")->number};
    sim_request(sim, &second);
    assert_json(json_object_get(second.message, "value"), "'job'");
    answer(sim, "b", "'done'", 1);
    assert_output(sim, "'done'");
}

TIMELINE(test_a_client_waits_for_room_in_a_full_queue)
{
    start(sim, "channels: {jobs: {capacity: 1, external: true}}\nsteps:\n- sleep: 1m\n"
               "- {recv: {channel: jobs}, output: one}\n- {recv: {channel: jobs}, output: two}\noutput: "
               "[$one, $two]");
    struct sim_request sends[] = {
        {.channel = "jobs", .client = "ops", .value = json_true(), .wait = -1},
        {.channel = "jobs", .client = "ops", .value = json_null(), .wait = SECOND},
        {.channel = "jobs", .client = "ops", .value = json_false(), .wait = HOUR},
    };
    for (size_t i = 0; i < COUNT(sends); i++)
        sim_request(sim, &sends[i]);
    sim_advance(sim, SECOND);
    ck_assert(sends[0].ended && sends[1].err.code == ERR_CHANNEL_FULL && !sends[2].ended);
    sim_advance(sim, MINUTE);
    ck_assert(sends[2].ended && !sends[2].err.code);
    assert_output(sim, "[true, false]");
    sim_request_cleanup(&sends[1]);
}

TIMELINE(test_two_paths_that_wait_for_each_other_time_out)
{
    start(sim,
          "channels: {desk: {}}\nsteps:\n- fork:\n    paths:\n"
          "    - {id: left, recv: {channel: desk}}\n    - {id: right, recv: {channel: desk, timeout: 1h}}");
    sim_advance(sim, 5 * MINUTE);
    assert_failed(sim, "CHANNEL_TIMEOUT");
    assert_contains(json_string_value(json_object_get(run_overview(sim->run)->error, "message")), "left");
}

TIMELINE(test_feedback_lets_one_good_agent_outvote_two)
{
    for (int round = 0; round < 4; round++) {
        start(
            sim,
            "agents: {capabilities: [x]}\naggregation: {strategy: voting, method: learned}\noutput: $result");
        answer(sim, "a", "false", 1);
        answer(sim, "b", "false", 1);
        answer(sim, "c", "true", 1);
        assert_output(sim, round ? "true" : "false");
        ck_assert(run_feedback(sim->run, NULL, json_true(), NULL));
        sim_settle(sim);
    }
}

TIMELINE(test_cancelling_closes_every_call_and_the_events_tell_it)
{
    start(sim, "steps: [{fork: {paths: [{capability: first}, {capability: second}]}}]");
    ck_assert(run_cancel(sim->run, NULL));
    sim_settle(sim);
    assert_status(sim, RUN_CANCELLED);
    AUTO(json) json_t *events = tape_events(&sim->tape, SIM_RUN_ID);
    size_t cancelled = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        ck_assert_int_eq(json_integer_value(json_object_get(event, "seq")), (json_int_t)i + 1);
        cancelled += text_equal(json_string_value(json_object_get(event, "type")), "call.cancelled");
    }
    ck_assert_uint_eq(cancelled, 2);
}

START_TEST(test_the_agenda_keeps_time_and_then_order)
{
    AUTO(agenda) struct agenda agenda = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 1000; i++)
        agenda_add(&agenda, (struct appointment){.at = (int64_t)unit_random(&seed, 50), .number = i});
    struct appointment last = {.at = -1};
    for (int i = 0; i < 1000; i++) {
        struct appointment next = agenda_take(&agenda);
        ck_assert(next.at > last.at || (next.at == last.at && next.number > last.number));
        last = next;
    }
    ck_assert(agenda_next(&agenda) == NEVER);
}

UNIT_MAIN("engine", test_a_race_goes_to_the_first_confident_answer, test_a_silent_agents_seat_is_taken_over,
          test_a_retry_waits_and_says_why, test_a_stages_timeout_counts_the_answers_in_hand,
          test_adaptive_asks_the_dearest_only_to_break_a_tie,
          test_a_retried_group_starts_from_its_old_variables,
          test_a_failed_item_cancels_the_rest_and_keeps_what_is_done, test_branches_share_one_budget,
          test_the_runs_timeout_passes_every_handler, test_a_large_value_comes_back_whole,
          test_an_escalation_waits_for_days, test_what_a_failed_call_received_is_offered_again,
          test_a_client_waits_for_room_in_a_full_queue, test_two_paths_that_wait_for_each_other_time_out,
          test_feedback_lets_one_good_agent_outvote_two,
          test_cancelling_closes_every_call_and_the_events_tell_it, test_the_agenda_keeps_time_and_then_order)
