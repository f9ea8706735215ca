// `convene run --each`: one run for each line of a file.
// It keeps no record of its own, and resumes through idempotency keys.
#include "cli/each.h"

#include "base/text.h"
#include "cli/batch.h"
#include "cli/rows.h"
#include "cli/terminal.h"
#include "os/clock.h"
#include "json/print.h"

#include <unistd.h>

enum {
    DEFAULT_CONCURRENCY = 16,
    MAX_CONCURRENCY = 1000, // each takes a descriptor, and the usual limit is 1,024
    WINDOW = 4096,          // how many rows may wait for an earlier one to be printed
    REDRAW_MS = 100,
    PIPE_CHECK_MS = 20,
};

struct slot {
    struct batch *batch;
    size_t line;
    char *result; // NULL while the run is under way
};

struct batch {
    struct remote *remote;
    const char *pattern;
    struct convene_run_options options;
    bool retry_failed, resumable;
    size_t concurrency;
    struct rows rows;
    struct batch_identity identity;
    struct sql counts;
    struct slot *slots; // a ring
    size_t total, started, ended, printed;
    size_t completed, failed, replayed;
    double cost;
    bool stopped;     // the remote holds the cause
    struct error bad; // a line that ends the input early
    struct terminal terminal;
    int64_t began, drawn;
};

static void batch_cleanup(struct batch *batch)
{
    batch->stopped = true;
    remote_cleanup(batch->remote); // its callbacks point into the slots
    terminal_cleanup(&batch->terminal);
    for (size_t i = 0; batch->slots && i < WINDOW; i++)
        free(batch->slots[i].result);
    free(batch->slots);
    sql_cleanup(&batch->counts);
    rows_cleanup(&batch->rows);
    error_cleanup(&batch->bad);
}

static void identify(struct batch *batch, const char *name, const char *path, const json_t *pattern)
{
    AUTO(text)
    char *whole = batch->rows.regular ? realpath(text_equal(path, "-") ? "/dev/stdin" : path, NULL) : NULL;
    batch->resumable = name || whole;
    batch->identity = batch_identify(name, whole, json_object_get(pattern, "definition"));
}

static void print_error(struct buffer *out, const char *code, const char *message)
{
    buffer_add_char(json_member(out, "error"), '{');
    json_print_text(json_member(out, "code"), code);
    json_print_text(json_member(out, "message"), message);
    buffer_add_char(out, '}');
}

static void print_run(struct buffer *out, const struct convene_run *run)
{
    static const char *const statuses[] = {[CONVENE_RUNNING] = "running",
                                           [CONVENE_WAITING] = "waiting",
                                           [CONVENE_COMPLETED] = "completed",
                                           [CONVENE_FAILED] = "failed",
                                           [CONVENE_CANCELLED] = "cancelled"};
    json_print_text(json_member(out, "id"), run->id);
    json_print_text(json_member(out, "status"), statuses[run->status]);
    if (run->output) {
        buffer_add_text(json_member(out, "output"), run->output);
        json_print_number(json_member(out, "confidence"), run->confidence);
    }
    if (run->error_code)
        print_error(out, run->error_code, run->error_message);
}

static bool has_failed(const struct convene_run *run)
{
    return run->status == CONVENE_FAILED || run->status == CONVENE_CANCELLED;
}

// With a run, or else with the daemon's refusal of the row.
static void end_row(struct slot *slot, const struct convene_run *run, const struct convene_error *error)
{
    struct batch *batch = slot->batch;
    struct buffer result = {0};
    buffer_add_char(&result, '{');
    buffer_add_integer(json_member(&result, "line"), (int64_t)slot->line);
    if (!run) {
        json_print_text(json_member(&result, "status"), "refused");
        print_error(&result, error->code, error->message);
    } else if (batch->remote->json) {
        buffer_add_char(&result, ',');
        buffer_add(&result, run->json + 1, (size_t)(strrchr(run->json, '}') - run->json) - 1);
    } else {
        print_run(&result, run);
    }
    buffer_add_char(&result, '}');
    slot->result = buffer_take(&result);
    batch->ended++;
    batch->completed += run && run->status == CONVENE_COMPLETED;
    batch->failed += !run || has_failed(run);
    batch->replayed += run && run->replayed;
    batch->cost += run ? run->cost : 0;
}

static void stop(const struct slot *slot, const struct convene_error *error)
{
    struct batch *batch = slot->batch;
    batch->stopped = true;
    batch->remote->error = *error;
    if (text_equal(error->code, "IDEMPOTENCY_MISMATCH"))
        remote_refuse(batch->remote,
                      "these rows ran before with another --timeout, --budget, --metadata or "
                      "--webhook; give the same to resume, or a new --batch to run them again");
    else if (text_equal(error->code, "BAD_REQUEST"))
        remote_refuse(batch->remote, "%s:%zu was refused: %s", batch->rows.name, slot->line, error->message);
}

static void on_run(void *context, struct convene_run *run, const struct convene_error *error)
{
    struct slot *slot = context;
    struct batch *batch = slot->batch;
    if (batch->stopped) {
        // Nothing more is reported.
    } else if (!run && !text_equal(error->code, "INVALID_INPUT") && !text_equal(error->code, "TOO_LARGE")) {
        stop(slot, error);
    } else if (run && run->replayed && has_failed(run) && batch->retry_failed) {
        // The key leads through the retries of earlier attempts to the last one.
        AUTO(text) char *key = text_format("each-retry-%s", run->id);
        struct convene_run_options options = {.until = batch->options.until, .idempotency_key = key};
        batch->stopped = !convene_retry_async(batch->remote->client, run->id, &options, on_run, slot,
                                              &batch->remote->error);
    } else {
        end_row(slot, run, error);
    }
    convene_run_free(run);
}

static void start_row(struct batch *batch)
{
    AUTO(buffer) struct buffer input = {0};
    json_print(&input, batch->rows.value);
    AUTO(text) char *key = batch_next_key(&batch->counts, &batch->identity, &input, batch->remote);
    struct convene_run_options options = batch->options;
    options.idempotency_key = key;
    struct slot *slot = &batch->slots[batch->started++ % WINDOW];
    *slot = (struct slot){.batch = batch, .line = batch->rows.line};
    batch->stopped = !key || !convene_execute_async(batch->remote->client, batch->pattern, input.data,
                                                    &options, on_run, slot, &batch->remote->error);
}

// Returns false if the output cannot be written.
static bool print_results(struct batch *batch, bool to_terminal)
{
    for (; batch->printed < batch->started && batch->slots[batch->printed % WINDOW].result;
         batch->printed++) {
        AUTO(text) char *result = STEAL(batch->slots[batch->printed % WINDOW].result);
        if (to_terminal) {
            terminal_cleanup(&batch->terminal);
            terminal_print_json(result, false);
        } else {
            puts(result);
        }
    }
    return fflush(stdout) == 0 && !ferror(stdout);
}

static void draw(struct batch *batch)
{
    int64_t now = clock_now();
    if (!batch->terminal.live || (batch->terminal.status_shown && llabs(now - batch->drawn) < REDRAW_MS))
        return;
    batch->drawn = now;
    AUTO(text) char *note = batch->failed ? text_format("%zu failed", batch->failed) : text_copy("");
    // Rows that ran before come back at once, and would make the rest look quicker than they are.
    if (batch->ended == batch->replayed)
        batch->began = now;
    terminal_progress(&batch->terminal, batch->ended, batch->total, batch->ended - batch->replayed,
                      now - batch->began, note);
}

static bool has_room(const struct batch *batch)
{
    return batch->started - batch->ended < batch->concurrency && batch->started - batch->printed < WINDOW;
}

static bool work(struct batch *batch)
{
    bool to_terminal = isatty(STDOUT_FILENO);
    enum row_state state = ROW_READY;
    bool more = true;
    while (!batch->stopped && (more || batch->printed < batch->started)) {
        draw(batch);
        while (more && !batch->stopped && has_room(batch) &&
               (state = rows_next(&batch->rows, batch->started == batch->printed, &batch->bad)) == ROW_READY)
            start_row(batch);
        more = state == ROW_READY || state == ROW_NOT_YET;
        convene_poll(batch->remote->client, state == ROW_NOT_YET ? PIPE_CHECK_MS : REDRAW_MS);
        if (!print_results(batch, to_terminal))
            return false;
    }
    return true;
}

static void summarize(struct batch *batch, int64_t elapsed)
{
    AUTO(text) char *time = terminal_duration(elapsed);
    AUTO(buffer) struct buffer line = {0};
    size_t open = batch->ended - batch->completed - batch->failed;
    buffer_printf(&line, "%zu row%s in %s: %zu completed", batch->ended, batch->ended == 1 ? "" : "s", time,
                  batch->completed);
    if (batch->failed)
        buffer_printf(&line, ", %zu failed", batch->failed);
    if (open)
        buffer_printf(&line, ", %zu %s", open,
                      batch->options.until == CONVENE_UNTIL_ACCEPTED ? "started" : "waiting for a person");
    if (batch->cost > 0)
        buffer_printf(&line, "; cost %g", batch->cost);
    if (batch->replayed)
        buffer_printf(&line, "; %zu from an earlier attempt", batch->replayed);
    terminal_say(&batch->terminal, STYLE_PLAIN, "%s", line.data);
}

static bool prepare(struct batch *batch, const struct cli_arguments *arguments, const json_t *pattern)
{
    const char *path = cli_value(arguments, "each");
    if (!remote_count(batch->remote, arguments, "concurrency", MAX_CONCURRENCY, &batch->concurrency))
        return false;
    // A file is checked to its end before anything is paid for.
    if (!rows_open(&batch->rows, path, &batch->bad) ||
        (batch->rows.regular && !rows_count(&batch->rows, &batch->total, &batch->bad)))
        return remote_refuse(batch->remote, "%s", batch->bad.message);
    identify(batch, cli_value(arguments, "batch"), path, pattern);
    if (batch->retry_failed && !batch->resumable)
        return remote_refuse(batch->remote,
                             "--retry-failed needs a file, or the --batch that the rows first ran under");
    batch->slots = memory_zeroed(WINDOW, sizeof *batch->slots);
    return true;
}

enum exit_status each_run(struct remote *remote, const struct cli_arguments *arguments, const json_t *pattern,
                          const struct convene_run_options *options)
{
    int64_t began = clock_now();
    AUTO(batch)
    struct batch batch = {.remote = remote,
                          .pattern = reply_text(pattern, "name"),
                          .options = *options,
                          .retry_failed = cli_value(arguments, "retry-failed"),
                          .concurrency = DEFAULT_CONCURRENCY,
                          .terminal = terminal_open(stderr)};
    batch.options.until = cli_value(arguments, "detach") ? CONVENE_UNTIL_ACCEPTED : CONVENE_UNTIL_ESCALATED;
    if (!prepare(&batch, arguments, pattern))
        return remote_fail(remote);
    terminal_on_interrupt("interrupted; the runs that have started go on%s",
                          batch.resumable ? ", and the same command resumes" : "");
    if (!work(&batch))
        return EXIT_FAILED;
    terminal_cleanup(&batch.terminal);
    if (batch.stopped)
        return remote_fail(remote);
    if (batch.ended || !batch.bad.code)
        summarize(&batch, clock_now() - began);
    if (batch.bad.code) {
        remote_refuse(remote, "%s", batch.bad.message);
        return remote_fail(remote);
    }
    bool all_well =
        batch.options.until == CONVENE_UNTIL_ACCEPTED ? !batch.failed : batch.completed == batch.ended;
    return all_well ? EXIT_DONE : EXIT_FAILED;
}
