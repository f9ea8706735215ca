// Fuzzes the journal's reader, and the engine's replay of whatever it reads, for tests/fixtures/stopped.yaml.
// The input is pieces, each a byte that is odd for a blob and even for a row, a 2-byte size, and the bytes.
#include "fuzz.h"

#include "engine/engine.h"
#include "os/file.h"

enum { HEADER = 3, MOST_MOVES = 200 };

struct pieces {
    const uint8_t *at;
    size_t left;
};

static bool next_piece(struct pieces *pieces, bool blob, const char **bytes, size_t *size)
{
    while (pieces->left >= HEADER) {
        const uint8_t *header = pieces->at;
        *bytes = (const char *)header + HEADER;
        *size = MIN((size_t)(header[1] | header[2] << 8), pieces->left - HEADER);
        *pieces = (struct pieces){header + HEADER + *size, pieces->left - HEADER - *size};
        if (header[0] % 2 == blob)
            return true;
    }
    return false;
}

static bool read_blob(void *context, int64_t number, struct buffer *out)
{
    struct pieces pieces = *(struct pieces *)context;
    const char *bytes = NULL;
    size_t size = 0;
    for (int64_t i = 1; next_piece(&pieces, true, &bytes, &size); i++) {
        if (i == number) {
            buffer_add(out, bytes, size);
            return true;
        }
    }
    return false;
}

static struct pattern *load(const char *path)
{
    AUTO(buffer) struct buffer text = {0};
    REQUIRE(file_read(path, PATTERN_MAX_BYTES, &text, NULL));
    return memory_check(pattern_load(text.data, text.size, NULL));
}

static struct pattern *find_part(void *context, UNUSED const char *name, UNUSED const char *range,
                                 UNUSED struct error *err)
{
    return context;
}

static struct plan *the_plan(void)
{
    static struct plan *plan;
    AUTO(pattern) struct pattern *top = plan ? NULL : load("tests/fixtures/stopped.yaml");
    AUTO(pattern) struct pattern *part = plan ? NULL : load("tests/fixtures/part.yaml");
    return plan = plan ?: plan_new(top, find_part, part, NULL);
}

static void print_events(struct pieces input)
{
    AUTO(journal_reader) struct journal_reader reader = {.source = read_blob, .context = &input};
    AUTO(buffer) struct buffer out = {0};
    const char *row = NULL;
    size_t size = 0;
    for (struct pieces rows = input; next_piece(&rows, false, &row, &size);) {
        journal_plan_hash(row, size);
        journal_read_row(&reader, row, size);
        for (const struct fact *fact = NULL; (fact = journal_read_fact(&reader));)
            if (fact_event_type(fact) && journal_read_values(&reader))
                fact_print_event(&out, fact, "run", 1);
    }
}

static void drop_call(UNUSED void *owner, struct task *task)
{
    question_text(task->question);
    task_free(task);
}

static void ignore_cancel(UNUSED void *owner, UNUSED int64_t task)
{
}

static void ignore_escalation(UNUSED void *owner, UNUSED const char *key, UNUSED json_t *escalation)
{
}

static void ignore_tally(UNUSED void *owner, UNUSED const char *key, UNUSED int64_t change)
{
}

// A journal that replay has accepted must be one that the daemon can go on with.
static void go_on(struct run *run)
{
    static const struct effects effects = {drop_call, ignore_cancel, NULL, ignore_escalation, ignore_tally};
    static struct roster roster;
    static struct host host = {&roster, NULL, &effects, .now = (int64_t)1 << 41};
    run_resume(run, &host, NULL);
    run_advance(run, MOST_MOVES);
    for (int64_t task = 1; task <= MIN(run_overview(run)->calls, MOST_MOVES); task++) {
        run_call_ended(run, task, &(struct answer){.result = json_true()});
        run_advance(run, MOST_MOVES);
    }
    run_feedback(run, NULL, json_true(), NULL);
    run_cancel(run, NULL);
    AUTO(buffer) struct buffer out = {0};
    run_print(&out, run, SIZE_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pieces input = {data, size};
    print_events(input);
    struct run *run = run_new("run", the_plan());
    if (size % 2)
        run_prepare_retry(run);
    AUTO(journal_reader) struct journal_reader reader = {.source = read_blob, .context = &input};
    const char *row = NULL;
    size_t row_size = 0;
    bool replayed = false;
    for (struct pieces rows = input; next_piece(&rows, false, &row, &row_size);)
        if (!(replayed = run_replay(run, &reader, row, row_size)))
            break;
    if (replayed)
        go_on(run);
    run_free(run);
    return 0;
}
