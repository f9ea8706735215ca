// The decisions that open and close frames, and the steps that need no more than those: set, sleep and fail.
#include "engine/state.h"

#include "json/print.h"

bool step_count(struct frame *frame)
{
    if (frame->run->steps < RUN_MAX_STEPS)
        return true;
    AUTO(error) struct error err = {0};
    error_set(&err, ERR_LIMIT_EXCEEDED, "the run has taken %d steps, the most that it may", RUN_MAX_STEPS);
    frame->run->doom = failure_new(frame, &err);
    return false;
}

static int64_t deadline_of(const struct step *step, int64_t now)
{
    bool waits = step->kind == STEP_SLEEP || step->kind == STEP_SEND || step->kind == STEP_RECV;
    return step->duration != NEVER && (step->duration || waits) ? MAX(now + step->duration, 1) : 0;
}

static struct fact step_fact(const struct frame *parent, const struct step *step)
{
    const struct frame *holder = parent;
    while (holder && !holder->shown)
        holder = holder->parent;
    return (struct fact){FACT_STEP_SKIPPED,
                         .parent = parent->number,
                         .position = (int64_t)parent->progress.next,
                         .step = step->name,
                         .name = frame_kind(step->kind)->name,
                         .holder = holder ? holder->number : 0,
                         .item = parent->item ? (int64_t)parent->item->position + 1 : 0,
                         .iteration = parent->loop ? parent->loop->iteration : 0};
}

void step_open(struct frame *parent)
{
    struct run *run = parent->run;
    const struct step *step = &parent->progress.steps.items[parent->progress.next];
    if (!step_count(parent))
        return;
    AUTO(error) struct error err = {0};
    bool runs = true;
    bool tested = !step->condition || view_test((struct view){.frame = parent}, step->condition, &runs, &err);
    bool top_group = parent->kind == STEP_PATTERN && step->kind == STEP_GROUP;
    struct fact fact = top_group ? (struct fact){.parent = parent->number} : step_fact(parent, step);
    if (runs || !tested) {
        fact.kind = top_group ? FACT_PART_OPENED : FACT_STEP_OPENED;
        fact.frame = run->frame_count + 1;
        fact.deadline = deadline_of(step, run->host->now);
    }
    run_emit(run, &fact);
    if (!tested)
        frame_fail(LIST_ITEM(parent->children.last, struct frame, sibling), &err);
}

void part_open(struct frame *parent, size_t position, int64_t flags)
{
    run_emit(parent->run, &(struct fact){FACT_PART_OPENED, .parent = parent->number,
                                         .position = (int64_t)position, .flags = flags});
}

void frame_halt(struct frame *frame)
{
    LIST_EACH(child, &frame->children, struct frame, sibling)
        frame_close(child, &(struct fact){.status = STEP_CANCELLED});
    if (frame->kind == STEP_STAGE)
        calls_cancel(frame);
    escalation_withdraw(frame);
}

void frame_close(struct frame *frame, struct fact *fact)
{
    if (!frame->parent) {
        fact->status = fact->status == STEP_COMPLETED ? RUN_COMPLETED : RUN_FAILED;
        run_finish(frame->run, fact);
        return;
    }
    frame_halt(frame);
    fact->kind = frame->shown ? FACT_STEP_CLOSED : FACT_PART_CLOSED;
    fact->frame = frame->number;
    fact->step = frame->shown ? frame->step->name : NULL;
    run_emit(frame->run, fact);
}

void frame_complete(struct frame *frame, json_t *result, double confidence)
{
    outcome_accept(frame, &(struct record){.result = result, .confidence = confidence}, 0);
}

void frame_pass_on(struct frame *frame)
{
    frame_close(frame, &(struct fact){.flags = FACT_AS_GIVEN});
}

void frame_fail_with(struct frame *frame, json_t *failure, int64_t flags)
{
    // Closing the frame may release the failure's last other holder.
    AUTO(json) json_t *held = json_incref(failure);
    enum error_code code = failure_code(held);
    if (frame->parent && (code == ERR_BUDGET_EXCEEDED || code == ERR_LIMIT_EXCEEDED))
        json_assign(&frame->run->doom, held);
    else if (frame->step && frame->step->continues)
        flags |= FACT_CONTINUES;
    frame_close(frame, &(struct fact){.status = STEP_FAILED, .error = held, .flags = flags});
}

void frame_fail(struct frame *frame, const struct error *err)
{
    AUTO(json) json_t *failure = failure_new(frame, err);
    frame_fail_with(frame, failure, 0);
}

static void set_advance(struct frame *frame)
{
    AUTO(error) struct error err = {0};
    AUTO(json) json_t *values = view_evaluate((struct view){.frame = frame}, frame->step->value, &err);
    if (values)
        frame_close(frame, &(struct fact){.flags = FACT_AS_GIVEN, .extra = values});
    else
        frame_fail(frame, &err);
}

static void set_closing(struct frame *frame, UNUSED struct record *record, const struct fact *fact)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(fact->extra, name, value)
        scope_set(frame->outer, name, value);
}

const struct frame_kind set_kind = {"set", set_advance, .closing = set_closing};

static void sleep_advance(struct frame *frame)
{
    if (frame->expired)
        frame_pass_on(frame);
}

const struct frame_kind sleep_kind = {.name = "sleep", .advance = sleep_advance};

static void fail_advance(struct frame *frame)
{
    AUTO(error) struct error err = {0};
    AUTO(json) json_t *message = view_evaluate((struct view){.frame = frame}, frame->step->value, &err);
    AUTO(buffer) struct buffer text = {0};
    if (message) {
        json_print_plain(&text, message);
        for (size_t i = 0; i < text.size; i++)
            text.data[i] = text.data[i] ?: ' '; // a NUL would end the message
        error_set(&err, ERR_STEP_FAILED, "%s", buffer_text(&text));
    }
    frame_fail(frame, &err);
}

const struct frame_kind fail_kind = {.name = "fail", .advance = fail_advance};
