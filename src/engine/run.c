// The life of a run: its start, its replay, the loop that moves it on, and its end.
#include "engine/state.h"

struct run *run_new(const char *id, struct plan *plan)
{
    struct run *run = memory_zeroed(1, sizeof *run);
    memcpy(run->id, id, strnlen(id, RUN_ID_SIZE));
    run->plan = plan_hold(plan);
    run->overview = (struct run_overview){.id = run->id, .plan = plan, .confidence = NAN};
    return run;
}

void run_free(struct run *run)
{
    if (!run)
        return;
    messaging_forget(run);
    if (run->root)
        frame_free(run->root);
    seating_forget(run);
    feedback_release(run);
    replies_release(&run->replies);
    journal_cleanup(&run->journal);
    json_t *values[] = {run->settings,         run->reusable,       run->doom,
                        run->overview.output,  run->overview.error, run->overview.fallback,
                        run->overview.warnings};
    for (size_t i = 0; i < COUNT(values); i++)
        json_decref(values[i]);
    map_cleanup(&run->frames);
    map_cleanup(&run->calls);
    map_cleanup(&run->escalated);
    map_free_values(&run->names);
    VECTOR_FREE(&run->timers.heap);
    VECTOR_FREE(&run->tasks);
    plan_release(run->plan);
    free(run);
}

const char *run_name(struct run *run, const char *text)
{
    char *name = map_get(&run->names, text);
    if (!name) {
        name = text_copy(text);
        map_put(&run->names, text, name);
    }
    return name;
}

void run_emit(struct run *run, struct fact *fact)
{
    fact->at = run->host->now;
    journal_write(&run->journal, fact);
    // A fact that its own run cannot take would make the journal unreadable, so it must not be committed.
    if (!fact_apply(run, fact))
        abort();
}

static void add_setting(json_t **settings, const char *key, json_t *value)
{
    if (!value)
        return;
    if (!*settings)
        *settings = json_object();
    json_object_set_new(*settings, key, value);
}

// NULL where there are none, as is usual.
static json_t *settings_json(const struct run_settings *given)
{
    const struct budget *budget = given->budget;
    json_t *settings = given->retry_of ? json_copy(given->retry_of->settings) : NULL;
    json_object_del(settings, "trace");
    add_setting(&settings, "retryOf", given->retry_of ? json_string(given->retry_of->id) : NULL);
    add_setting(&settings, "metadata", json_incref(given->metadata));
    add_setting(&settings, "webhook", json_string(given->webhook));
    add_setting(&settings, "trace", json_string(given->traceparent));
    add_setting(&settings, "timeout", given->timeout ? json_integer(given->timeout) : NULL);
    if (budget)
        add_setting(&settings, "budget",
                    json_pack("[IIf]", (json_int_t)budget->max_calls, (json_int_t)budget->max_tokens,
                              budget->max_cost));
    return settings;
}

static json_t *accept_input(const struct pattern *pattern, const struct run_settings *settings,
                            struct error *err)
{
    if (settings->retry_of)
        return json_incref(settings->retry_of->root->instance->input);
    if (!pattern->input)
        return json_or_null(settings->input);
    AUTO(json) json_t *given = settings->input ? json_incref(settings->input) : json_object();
    return schema_accept_input(pattern->input, given, err);
}

bool run_start(struct run *run, struct host *host, void *owner, const struct run_settings *settings,
               struct error *err)
{
    const struct pattern *pattern = run->plan->top;
    AUTO(json) json_t *input = accept_input(pattern, settings, err);
    if (!input)
        return false;
    AUTO(json) json_t *stored = settings_json(settings);
    AUTO(json) json_t *reusable = settings->retry_of ? reuse_table(settings->retry_of) : NULL;
    int64_t timeout = json_integer_value(json_object_get(stored, "timeout"));
    run->host = host;
    run->owner = owner;
    run_emit(run, &(struct fact){FACT_RUN_STARTED, .name = pattern->name, .version = pattern->version,
                                 .key = run->plan->hash, .value = input, .detail = stored, .extra = reusable,
                                 .deadline = timeout ? host->now + timeout : 0});
    return true;
}

void run_prepare_retry(struct run *run)
{
    run->prepares_retry = true;
}

bool run_replay(struct run *run, struct journal_reader *reader, const char *row, size_t size)
{
    reader->resumes = &run->journal;
    journal_read_row(reader, row, size);
    for (const struct fact *fact = NULL; (fact = journal_read_fact(reader));)
        if (!journal_read_values(reader) || !fact_apply(run, fact))
            return false;
    return !reader->damaged && run->root && !run->unseated;
}

// Replay has left every frame ready, since only run_advance() takes one off that list.
void run_resume(struct run *run, struct host *host, void *owner)
{
    run->host = host;
    run->owner = owner;
    calls_resume(run);
}

void run_finish(struct run *run, struct fact *fact)
{
    frame_halt(run->root);
    while (run->stirred.count)
        messaging_serve(run);
    fact->kind = FACT_RUN_FINISHED;
    run_emit(run, fact);
    messaging_refuse(run, NULL);
}

bool run_cancel(struct run *run, struct error *err)
{
    enum run_status status = run->overview.status;
    if (!run_status_finished(status))
        run_finish(run, &(struct fact){.status = RUN_CANCELLED});
    else if (status != RUN_CANCELLED)
        return error_set(err, ERR_RUN_FINISHED, "the run has already %s", run_status_name(status));
    return true;
}

static struct timer *due_timer(const struct run *run)
{
    struct timer *timer = timers_first(&run->timers);
    return timer && timer->at <= run->host->now ? timer : NULL;
}

// Timers ring one at a time, each after all that follows from the one before, so that a run that was down
// does what it would have done. Only the first move after a rest, and one in so many from then on, puts one
// before other work. That doesn't depend on where the driver ends its turns.
static void make_move(struct run *run)
{
    enum { MOVES_PER_TIMER = 512 };
    bool first = run->moves++ % MOVES_PER_TIMER == 0;
    struct frame *frame = LIST_ITEM(run->ready.last, struct frame, ready);
    struct timer *timer = first || !frame ? due_timer(run) : NULL;
    if (run->stirred.count) {
        messaging_serve(run);
    } else if (timer) {
        timers_disarm(&run->timers, timer);
        timer->ring(run, timer);
    } else if (frame) {
        list_remove(&run->ready, &frame->ready);
        frame_kind(frame->kind)->advance(frame);
    }
}

static void meet_doom(struct run *run)
{
    AUTO(json) json_t *doom = STEAL(run->doom);
    if (doom)
        run_finish(run, &(struct fact){.status = RUN_FAILED, .error = doom});
}

bool run_backlogged(const struct run *run)
{
    size_t most = run->host->most_backlog;
    return most && run->journal.row.facts.size + run->journal.row.blob_bytes > most;
}

bool run_advance(struct run *run, size_t quota)
{
    for (size_t moves = 0;; moves++) {
        meet_doom(run);
        if (!run->ready.count && !run->stirred.count && !due_timer(run)) {
            run->moves = 0;
            return false;
        }
        if (moves == quota || run_backlogged(run))
            return true;
        make_move(run);
    }
}

int64_t run_deadline(const struct run *run)
{
    const struct timer *timer = timers_first(&run->timers);
    return timer ? timer->at : NEVER;
}

struct journal *run_journal(struct run *run)
{
    return &run->journal;
}

const struct run_overview *run_overview(const struct run *run)
{
    return &run->overview;
}
