// Answers a request with a run.
#include "api/follow.h"

#include "runtime/history.h"

enum { TRACEPARENT_SIZE = 55 };

static void reply(struct request *request)
{
    if (request->present) {
        request->present(request);
        return;
    }
    if (request->err.code) {
        request_fail(request, &request->err);
        return;
    }
    bool complete = request->wait < 0 ? !request->submitted : run_status_finished(request->status);
    if (!request->submitted || (complete && !request->replayed)) {
        request_reply_out(request, complete ? 200 : 202);
        return;
    }
    char location[sizeof "/v1/runs/" + RUN_ID_SIZE] = "/v1/runs/";
    runtime_run_id(request->api->runtime, request->run, location + strlen(location));
    const char *headers[] = {"Location", location, request->replayed ? "Idempotent-Replayed" : NULL, "true",
                             NULL};
    request_reply(request, &(struct server_reply){.status = complete ? 200 : 202,
                                                  .type = "application/json",
                                                  .headers = headers,
                                                  .body = &request->out});
}

static bool print_run(void *context, const struct stored_run *run)
{
    struct request *request = context;
    return history_print_run(request->reader, run, request->include, &request->out, &request->err);
}

static void read_run(struct request *request)
{
    request_read_run(request, print_run);
}

static void reply_from_store(struct request *request)
{
    request_stop_waiting(request);
    request->due = true;
    if (!request->reading)
        request_read(request, read_run, reply);
}

static void reply_from_news(struct request *request, const struct run_news *news)
{
    if (!news->summary || request->include || request->reading) {
        reply_from_store(request);
        return;
    }
    request->status = news->status;
    buffer_add(&request->out, news->summary->data, news->summary->size);
    reply(request);
}

static bool ends_wait(const struct run_news *news)
{
    return run_status_finished(news->status) || news->escalated;
}

static void on_changed(struct watcher *watcher, const struct run_news *news)
{
    if (ends_wait(news))
        reply_from_news(CONTAINER_OF(watcher, struct request, watcher), news);
}

static void on_wait_over(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    reply_from_store(CONTAINER_OF(timer, struct request, timer));
}

static void on_interrupted(struct request *request)
{
    if (request->cut_short)
        request->cut_short(request);
    reply_from_store(request);
}

static bool start_waiting(struct request *request)
{
    if (request->wait <= 0 || server_interrupted(request->http))
        return false;
    request_watch(request, on_changed);
    request_start_timer(request, request->wait, on_wait_over);
    request->interrupt = on_interrupted;
    return true;
}

static void after_first_look(struct request *request)
{
    bool escalated = request->ends_if_waiting && request->status == RUN_WAITING;
    if (request->err.code || run_status_finished(request->status) || escalated)
        reply(request);
    else if (request->due)
        reply_from_store(request);
    else
        buffer_cleanup(&request->out);
}

// It watches before it looks, so that the run cannot end unseen between the two.
void follow_run(struct request *request)
{
    request_read(request, read_run, start_waiting(request) ? after_first_look : reply);
}

static void on_submitted(void *context, const struct error *err, const struct run_news *news, bool repeated)
{
    struct request *request = context;
    if (err && !request->present) {
        request_fail(request, err);
    } else if (err) {
        error_set(&request->err, err->code, "%s", err->message);
        request->present(request);
    } else {
        request->run = news->run;
        request->replayed = repeated;
        if (repeated)
            follow_run(request);
        else if (ends_wait(news) || !start_waiting(request))
            reply_from_news(request, news);
    }
}

// W3C Trace Context: an invalid header is ignored, and a later version is read as far as version 00 goes.
static const char *read_traceparent(const char *header, char out[TRACEPARENT_SIZE + 1])
{
    static const size_t widths[] = {2, 32, 16, 2};
    if (!header || strncmp(header, "ff", 2) == 0)
        return NULL;
    const char *at = header;
    for (size_t i = 0; i < COUNT(widths); i++) {
        if ((i && *at++ != '-') || strspn(at, "0123456789abcdef") != widths[i] ||
            (widths[i] > 2 && strspn(at, "0") == widths[i]))
            return NULL;
        at += widths[i];
    }
    if (*at && (*at != '-' || strncmp(header, "00", 2) == 0))
        return NULL;
    memcpy(out, header, TRACEPARENT_SIZE);
    out[0] = out[1] = '0';
    out[TRACEPARENT_SIZE] = '\0';
    return out;
}

void follow_submission(struct request *request, const struct submission *submission)
{
    struct submission whole = *submission;
    if (request->route->keyed && !request_idempotency_key(request, &whole.idempotency_key))
        return;
    char traceparent[TRACEPARENT_SIZE + 1];
    whole.traceparent = read_traceparent(server_header(request->http, "traceparent"), traceparent);
    whole.visible = request->token->patterns;
    whole.token_name = request->token->name;
    whole.request = request->body;
    request->submitted = true;
    runtime_submit(request->api->runtime, &whole, on_submitted, request);
}
