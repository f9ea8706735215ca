// A stage: what it asks, which seats it asks when, and their answers as they come.
#include "engine/state.h"

enum { SELECTORS = 4, MOST_SEATS = 1 << 24 };

static const struct selector {
    const char *key;
    size_t expr, list;
} selectors[SELECTORS] = {
    {"capabilities", offsetof(struct stage, capabilities), offsetof(struct selection, capabilities)},
    {"only", offsetof(struct stage, only), offsetof(struct selection, only)},
    {"exclude", offsetof(struct stage, exclude), offsetof(struct selection, exclude)},
    {"prefer", offsetof(struct stage, prefer), offsetof(struct selection, prefer)},
};

static const struct expr *selector_expr(const struct selector *selector, const struct frame *frame)
{
    return *(struct expr *const *)(const void *)((const char *)&frame->step->stage + selector->expr);
}

static bool is_computed(const struct expr *expr)
{
    return expr && !expr_constant(expr);
}

// One text stands for a list of it. Where agents are named, null names nobody, or alone leaves the key out.
static json_t *evaluate_selector(struct frame *frame, const struct selector *selector, struct error *err)
{
    bool optional = selector != &selectors[0];
    AUTO(json)
    json_t *value = view_evaluate((struct view){.frame = frame}, selector_expr(selector, frame), err);
    if (!value || (optional && json_is_null(value)))
        return STEAL(value);
    AUTO(json) json_t *texts = json_array();
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
        if (json_is_string(item) && strlen(json_string_value(item)) == json_string_length(item)) {
            json_array_append(texts, item);
        } else if (!optional || !json_is_null(item)) {
            error_set(err, ERR_EXPRESSION_ERROR, "agents.%s must give a list of names, but has %s",
                      selector->key, json_kind(item));
            return NULL;
        }
    }
    return STEAL(texts);
}

// The fact gets new references to what the pattern does not already say.
static bool evaluate_question(struct frame *frame, struct fact *fact, struct error *err)
{
    const struct step *step = frame->step;
    struct view view = {.frame = frame};
    if (!step->input)
        fact->flags = FACT_AS_GIVEN;
    else if (!(fact->value = view_evaluate(view, step->input, err)))
        return false;
    if (is_computed(step->stage.prompt) &&
        (!(fact->prompt = view_evaluate(view, step->stage.prompt, err)) || !prompt_check(fact->prompt, err)))
        return false;
    for (const struct selector *selector = selectors; selector < selectors + SELECTORS; selector++) {
        if (!is_computed(selector_expr(selector, frame)))
            continue;
        json_t *list = evaluate_selector(frame, selector, err);
        if (!list)
            return false;
        fact->detail = fact->detail ?: json_object();
        json_object_set_new(fact->detail, selector->key, list);
    }
    return true;
}

static void stage_begin(struct frame *frame)
{
    AUTO(error) struct error err = {0};
    struct fact fact = {FACT_BEGUN, .frame = frame->number};
    if (evaluate_question(frame, &fact, &err))
        run_emit(frame->run, &fact);
    else
        frame_fail(frame, &err);
    json_decref(fact.value);
    json_decref(fact.prompt);
    json_decref(fact.detail);
}

static bool stage_begun(struct frame *frame, const struct fact *fact)
{
    const struct stage *spec = &frame->step->stage;
    struct stage_state *stage = &frame->stage;
    frame->value = json_incref(fact->value ?: frame_default_input(frame));
    stage->evaluated = json_incref(fact->detail);
    for (const struct selector *selector = selectors; selector < selectors + SELECTORS; selector++) {
        const struct expr *expr = selector_expr(selector, frame);
        json_t *list = expr ? expr_constant(expr) ?: json_object_get(fact->detail, selector->key) : NULL;
        *(json_t **)(void *)((char *)&stage->selection + selector->list) = json_is_array(list) ? list : NULL;
    }
    enum aggregation_strategy strategy = spec->aggregation.strategy;
    stage->question = NEW(struct question, .references = 1, .input = json_incref(frame->value),
                          .capabilities = json_incref(stage->selection.capabilities) ?: json_array(),
                          .prompt = json_incref(fact->prompt
                                                    ?: spec->prompt ? expr_constant(spec->prompt)
                                                                    : NULL),
                          .prompt_has_input = fact->prompt && !frame->step->input,
                          .compared = strategy == AGGREGATE_VOTING || strategy == AGGREGATE_CONSENSUS,
                          .schema = spec->schema, .pattern = pattern_hold(frame->instance->pattern),
                          .step = frame->step->name);
    frame_wake(frame);
    return true;
}

static void forget_failures(struct stage_state *stage)
{
    VECTOR_EACH(failure, &stage->failures)
        json_decref(failure->error);
    stage->failures.count = stage->judge_failures = 0;
}

void stage_end_attempt(struct frame *frame)
{
    struct stage_state *stage = &frame->stage;
    if (stage->poll && stage->arrivals.count)
        feedback_note_vote(frame, false);
    poll_free(STEAL(stage->poll));
}

bool stage_apply_attempt(struct frame *frame, const struct fact *fact)
{
    struct stage_state *stage = &frame->stage;
    if (!frame->begun || stage->poll || fact->position < 1 || fact->position > MOST_SEATS)
        return false;
    timers_disarm(&frame->run->timers, &frame->handling.pause);
    forget_failures(stage);
    json_assign(&stage->verdict, NULL);
    stage->next_seat = stage->examined = stage->arrivals.count = stage->failed.count = 0;
    panel_release(stage->panel);
    stage->panel = panel_new((size_t)fact->position);
    frame->run->unseated = stage->panel->count;
    stage->poll = poll_new(&frame->step->stage.aggregation, NULL, stage->panel->count);
    frame_wake(frame);
    return true;
}

// The seat of the fact, if it is new or is the one that failed last, which is the one to be dealt with.
static struct panel_seat *open_seat(struct stage_state *stage, const struct fact *fact)
{
    size_t index = (size_t)fact->seat;
    if (!stage->poll || index >= stage->panel->count)
        return NULL;
    if (stage->failed.count && stage->failed.items[stage->failed.count - 1] == index)
        stage->failed.count--;
    else if (stage->panel->seats[index].agent)
        return NULL;
    return &stage->panel->seats[index];
}

bool stage_apply_seated(struct frame *frame, const struct fact *fact)
{
    struct stage_state *stage = &frame->stage;
    struct panel_seat *seat = open_seat(stage, fact);
    if (!seat || !fact->agent || (size_t)fact->position >= stage->panel->count)
        return false;
    frame->run->unseated -= !seat->agent;
    *seat = (struct panel_seat){SEAT_FILLED,
                                run_name(frame->run, fact->agent),
                                (size_t)fact->position,
                                .weight = fact->weight,
                                .right = fact->right,
                                .judged = fact->judged};
    if (frame->step->stage.aggregation.method == METHOD_WEIGHTED)
        poll_reseat(stage->poll, (size_t)fact->seat, seat->weight);
    stage->spare_weight = -1;
    return true;
}

bool stage_apply_vacated(struct frame *frame, const struct fact *fact)
{
    struct panel_seat *seat = open_seat(&frame->stage, fact);
    if (!seat || !seat->agent)
        return false;
    seat->state = SEAT_EMPTY;
    poll_vacate(frame->stage.poll, (size_t)fact->seat);
    return true;
}

static void take_failure(struct stage_state *stage, const struct stage_call *call, const struct fact *fact)
{
    VECTOR_PUSH(&stage->failures, (struct call_failure){call->agent, json_incref(fact->error)});
    if (call->judges) {
        stage->judge_failures++;
    } else {
        stage->panel->seats[call->seat].state = SEAT_FAILED;
        VECTOR_PUSH(&stage->failed, call->seat);
    }
}

void stage_take_answer(struct stage_call *call, const struct fact *fact)
{
    struct stage_state *stage = &call->frame->stage;
    struct panel_seat *seat = &stage->panel->seats[call->seat];
    frame_wake(call->frame);
    if (fact->kind == FACT_CALL_FAILED) {
        take_failure(stage, call, fact);
    } else if (call->judges) {
        json_assign(&stage->verdict, fact->value);
    } else {
        seat->state = SEAT_DONE;
        seat->result = json_or_null(fact->value);
        seat->reasoning = json_incref(fact->detail);
        seat->confidence = fact->confidence;
        seat->duration = fact->duration;
        json_assign(&stage->panel->results, NULL);
        VECTOR_PUSH(&stage->arrivals, call->seat);
        poll_answer(stage->poll, call->seat,
                    &(struct ballot){seat->result, seat->confidence, fact->flags & FACT_STATED, seat->weight,
                                     seat->right, seat->judged});
    }
}

static void begin_attempt(struct frame *frame)
{
    AUTO(error) struct error err = {0};
    if (frame->expired)
        handling_expire_unbegun(frame);
    else if (!reuse_outcome(frame) && !seating_fill(frame, &err))
        handling_take_error(frame, &err, NULL, 0);
}

static bool take_over(struct frame *frame, struct error *err)
{
    struct stage_state *stage = &frame->stage;
    size_t seat = stage->failed.items[stage->failed.count - 1];
    frame_wake(frame);
    if (seating_replace(frame, seat))
        return calls_start(frame, seat, 1, err);
    run_emit(frame->run, &(struct fact){FACT_SEAT_VACATED, .frame = frame->number, .seat = (int64_t)seat});
    return true;
}

// How many seats to ask now that no call is open; 0: the attempt has had its answers.
static size_t next_batch(struct frame *frame)
{
    const struct stage_state *stage = &frame->stage;
    size_t left = stage->panel->count - stage->next_seat;
    if (!left || frame->step->stage.execution == EXECUTE_PARALLEL)
        return left;
    if (frame->step->stage.execution == EXECUTE_SEQUENTIAL)
        return stage->arrivals.count == stage->next_seat;
    return poll_next_batch(stage->poll, stage->next_seat, seating_spare_weight(frame),
                           frame->step->validation.min_confidence);
}

static bool go_on(struct frame *frame, struct error *err)
{
    struct stage_state *stage = &frame->stage;
    size_t batch = next_batch(frame);
    if (batch)
        return calls_start(frame, stage->next_seat, batch, err);
    bool judged = frame->step->stage.aggregation.judge && !stage->verdict;
    AUTO(json) json_t *answers = judged ? poll_judge_question(stage->poll) : NULL;
    if (!answers) {
        conclusion_draw(frame);
        return true;
    }
    const char *judge = seating_judge(frame, err);
    AUTO(json) json_t *question = json_pack("{sO}", "answers", answers);
    if (!judge)
        failure_tell_answers(frame, err);
    return judge && calls_start_judge(frame, judge, question, err);
}

static void stage_advance(struct frame *frame)
{
    struct stage_state *stage = &frame->stage;
    AUTO(error) struct error err = {0};
    if (!frame->begun)
        stage_begin(frame);
    else if (handling_advance(frame) || (stage->poll && conclusion_early(frame)))
        return;
    else if (!stage->poll)
        begin_attempt(frame);
    else if (frame->expired)
        conclusion_draw(frame);
    else if (stage->failed.count ? !take_over(frame, &err) : !stage->calls.count && !go_on(frame, &err))
        handling_take_error(frame, &err, NULL, 0);
}

static void stage_closing(struct frame *frame, struct record *record, const struct fact *fact)
{
    struct stage_state *stage = &frame->stage;
    if (fact->flags & FACT_REUSED) {
        stage_end_attempt(frame);
        panel_release(stage->panel);
        stage->panel = panel_new(0);
        stage->panel->results = json_incref(fact->extra);
        feedback_note_vote(frame, true);
    }
    stage_end_attempt(frame);
    record->panel = panel_hold(stage->panel);
    if (frame->repeats)
        seating_remember(frame);
}

static void stage_release(struct frame *frame)
{
    struct stage_state *stage = &frame->stage;
    LIST_EACH(call, &stage->calls, struct stage_call, link)
        calls_free(call);
    handling_release(frame);
    forget_failures(stage);
    poll_free(stage->poll);
    panel_release(stage->panel);
    question_release(stage->question);
    json_decref(stage->evaluated);
    json_decref(stage->verdict);
    VECTOR_FREE(&stage->asked.list);
    VECTOR_FREE(&stage->arrivals);
    VECTOR_FREE(&stage->failed);
    VECTOR_FREE(&stage->failures);
}

const struct frame_kind stage_kind = {"stage", stage_advance, .begun = stage_begun, .closing = stage_closing,
                                      .release = stage_release};
