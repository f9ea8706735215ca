// One run of one pattern, the run's own or a sub-pattern: its input, its output and its budget.
#include "engine/state.h"

#include <inttypes.h>

#define COST_SLACK 1e-9

void instance_begin(struct frame *frame, struct pattern *pattern, json_t *input, int64_t at)
{
    struct instance *parent = frame->instance;
    struct instance *instance = NEW(struct instance, .parent = parent, .pattern = pattern,
                                    .input = json_incref(input), .started_at = at, .budget = pattern->budget,
                                    .talks = pattern->channels.count || (parent && parent->talks));
    if (pattern->channels.count)
        instance->channels = memory_zeroed(pattern->channels.count, sizeof *instance->channels);
    for (size_t i = 0; i < pattern->channels.count; i++)
        instance->channels[i].spec = &pattern->channels.items[i];
    frame->instance = instance;
    frame->item = frame->loop = NULL;
    frame->party = frame;
    frame->begun = true;
    frame_enclose(frame, NULL);
    json_assign(&frame->previous, input);
    progress_start(frame, (struct steps){&pattern->top, 1});
    frame_wake(frame);
}

static void instance_release(struct frame *frame)
{
    struct instance *instance = frame->instance;
    if (!frame->begun)
        return;
    for (size_t i = 0; i < instance->pattern->channels.count; i++)
        channel_release(frame->run, &instance->channels[i]);
    free(instance->channels);
    map_cleanup(&instance->agents);
    json_decref(instance->input);
    free(instance);
}

static struct pattern *pattern_of(const struct frame *frame)
{
    const char *use = frame->step ? frame->step->pattern : frame->parent->step->validation.fallback.pattern;
    return map_get(&frame->run->plan->uses, use);
}

static json_t *given_input(struct frame *frame, struct error *err)
{
    if (!frame->step)
        return json_incref(frame->parent->value ?: frame_default_input(frame->parent));
    if (frame->step->input)
        return view_evaluate((struct view){.frame = frame}, frame->step->input, err);
    return json_incref(frame_default_input(frame));
}

static json_t *accepted_input(struct frame *frame, struct error *err)
{
    const struct pattern *pattern = pattern_of(frame);
    size_t depth = 0;
    for (const struct instance *around = frame->instance; around; around = around->parent)
        depth++;
    if (depth > PLAN_MAX_DEPTH) {
        error_set(err, ERR_LIMIT_EXCEEDED, "sub-patterns are nested more than %d deep", PLAN_MAX_DEPTH);
        return NULL;
    }
    AUTO(json) json_t *given = given_input(frame, err);
    if (!given || !pattern->input)
        return STEAL(given);
    json_t *accepted = schema_accept_input(pattern->input, given, err);
    if (!accepted)
        error_set(err, err->code, "%s@%s: %s", pattern->name, pattern->version, err->message);
    return accepted;
}

static bool instance_begun(struct frame *frame, const struct fact *fact)
{
    if (fact->value)
        instance_begin(frame, pattern_of(frame), fact->value, fact->at);
    return fact->value;
}

static json_t *output_of(struct frame *frame, struct error *err)
{
    const struct record *top = frame->progress.last;
    const struct expr *output = frame->instance->pattern->output;
    if (output)
        return view_evaluate((struct view){.frame = frame, .outcome = top}, output, err);
    json_t *standard = json_object();
    json_object_set_nocheck(standard, "result", frame->previous);
    json_object_set_new_nocheck(standard, "confidence", json_from_double(frame->progress.lowest));
    return standard;
}

static void time_out(struct frame *frame)
{
    AUTO(error) struct error err = {0};
    AUTO(text)
    char *timeout = duration_text(json_integer_value(json_object_get(frame->run->settings, "timeout")));
    error_set(&err, ERR_TIMEOUT, "the run did not finish within its timeout of %s", timeout);
    const struct frame *open = frame;
    while (open->children.count)
        open = LIST_HEAD_ITEM(&open->children, struct frame, sibling);
    AUTO(json) json_t *failure = failure_new(open, &err);
    frame_fail_with(frame, failure, 0);
}

static void instance_advance(struct frame *frame)
{
    AUTO(error) struct error err = {0};
    AUTO(json) json_t *value = NULL;
    if (frame->expired)
        time_out(frame);
    else if (frame->begun && !sequence_advance(frame))
        return;
    else if (frame->progress.failure)
        sequence_close(frame);
    else if (!(value = (frame->begun ? output_of : accepted_input)(frame, &err)))
        frame_fail(frame, &err);
    else if (frame->begun)
        frame_complete(frame, value, frame->progress.lowest);
    else
        run_emit(frame->run, &(struct fact){FACT_BEGUN, .frame = frame->number, .value = value});
}

// From outside, a sub-pattern is one step.
static void instance_closing(struct frame *frame, struct record *record, UNUSED const struct fact *fact)
{
    record->weakest = frame_name(frame);
}

const struct frame_kind pattern_kind = {"pattern",
                                        instance_advance,
                                        .begun = instance_begun,
                                        .child_closed = sequence_child_closed,
                                        .closing = instance_closing,
                                        .release = instance_release};

static bool fits(const struct instance *instance, int64_t calls, double price, struct error *err)
{
    const struct budget *budget = &instance->budget;
    const char *name = instance->pattern->name;
    double committed = instance->cost + instance->reserved;
    bool spent = instance->cost > 0 && instance->cost >= budget->max_cost - COST_SLACK;
    if (instance->calls + calls > budget->max_calls)
        return error_set(err, ERR_BUDGET_EXCEEDED,
                         "%s has made %" PRId64 " calls and needs %" PRId64 " more, but maxCalls is %" PRId64,
                         name, instance->calls, calls, budget->max_calls);
    if (budget->max_tokens >= 0 && instance->tokens >= budget->max_tokens)
        return error_set(err, ERR_BUDGET_EXCEEDED,
                         "%s has used %" PRId64 " tokens, and maxTokens is %" PRId64, name, instance->tokens,
                         budget->max_tokens);
    if (budget->max_cost >= 0 && (spent || committed + price > budget->max_cost + COST_SLACK))
        return error_set(err, ERR_BUDGET_EXCEEDED, "%s has spent %g and needs %g more, but maxCost is %g",
                         name, committed, price, budget->max_cost);
    return true;
}

bool budget_allows(const struct frame *frame, size_t calls, double price, struct error *err)
{
    for (const struct instance *instance = frame->instance; instance; instance = instance->parent)
        if (!fits(instance, (int64_t)calls, price, err))
            return false;
    return true;
}

bool budget_limits_cost(const struct frame *frame)
{
    const struct instance *instance = frame->instance;
    while (instance && instance->budget.max_cost < 0)
        instance = instance->parent;
    return instance;
}
