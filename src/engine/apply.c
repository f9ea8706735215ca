// Folds a fact into its run: the one way that a run changes, live and in recovery.
#include "engine/state.h"

static bool apply_started(struct run *run, const struct fact *fact)
{
    if (run->root || !fact->value)
        return false;
    run->settings = json_incref(fact->detail);
    run->reusable = json_copy(fact->extra);
    run->overview.created_at = fact->at;
    run->overview.metadata = json_object_get(run->settings, "metadata");
    run->overview.webhook = json_string_value(json_object_get(run->settings, "webhook"));
    run->overview.retry_of = json_string_value(json_object_get(run->settings, "retryOf"));
    run->root = frame_new(run, NULL, STEP_PATTERN, NULL, 0);
    frame_set_deadline(run->root, fact->deadline);
    instance_begin(run->root, run->plan->top, fact->value, fact->at);
    const json_t *budget = json_object_get(run->settings, "budget");
    if (budget)
        run->root->instance->budget = (struct budget){json_integer_value(json_array_get(budget, 0)),
                                                      json_integer_value(json_array_get(budget, 1)),
                                                      json_number_value(json_array_get(budget, 2))};
    return true;
}

static bool apply_finished(struct frame *root, const struct fact *fact)
{
    struct run *run = root->run;
    if (root->parent || root->children.count || fact->status < RUN_COMPLETED || fact->status >= RUN_STATUSES)
        return false;
    run->overview.status = (enum run_status)fact->status;
    run->overview.finished_at = MAX(fact->at, run->overview.created_at);
    run->overview.confidence = fact_confidence(fact);
    json_assign(&run->overview.output, fact->value);
    json_assign(&run->overview.error, fact->error);
    frame_set_deadline(root, 0);
    list_remove(&run->ready, &root->ready);
    return true;
}

static bool apply_begun(struct frame *frame, const struct fact *fact)
{
    fact_applier *begun = frame_kind(frame->kind)->begun;
    if (frame->begun || !begun || !begun(frame, fact))
        return false;
    frame->begun = true;
    return true;
}

enum { ANY = ~0U, STAGE = 1U << STEP_STAGE, GUARDED = STAGE | 1U << STEP_GROUP };

static const struct {
    fact_applier *to_frame;
    unsigned frames; // the kinds that it is for
    call_applier *to_call;
} appliers[FACT_KINDS] = {
    [FACT_RUN_FINISHED] = {apply_finished, ANY},
    [FACT_STEP_OPENED] = {frame_apply_opened, ANY},
    [FACT_STEP_CLOSED] = {frame_apply_closed, ANY},
    [FACT_STEP_SKIPPED] = {frame_apply_skipped, ANY},
    [FACT_PART_OPENED] = {frame_apply_opened, ANY},
    [FACT_PART_CLOSED] = {frame_apply_closed, ANY},
    [FACT_BEGUN] = {apply_begun, ANY},
    [FACT_PASS_BEGUN] = {loop_apply_pass, 1U << STEP_LOOP},
    [FACT_ATTEMPT_BEGUN] = {stage_apply_attempt, STAGE},
    [FACT_SEATED] = {stage_apply_seated, STAGE},
    [FACT_SEAT_VACATED] = {stage_apply_vacated, STAGE},
    [FACT_CALL_STARTED] = {calls_apply_started, STAGE},
    [FACT_CALL_QUEUED] = {.to_call = calls_apply_queued},
    [FACT_CALL_NOTED] = {.to_call = calls_apply_noted},
    [FACT_CALL_ACCEPTED] = {.to_call = calls_apply_accepted},
    [FACT_CALL_COMPLETED] = {.to_call = calls_apply_ended},
    [FACT_CALL_FAILED] = {.to_call = calls_apply_ended},
    [FACT_CALL_CANCELLED] = {.to_call = calls_apply_ended},
    [FACT_RETRIED] = {handling_apply_retried, GUARDED},
    [FACT_FELL_BACK] = {handling_apply_fell_back, GUARDED},
    [FACT_ESCALATED] = {escalation_apply_opened, GUARDED},
    [FACT_RESOLVED] = {escalation_apply_resolved, GUARDED},
    [FACT_SENT] = {channel_apply_message, ANY},
    [FACT_RECEIVED] = {channel_apply_message, ANY},
    [FACT_FEEDBACK] = {feedback_apply, ANY},
};

bool fact_apply(struct run *run, const struct fact *fact)
{
    if (fact->at < 0 || (run->unseated && fact->kind != FACT_SEATED))
        return false;
    if (fact->kind == FACT_RUN_STARTED)
        return apply_started(run, fact);
    if (run_status_finished(run->overview.status) && fact->kind != FACT_RECEIVED &&
        fact->kind != FACT_FEEDBACK)
        return false;
    if (appliers[fact->kind].to_call) {
        struct stage_call *call = map_get_number(&run->calls, fact->task);
        return call && appliers[fact->kind].to_call(call, fact);
    }
    // A fact that opens a frame is applied to its parent, and one that names no frame to the run's own.
    int64_t number = fact->parent ? fact->parent : fact->frame;
    struct frame *frame = number ? map_get_number(&run->frames, number) : run->root;
    return frame && appliers[fact->kind].frames & 1U << frame->kind &&
           appliers[fact->kind].to_frame(frame, fact);
}
