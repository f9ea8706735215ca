// Brings a stored run back by replaying its journal, and keeps the plans that such runs share.
#include "runtime/state.h"

#include "store/reader.h"

enum { MOST_PLANS = 256 };

static struct plan *plans_find(struct runtime *runtime, const char *hash)
{
    pthread_mutex_lock(&runtime->plans_lock);
    struct plan *plan = map_get(&runtime->plans, hash);
    if (plan)
        plan_hold(plan);
    pthread_mutex_unlock(&runtime->plans_lock);
    return plan;
}

bool plans_has(struct runtime *runtime, const struct plan *plan)
{
    AUTO(plan) struct plan *known = plans_find(runtime, plan->hash);
    return known;
}

void plans_clear(struct runtime *runtime)
{
    MAP_EACH(entry, &runtime->plans)
        plan_release(entry->value);
    map_cleanup(&runtime->plans);
}

void plans_add(struct runtime *runtime, struct plan *plan)
{
    pthread_mutex_lock(&runtime->plans_lock);
    if (runtime->plans.count >= MOST_PLANS)
        plans_clear(runtime);
    plan_release(map_put(&runtime->plans, plan->hash, plan_hold(plan)));
    pthread_mutex_unlock(&runtime->plans_lock);
}

struct loading {
    struct runtime *runtime;
    int64_t number;
    bool for_retry;
    loading_done *done;
    void *context;
    struct loaded loaded;

    struct reader *reader;
    struct journal_reader journal;
    struct plan *plan;
};

static bool note_run(void *context, const struct stored_run *run)
{
    ((struct loading *)context)->loaded.wake_at = run->wake_at;
    return false;
}

static bool read_blob(void *context, int64_t number, struct buffer *out)
{
    const struct loading *loading = context;
    return reader_blob(loading->reader, loading->number, number, out);
}

static bool read_plan(void *context, const struct stored_record *record)
{
    struct loading *loading = context;
    loading->plan = plan_load(record->value, record->size, &loading->loaded.err);
    if (loading->plan)
        plans_add(loading->runtime, loading->plan);
    return false;
}

static struct run *make_run(struct loading *loading, const char *hash)
{
    if (hash && !(loading->plan = plans_find(loading->runtime, hash)))
        reader_record(loading->reader, RECORD_PLAN, hash, read_plan, loading);
    AUTO(plan) struct plan *plan = STEAL(loading->plan);
    if (!plan)
        return NULL;
    char id[RUN_ID_SIZE + 1];
    runtime_run_id(loading->runtime, loading->number, id);
    struct run *run = run_new(id, plan);
    if (loading->for_retry)
        run_prepare_retry(run);
    return run;
}

static bool replay_row(void *context, UNUSED int64_t first_seq, UNUSED int64_t part, const char *facts,
                       size_t size)
{
    struct loading *loading = context;
    struct loaded *loaded = &loading->loaded;
    if (!loaded->run)
        loaded->run = make_run(loading, journal_plan_hash(facts, size));
    if (loaded->run && !run_replay(loaded->run, &loading->journal, facts, size))
        run_free(STEAL(loaded->run));
    return loaded->run;
}

static void load(void *context, struct reader *reader)
{
    struct loading *loading = context;
    struct loaded *loaded = &loading->loaded;
    if (!reader_run(reader, loading->number, note_run, loading)) {
        refuse_unknown_run(&loaded->err);
        return;
    }
    loading->reader = reader;
    loading->journal = (struct journal_reader){.source = read_blob, .context = loading};
    reader_journal(reader, loading->number, 0, replay_row, loading);
    journal_reader_cleanup(&loading->journal);
    loaded->unreadable = !loaded->run;
    if (loaded->unreadable)
        error_set(&loaded->err, ERR_UNAVAILABLE, "this release can't read the run: %s",
                  loaded->err.message ?: "its journal is from a later release, or is damaged");
}

static void on_read(void *context, const struct error *err)
{
    AUTO(memory) struct loading *loading = context;
    struct loaded *loaded = &loading->loaded;
    loading->runtime->reads--;
    if (err) {
        run_free(STEAL(loaded->run));
        loaded->unreadable = false;
        error_set(&loaded->err, err->code, "%s", err->message);
    }
    loading->done(loading->context, loaded);
    error_cleanup(&loaded->err);
}

void loading_start(struct runtime *runtime, int64_t number, bool for_retry, loading_done *done, void *context)
{
    runtime->reads++;
    store_read(runtime->options.store, load, on_read,
               NEW(struct loading, .runtime = runtime, .number = number, .for_retry = for_retry, .done = done,
                   .context = context));
}
