// Turns a stage's answers into its outcome, as soon as they settle it or when no more will come.
#include "engine/state.h"

// An attempt's outcome, which holds references, and what is wrong with it.
struct conclusion {
    struct outcome outcome;
    struct error err;
};

static void conclusion_cleanup(struct conclusion *conclusion)
{
    outcome_cleanup(&conclusion->outcome);
    error_cleanup(&conclusion->err);
}

static struct record as_record(struct frame *frame, const struct conclusion *conclusion)
{
    const struct outcome *outcome = &conclusion->outcome;
    return outcome_of(frame, outcome->result, outcome->confidence, outcome->detail);
}

static bool validate(struct frame *frame, struct conclusion *conclusion)
{
    struct record outcome = as_record(frame, conclusion);
    return outcome_validate(frame, &outcome, &conclusion->err);
}

static bool try_one_answer(struct frame *frame, const struct panel_seat *seat, struct conclusion *conclusion)
{
    double needed = frame->step->stage.aggregation.min_confidence;
    conclusion->outcome = (struct outcome){json_incref(seat->result), seat->confidence,
                                           json_pack("{ss}", "agent", seat->agent)};
    if (seat->confidence < needed - CONFIDENCE_SLACK)
        return error_set(&conclusion->err, ERR_LOW_CONFIDENCE,
                         "no answer reached the minConfidence of %g; the highest was %.4g", needed,
                         seat->confidence);
    return validate(frame, conclusion);
}

// For `first`, once every answer has been rejected.
static bool try_surest_answer(struct frame *frame, struct conclusion *conclusion)
{
    const struct panel *panel = frame->stage.panel;
    const struct panel_seat *surest = NULL;
    for (const struct panel_seat *seat = panel->seats; seat < panel->seats + panel->count; seat++)
        if (seat->result && (!surest || seat->confidence > surest->confidence))
            surest = seat;
    return surest ? try_one_answer(frame, surest, conclusion)
                  : error_set(&conclusion->err, ERR_INSUFFICIENT_RESULTS, "no agent gave an answer");
}

static bool try_chain(struct frame *frame, struct conclusion *conclusion)
{
    const struct panel *panel = frame->stage.panel;
    conclusion->outcome = (struct outcome){json_incref(panel->seats[panel->count - 1].result), 1, NULL};
    for (size_t i = 0; i < panel->count; i++)
        conclusion->outcome.confidence = MIN(conclusion->outcome.confidence, panel->seats[i].confidence);
    return validate(frame, conclusion);
}

static bool try_poll(struct frame *frame, struct conclusion *conclusion)
{
    const struct lessons *lessons =
        frame->step->stage.aggregation.method == METHOD_LEARNED
            ? ledger_find(frame->run->host->ledger, frame->instance->pattern->name, frame->step->name)
            : NULL;
    struct poll_extras extras = {frame->stage.verdict, lessons ? &lessons->answers : NULL};
    return poll_outcome(frame->stage.poll, &extras, &conclusion->outcome, &conclusion->err) &&
           validate(frame, conclusion);
}

static bool conclude(struct frame *frame, const struct conclusion *conclusion)
{
    struct record outcome = as_record(frame, conclusion);
    outcome_accept(frame, &outcome, 0);
    return true;
}

static bool take_first_good_answer(struct frame *frame)
{
    struct stage_state *stage = &frame->stage;
    while (stage->examined < stage->arrivals.count) {
        AUTO(conclusion) struct conclusion conclusion = {0};
        if (try_one_answer(frame, &stage->panel->seats[stage->arrivals.items[stage->examined++]],
                           &conclusion))
            return conclude(frame, &conclusion);
        if (conclusion.err.code != ERR_LOW_CONFIDENCE && conclusion.err.code != ERR_VALIDATION_FAILED) {
            frame_fail(frame, &conclusion.err);
            return true;
        }
    }
    return false;
}

bool conclusion_early(struct frame *frame)
{
    const struct stage *spec = &frame->step->stage;
    struct stage_state *stage = &frame->stage;
    if (spec->aggregation.strategy == AGGREGATE_FIRST)
        return take_first_good_answer(frame);
    bool may_stop = spec->execution == EXECUTE_ADAPTIVE ? !stage->calls.count && !stage->failed.count
                                                        : !spec->wait_for_all;
    if (!may_stop || !stage->arrivals.count ||
        !poll_decided(stage->poll, seating_spare_weight(frame), frame->step->validation.min_confidence))
        return false;
    AUTO(conclusion) struct conclusion conclusion = {0};
    return try_poll(frame, &conclusion) && conclude(frame, &conclusion);
}

static bool try_answers(struct frame *frame, struct conclusion *conclusion)
{
    const struct stage *spec = &frame->step->stage;
    size_t answers = frame->stage.arrivals.count;
    bool chained = spec->execution == EXECUTE_SEQUENTIAL;
    bool whole_chain = spec->aggregation.strategy == AGGREGATE_NONE;
    if (chained && answers < frame->stage.panel->count && (whole_chain || !frame->expired))
        return error_set(&conclusion->err, ERR_INSUFFICIENT_RESULTS,
                         "link %zu of %zu in the chain has no answer", answers + 1,
                         frame->stage.panel->count);
    if (spec->aggregation.strategy == AGGREGATE_FIRST)
        return try_surest_answer(frame, conclusion);
    return chained && whole_chain ? try_chain(frame, conclusion) : try_poll(frame, conclusion);
}

void conclusion_draw(struct frame *frame)
{
    AUTO(conclusion) struct conclusion conclusion = {0};
    struct error *err = &conclusion.err;
    if (try_answers(frame, &conclusion)) {
        conclude(frame, &conclusion);
        return;
    }
    if (frame->expired && err->code != ERR_EXPRESSION_ERROR && err->code != ERR_LIMIT_EXCEEDED)
        handling_time_out(frame, err);
    failure_tell_answers(frame, err);
    struct record rejected = as_record(frame, &conclusion);
    if (!rejected.result)
        rejected.confidence = NAN;
    handling_take_error(frame, err, &rejected, 0);
}
