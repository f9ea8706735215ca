// The tree of frames, as the facts that open and close them change it.
#include "engine/state.h"

const struct frame_kind *frame_kind(unsigned kind)
{
    static const struct frame_kind *const kinds[FRAME_KINDS] = {
        [STEP_STAGE] = &stage_kind,       [STEP_PATTERN] = &pattern_kind,   [STEP_GROUP] = &group_kind,
        [STEP_FORK] = &fork_kind,         [STEP_FOR_EACH] = &for_each_kind, [STEP_LOOP] = &loop_kind,
        [STEP_SWITCH] = &switch_kind,     [STEP_SET] = &set_kind,           [STEP_SLEEP] = &sleep_kind,
        [STEP_FAIL] = &fail_kind,         [STEP_SEND] = &send_kind,         [STEP_RECV] = &recv_kind,
        [STEP_TRY_RECV] = &try_recv_kind, [FRAME_ITEM] = &item_kind,
    };
    return kinds[kind];
}

// SplitMix64's finaliser.
uint64_t place_within(uint64_t place, uint64_t part)
{
    uint64_t hash = place + 0x9e3779b97f4a7c15U * (part + 1);
    hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9U;
    hash = (hash ^ (hash >> 27)) * 0x94d049bb133111ebU;
    return hash ^ (hash >> 31);
}

static struct scope *scope_for_child(struct frame *parent, size_t position)
{
    return parent->kind == STEP_FORK ? &parent->paths[position].scope : parent->scope;
}

static void inherit(struct frame *frame, struct frame *parent)
{
    bool in_loop = parent->kind == STEP_LOOP;
    list_append(&parent->children, &frame->sibling);
    uint64_t way =
        parent->kind == STEP_SWITCH ? place_within(parent->choice, frame->position) : frame->position;
    frame->place = place_within(parent->place, way);
    frame->visit =
        place_within(parent->visit, in_loop ? place_within((uint64_t)parent->iteration, way) : way);
    frame->repeats = parent->repeats || in_loop || (parent->step && parent->step->validation.max_retries);
    bool named = frame->kind != STEP_STAGE && frame->step && frame->step->id;
    frame->agents = named ? json_object() : json_incref(parent->agents);
    frame->instance = parent->instance;
    frame->item = parent->item;
    frame->loop = parent->loop;
    frame->party = parent->kind == STEP_FORK || parent->kind == STEP_FOR_EACH ? frame : parent->party;
    frame->outer = frame->scope = scope_for_child(parent, frame->position);
    frame->previous = json_incref(parent->previous);
}

struct frame *frame_new(struct run *run, struct frame *parent, unsigned kind, const struct step *step,
                        size_t position)
{
    struct frame *frame = memory_zeroed(1, sizeof *frame);
    frame->run = run;
    frame->parent = parent;
    frame->number = ++run->frame_count;
    frame->kind = kind;
    frame->step = step;
    frame->position = position;
    frame->progress.lowest = NAN;
    if (parent)
        inherit(frame, parent);
    map_put_number(&run->frames, frame->number, frame);
    if (frame_kind(kind)->opened)
        frame_kind(kind)->opened(frame);
    frame_wake(frame);
    return frame;
}

void frame_free(struct frame *frame)
{
    struct run *run = frame->run;
    LIST_EACH(child, &frame->children, struct frame, sibling)
        frame_free(child);
    if (frame_kind(frame->kind)->release)
        frame_kind(frame->kind)->release(frame);
    if (frame->parent)
        list_remove(&frame->parent->children, &frame->sibling);
    list_remove(&run->ready, &frame->ready);
    timers_disarm(&run->timers, &frame->timer);
    map_put_number(&run->frames, frame->number, NULL);
    if (frame->scope == &frame->own)
        scope_clear(&frame->own);
    record_release(frame->progress.last);
    json_decref(frame->progress.failure);
    json_decref(frame->previous);
    json_decref(frame->value);
    json_decref(frame->agents);
    json_decref(frame->passed);
    free(frame);
}

void frame_wake(struct frame *frame)
{
    list_remove(&frame->run->ready, &frame->ready);
    list_append(&frame->run->ready, &frame->ready);
}

static void on_deadline(UNUSED struct run *run, struct timer *timer)
{
    struct frame *frame = CONTAINER_OF(timer, struct frame, timer);
    frame->expired = true;
    frame_wake(frame);
}

void frame_set_deadline(struct frame *frame, int64_t deadline)
{
    frame->expired = false;
    if (deadline)
        timers_arm(&frame->run->timers, &frame->timer, deadline, on_deadline);
    else
        timers_disarm(&frame->run->timers, &frame->timer);
}

void frame_enclose(struct frame *frame, const struct scope *parent)
{
    frame->own.parent = parent;
    frame->scope = &frame->own;
}

const char *frame_name(const struct frame *frame)
{
    while (frame && !frame->step)
        frame = frame->parent;
    return frame ? frame->step->name : "main";
}

// Moves on past the step at that position, which must be the next.
static const struct step *take_step(struct frame *parent, const struct fact *fact)
{
    struct progress *progress = &parent->progress;
    if ((size_t)fact->position != progress->next || progress->next >= progress->steps.count ||
        (parent->children.count && parent->kind != STEP_FORK) || parent->handling.cause)
        return NULL;
    parent->run->steps++;
    timers_disarm(&parent->run->timers, &parent->handling.pause);
    return &progress->steps.items[progress->next++];
}

bool frame_apply_opened(struct frame *parent, const struct fact *fact)
{
    struct run *run = parent->run;
    size_t position = (size_t)fact->position;
    if (fact->flags & FACT_FALLBACK)
        return parent->handling.cause && parent->step->validation.fallback.pattern &&
               !parent->children.count && frame_new(run, parent, STEP_PATTERN, NULL, SIZE_MAX);
    if (parent->kind == STEP_FOR_EACH)
        return position == parent->progress.next++ && position < json_array_size(parent->value) &&
               frame_new(run, parent, FRAME_ITEM, NULL, position);
    const struct step *step = take_step(parent, fact);
    if (!step)
        return false;
    struct frame *frame = frame_new(run, parent, step->kind, step, position);
    frame->shown = fact->kind == FACT_STEP_OPENED;
    frame_set_deadline(frame, fact->deadline);
    return true;
}

// Takes the record.
static void hand_up(struct frame *parent, size_t position, struct record *record)
{
    if (record->step) {
        struct scope *scope = scope_for_child(parent, position);
        if (parent->kind == STEP_FORK && record->status != STEP_COMPLETED)
            scope_unset(scope);
        scope_bind(scope, record);
    }
    if (parent->handling.cause)
        record_assign(&parent->handling.outcome, record);
    else if (record->status != STEP_CANCELLED)
        frame_kind(parent->kind)->child_closed(parent, position, record);
    record_release(record);
    frame_wake(parent);
}

bool frame_apply_skipped(struct frame *parent, const struct fact *fact)
{
    const struct step *step = take_step(parent, fact);
    if (step)
        hand_up(parent, (size_t)fact->position,
                NEW(struct record, .references = 1, .step = step, .status = STEP_SKIPPED, .confidence = NAN));
    return step;
}

static void add_warning(struct run_overview *overview, json_t *failure)
{
    if (!overview->warnings)
        overview->warnings = json_array();
    if (json_array_size(overview->warnings) < RUN_MAX_WARNINGS)
        json_array_append(overview->warnings, failure);
}

static void note_agents(const struct frame *frame, struct record *record)
{
    AUTO(json) json_t *answers = panel_results(record->panel);
    size_t index = 0;
    json_t *answer = NULL;
    json_array_foreach(answers, index, answer)
        json_object_set_new(frame->agents, json_string_value(json_object_get(answer, "agent")), json_null());
    if (frame->agents == frame->parent->agents)
        return;
    record->agents = json_incref(frame->agents);
    json_object_update(frame->parent->agents, frame->agents);
}

bool frame_apply_closed(struct frame *frame, const struct fact *fact)
{
    struct frame *parent = frame->parent;
    if (!parent || frame->children.count || fact->status < 0 || fact->status >= STEP_STATUSES ||
        (fact->status == STEP_FAILED && !fact->error) ||
        (frame->kind == STEP_STAGE && frame->stage.calls.count))
        return false;
    double confidence = fact_confidence(fact);
    struct record *record =
        NEW(struct record, .references = 1, .step = frame->step, .status = (enum step_status)fact->status,
            .continued = fact->flags & FACT_CONTINUES,
            .result = json_incref(fact->flags & FACT_AS_GIVEN ? frame->previous : fact->value),
            .confidence = confidence,
            .weakest = confidence == frame->progress.lowest ? frame->progress.weakest : frame_name(frame),
            .error = json_incref(fact->error), .detail = json_incref(fact->detail),
            .retries = frame->handling.retries);
    if (frame_kind(frame->kind)->closing)
        frame_kind(frame->kind)->closing(frame, record, fact);
    if (frame->agents)
        note_agents(frame, record);
    if (record->continued)
        add_warning(&frame->run->overview, record->error);
    if (frame->run->prepares_retry)
        reuse_note(frame, record, fact);
    size_t position = frame->position;
    frame_free(frame);
    hand_up(parent, position, record);
    return true;
}
