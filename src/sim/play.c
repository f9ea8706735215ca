// Plays one test of a script: acts the agents and the outside world, then judges the run.
#include "sim/script.h"

#include "base/text.h"
#include "base/time.h"
#include "sim/action.h"
#include "sim/expect.h"

#include <math.h>

#define CLIENT "client"

struct play {
    struct script_test *test;
    char *path; // the test's
    struct sim sim;
    VECTOR(struct player *) players;
    struct error *err; // problems without lines
};

// Works through a list of actions: an agent in one call, or the outside world.
struct player {
    struct play *play;
    const struct line *line; // NULL: the outside world
    int64_t task;
    json_t *actions;
    size_t done;
    struct action action; // the one under way
    struct sim_request request;
    bool awaits_escalation;
};

static struct player *add_player(struct play *play, const struct line *line, int64_t task, json_t *actions)
{
    return *VECTOR_PUSH(&play->players,
                        NEW(struct player, .play = play, .line = line, .task = task, .actions = actions));
}

static char *action_path(const struct player *player)
{
    if (player->line)
        return text_format("%s/talk/%zu", player->line->path, player->done);
    return text_format("%s/outside/%zu", player->play->path, player->done);
}

static json_t *describe_failure(const struct error *err)
{
    return json_pack("{s:s,s:s}", "code", error_name(err->code), "message", err->message);
}

static void begin_action(void *context, int64_t unused);

// `seen` is what the action found, and may be NULL.
static void end_action(struct player *player, json_t *seen, const struct error *failure)
{
    struct play *play = player->play;
    json_t *expect = player->action.expect;
    AUTO(text) char *path = action_path(player);
    AUTO(json) json_t *actual = seen ? json_copy(seen) : json_object();
    if (failure->code)
        json_object_set_new(actual, "error", describe_failure(failure));
    if (failure->code && !json_object_get(expect, "error"))
        error_add_problem(play->err, path, 0, 0, "%s: %s", error_name(failure->code), failure->message);
    else if (player->action.kind == ACTION_RECV && !seen && !expect)
        error_add_problem(play->err, path, 0, 0, "no message came");
    else
        expect_check(expect, path, actual, play->err);
    player->done++;
    sim_after(&play->sim, 0, begin_action, player, 0);
}

// An agent stops where it is when its call is closed.
static bool is_dismissed(const struct player *player)
{
    return player->line && !run_call_open(player->play->sim.run, player->task);
}

static void end_request(void *context, UNUSED int64_t unused)
{
    struct player *player = context;
    if (!is_dismissed(player))
        end_action(player, player->request.message, &player->request.err);
}

static void begin_request(struct player *player)
{
    const struct action *action = &player->action;
    const char *client = action->client ? action->client : CLIENT;
    sim_request_cleanup(&player->request);
    player->request = (struct sim_request){.channel = action->channel,
                                           .task = player->task,
                                           .client = player->line ? NULL : client,
                                           .wait = action->duration,
                                           .value = action->value,
                                           .done = end_request,
                                           .context = player};
    sim_request(&player->play->sim, &player->request);
}

static void resolve(struct player *player)
{
    struct sim *sim = &player->play->sim;
    AUTO(json) json_t *escalation = json_incref(sim_escalation(sim));
    player->awaits_escalation = !escalation;
    if (!escalation)
        return;
    AUTO(error) struct error failure = {0};
    run_resolve(sim->run, json_string_value(json_object_get(escalation, "id")), player->action.value,
                player->action.confidence, CLIENT, &failure);
    sim_settle(sim);
    end_action(player, escalation, &failure);
}

static void cancel(struct player *player)
{
    AUTO(error) struct error failure = {0};
    run_cancel(player->play->sim.run, &failure);
    sim_settle(&player->play->sim);
    end_action(player, NULL, &failure);
}

static void give_answer(void *context, UNUSED int64_t unused)
{
    const struct player *player = context;
    sim_answer(&player->play->sim, player->task, &player->line->answer);
}

static void end_sleep(void *context, UNUSED int64_t unused)
{
    end_action(context, NULL, &(struct error){0});
}

static void begin_action(void *context, UNUSED int64_t unused)
{
    struct player *player = context;
    struct sim *sim = &player->play->sim;
    json_t *source = json_array_get(player->actions, player->done);
    if (!source && player->line)
        sim_after(sim, player->line->delay, give_answer, player, 0);
    if (!source || is_dismissed(player))
        return;
    action_read(&(struct node){.value = source}, player->line, &player->action);
    if (player->action.kind == ACTION_SLEEP)
        sim_after(sim, player->action.duration, end_sleep, player, 0);
    else if (player->action.kind == ACTION_RESOLVE)
        resolve(player);
    else if (player->action.kind == ACTION_CANCEL)
        cancel(player);
    else
        begin_request(player);
}

static void refuse_call(void *sim, int64_t task)
{
    sim_answer(sim, task, &(struct answer){.error = "the test has no answer for this call"});
}

static void on_call(void *context, const struct task *task)
{
    struct play *play = context;
    const struct question *question = task->question;
    const struct line *line = cast_next(&play->test->cast, task);
    if (!line) {
        error_add_problem(play->err, play->path, 0, 0, "'%s' is asked at step '%s', and has no answer left",
                          task->agent, question->step);
        sim_after(&play->sim, 0, refuse_call, &play->sim, task->number);
        return;
    }
    AUTO(json)
    json_t *actual =
        json_pack("{s:O?,s:O?,s:s,s:I,s:O?}", "input", question->input, "prompt", question->prompt, "step",
                  question->step, "attempt", (json_int_t)task->attempt, "feedback", task->feedback);
    expect_check(json_object_get(line->source, "expect"), line->path, actual, play->err);
    struct player *agent = add_player(play, line, task->number, json_object_get(line->source, "talk"));
    sim_after(&play->sim, 0, begin_action, agent, 0);
}

// Adds `asked` and `messages`.
static void describe_events(json_t *actual, const struct pattern *pattern, const json_t *events)
{
    json_t *asked = json_array();
    json_t *messages = json_object();
    VECTOR_EACH(channel, &pattern->channels)
        json_object_set_new(messages, channel->name, json_array());
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char *type = json_string_value(json_object_get(event, "type"));
        if (text_equal(type, "call.started"))
            json_array_append(asked, json_object_get(event, "agent"));
        if (!text_equal(type, "channel.sent"))
            continue;
        const char *channel = json_string_value(json_object_get(event, "channel"));
        if (!json_object_get(messages, channel))
            json_object_set_new(messages, channel, json_array());
        json_array_append(json_object_get(messages, channel), json_object_get(event, "value"));
    }
    json_object_set_new(actual, "asked", asked);
    json_object_set_new(actual, "messages", messages);
}

static json_t *describe_run(const struct run_overview *run)
{
    bool completed = run->status == RUN_COMPLETED;
    AUTO(text)
    char *duration =
        run_status_finished(run->status) ? duration_text(run->finished_at - run->created_at) : NULL;
    return json_pack("{s:s,s:O?,s:o,s:O?,s:O?,s:o,s:I,s:o,s:s?}", "status", run_status_name(run->status),
                     "output", completed ? run->output : NULL, "confidence",
                     json_from_double(completed ? run->confidence : NAN), "error", run->error, "fallback",
                     run->fallback, "warnings", run->warnings ? json_incref(run->warnings) : json_array(),
                     "calls", (json_int_t)run->calls, "cost", json_from_double(run->usage.cost), "duration",
                     duration);
}

static void report_leftovers(const struct play *play, const struct player *world)
{
    MAP_EACH(entry, &play->test->cast.parts) {
        const struct part *part = entry->value;
        VECTOR_EACH(line, &part->lines)
            if (!line->used && (part->listed || json_object_get(line->source, "expect")))
                error_add_problem(play->err, line->path, 0, 0, "no call got this answer");
    }
    AUTO(text) char *path = action_path(world);
    if (world->done < json_array_size(world->actions))
        error_add_problem(play->err, path, 0, 0,
                          world->awaits_escalation ? "no escalation opened" : "this never happened");
}

// Returns whether the run ended in the way that the test is about. If not, the rest would only be noise.
static bool judge_status(const struct play *play, json_t *expect, const json_t *actual)
{
    const char *wanted = json_string_value(json_object_get(expect, "status"));
    const json_t *expected_error = json_object_get(expect, "error");
    if (!wanted)
        wanted = expected_error && !json_is_null(expected_error) ? "failed" : "completed";
    const char *status = json_string_value(json_object_get(actual, "status"));
    if (text_equal(wanted, status))
        return true;
    AUTO(buffer) struct buffer message = {0};
    buffer_printf(&message, "the run is %s, not %s", status, wanted);
    const json_t *error = json_object_get(actual, "error");
    if (json_is_object(error))
        buffer_printf(&message, ": %s: %s", json_string_value(json_object_get(error, "code")),
                      json_string_value(json_object_get(error, "message")));
    AUTO(text) char *path = text_format("%s/expect", play->path);
    return error_add_problem(play->err, path, 0, 0, "%s", message.data);
}

// Returns a new reference to what a test can expect of the run, less what its events tell.
static json_t *perform(struct play *play, struct player *world, struct plan *plan)
{
    const struct script_test *test = play->test;
    struct run_settings settings = {.input = json_object_get(test->source, "input"),
                                    .timeout = test->timeout,
                                    .budget = json_object_get(test->source, "budget") ? &test->budget : NULL};
    AUTO(error) struct error refusal = {0};
    if (!sim_start(&play->sim, plan, &settings, &refusal))
        return json_pack("{s:s,s:o,s:i}", "status", "failed", "error", describe_failure(&refusal), "calls",
                         0);
    sim_after(&play->sim, 0, begin_action, world, 0);
    while (sim_step(&play->sim, NEVER))
        if (world->awaits_escalation)
            resolve(world);
    return describe_run(run_overview(play->sim.run));
}

static void play_cleanup(struct play *play)
{
    sim_cleanup(&play->sim);
    VECTOR_EACH(player, &play->players) {
        sim_request_cleanup(&(*player)->request);
        free(*player);
    }
    VECTOR_FREE(&play->players);
    free(play->path);
}

bool script_play(const struct script *script, struct script_test *test, struct plan *plan, enum sim_mode mode,
                 json_t **events, struct error *err)
{
    AUTO(error) struct error found = {0};
    AUTO(play)
    struct play play = {.test = test, .path = text_format("/tests/%zu", test->index), .err = &found};
    play.sim = (struct sim){.mode = mode, .called = on_call, .context = &play};
    cast_read_agents(&(struct node){.value = test->agents}, &play.sim.roster);
    cast_rewind(&test->cast);
    struct player *world = add_player(&play, NULL, 0, json_object_get(test->source, "outside"));

    AUTO(json) json_t *actual = perform(&play, world, plan);
    json_t *expect = json_object_get(test->source, "expect");
    bool needs_events = events || json_object_get(expect, "asked") || json_object_get(expect, "messages");
    AUTO(json) json_t *told = needs_events ? tape_events(&play.sim.tape, SIM_RUN_ID) : NULL;
    describe_events(actual, plan->top, told);
    if (events)
        *events = STEAL(told);
    if (play.sim.fault) {
        error_add_problem(&found, play.path, 0, 0, "a fault in convene itself: %s", play.sim.fault);
    } else if (judge_status(&play, expect, actual)) {
        expect_check(expect, play.path, actual, &found);
        report_leftovers(&play, world);
    }
    if (!found.problems.count)
        return true;
    struct node root = document_root(script->document, err);
    node_adopt_problems(&root, &found);
    document_sort_problems(err);
    return error_summarize(err, ERR_VALIDATION_FAILED, "the test failed");
}
