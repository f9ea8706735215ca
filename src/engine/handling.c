// Validates the outcome of a stage or group, and handles its failure: retry, fall back or fail.
#include "engine/state.h"

struct record outcome_of(struct frame *frame, json_t *result, double confidence, json_t *detail)
{
    return (struct record){.step = frame->step,
                           .result = result,
                           .confidence = confidence,
                           .detail = detail,
                           .retries = frame->handling.retries,
                           .panel = frame->kind == STEP_STAGE ? frame->stage.panel : NULL};
}

static bool check_confidence(const struct record *outcome, double needed, struct error *err)
{
    if (outcome->confidence >= needed - CONFIDENCE_SLACK)
        return true;
    if (isnan(outcome->confidence))
        return error_set(err, ERR_LOW_CONFIDENCE, "there is no confidence, and minConfidence is %g", needed);
    return error_set(err, ERR_LOW_CONFIDENCE, "the confidence %.4g%s%s is below the minConfidence of %g",
                     outcome->confidence, outcome->weakest ? " of " : "", outcome->weakest ?: "", needed);
}

bool outcome_validate(struct frame *frame, const struct record *outcome, struct error *err)
{
    const struct validation *validation = &frame->step->validation;
    if (validation->has_min_confidence && !check_confidence(outcome, validation->min_confidence, err))
        return false;
    if (validation->schema && !schema_check(validation->schema, outcome->result, err))
        return error_summarize(err, ERR_VALIDATION_FAILED, "the result does not match validation.schema");
    VECTOR_EACH(check, &validation->checks) {
        bool holds = false;
        if (!view_test((struct view){.frame = frame, .outcome = outcome}, check->condition, &holds, err))
            return false;
        if (!holds)
            return error_set(err, ERR_VALIDATION_FAILED, "the check '%s' failed", check->name);
    }
    return true;
}

static const char *detail_name(const struct step *step)
{
    enum aggregation_strategy strategy = step->stage.aggregation.strategy;
    return strategy == AGGREGATE_VOTING ? "vote" : strategy == AGGREGATE_CONSENSUS ? "consensus" : "first";
}

void outcome_accept(struct frame *frame, const struct record *outcome, int64_t flags)
{
    AUTO(error) struct error err = {0};
    if (outcome->result && outcome->result != frame->previous && !json_within_limits(outcome->result, &err)) {
        frame_fail(frame, &err);
        return;
    }
    struct fact fact = {.flags = flags,
                        .value = outcome->result ?: json_null(),
                        .error = outcome->error,
                        .detail = outcome->detail,
                        .name = outcome->detail ? detail_name(frame->step) : NULL,
                        .extra = flags & FACT_REUSED ? outcome->panel->results : NULL};
    if (frame->step && frame->step->kind == STEP_STAGE && !(flags & FACT_FALLBACK))
        fact.key = aggregation_method_name(&frame->step->stage.aggregation);
    fact_set_confidence(&fact, outcome->confidence);
    frame_close(frame, &fact);
}

void handling_stand_in(struct frame *frame, json_t *result, double confidence)
{
    struct record outcome = outcome_of(frame, result, confidence, frame->handling.detail);
    outcome.error = frame->handling.cause;
    outcome_accept(frame, &outcome, FACT_FALLBACK);
}

// A value that has `result` and nothing else but `confidence` gives those.
static void stand_in_with(struct frame *frame, json_t *value, double confidence)
{
    json_t *result = json_object_get(value, "result");
    json_t *stated = json_object_get(value, "confidence");
    double number = json_number_value(stated);
    if (!result || json_object_size(value) != (stated ? 2 : 1) ||
        (stated && !json_is_null(stated) && (!json_is_number(stated) || number < 0 || number > 1)))
        handling_stand_in(frame, value, confidence);
    else
        handling_stand_in(frame, result, json_is_number(stated) ? number : confidence);
}

static void use_default(struct frame *frame, const struct record *rejected)
{
    AUTO(error) struct error err = {0};
    struct record failed = rejected ? *rejected : outcome_of(frame, NULL, NAN, NULL);
    failed.error = frame->handling.cause;
    struct view view = {.frame = frame, .outcome = &failed};
    AUTO(json) json_t *value = view_evaluate(view, frame->step->validation.fallback.value, &err);
    if (value)
        stand_in_with(frame, value, 0);
    else
        frame_fail(frame, &err);
}

static void fall_back(struct frame *frame, json_t *failure, const struct record *rejected, int64_t flags)
{
    enum fallback_type type = frame->step->validation.fallback.type;
    // Who won the race, or which fields were disputed, says nothing about the outcome that stands in.
    AUTO(json) json_t *kept = rejected ? json_copy(rejected->detail) : NULL;
    json_object_del(kept, "agent");
    json_object_del(kept, "disputed");
    run_emit(frame->run, &(struct fact){FACT_FELL_BACK, .frame = frame->number, .error = failure,
                                        .flags = flags, .detail = json_object_size(kept) ? kept : NULL});
    if (type == FALLBACK_DEFAULT)
        use_default(frame, rejected);
    else if (type == FALLBACK_PATTERN)
        part_open(frame, 0, FACT_FALLBACK);
    else
        escalation_open(frame, rejected);
}

static void retry(struct frame *frame, json_t *failure, const struct record *rejected, int64_t flags)
{
    const struct validation *validation = &frame->step->validation;
    int64_t delay = validation->retry_delay;
    struct fact fact = {FACT_RETRIED,
                        .frame = frame->number,
                        .step = frame->step->name,
                        .attempt = frame->handling.retries + 2,
                        .error = failure,
                        .flags = flags,
                        .deadline = delay ? frame->run->host->now + delay : 0};
    if (rejected && validation->fallback.type && timer_armed(&frame->timer)) {
        fact.value = rejected->result;
        fact.detail = rejected->detail;
        fact_set_confidence(&fact, rejected->confidence);
    }
    run_emit(frame->run, &fact);
}

void handling_take(struct frame *frame, json_t *failure, const struct record *rejected, int64_t flags)
{
    AUTO(json) json_t *held = json_incref(failure);
    const struct validation *validation = &frame->step->validation;
    enum error_code code = failure_code(held);
    bool handled = code != ERR_EXPRESSION_ERROR && code != ERR_BUDGET_EXCEEDED && code != ERR_LIMIT_EXCEEDED;
    frame_halt(frame);
    if (handled && !frame->expired && frame->handling.retries < validation->max_retries) {
        if (step_count(frame))
            retry(frame, held, rejected, flags);
    } else if (handled && validation->fallback.type && validation->fallback.on & (uint64_t)1 << code) {
        fall_back(frame, held, rejected, flags);
    } else {
        frame_fail_with(frame, held, flags);
    }
}

void handling_take_error(struct frame *frame, const struct error *err, const struct record *rejected,
                         int64_t flags)
{
    AUTO(json) json_t *failure = failure_new(frame, err);
    handling_take(frame, failure, rejected, flags);
}

void handling_time_out(const struct frame *frame, struct error *err)
{
    AUTO(text) char *timeout = duration_text(frame->step->duration);
    const char *cause = err->message ?: json_string_value(frame->handling.feedback);
    error_set(err, ERR_TIMEOUT, "the %s did not finish within %s%s%s", frame_kind(frame->kind)->name, timeout,
              cause ? ": " : "", cause ?: "");
}

void handling_expire_unbegun(struct frame *frame)
{
    const struct record *last = frame->handling.rejected;
    struct record rejected =
        last ? outcome_of(frame, last->result, last->confidence, last->detail) : (struct record){0};
    AUTO(error) struct error err = {0};
    handling_time_out(frame, &err);
    handling_take_error(frame, &err, last ? &rejected : NULL, 0);
}

bool handling_advance(struct frame *frame)
{
    struct handling *handling = &frame->handling;
    if (!handling->cause)
        return timer_armed(&handling->pause) && !frame->expired;
    if (handling->outcome && handling->outcome->status == STEP_FAILED) {
        frame_fail_with(frame, handling->outcome->error, 0);
    } else if (handling->outcome) {
        stand_in_with(frame, handling->outcome->result, handling->outcome->confidence);
    } else if (frame->expired) {
        AUTO(error) struct error err = {0};
        AUTO(text) char *timeout = duration_text(frame->step->validation.fallback.timeout);
        error_set(&err, ERR_TIMEOUT, "nobody resolved the escalation within %s", timeout);
        frame_fail(frame, &err);
    }
    return true;
}

static void on_pause_over(UNUSED struct run *run, struct timer *timer)
{
    frame_wake(CONTAINER_OF(timer, struct frame, handling.pause));
}

static bool end_attempt(struct frame *frame, const struct fact *fact)
{
    if (frame->children.count || frame->handling.cause || !fact->error ||
        (frame->kind == STEP_STAGE && frame->stage.calls.count))
        return false;
    timers_disarm(&frame->run->timers, &frame->handling.pause);
    if (frame->kind == STEP_STAGE)
        stage_end_attempt(frame);
    if (fact->flags & FACT_REJECTED)
        json_assign(&frame->passed, NULL);
    return true;
}

bool handling_apply_retried(struct frame *frame, const struct fact *fact)
{
    struct handling *handling = &frame->handling;
    if (!end_attempt(frame, fact))
        return false;
    frame->run->steps++;
    handling->retries++;
    json_decref(handling->feedback);
    handling->feedback = failure_feedback(fact->error);
    record_release(STEAL(handling->rejected));
    if (fact->value || fact->detail)
        handling->rejected = NEW(struct record, .references = 1, .result = json_incref(fact->value),
                                 .confidence = fact_confidence(fact), .detail = json_incref(fact->detail));
    if (fact->deadline)
        timers_arm(&frame->run->timers, &handling->pause, fact->deadline, on_pause_over);
    if (frame->kind == STEP_GROUP) {
        scope_clear(&frame->own);
        json_assign(&frame->previous, frame->parent->previous);
        progress_start(frame, frame->step->steps);
    }
    frame_wake(frame);
    return true;
}

bool handling_apply_fell_back(struct frame *frame, const struct fact *fact)
{
    if (!end_attempt(frame, fact))
        return false;
    frame->handling.cause = json_incref(fact->error);
    frame->handling.detail = frame->kind == STEP_STAGE ? json_incref(fact->detail) : NULL;
    json_assign(&frame->run->overview.fallback, fact->error);
    frame_set_deadline(frame, 0);
    return true;
}

// A fallback's pattern starts afresh.
static const struct frame *retrying_parent(const struct frame *frame)
{
    return frame->parent && !frame->parent->handling.cause ? frame->parent : NULL;
}

int64_t handling_attempt(const struct frame *frame)
{
    int64_t attempt = 1;
    for (; frame; frame = retrying_parent(frame))
        attempt += frame->handling.retries;
    return attempt;
}

json_t *handling_feedback(const struct frame *frame)
{
    while (frame && !frame->handling.feedback)
        frame = retrying_parent(frame);
    return frame ? frame->handling.feedback : NULL;
}

void handling_release(struct frame *frame)
{
    struct handling *handling = &frame->handling;
    escalation_release(frame);
    timers_disarm(&frame->run->timers, &handling->pause);
    record_release(handling->rejected);
    record_release(handling->outcome);
    json_decref(handling->feedback);
    json_decref(handling->cause);
    json_decref(handling->detail);
}
