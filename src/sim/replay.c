// Runs patterns on the answers that a cases file has recorded.
#include "sim/replay.h"

#include "base/time.h"
#include "sim/sim.h"

struct contestant {
    struct plan *plan;
    struct sim sim;
    VECTOR(const char *) learners; // the steps of the top pattern that vote with `learned`
    struct cast *cast;
    VECTOR(const struct line *) lines; // by task number, less one
    int64_t unrecorded;
};

typedef void stage_visitor(void *context, const struct step *step);

static void visit_stages(const struct step *step, stage_visitor *visit, void *context)
{
    if (step->kind == STEP_STAGE)
        visit(context, step);
    for (size_t i = 0; i < step->steps.count; i++)
        visit_stages(&step->steps.items[i], visit, context);
    if (step->kind != STEP_SWITCH)
        return;
    VECTOR_EACH(choice, &step->choice.cases)
        for (size_t i = 0; i < choice->steps.count; i++)
            visit_stages(&choice->steps.items[i], visit, context);
}

static void note_learner(void *context, const struct step *step)
{
    const struct aggregation *rule = &step->stage.aggregation;
    if (rule->strategy == AGGREGATE_VOTING && rule->method == METHOD_LEARNED)
        VECTOR_PUSH(&((struct contestant *)context)->learners, step->name);
}

// The capabilities that all stages ask for, if they do ask alike.
struct demand {
    json_t *capabilities;
    bool varies;
};

static void note_demand(void *context, const struct step *step)
{
    struct demand *demand = context;
    const struct expr *asked = step->stage.capabilities;
    json_t *capabilities = asked ? expr_constant(asked) : NULL;
    demand->varies |= step->stage.aggregation.judge || (asked && !capabilities);
    if (!capabilities)
        return;
    demand->varies |= demand->capabilities && !json_same(demand->capabilities, capabilities);
    demand->capabilities = capabilities;
}

// A new reference to the list of agents: the file's own, or else whoever has answers in it.
static json_t *find_agents(const struct cases *cases, struct plan *const *plans, size_t count,
                           struct error *err)
{
    if (cases->agents)
        return json_incref(cases->agents);
    struct demand demand = {0};
    for (size_t i = 0; i < count; i++) {
        visit_stages(&plans[i]->top->top, note_demand, &demand);
        MAP_EACH(entry, &plans[i]->uses)
            visit_stages(&((const struct pattern *)entry->value)->top, note_demand, &demand);
    }
    if (demand.varies) {
        error_add_problem(
            err, "", 1, 1,
            "the stages ask for different capabilities, so the first line must say who has which: "
            "{\"agents\": [{\"id\": \"...\", \"capabilities\": [\"...\"]}]}");
        return NULL;
    }
    AUTO(json) json_t *none = json_array();
    json_t *agents = json_array();
    const char *id = NULL;
    json_t *replicas = NULL;
    json_object_foreach(cases->answerers, id, replicas)
        json_array_append_new(agents,
                              json_pack("{s:s,s:O,s:O}", "id", id, "replicas", replicas, "capabilities",
                                        demand.capabilities ? demand.capabilities : none));
    return agents;
}

static void give_answer(void *context, int64_t task)
{
    struct contestant *contestant = context;
    const struct line *line = contestant->lines.items[task - 1];
    sim_answer(&contestant->sim, task,
               line ? &line->answer : &(struct answer){.error = "no answer is recorded"});
}

static void on_call(void *context, const struct task *task)
{
    struct contestant *contestant = context;
    const struct line *line = cast_next(contestant->cast, task);
    while (contestant->lines.count < (size_t)task->number)
        VECTOR_PUSH(&contestant->lines, NULL);
    contestant->lines.items[task->number - 1] = line;
    contestant->unrecorded += !line;
    sim_after(&contestant->sim, line ? line->delay : 0, give_answer, contestant, task->number);
}

static bool play_case(struct contestant *contestant, struct example *example, struct showing *showing,
                      struct error *err)
{
    struct sim *sim = &contestant->sim;
    cast_rewind(&example->cast);
    contestant->cast = &example->cast;
    contestant->lines.count = 0;
    contestant->unrecorded = 0;
    AUTO(error) struct error refusal = {0};
    if (!sim_start(sim, contestant->plan, &(struct run_settings){.input = example->input}, &refusal))
        return cases_refuse_input(example, contestant->plan->top, &refusal, err);
    while (run_overview(sim->run)->status == RUN_RUNNING && sim_step(sim, NEVER))
        continue;
    const struct run_overview *run = run_overview(sim->run);
    const char *code = json_string_value(json_object_get(run->error, "code"));
    *showing = (struct showing){.status = run->status,
                                .error = code ? error_from_name(code) : ERR_NONE,
                                .output = run->status == RUN_COMPLETED ? json_incref(run->output) : NULL,
                                .confidence = run->confidence,
                                .calls = run->calls,
                                .failed_calls = sim->failed_calls,
                                .unrecorded = contestant->unrecorded,
                                .cost = run->usage.cost};
    // A step that didn't come to a vote in this run refuses, and has nothing to learn.
    VECTOR_EACH(step, &contestant->learners) {
        run_feedback(sim->run, *step, example->expected, &refusal);
        sim_settle(sim);
    }
    return true;
}

static void play_cases(struct cases *cases, struct contestant *contestants, size_t count,
                       struct scoreboard *board, struct error *err)
{
    AUTO(memory) struct showing *showings = memory_zeroed(count, sizeof *showings);
    for (struct example example = {0}; cases_next(cases, &example); example_cleanup(&example)) {
        for (size_t i = 0; i < count; i++)
            play_case(&contestants[i], &example, &showings[i], err);
        scoreboard_add(board, &example, showings);
    }
}

bool replay_cases(struct cases *cases, struct plan *const *plans, size_t count, struct scoreboard *board,
                  struct error *err)
{
    AUTO(json) json_t *agents = find_agents(cases, plans, count, err);
    AUTO(memory) struct contestant *contestants = memory_zeroed(count, sizeof *contestants);
    for (size_t i = 0; i < count; i++) {
        struct contestant *contestant = &contestants[i];
        *contestant =
            (struct contestant){.plan = plans[i], .sim = {.called = on_call, .context = contestant}};
        cast_read_agents(&(struct node){.value = agents}, &contestant->sim.roster);
        visit_stages(&plans[i]->top->top, note_learner, contestant);
        scoreboard_enter(board, plans[i]->top);
    }
    if (agents)
        play_cases(cases, contestants, count, board, err);
    for (size_t i = 0; i < count; i++) {
        sim_cleanup(&contestants[i].sim);
        VECTOR_FREE(&contestants[i].learners);
        VECTOR_FREE(&contestants[i].lines);
    }
    return !err->problems.count ||
           error_summarize(err, ERR_INVALID_INPUT, "the cases don't fit the patterns");
}
