// A run's events, as a page of JSON or as a stream. A stream reads its next part from the store only when
// the client has taken the last, so a stalled reader holds one part at most.
#include "api/request.h"

#include "runtime/history.h"
#include "json/print.h"

enum { PART_BYTES = 128 << 10 };

// Proxies close a connection that stays silent.
static const int64_t HEARTBEAT = 15 * SECOND;

struct cursor {
    int64_t after;
    size_t count;
    bool more; // the last read stopped short
    bool idle; // the server waits for a part, and there is none yet
};

static bool add_to_page(void *context, UNUSED int64_t seq, UNUSED const char *type, const struct buffer *json)
{
    struct request *request = context;
    struct cursor *cursor = request->own;
    cursor->more = cursor->count++ == PAGE_MAX_ITEMS || request->out.size > PAGE_MAX_BYTES;
    if (!cursor->more)
        buffer_add(json_item(&request->out), json->data, json->size);
    return !cursor->more;
}

static void read_events(struct request *request, event_visitor *visit)
{
    struct cursor *cursor = request->own;
    cursor->more = false;
    if (request_read_run(request, NULL))
        history_events(request->reader, request->run, cursor->after, visit, request, &request->err);
}

static void read_page(struct request *request)
{
    buffer_add_text(&request->out, "{\"events\":[");
    read_events(request, add_to_page);
    buffer_add_text(&request->out,
                    ((struct cursor *)request->own)->more ? "],\"more\":true}" : "],\"more\":false}");
}

static bool add_to_part(void *context, int64_t seq, const char *type, const struct buffer *json)
{
    struct request *request = context;
    struct cursor *cursor = request->own;
    struct buffer *out = &request->out;
    buffer_add_text(out, "id: ");
    buffer_add_integer(out, seq);
    buffer_add_text(out, "\nevent: ");
    buffer_add_text(out, type);
    buffer_add_text(out, "\ndata: ");
    buffer_add(out, json->data, json->size);
    buffer_add_text(out, "\n\n");
    cursor->after = seq;
    cursor->more = out->size >= PART_BYTES;
    return !cursor->more;
}

static void read_part(struct request *request)
{
    read_events(request, add_to_part);
}

static void send_part(struct request *request)
{
    if (request->out.size)
        server_write(request->http, &request->out);
    else
        events_continue(request);
}

static void stop_idling(struct request *request)
{
    ((struct cursor *)request->own)->idle = false;
    ev_timer_stop(request->api->options.loop, &request->timer);
}

static void on_heartbeat(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct request *request = CONTAINER_OF(timer, struct request, timer);
    stop_idling(request);
    buffer_add_text(&request->out, ":\n\n");
    server_write(request->http, &request->out);
}

void events_continue(struct request *request)
{
    struct cursor *cursor = request->own;
    bool complete = run_status_finished(request->status) && !cursor->more;
    if (complete || request->err.code || server_interrupted(request->http)) {
        request_stop_waiting(request);
        server_write(request->http, NULL);
    } else if (cursor->more || request->due) {
        request->due = false;
        request_read(request, read_part, send_part);
    } else {
        cursor->idle = true;
        request_start_timer(request, HEARTBEAT, on_heartbeat);
    }
}

static void wake(struct request *request)
{
    request->due = true;
    if (!((struct cursor *)request->own)->idle)
        return;
    stop_idling(request);
    events_continue(request);
}

static void on_changed(struct watcher *watcher, UNUSED const struct run_news *news)
{
    wake(CONTAINER_OF(watcher, struct request, watcher));
}

static void open_stream(struct request *request)
{
    static const char *const headers[] = {"Cache-Control", "no-store", "X-Accel-Buffering", "no", NULL};
    if (request->err.code)
        request_fail(request, &request->err);
    else
        request_reply(request, &(struct server_reply){.status = 200,
                                                      .type = "text/event-stream",
                                                      .headers = headers,
                                                      .body = &request->out,
                                                      .stream = true});
}

void events_list(struct request *request)
{
    const char *accept = server_header(request->http, "Accept");
    bool stream = accept && strcasestr(accept, "text/event-stream");
    const char *resume = stream ? server_header(request->http, "Last-Event-ID") : NULL;
    int64_t after = 0;
    if (!request_find_run(request) ||
        !request_number(request, "after", request->query[PARAMETER_AFTER], 0, INT32_MAX, &after) ||
        !request_number(request, "Last-Event-ID", resume && *resume ? resume : NULL, 0, INT32_MAX, &after))
        return;
    request->own = NEW(struct cursor, .after = after);
    request->release = free;
    if (!stream) {
        request_read(request, read_page, request_reply_read);
        return;
    }
    request_watch(request, on_changed);
    request->interrupt = wake;
    request_read(request, read_part, open_stream);
}
