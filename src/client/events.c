// Reads a run's events from a stream, and opens another where one breaks off.
#include "client/run.h"
#include "client/scan.h"
#include "client/transfer.h"

#include <inttypes.h>
#include <string.h>

enum { REOPEN_DELAY_MS = 100, LONGEST_TYPE = 64 };

struct listener {
    int64_t after;
    convene_event_callback *each;
    void *context;
    struct convene_error *error;
    struct transfer *transfer; // NULL once the stream is over
    struct draft arrived;      // what it had not handed over by then
    bool failed, stopped, saw_end;
};

static void on_stream_over(struct transfer *transfer, const struct convene_error *error)
{
    struct listener *listener = transfer->context;
    listener->transfer = NULL;
    listener->failed = error && !fault_copy(listener->error, error);
    if (error)
        return;
    listener->arrived = transfer->reply;
    transfer->reply = (struct draft){0};
}

// The daemon puts each event on one `data` line, and that alone says everything.
static void read_line(struct listener *listener, const char *line)
{
    if (strncmp(line, "data: ", strlen("data: ")) != 0)
        return;
    char name[LONGEST_TYPE];
    struct convene_event event = {.type = name, .json = line + strlen("data: ")};
    struct span seq;
    struct span type;
    scan_members(event.json, CONVENE_LIST("seq", "type"), (struct span *[]){&seq, &type});
    if (!seq.start || !span_is_text(type)) {
        listener->failed = !fault_set(listener->error, CONVENE_BAD_REPLY, "the stream holds no events");
        return;
    }
    (void)snprintf(name, sizeof name, "%.*s", (int)type.size - 2, type.start + 1);
    event.seq = listener->after = strtoll(seq.start, NULL, 10);
    listener->saw_end |= strncmp(name, "run.", strlen("run.")) == 0 && strcmp(name, "run.started") != 0;
    listener->stopped = !listener->each(listener->context, &event);
}

// The lines are read from a copy, since the callback may turn the loop and so add to the reply.
static void read_lines(struct listener *listener, struct draft *text, struct draft *arrived)
{
    size_t searched = text->size;
    size_t start = 0;
    draft_add(text, arrived->data, arrived->size);
    draft_drop(arrived, arrived->size);
    if (text->failed)
        listener->failed = !fault_no_memory(listener->error);
    for (char *end = NULL; !listener->failed && !listener->stopped &&
                           (end = memchr(text->data + searched, '\n', text->size - searched));) {
        *end = '\0';
        read_line(listener, text->data + start);
        start = searched = (size_t)(end - text->data) + 1;
    }
    draft_drop(text, start);
}

static void read_stream(struct convene_client *client, const char *run_id, struct listener *listener)
{
    char after[24];
    (void)snprintf(after, sizeof after, "%" PRId64, listener->after);
    struct convene_request request = {.path = CONVENE_LIST("v1", "runs", run_id, "events"),
                                      .query = (struct convene_parameter[]){{"after", after}, {0}}};
    listener->transfer = transfer_start(client, &request, true, on_stream_over, listener, listener->error);
    listener->failed = !listener->transfer;
    AUTO(draft) struct draft text = {0};
    while (!listener->failed && !listener->stopped) {
        struct transfer *open = listener->transfer;
        struct draft *arrived = open ? &open->reply : &listener->arrived;
        if (arrived->size && (!open || open->status == 200))
            read_lines(listener, &text, arrived);
        else if (open)
            convene_poll(client, CONVENE_FOREVER);
        else
            break;
    }
    if (listener->transfer)
        transfer_stop(STEAL(listener->transfer));
    draft_cleanup(&listener->arrived);
}

bool convene_events(struct convene_client *client, const char *run_id, int64_t after,
                    convene_event_callback *each, void *context, struct convene_error *error)
{
    if (!each)
        return fault_set(error, CONVENE_BAD_ARGUMENT, "the callback is missing");
    if (!fault_unless_given(error, "the run's id", run_id))
        return false;
    struct listener listener = {.after = after, .each = each, .context = context, .error = error};
    for (bool ended = false;;) {
        int64_t before = listener.after;
        read_stream(client, run_id, &listener);
        // With `after` at or past its last event, the stream of a run that has ended is empty.
        if (listener.failed || listener.stopped || listener.saw_end || (ended && listener.after == before))
            return !listener.failed;
        struct convene_run *run =
            convene_wait(client, run_id, CONVENE_UNTIL_FINISHED, REOPEN_DELAY_MS, error);
        if (!run)
            return false;
        ended = run_has_ended(run);
        convene_run_free(run);
    }
}
