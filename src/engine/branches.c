// The steps that run several things at once: fork and forEach.
#include "engine/state.h"

static void fork_opened(struct frame *frame)
{
    progress_start(frame, frame->step->steps);
    frame->paths = memory_zeroed(frame->step->steps.count, sizeof *frame->paths);
    for (size_t i = 0; i < frame->step->steps.count; i++)
        frame->paths[i].scope.parent = frame->scope;
}

// Makes the names that the paths assigned visible. That empties their scopes, so it can be repeated.
static void fork_join(struct frame *frame)
{
    for (size_t i = 0; i < frame->step->steps.count; i++)
        scope_merge(frame->scope, &frame->paths[i].scope);
}

// A race's winner is kept as `last`.
static void fork_child_closed(struct frame *frame, size_t position, struct record *record)
{
    struct progress *progress = &frame->progress;
    enum fork_mode mode = frame->step->fork_mode;
    record_assign(&frame->paths[position].record, record);
    progress->ended++;
    if (mode == FORK_RACE && progress->last) {
        scope_unset(&frame->paths[position].scope);
    } else if (record->status == STEP_COMPLETED) {
        progress_weigh(progress, record);
        if (mode == FORK_RACE)
            record_assign(&progress->last, record);
    } else if (record->status == STEP_FAILED && !record->continued &&
               (mode == FORK_RACE || (mode == FORK_ALL && !progress->failure))) {
        json_assign(&progress->failure, record->error);
    }
    if (progress->ended == progress->steps.count)
        fork_join(frame);
}

static json_t *path_result(const struct record *record, enum fork_mode mode)
{
    if (mode != FORK_SETTLE)
        return json_or_null(record->result);
    return json_pack("{ss so so}", "status", step_status_name(record->status), "result",
                     json_or_null(record->result), "error",
                     json_or_null(record->status == STEP_FAILED ? record->error : NULL));
}

static void fork_merge(struct frame *frame)
{
    const struct step *step = frame->step;
    AUTO(json) json_t *results = json_array();
    for (size_t i = 0; i < step->steps.count; i++)
        json_array_append_new(results, frame->paths[i].record
                                           ? path_result(frame->paths[i].record, step->fork_mode)
                                           : json_null());
    AUTO(error) struct error err = {0};
    struct view view = {.frame = frame, .results = results};
    AUTO(json) json_t *merged = step->value ? view_evaluate(view, step->value, &err) : json_incref(results);
    if (merged)
        frame_complete(frame, merged, frame->progress.lowest);
    else
        frame_fail(frame, &err);
}

static void fork_advance(struct frame *frame)
{
    struct progress *progress = &frame->progress;
    bool races = frame->step->fork_mode == FORK_RACE;
    bool all_ended = progress->ended == progress->steps.count;
    if (progress->last) {
        frame_complete(frame, progress->last->result, progress->lowest);
    } else if (progress->failure && (!races || all_ended)) {
        frame_fail_with(frame, progress->failure, 0);
    } else if (progress->next < progress->steps.count) {
        // The path goes as far as it can before the fork opens the next.
        frame_wake(frame);
        step_open(frame);
    } else if (all_ended && races) {
        frame_complete(frame, NULL, NAN);
    } else if (all_ended) {
        fork_merge(frame);
    }
}

static void fork_closing(struct frame *frame, UNUSED struct record *record, UNUSED const struct fact *fact)
{
    fork_join(frame);
}

static void fork_release(struct frame *frame)
{
    for (size_t i = 0; i < frame->step->steps.count; i++) {
        scope_clear(&frame->paths[i].scope);
        record_release(frame->paths[i].record);
    }
    free(frame->paths);
}

const struct frame_kind fork_kind = {"fork",
                                     fork_advance,
                                     fork_opened,
                                     .child_closed = fork_child_closed,
                                     .closing = fork_closing,
                                     .release = fork_release};

static void each_begin(struct frame *frame)
{
    AUTO(error) struct error err = {0};
    AUTO(json) json_t *items = view_evaluate((struct view){.frame = frame}, frame->step->value, &err);
    if (items && !json_is_array(items))
        error_set(&err, ERR_EXPRESSION_ERROR, "forEach needs a list of items, not %s", json_kind(items));
    if (err.code)
        frame_fail(frame, &err);
    else
        run_emit(frame->run, &(struct fact){FACT_BEGUN, .frame = frame->number, .value = items});
}

static bool each_begun(struct frame *frame, const struct fact *fact)
{
    frame->value = json_incref(fact->value);
    frame->results = json_array();
    for (size_t i = 0; i < json_array_size(frame->value); i++)
        json_array_append_new(frame->results, json_null());
    frame_wake(frame);
    return true;
}

static void each_child_closed(struct frame *frame, size_t position, struct record *record)
{
    if (record->status == STEP_COMPLETED) {
        json_array_set_new(frame->results, position, json_or_null(record->result));
        progress_weigh(&frame->progress, record);
    } else if (!frame->progress.failure) {
        frame->progress.failure = json_incref(record->error);
    }
}

static void each_fail(struct frame *frame)
{
    AUTO(json) json_t *failure = json_copy(frame->progress.failure);
    json_t *details = json_copy(json_object_get(failure, "details"));
    if (json_within_limits(frame->results, NULL))
        json_object_set(details, "partial", frame->results);
    json_object_set_new(failure, "details", details);
    frame_fail_with(frame, failure, 0);
}

static void each_advance(struct frame *frame)
{
    struct progress *progress = &frame->progress;
    bool more = progress->next < json_array_size(frame->value);
    if (!frame->begun) {
        each_begin(frame);
    } else if (progress->failure) {
        each_fail(frame);
    } else if (more && frame->children.count < (size_t)frame->step->each.concurrency) {
        frame_wake(frame);
        part_open(frame, progress->next, 0);
    } else if (!more && !frame->children.count) {
        frame_complete(frame, frame->results, progress->lowest);
    }
}

static void each_release(struct frame *frame)
{
    json_decref(frame->results);
}

const struct frame_kind for_each_kind = {"forEach", each_advance, .begun = each_begun,
                                         .child_closed = each_child_closed, .release = each_release};

static void item_opened(struct frame *frame)
{
    const struct step *step = frame->parent->step;
    frame->item = frame;
    frame_enclose(frame, frame->outer);
    progress_start(frame, step->steps);
    if (step->each.as)
        scope_set(frame->scope, step->each.as, json_array_get(frame->parent->value, frame->position));
}

static void item_advance(struct frame *frame)
{
    if (sequence_advance(frame))
        sequence_close(frame);
}

const struct frame_kind item_kind = {"item", item_advance, item_opened,
                                     .child_closed = sequence_child_closed};
