// `convene eval --live`: runs the cases through a daemon, and records what the agents answer.
// An agent may have changed since the last time, so only a batch that is named resumes.
#include "cli/eval.h"

#include "base/list.h"
#include "base/text.h"
#include "cli/batch.h"
#include "cli/terminal.h"
#include "os/clock.h"
#include "json/print.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum { DEFAULT_CONCURRENCY = 4, MAX_CONCURRENCY = 1000 };

struct trial {
    struct remote remote;
    struct scoreboard *board;
    VECTOR(struct pattern *) patterns;
    char *batch;
    VECTOR(struct batch_identity) identities; // one for each pattern
    struct sql counts;
    const char *save_path;
    char *partial_path; // where the recording is until it is whole
    FILE *save;
    struct list jobs; // in the order of the file
    size_t running, done, replayed;
    struct convene_error failure; // the first; no case starts after it
};

// One case, which the patterns run one after another.
struct job {
    struct link link;
    struct trial *trial;
    struct example example;
    json_t *answers;
    char **keys; // one for each pattern
    struct showing *showings;
    size_t shown;
    bool ended;
};

static void note_failure(struct trial *trial, const struct convene_error *error)
{
    if (!trial->failure.kind)
        trial->failure = *error;
}

static bool save_line(struct trial *trial, const json_t *value)
{
    if (!trial->save)
        return true;
    AUTO(buffer) struct buffer line = {0};
    json_print(&line, value);
    return (fprintf(trial->save, "%s\n", line.data) > 0 && fflush(trial->save) == 0) ||
           remote_refuse(&trial->remote, "cannot write %s: %s", trial->partial_path, strerror(errno));
}

// Copies the members that are there and not null. `keys` ends with NULL.
static json_t *pick(const json_t *from, const char *const *keys)
{
    json_t *picked = json_object();
    for (; *keys; keys++)
        if (!json_is_null(json_object_get(from, *keys)))
            json_object_set(picked, *keys, json_object_get(from, *keys));
    return picked;
}

// A call as the API shows it, in the form of a cases file.
static json_t *answer_of(const json_t *call, bool with_step)
{
    json_t *answer = pick(call, CONVENE_LIST("error", "confidence", "reasoning", with_step ? "step" : NULL));
    if (!json_object_get(answer, "error"))
        json_object_set(answer, "result", json_object_get(call, "result"));
    if (json_is_true(json_object_get(call, "confidenceAssumed")) &&
        reply_number(call, "confidence") == PROFILE_DEFAULTS.default_confidence)
        json_object_del(answer, "confidence");
    if (reply_number(call, "usage.inputTokens") + reply_number(call, "usage.outputTokens") +
            reply_number(call, "usage.cost") >
        0)
        json_object_set(answer, "usage", json_object_get(call, "usage"));
    json_object_set(answer, "delay", json_object_get(call, "durationMs"));
    return answer;
}

static void record_calls(struct job *job, const json_t *calls)
{
    bool several_steps = false;
    for (size_t i = 1; i < json_array_size(calls); i++)
        several_steps |=
            !text_equal(reply_text(json_array_get(calls, i), "step"), reply_text(calls, "0.step"));
    AUTO(json) json_t *answers = json_object();
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        const char *status = reply_text(call, "status");
        const char *agent = reply_text(call, "agent");
        if ((!text_equal(status, "completed") && !text_equal(status, "failed")) ||
            json_object_get(call, "omitted"))
            continue;
        if (!json_object_get(answers, agent))
            json_object_set_new(answers, agent, json_array());
        json_array_append_new(json_object_get(answers, agent), answer_of(call, several_steps));
    }
    const char *agent = NULL;
    json_t *list = NULL;
    json_object_foreach(answers, agent, list)
        if (json_array_size(list) > json_array_size(json_object_get(job->answers, agent)))
            json_object_set(job->answers, agent, list);
}

static bool record_run(struct job *job, const struct convene_run *run, bool escalated)
{
    struct remote *remote = &job->trial->remote;
    if (run->status == CONVENE_WAITING)
        convene_run_free(convene_cancel(remote->client, run->id, NULL));
    const struct convene_parameter query[] = {{"include", "calls"}, {0}};
    AUTO(json)
    json_t *full = remote_request(
        remote, &(struct convene_request){.path = CONVENE_LIST("v1", "runs", run->id), .query = query});
    if (!full)
        return false;
    record_calls(job, json_object_get(full, "calls"));
    int64_t failed_calls = 0;
    size_t index = 0;
    json_t *call = NULL;
    json_array_foreach(json_object_get(full, "calls"), index, call)
        failed_calls += text_equal(reply_text(call, "status"), "failed");
    job->showings[job->shown++] =
        (struct showing){.status = run->status == CONVENE_COMPLETED ? RUN_COMPLETED
                                   : escalated                      ? RUN_WAITING
                                                                    : RUN_FAILED,
                         .error = run->error_code ? error_from_name(run->error_code) : ERR_NONE,
                         .output = run->output ? json_incref(json_object_get(full, "output")) : NULL,
                         .confidence = run->confidence,
                         .calls = run->calls,
                         .failed_calls = failed_calls,
                         .cost = run->cost};
    return true;
}

static bool find_escalation(void *context, const struct convene_event *event)
{
    bool *found = context;
    *found = text_equal(event->type, "escalation.opened");
    return !*found;
}

static void start_run(struct job *job, const char *in_place_of);

// An earlier attempt cancels the runs that escalate. One that somebody else cancelled since is made again.
static void on_run(void *context, struct convene_run *run, const struct convene_error *error)
{
    struct job *job = context;
    struct remote *remote = &job->trial->remote;
    bool escalated = run && run->status == CONVENE_WAITING;
    bool stopped = run && run->replayed && run->status == CONVENE_CANCELLED;
    if (!run)
        note_failure(job->trial, error);
    else if (stopped &&
             !convene_events(remote->client, run->id, 0, find_escalation, &escalated, &remote->error))
        note_failure(job->trial, &remote->error);
    bool again = stopped && !escalated;
    if (run && !again && !record_run(job, run, escalated))
        note_failure(job->trial, &remote->error);
    job->trial->replayed += run && !again && run->replayed;
    start_run(job, again ? run->id : NULL);
    convene_run_free(run);
}

// `in_place_of` is the id of a cancelled run, or NULL.
static void start_run(struct job *job, const char *in_place_of)
{
    struct trial *trial = job->trial;
    if (!trial->failure.kind && job->shown < trial->patterns.count) {
        const struct pattern *pattern = trial->patterns.items[job->shown];
        AUTO(buffer) struct buffer input = {0};
        if (job->example.input)
            json_print(&input, job->example.input);
        AUTO(text)
        char *key = in_place_of ? text_format("eval-%s", in_place_of) : text_copy(job->keys[job->shown]);
        struct convene_run_options options = {
            .version = pattern->version, .until = CONVENE_UNTIL_ESCALATED, .idempotency_key = key};
        if (convene_execute_async(trial->remote.client, pattern->name, input.data, &options, on_run, job,
                                  &trial->remote.error))
            return;
        note_failure(trial, &trial->remote.error);
    }
    job->ended = true;
    trial->running--;
}

// They are made in the order of the file, which tells repeats of an input apart.
static char **make_keys(struct trial *trial, const json_t *input)
{
    AUTO(buffer) struct buffer text = {0};
    if (input)
        json_print(&text, input);
    char **keys = memory_zeroed(trial->identities.count, sizeof *keys);
    for (size_t i = 0; i < trial->identities.count; i++)
        if (!(keys[i] = batch_next_key(&trial->counts, &trial->identities.items[i], &text, &trial->remote)))
            note_failure(trial, &trial->remote.error);
    return keys;
}

static bool start_job(struct trial *trial, struct cases *cases)
{
    struct example example = {0};
    if (!cases_next(cases, &example))
        return false;
    struct job *job = NEW(struct job, .trial = trial, .example = example, .answers = json_object(),
                          .keys = make_keys(trial, example.input),
                          .showings = memory_zeroed(trial->patterns.count, sizeof(struct showing)));
    list_append(&trial->jobs, &job->link);
    trial->running++;
    start_run(job, NULL);
    return true;
}

static void finish_job(struct trial *trial, struct job *job)
{
    struct example *example = &job->example;
    cast_cleanup(&example->cast);
    json_object_set_new(example->source, "answers", job->answers);
    cast_read(&example->cast, &(struct node){.value = job->answers}, NULL);
    if (job->shown && !save_line(trial, example->source))
        note_failure(trial, &trial->remote.error);
    scoreboard_add(trial->board, example, job->showings);
    trial->done++;
    list_remove(&trial->jobs, &job->link);
    example_cleanup(example);
    for (size_t i = 0; i < trial->identities.count; i++)
        free(job->keys[i]);
    free((void *)job->keys);
    free(job->showings);
    free(job);
}

static void run_cases(struct trial *trial, struct cases *cases, size_t concurrency)
{
    AUTO(terminal) struct terminal terminal = terminal_open(stderr);
    int64_t began = clock_elapsed();
    for (;;) {
        while (!trial->failure.kind && trial->running < concurrency && start_job(trial, cases))
            continue;
        if (!trial->jobs.count)
            return;
        terminal_progress(&terminal, trial->done, cases->count, trial->done, clock_elapsed() - began, "");
        if (trial->running)
            convene_poll(trial->remote.client, CONVENE_FOREVER);
        LIST_EACH(job, &trial->jobs, struct job, link) {
            if (!job->ended)
                break;
            finish_job(trial, job);
        }
    }
}

static bool fetch_patterns(struct trial *trial, const struct cli_arguments *arguments)
{
    AUTO(text) char *batch = text_format("eval %s", trial->batch);
    for (size_t i = 0; i + 1 < arguments->operand_count; i++) {
        AUTO(json) json_t *shown = remote_pattern(&trial->remote, arguments->operands[i]);
        if (!shown)
            return false;
        AUTO(error) struct error err = {0};
        const char *text = reply_text(shown, "text");
        struct pattern *pattern = pattern_load(text, strlen(text), &err);
        if (!pattern)
            return remote_refuse(&trial->remote, "this release cannot read %s: %s", arguments->operands[i],
                                 err.message);
        VECTOR_PUSH(&trial->patterns, pattern);
        VECTOR_PUSH(&trial->identities, batch_identify(batch, NULL, json_object_get(shown, "definition")));
        scoreboard_enter(trial->board, pattern);
    }
    return true;
}

// A recording is never overwritten: answers in it were paid for. What an interrupted attempt left is written
// again, from the daemon's record.
static bool start_saving(struct trial *trial)
{
    if (access(trial->save_path, F_OK) == 0)
        return remote_refuse(&trial->remote, "%s exists already; --save never replaces a file",
                             trial->save_path);
    AUTO(json)
    json_t *listing =
        remote_request(&trial->remote, &(struct convene_request){.path = CONVENE_LIST("v1", "agents")});
    if (!listing)
        return false;
    json_t *agents = json_array();
    AUTO(json) json_t *line = json_pack("{s:o}", "agents", agents);
    size_t index = 0;
    json_t *agent = NULL;
    json_array_foreach(json_object_get(listing, "agents"), index, agent)
        if (json_array_size(json_object_get(agent, "capabilities")))
            json_array_append_new(agents, pick(agent, CONVENE_LIST("id", "capabilities", "replicas", "weight",
                                                                   "defaultConfidence", "cost")));
    trial->partial_path = text_format("%s.partial", trial->save_path);
    trial->save = fopen(trial->partial_path, "we");
    if (!trial->save)
        return remote_refuse(&trial->remote, "cannot create %s: %s", trial->partial_path, strerror(errno));
    return save_line(trial, line);
}

static bool finish_saving(struct trial *trial)
{
    return (fclose(STEAL(trial->save)) == 0 && rename(trial->partial_path, trial->save_path) == 0) ||
           remote_refuse(&trial->remote, "cannot write %s: %s", trial->save_path, strerror(errno));
}

static void trial_cleanup(struct trial *trial)
{
    remote_cleanup(&trial->remote);
    VECTOR_EACH(pattern, &trial->patterns)
        pattern_release(*pattern);
    VECTOR_FREE(&trial->patterns);
    VECTOR_FREE(&trial->identities);
    sql_cleanup(&trial->counts);
    free(trial->batch);
    free(trial->partial_path);
    if (trial->save)
        (void)fclose(trial->save);
}

static char *new_batch_name(void)
{
    return text_format("%08" PRIx32 "%08" PRIx32, randombytes_random(), randombytes_random());
}

enum exit_status eval_live(const struct cli_arguments *arguments, struct cases *cases,
                           struct scoreboard *board)
{
    const char *batch = cli_value(arguments, "batch");
    AUTO(trial)
    struct trial trial = {.board = board,
                          .batch = batch ? text_copy(batch) : new_batch_name(),
                          .save_path = cli_value(arguments, "save")};
    size_t concurrency = DEFAULT_CONCURRENCY;
    if (!remote_open(&trial.remote, arguments) ||
        !remote_count(&trial.remote, arguments, "concurrency", MAX_CONCURRENCY, &concurrency) ||
        !fetch_patterns(&trial, arguments))
        return remote_fail(&trial.remote);
    AUTO(error) struct error err = {0};
    if (!cases_check_inputs(cases, trial.patterns.items, trial.patterns.count, &err))
        return eval_refuse_cases(arguments, &err);
    if (trial.save_path && !start_saving(&trial))
        return remote_fail(&trial.remote);
    struct terminal terminal = terminal_open(stderr);
    if (!batch)
        terminal_say(&terminal, STYLE_PLAIN, "convene: to resume this or add to it, give --batch %s",
                     trial.batch);
    terminal_on_interrupt("interrupted; the runs that have started go on, and --batch %s resumes",
                          trial.batch);
    run_cases(&trial, cases, concurrency);
    trial.remote.error = trial.failure;
    if (trial.failure.kind || (trial.save && !finish_saving(&trial)))
        return remote_fail(&trial.remote);
    if (batch && trial.replayed)
        terminal_say(&terminal, STYLE_NOTICE,
                     "convene: %zu of the %zu runs came from an earlier attempt at this batch",
                     trial.replayed, trial.done * trial.patterns.count);
    return EXIT_DONE;
}
