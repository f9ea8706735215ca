// Replays what the store has of a run, and compares every part of its state with the live run's.
#include "world.h"

#include "engine/state.h"
#include "json/print.h"

#define WHOLE(number) ((json_int_t)(number))

static json_t *of_map(const struct map *map, json_t *(*describe)(void *value))
{
    json_t *out = json_object();
    MAP_EACH(entry, map) {
        AUTO(memory) char *key = memory_new(2 * entry->size + 1);
        sodium_bin2hex(key, 2 * entry->size + 1, (const unsigned char *)map_key(entry), entry->size);
        json_object_set_new(out, key, describe(entry->value));
    }
    return out;
}

static json_t *of_json(void *value)
{
    return json_incref(value);
}

static json_t *of_position(void *value)
{
    return json_integer(WHOLE(*(size_t *)value));
}

static json_t *of_timer(const struct timer *timer)
{
    return json_integer(timer_armed(timer) ? timer->at : 0);
}

static json_t *of_names(const struct names *names)
{
    json_t *out = json_array();
    VECTOR_EACH(name, &names->list)
        json_array_append_new(out, json_string(*name));
    return out;
}

static json_t *of_memory(void *value)
{
    const struct seat_memory *memory = value;
    return json_pack("[oo]", of_names(&memory->kept), of_names(&memory->asked));
}

static json_t *of_panel(const struct panel *panel)
{
    if (!panel || !panel->count)
        return json_or_null(panel ? panel->results : NULL);
    json_t *out = json_array();
    for (const struct panel_seat *seat = panel->seats; seat < panel->seats + panel->count; seat++)
        json_array_append_new(out, json_pack("[i s? I f I I O? O? f I]", seat->state, seat->agent,
                                             WHOLE(seat->rank), seat->weight, WHOLE(seat->right),
                                             WHOLE(seat->judged), seat->result, seat->reasoning,
                                             seat->confidence, WHOLE(seat->duration)));
    return out;
}

static json_t *of_record(void *value)
{
    const struct record *record = value;
    if (!record)
        return json_null();
    return json_pack("[s? i b O? o s? O? O? O? I I o]", record->step ? record->step->name : NULL,
                     record->status, record->continued, record->result, json_from_double(record->confidence),
                     record->weakest, record->error, record->detail, record->agents,
                     WHOLE(record->iterations), WHOLE(record->retries), of_panel(record->panel));
}

static json_t *of_scope(const struct scope *scope)
{
    return json_pack("[oooo]", of_map(&scope->variables, of_record), of_map(&scope->steps, of_record),
                     of_record(scope->stage), of_record(scope->validated));
}

// Requests do not outlive the daemon, and the other modes' cursors also hold what a search has passed over.
static json_t *of_channel(const struct channel *channel)
{
    json_t *out = json_pack("[I I o]", WHOLE(channel->head), WHOLE(channel->pending),
                            channel->spec->mode == CHANNEL_VALUE ? of_map(&channel->cursors, of_position)
                                                                 : json_null());
    VECTOR_EACH(message, &channel->messages)
        json_array_append_new(out, json_pack("[O? I s b]", message->value, WHOLE(message->sender),
                                             message->from, message->taken));
    const struct list *lines[] = {&channel->receivers, &channel->senders};
    for (size_t i = 0; i < COUNT(lines); i++)
        LIST_EACH(waiter, lines[i], struct waiter, link)
            if (waiter->frame)
                json_array_append_new(out, json_pack("[I O?]", WHOLE(waiter->frame->number), waiter->value));
    return out;
}

static json_t *of_instance(const struct instance *instance)
{
    json_t *out = json_pack(
        "[O I I I f f I I I f]", instance->input, WHOLE(instance->started_at), WHOLE(instance->calls),
        WHOLE(instance->tokens), instance->cost, instance->reserved, WHOLE(instance->agents.count),
        WHOLE(instance->budget.max_calls), WHOLE(instance->budget.max_tokens), instance->budget.max_cost);
    for (size_t i = 0; i < instance->pattern->channels.count; i++)
        json_array_append_new(out, of_channel(&instance->channels[i]));
    return out;
}

static json_t *of_call(const struct stage_call *call)
{
    json_t *out =
        json_pack("[I I b b b s O O? I I f s? o o]", WHOLE(call->number), WHOLE(call->seat), call->judges,
                  call->queued, call->accepted, call->agent, call->question->input, call->question->prompt,
                  WHOLE(call->started_at), WHOLE(call->deadline), call->price, call->remote,
                  call->accepted ? of_timer(&call->timer) : json_null(), of_map(&call->replies, of_json));
    VECTOR_EACH(held, &call->held)
        json_array_append_new(out, json_pack("[s I]", held->channel->spec->name, WHOLE(held->index)));
    return out;
}

static json_t *of_stage(const struct stage_state *stage)
{
    json_t *out = json_pack("[O? o o b I I I O?]", stage->evaluated, of_names(&stage->asked),
                            of_panel(stage->panel), stage->poll != NULL, WHOLE(stage->next_seat),
                            WHOLE(stage->failed.count), WHOLE(stage->judge_failures), stage->verdict);
    VECTOR_EACH(seat, &stage->arrivals)
        json_array_append_new(out, of_position(seat));
    VECTOR_EACH(failure, &stage->failures)
        json_array_append_new(out, json_pack("[s O]", failure->agent, failure->error));
    LIST_EACH(call, &stage->calls, struct stage_call, link)
        json_array_append_new(out, of_call(call));
    return out;
}

static json_t *of_kind(const struct frame *frame)
{
    json_t *paths = NULL;
    switch (frame->kind) {
    case STEP_STAGE:
        return of_stage(&frame->stage);
    case STEP_PATTERN:
        return frame->begun ? of_instance(frame->instance) : json_null();
    case STEP_FOR_EACH:
        return json_or_null(frame->results);
    case STEP_LOOP:
        return json_integer(frame->iteration);
    case STEP_SWITCH:
        return json_integer(WHOLE(frame->choice));
    case STEP_FORK:
        paths = json_array();
        for (size_t i = 0; i < frame->step->steps.count; i++)
            json_array_append_new(paths, json_pack("[oo]", of_scope(&frame->paths[i].scope),
                                                   of_record(frame->paths[i].record)));
        return paths;
    default:
        return json_null();
    }
}

static json_t *of_frame(const struct frame *frame, bool timed)
{
    const struct progress *progress = &frame->progress;
    const struct handling *handling = &frame->handling;
    json_t *children = json_array();
    LIST_EACH(child, &frame->children, struct frame, sibling)
        json_array_append_new(children, of_frame(child, timed));
    return memory_check(json_pack(
        "{s[I s I b b b I I] s[o o] s[O? O? O? o] s[I I o O? o s?] s[I O? o O? O? o O? I I] so so}", "frame",
        WHOLE(frame->number), frame_name(frame), WHOLE(frame->position), frame->shown, frame->begun,
        frame->repeats, WHOLE(frame->place), WHOLE(frame->visit), "timers",
        timed ? of_timer(&frame->timer) : json_null(), timed ? of_timer(&handling->pause) : json_null(),
        "values", frame->previous, frame->value, frame->agents,
        frame->scope == &frame->own ? of_scope(&frame->own) : json_null(), "progress", WHOLE(progress->next),
        WHOLE(progress->ended), of_record(progress->last), progress->failure,
        json_from_double(progress->lowest), progress->weakest, "handling", WHOLE(handling->retries),
        handling->feedback, of_record(handling->rejected), handling->cause, handling->detail,
        of_record(handling->outcome), handling->escalation, WHOLE(handling->escalated_at),
        WHOLE(handling->escalation_number), "own", of_kind(frame), "children", children));
}

static json_t *of_run(const struct run *run, bool timed)
{
    AUTO(buffer) struct buffer shown = {0};
    run_print(&shown, run, SIZE_MAX);
    json_t *out = memory_check(json_pack(
        "[s O? O? [I I I I I I I] o o o]", shown.data, run->settings, run->reusable, WHOLE(run->frame_count),
        WHOLE(run->steps), WHOLE(run->escalation_count), WHOLE(run->overview.open_calls),
        WHOLE(run->journal.seq), WHOLE(run->journal.rows), WHOLE(run->journal.blob_count),
        of_map(&run->memories, of_memory), of_map(&run->replies, of_json), of_frame(run->root, timed)));
    VECTOR_EACH(task, &run->tasks)
        json_array_append_new(out, json_integer(task->fingerprint));
    VECTOR_EACH(vote, &run->votes)
        json_array_append_new(out,
                              json_pack("[s o O?]", vote->step->name, of_panel(vote->panel), vote->lesson));
    return out;
}

static struct run *replay(const struct store_change *change, struct run *live)
{
    struct run *run = run_new(live->id, live->plan);
    AUTO(journal_reader) struct journal_reader reader = {.source = disk_read_blob, .context = (void *)change};
    const struct disk_run *stored = disk_find(change->run);
    bool read = true;
    for (size_t i = 0; stored && read && i < stored->rows.count; i++)
        read = run_replay(run, &reader, stored->rows.items[i].facts.data, stored->rows.items[i].facts.size);
    REQUIRE(read && run_replay(run, &reader, change->facts.data, change->facts.size), "%s cannot be replayed",
            live->id);
    return run;
}

static void ignore_call(UNUSED void *owner, struct task *task)
{
    task_free(task);
}

// What the live run only knows in memory must not be what keeps it still. At time 0 no timer is due.
static void require_rest(struct run *recovered)
{
    static const struct effects effects = {.call = ignore_call};
    struct host host = {pool_roster(NULL), &world.runtime->ledger, &effects, .now = 0};
    run_resume(recovered, &host, NULL);
    run_advance(recovered, SIZE_MAX);
    REQUIRE(!recovered->journal.row.facts.size, "a recovered run moves on where the live one waits");
}

static void fail_at_difference(const json_t *live, const json_t *recovered)
{
    enum { CONTEXT = 200 };
    AUTO(text) char *left = json_dumps(live, JSON_COMPACT | JSON_SORT_KEYS);
    AUTO(text) char *right = json_dumps(recovered, JSON_COMPACT | JSON_SORT_KEYS);
    size_t same = 0;
    while (left[same] && left[same] == right[same])
        same++;
    size_t from = same - MIN(same, CONTEXT);
    world_fail("a recovered run differs from the live one:\n%.*s\n%.*s", 2 * CONTEXT, left + from,
               2 * CONTEXT, right + from);
}

void recovery_compare(const struct store_change *change, struct run *live)
{
    // A run in the middle of its work may have a timer that has rung and has had no effect yet.
    bool rests = !live->ready.count && !live->stirred.count;
    struct run *recovered = replay(change, live);
    AUTO(json) json_t *expected = of_run(live, rests);
    AUTO(json) json_t *actual = of_run(recovered, rests);
    if (!json_equal(expected, actual))
        fail_at_difference(expected, actual);
    if (rests)
        require_rest(recovered);
    run_free(recovered);
    world.totals.comparisons++;
}
