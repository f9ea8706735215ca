// Takes new runs, retries of old ones, and repeats of a submission.
#include "runtime/state.h"

#include "store/reader.h"

static void digest(unsigned char out[DIGEST_SIZE], const struct buffer *bytes)
{
    crypto_generichash(out, DIGEST_SIZE, (const unsigned char *)bytes->data, bytes->size, NULL, 0);
}

static struct admission *admission_new(const struct submission *submission, submit_done *done, void *context)
{
    struct admission *admission = NEW(struct admission, .done = done, .context = context);
    if (!submission->idempotency_key)
        return admission;
    AUTO(buffer) struct buffer bytes = {0};
    unsigned char key[DIGEST_SIZE];
    buffer_add_text(&bytes, submission->token_name ?: "");
    buffer_add_char(&bytes, 0);
    buffer_add_text(&bytes, submission->idempotency_key);
    digest(key, &bytes);
    sodium_bin2hex(admission->key, sizeof admission->key, key, sizeof key);

    buffer_truncate(&bytes, 0);
    buffer_add_text(&bytes, submission->pattern ?: "");
    buffer_add_char(&bytes, '@');
    buffer_add_integer(&bytes, submission->retry_of);
    json_identity(&bytes, submission->request ?: json_null());
    digest(admission->request, &bytes);
    return admission;
}

void admission_answer(struct admission *admission, const struct error *err, const struct run_news *news)
{
    admission->done(admission->context, err, news, false);
    free(admission);
}

void admission_repeat(struct admission *admission, const struct record_change *existing)
{
    if (existing->value.size == DIGEST_SIZE &&
        memcmp(existing->value.data, admission->request, DIGEST_SIZE) == 0) {
        admission->done(admission->context, NULL, &(struct run_news){.run = existing->run}, true);
        free(admission);
        return;
    }
    AUTO(error) struct error err = {0};
    error_set(&err, ERR_IDEMPOTENCY_MISMATCH, "this Idempotency-Key was used for another request");
    admission_answer(admission, &err, NULL);
}

struct refusal {
    struct runtime *runtime;
    struct admission *admission;
    struct error err;
    struct record_change existing;
};

static void find_existing(void *context, struct reader *reader)
{
    struct refusal *refusal = context;
    reader_record(reader, RECORD_IDEMPOTENCY, refusal->admission->key, record_note, &refusal->existing);
}

static void after_finding(void *context, const struct error *err)
{
    AUTO(memory) struct refusal *refusal = context;
    refusal->runtime->reads--;
    if (refusal->existing.run)
        admission_repeat(refusal->admission, &refusal->existing);
    else
        admission_answer(refusal->admission, err ?: &refusal->err, NULL);
    record_change_cleanup(&refusal->existing);
    error_cleanup(&refusal->err);
}

// A repeat gets its run even where a new one would now be refused. It takes over what `err` holds.
static void refuse(struct runtime *runtime, struct admission *admission, struct error *err)
{
    if (!*admission->key || runtime->phase == PHASE_CLOSED) {
        admission_answer(admission, err, NULL);
        return;
    }
    runtime->reads++;
    store_read(runtime->options.store, find_existing, after_finding,
               NEW(struct refusal, .runtime = runtime, .admission = admission, .err = *err));
    *err = (struct error){0};
}

static bool has_room(const struct runtime *runtime, struct error *err)
{
    if (runtime->phase != PHASE_SERVING)
        return error_set(err, ERR_UNAVAILABLE, "the daemon is stopping");
    if (runtime->stats.active_runs >= runtime->options.max_active_runs)
        return error_set(err, ERR_OVERLOADED, "%zu runs are active, which is limits.maxActiveRuns",
                         runtime->stats.active_runs);
    return runtime_check_writable(runtime, err);
}

static void add_records(struct resident *resident, const struct plan *plan, const struct admission *admission)
{
    if (*admission->key) {
        struct record_change *record = VECTOR_PUSH(
            &resident->records, (struct record_change){RECORD_INSERT, RECORD_IDEMPOTENCY,
                                                       text_copy(admission->key), .run = resident->number});
        buffer_add(&record->value, admission->request, DIGEST_SIZE);
    }
    if (!plans_has(resident->runtime, plan)) {
        struct record_change *record =
            VECTOR_PUSH(&resident->records,
                        (struct record_change){RECORD_PUT, RECORD_PLAN, .key = text_copy(plan->hash)});
        plan_print(&record->value, plan);
    }
}

// Takes the admission if it succeeds.
static bool start(struct runtime *runtime, struct plan *plan, const struct run_settings *settings,
                  struct admission *admission, struct error *err)
{
    if (!has_room(runtime, err))
        return false;
    runtime_tick(runtime);
    int64_t number = 0;
    do
        number = identity_new_run(runtime);
    while (map_get_number(&runtime->residents, number));
    char id[RUN_ID_SIZE + 1];
    runtime_run_id(runtime, number, id);
    struct resident *resident = resident_new(runtime, number);
    resident->run = run_new(id, plan);
    if (!run_start(resident->run, &runtime->host, resident, settings, err)) {
        resident_discard(resident, err);
        return false;
    }
    resident->outbox.admission = admission;
    add_records(resident, plan, admission);
    resident_turn(resident);
    return true;
}

struct retry {
    struct runtime *runtime;
    struct admission *admission;
    json_t *visible;
    char *traceparent;
    int64_t timeout;
    struct budget *budget;
};

static bool start_retry(const struct retry *retry, const struct run *earlier, struct error *err)
{
    const struct run_overview *overview = run_overview(earlier);
    if (!pattern_is_visible(retry->visible, overview->plan->top->name))
        return refuse_unknown_run(err);
    if (overview->status != RUN_FAILED && overview->status != RUN_CANCELLED)
        return error_set(err, ERR_CONFLICT,
                         "only a failed or cancelled run can be retried, and this one is %s",
                         run_status_name(overview->status));
    struct run_settings settings = {.timeout = retry->timeout,
                                    .budget = retry->budget,
                                    .traceparent = retry->traceparent,
                                    .retry_of = earlier};
    return start(retry->runtime, (struct plan *)overview->plan, &settings, retry->admission, err);
}

static void on_earlier_loaded(void *context, struct loaded *loaded)
{
    AUTO(memory) struct retry *retry = context;
    if (!loaded->run || !start_retry(retry, loaded->run, &loaded->err))
        refuse(retry->runtime, retry->admission, &loaded->err);
    run_free(loaded->run);
    json_decref(retry->visible);
    free(retry->traceparent);
    free(retry->budget);
}

static bool start_new(struct runtime *runtime, const struct submission *submission,
                      struct admission *admission, struct error *err)
{
    if (submission->webhook && !webhooks_has(runtime->options.webhooks, submission->webhook))
        return error_set(err, ERR_BAD_REQUEST,
                         "webhook must be the name of an entry under `webhooks` in the config");
    AUTO(plan)
    struct plan *plan = catalog_plan(runtime->options.catalog, submission->pattern, submission->version,
                                     submission->visible, err);
    struct run_settings settings = {.input = submission->input,
                                    .metadata = submission->metadata,
                                    .timeout = submission->timeout,
                                    .budget = submission->budget,
                                    .webhook = submission->webhook,
                                    .traceparent = submission->traceparent};
    return plan && start(runtime, plan, &settings, admission, err);
}

void runtime_submit(struct runtime *runtime, const struct submission *submission, submit_done *done,
                    void *context)
{
    struct admission *admission = admission_new(submission, done, context);
    const struct budget *budget = submission->budget;
    AUTO(error) struct error err = {0};
    if (runtime->phase != PHASE_SERVING && !has_room(runtime, &err))
        refuse(runtime, admission, &err);
    else if (submission->retry_of)
        loading_start(runtime, submission->retry_of, true, on_earlier_loaded,
                      NEW(struct retry, runtime, admission, json_incref((json_t *)submission->visible),
                          text_copy(submission->traceparent), submission->timeout,
                          budget ? memory_copy(budget, sizeof *budget) : NULL));
    else if (!start_new(runtime, submission, admission, &err))
        refuse(runtime, admission, &err);
}
