// Lists of steps, and the steps that are made of one: group, loop and switch.
#include "engine/state.h"

#include "json/print.h"

#include <inttypes.h>

enum { LONGEST_QUOTE = 200 };

void progress_start(struct frame *frame, struct steps steps)
{
    record_release(frame->progress.last);
    json_decref(frame->progress.failure);
    frame->progress = (struct progress){.steps = steps, .lowest = NAN};
}

void progress_weigh(struct progress *progress, const struct record *record)
{
    if (!isnan(record->confidence) && !(record->confidence >= progress->lowest)) {
        progress->lowest = record->confidence;
        progress->weakest = record->weakest;
    }
}

void sequence_child_closed(struct frame *frame, UNUSED size_t position, struct record *record)
{
    if (record->status == STEP_FAILED && !record->continued) {
        json_assign(&frame->progress.failure, record->error);
    } else if (record->status != STEP_SKIPPED) {
        record_assign(&frame->progress.last, record);
        json_assign(&frame->previous, record->result ?: json_null());
        progress_weigh(&frame->progress, record);
    }
}

bool sequence_advance(struct frame *frame)
{
    if (frame->children.count)
        return false;
    if (frame->progress.failure || frame->progress.next == frame->progress.steps.count)
        return true;
    step_open(frame);
    return false;
}

static json_t *sequence_result(const struct frame *frame)
{
    return frame->progress.last ? frame->previous : json_null();
}

void sequence_close(struct frame *frame)
{
    if (frame->progress.failure)
        frame_fail_with(frame, frame->progress.failure, 0);
    else
        frame_complete(frame, sequence_result(frame), frame->progress.lowest);
}

static void group_opened(struct frame *frame)
{
    progress_start(frame, frame->step->steps);
    if (frame->step->validation.max_retries)
        frame_enclose(frame, frame->outer);
}

static bool group_confidence_of(struct view view, double *confidence, struct error *err)
{
    AUTO(json) json_t *value = view_evaluate(view, view.frame->step->group.confidence, err);
    if (!value)
        return false;
    *confidence = json_is_number(value) ? json_number_value(value) : NAN;
    if (json_is_null(value) || (*confidence >= 0 && *confidence <= 1 + CONFIDENCE_SLACK))
        return true;
    AUTO(buffer) struct buffer quote = {0};
    json_print_excerpt(&quote, value, LONGEST_QUOTE);
    return error_set(err, ERR_EXPRESSION_ERROR, "confidence must be a number from 0 to 1, not %s",
                     quote.data);
}

static void group_conclude(struct frame *frame)
{
    const struct step *step = frame->step;
    AUTO(error) struct error err = {0};
    struct record listed = outcome_of(frame, sequence_result(frame), frame->progress.lowest, NULL);
    struct view view = {.frame = frame, .outcome = &listed};
    struct record outcome = listed;
    AUTO(json)
    json_t *result = step->value ? view_evaluate(view, step->value, &err) : json_incref(listed.result);
    outcome.result = result;
    outcome.weakest = step->group.confidence ? NULL : frame->progress.weakest;
    if (!result || (step->group.confidence && !group_confidence_of(view, &outcome.confidence, &err)))
        frame_fail(frame, &err);
    else if (outcome_validate(frame, &outcome, &err))
        outcome_accept(frame, &outcome, 0);
    else
        handling_take_error(frame, &err, &outcome, FACT_REJECTED);
}

static void group_advance(struct frame *frame)
{
    if (handling_advance(frame))
        return;
    if (frame->expired && !frame->progress.next) {
        handling_expire_unbegun(frame);
    } else if (frame->expired) {
        AUTO(error) struct error err = {0};
        const struct frame *open = LIST_HEAD_ITEM(&frame->children, struct frame, sibling);
        if (open)
            error_set(&err, ERR_TIMEOUT, "%s was still running", frame_name(open));
        handling_time_out(frame, &err);
        handling_take_error(frame, &err, NULL, 0);
    } else if (!sequence_advance(frame)) {
        return;
    } else if (frame->progress.failure) {
        handling_take(frame, frame->progress.failure, NULL, 0);
    } else {
        group_conclude(frame);
    }
}

static void group_closing(struct frame *frame, UNUSED struct record *record, UNUSED const struct fact *fact)
{
    if (frame->scope != frame->outer)
        scope_merge(frame->outer, frame->scope);
}

const struct frame_kind group_kind = {"group",
                                      group_advance,
                                      group_opened,
                                      .child_closed = sequence_child_closed,
                                      .closing = group_closing,
                                      .release = handling_release};

static void loop_opened(struct frame *frame)
{
    frame->loop = frame;
    frame->iteration = 1;
    progress_start(frame, frame->step->steps);
}

bool loop_apply_pass(struct frame *frame, UNUSED const struct fact *fact)
{
    json_assign(&frame->previous, sequence_result(frame));
    frame->iteration++;
    progress_start(frame, frame->step->steps);
    frame_wake(frame);
    return !frame->children.count;
}

static void loop_advance(struct frame *frame)
{
    const struct step *step = frame->step;
    if (!sequence_advance(frame))
        return;
    AUTO(error) struct error err = {0};
    bool over = frame->progress.failure;
    if (!over && step->value && !view_test((struct view){.frame = frame}, step->value, &over, &err)) {
        frame_fail(frame, &err);
    } else if (!over && frame->iteration < step->loop.max_iterations) {
        run_emit(frame->run, &(struct fact){FACT_PASS_BEGUN, .frame = frame->number});
    } else if (over || !step->value || step->loop.may_exhaust) {
        sequence_close(frame);
    } else {
        error_set(&err, ERR_LOOP_EXHAUSTED, "`until` was still false after %" PRId64 " pass%s",
                  frame->iteration, frame->iteration == 1 ? "" : "es");
        frame_fail(frame, &err);
    }
}

static void loop_closing(struct frame *frame, struct record *record, UNUSED const struct fact *fact)
{
    record->iterations = frame->iteration;
}

const struct frame_kind loop_kind = {"loop", loop_advance, loop_opened, .child_closed = sequence_child_closed,
                                     .closing = loop_closing};

// Gives the case's position from 1, or 0 for the default.
static bool switch_choose(struct frame *frame, int64_t *position, struct error *err)
{
    const struct step *step = frame->step;
    AUTO(json) json_t *value = view_evaluate((struct view){.frame = frame}, step->value, err);
    if (!value)
        return false;
    AUTO(buffer) struct buffer text = {0};
    AUTO(buffer) struct buffer key = {0};
    if (json_is_real(value))
        json_print_number(&text, json_real_value(value));
    else
        (json_is_string(value) ? json_print_plain : json_print)(&text, value);
    text_fold(&key, buffer_text(&text), text.size);
    VECTOR_EACH(choice, &step->choice.cases)
        if (key.size == strlen(choice->key) && text_equal(buffer_text(&key), choice->key))
            *position = choice - step->choice.cases.items + 1;
    if (*position || step->choice.has_default)
        return true;
    buffer_truncate(&text, 0);
    json_print_excerpt(&text, value, LONGEST_QUOTE);
    return error_set(err, ERR_EXPRESSION_ERROR, "the switch has no case for %s, and no default", text.data);
}

static bool switch_begun(struct frame *frame, const struct fact *fact)
{
    const struct step *step = frame->step;
    size_t position = (size_t)fact->position;
    if (position > step->choice.cases.count)
        return false;
    progress_start(frame, position ? step->choice.cases.items[position - 1].steps : step->steps);
    frame->choice = position;
    frame_wake(frame);
    return true;
}

static void switch_advance(struct frame *frame)
{
    AUTO(error) struct error err = {0};
    int64_t position = 0;
    if (frame->begun) {
        if (sequence_advance(frame))
            sequence_close(frame);
    } else if (switch_choose(frame, &position, &err)) {
        run_emit(frame->run, &(struct fact){FACT_BEGUN, .frame = frame->number, .position = position});
    } else {
        frame_fail(frame, &err);
    }
}

const struct frame_kind switch_kind = {"switch", switch_advance, .begun = switch_begun,
                                       .child_closed = sequence_child_closed};
