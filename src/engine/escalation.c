// The fallback that waits for a person.
#include "engine/state.h"

#include <inttypes.h>

static const char *id_of(const struct frame *frame)
{
    return json_string_value(json_object_get(frame->handling.escalation, "id"));
}

// All of a run's escalations have this before their number.
static char *id_prefix(const struct run *run)
{
    return text_format("esc_%s-", run->id + (text_starts_with(run->id, "run_") ? strlen("run_") : 0));
}

static void announce(const struct frame *frame, json_t *escalation)
{
    const struct run *run = frame->run;
    AUTO(text)
    char *key = text_format("%016" PRIx64 ".%s.%08" PRIx64, (uint64_t)frame->handling.escalated_at, run->id,
                            (uint64_t)frame->handling.escalation_number);
    run->host->effects->escalation(run->owner, key, escalation);
}

void escalation_open(struct frame *frame, const struct record *rejected)
{
    struct run *run = frame->run;
    const struct fallback *fallback = &frame->step->validation.fallback;
    json_t *disputed = rejected ? json_object_get(rejected->detail, "disputed") : NULL;
    AUTO(text) char *prefix = id_prefix(run);
    AUTO(text) char *id = text_format("%s%" PRId64, prefix, run->escalation_count + 1);
    AUTO(json)
    json_t *escalation = memory_check(json_pack(
        "{ss ss ss ss? ss sO sO so so so}", "id", id, "runId", run->id, "pattern", run->plan->top->name, "to",
        fallback->to, "step", frame->step->name, "reason", json_object_get(frame->handling.cause, "message"),
        "input", frame->value ?: frame_default_input(frame), "results",
        panel_results(frame->kind == STEP_STAGE ? frame->stage.panel : NULL), "proposed",
        json_or_null(rejected ? rejected->result : NULL), "disputed",
        disputed ? json_incref(disputed) : json_array()));
    run_emit(run, &(struct fact){FACT_ESCALATED, .frame = frame->number, .step = frame->step->name,
                                 .value = escalation,
                                 .deadline = fallback->timeout ? run->host->now + fallback->timeout : 0});
    announce(frame, escalation);
}

bool escalation_apply_opened(struct frame *frame, const struct fact *fact)
{
    struct run *run = frame->run;
    if (!frame->handling.cause || frame->handling.escalation ||
        !json_is_string(json_object_get(fact->value, "id")))
        return false;
    frame->handling.escalation = json_incref(fact->value);
    frame->handling.escalated_at = fact->at;
    frame_set_deadline(frame, fact->deadline);
    list_append(&run->escalations, &frame->handling.link);
    frame->handling.escalation_number = ++run->escalation_count;
    map_put_number(&run->escalated, run->escalation_count, frame);
    run->overview.status = RUN_WAITING;
    return true;
}

void escalation_withdraw(struct frame *frame)
{
    if (frame->handling.escalation)
        announce(frame, NULL);
}

void escalation_release(struct frame *frame)
{
    struct run *run = frame->run;
    if (!frame->handling.escalation)
        return;
    json_decref(STEAL(frame->handling.escalation));
    list_remove(&run->escalations, &frame->handling.link);
    map_put_number(&run->escalated, frame->handling.escalation_number, NULL);
    if (!run->escalations.count)
        run->overview.status = RUN_RUNNING;
}

// The fact that closes the frame follows at once, and has the outcome.
bool escalation_apply_resolved(struct frame *frame, UNUSED const struct fact *fact)
{
    return frame->handling.escalation;
}

static struct frame *find_open(struct run *run, const char *id, struct error *err)
{
    AUTO(text) char *prefix = id_prefix(run);
    char *end = NULL;
    int64_t number = text_starts_with(id, prefix) ? strtoll(id + strlen(prefix), &end, 10) : 0;
    struct frame *frame = map_get_number(&run->escalated, number);
    if (frame && text_equal(id_of(frame), id))
        return frame;
    if (!frame && number >= 1 && number <= run->escalation_count && !*end)
        error_set(err, ERR_CONFLICT, "that escalation is no longer open");
    else
        error_set(err, ERR_NOT_FOUND, "the run has no such escalation");
    return NULL;
}

static json_t *lay_over_proposed(const struct frame *frame, json_t *result)
{
    json_t *proposed = json_object_get(frame->handling.escalation, "proposed");
    if (frame->kind != STEP_STAGE || !frame->step->stage.aggregation.combine || !json_is_object(proposed) ||
        !json_is_object(result))
        return json_incref(result);
    json_t *whole = json_copy(proposed);
    json_object_update(whole, result);
    return whole;
}

static bool check_resolution(const struct frame *frame, const json_t *result, struct error *err)
{
    const struct step *step = frame->step;
    // A vote on one field has that field as its result, which the schema of a whole answer does not describe.
    bool whole = frame->kind == STEP_STAGE && !step->stage.aggregation.field;
    if (whole && step->stage.schema && !schema_check(step->stage.schema, result, err))
        return error_summarize(err, ERR_INVALID_INPUT, SCHEMA_MISMATCH);
    if (step->validation.schema && !schema_check(step->validation.schema, result, err))
        return error_summarize(err, ERR_INVALID_INPUT, "the result does not match validation.schema");
    return true;
}

bool run_resolve(struct run *run, const char *escalation_id, json_t *result, double confidence,
                 const char *by, struct error *err)
{
    struct frame *frame = find_open(run, escalation_id, err);
    AUTO(json) json_t *whole = frame ? lay_over_proposed(frame, result) : NULL;
    if (!frame || !check_resolution(frame, whole, err))
        return false;
    run_emit(run, &(struct fact){FACT_RESOLVED, .frame = frame->number, .step = frame->step->name,
                                 .key = escalation_id, .party = by, .value = whole, .flags = FACT_CONFIDENT,
                                 .confidence = confidence});
    handling_stand_in(frame, whole, confidence);
    return true;
}
