// Reads a run from a reply.
#include "client/run.h"

#include "client/fault.h"
#include "client/scan.h"

#include <math.h>
#include <string.h>

enum { ID, PATTERN, VERSION, ERROR_CODE, ERROR_MESSAGE, OUTPUT, TEXTS };

struct held_run {
    struct convene_run run;
    char *json;
    struct draft texts; // one after the other, each with its NUL
};

static bool read_status(struct span span, enum convene_status *status)
{
    static const char *const names[] = {
        [CONVENE_RUNNING] = "\"running\"",     [CONVENE_WAITING] = "\"waiting\"",
        [CONVENE_COMPLETED] = "\"completed\"", [CONVENE_FAILED] = "\"failed\"",
        [CONVENE_CANCELLED] = "\"cancelled\"",
    };
    for (*status = 0; span.start && *status < COUNT(names); ++*status)
        if (strncmp(span.start, names[*status], strlen(names[*status])) == 0)
            return true;
    return false;
}

static int64_t read_count(struct span span)
{
    return span.start ? strtoll(span.start, NULL, 10) : 0;
}

static void read_usage(struct convene_run *run, struct span usage)
{
    struct span calls;
    struct span input;
    struct span output;
    struct span cost;
    scan_members(usage.start, CONVENE_LIST("calls", "inputTokens", "outputTokens", "cost"),
                 (struct span *[]){&calls, &input, &output, &cost});
    run->calls = read_count(calls);
    run->input_tokens = read_count(input);
    run->output_tokens = read_count(output);
    run->cost = span_number(cost, 0);
}

static bool keep_texts(struct held_run *held, const struct span spans[TEXTS])
{
    struct convene_run *run = &held->run;
    const char **fields[TEXTS] = {&run->id,         &run->pattern,       &run->version,
                                  &run->error_code, &run->error_message, &run->output};
    size_t starts[TEXTS + 1] = {0};
    for (size_t i = 0; i < TEXTS; i++) {
        bool wanted = i == OUTPUT ? run->status == CONVENE_COMPLETED : span_is_text(spans[i]);
        if (wanted && i == OUTPUT)
            draft_add(&held->texts, spans[i].start, spans[i].size);
        else if (wanted)
            span_decode(spans[i], &held->texts);
        draft_add(&held->texts, "", wanted);
        starts[i + 1] = held->texts.size;
    }
    for (size_t i = 0; i < TEXTS && !held->texts.failed; i++)
        *fields[i] = starts[i + 1] > starts[i] ? held->texts.data + starts[i] : NULL;
    return !held->texts.failed;
}

static bool read_run(struct held_run *held, struct convene_error *error)
{
    struct span texts[TEXTS];
    struct span status;
    struct span confidence;
    struct span failure;
    struct span usage;
    scan_members(held->json,
                 CONVENE_LIST("id", "pattern", "version", "output", "status", "confidence", "error", "usage"),
                 (struct span *[]){&texts[ID], &texts[PATTERN], &texts[VERSION], &texts[OUTPUT], &status,
                                   &confidence, &failure, &usage});
    if (!span_is_text(texts[ID]) || !span_is_text(texts[PATTERN]) || !span_is_text(texts[VERSION]) ||
        !read_status(status, &held->run.status) ||
        (held->run.status == CONVENE_COMPLETED && !texts[OUTPUT].start))
        return fault_set(error, CONVENE_BAD_REPLY, "the reply is not a run");
    scan_members(failure.start, CONVENE_LIST("code", "message"),
                 (struct span *[]){&texts[ERROR_CODE], &texts[ERROR_MESSAGE]});
    held->run.json = held->json;
    held->run.confidence = span_number(confidence, NAN);
    read_usage(&held->run, usage);
    return keep_texts(held, texts) || fault_no_memory(error);
}

struct convene_run *run_from_reply(struct draft *reply, struct convene_error *error)
{
    struct held_run *held = calloc(1, sizeof *held);
    if (!held || !(held->json = draft_take(reply)))
        fault_no_memory(error);
    else if (read_run(held, error))
        return &held->run;
    convene_run_free(held ? &held->run : NULL);
    return NULL;
}

void convene_run_free(struct convene_run *run)
{
    if (!run)
        return;
    struct held_run *held = CONTAINER_OF(run, struct held_run, run);
    free(held->json);
    draft_cleanup(&held->texts);
    free(held);
}
