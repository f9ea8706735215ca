// The ways to answer a request, and to read its parts.
#include "api/request.h"

#include "api/metrics.h"
#include "base/text.h"
#include "json/print.h"

#include <inttypes.h>
#include <utf8proc.h>

enum { LONGEST_KEY = 255 };

static const unsigned statuses[ERR_COUNT] = {
    [ERR_BAD_REQUEST] = 400,  [ERR_UNAUTHORIZED] = 401,       [ERR_FORBIDDEN] = 403,
    [ERR_NOT_FOUND] = 404,    [ERR_METHOD_NOT_ALLOWED] = 405, [ERR_CONFLICT] = 409,
    [ERR_CHANNEL_FULL] = 409, [ERR_RUN_FINISHED] = 409,       [ERR_TOO_LARGE] = 413,
    [ERR_OVERLOADED] = 429,   [ERR_UNAVAILABLE] = 503,
};

void request_stop_waiting(struct request *request)
{
    if (request->watcher.run)
        runtime_unwatch(request->api->runtime, &request->watcher);
    request->watcher.run = 0;
    ev_timer_stop(request->api->options.loop, &request->timer);
    request->interrupt = NULL;
}

void request_watch(struct request *request, void (*changed)(struct watcher *, const struct run_news *))
{
    request->watcher = (struct watcher){.run = request->run, .changed = changed};
    runtime_watch(request->api->runtime, &request->watcher);
}

void request_start_timer(struct request *request, int64_t delay,
                         void (*expired)(struct ev_loop *, ev_timer *, int))
{
    ev_timer_init(&request->timer, expired, (double)delay / 1000, 0);
    ev_timer_start(request->api->options.loop, &request->timer);
}

void request_reply(struct request *request, const struct server_reply *reply)
{
    if (!reply->stream)
        request_stop_waiting(request);
    metrics_count_reply(request->api->metrics, request->route, reply->status);
    server_reply(request->http, reply);
}

static void send_out(void *context)
{
    struct request *request = context;
    struct server_reply reply = {.status = request->reply_status};
    if (request->out.size) {
        reply.type = "application/json";
        reply.body = &request->out;
    }
    request_reply(request, &reply);
}

void request_reply_out(struct request *request, unsigned status)
{
    request->reply_status = status;
    if (request->route && request->route->spreads)
        store_spread(request->api->options.store, send_out, request);
    else
        send_out(request);
}

void request_reply_json(struct request *request, unsigned status, json_t *value)
{
    buffer_truncate(&request->out, 0);
    json_print(&request->out, value);
    json_decref(value);
    request_reply_out(request, status);
}

bool request_fail(struct request *request, const struct error *err)
{
    // Any other code says that something in a well-formed request cannot be taken.
    unsigned status = statuses[err->code] ? statuses[err->code] : 422;
    AUTO(buffer) struct buffer body = {0};
    buffer_add_char(&body, '{');
    buffer_add_integer(json_member(&body, "status"), status);
    json_print_text(json_member(&body, "title"), server_status_phrase(status));
    json_print_text(json_member(&body, "code"), error_name(err->code));
    json_print_text(json_member(&body, "detail"), err->message);
    if (err->problems.count) {
        AUTO(json) json_t *problems = json_from_problems(err);
        json_print(json_member(&body, "errors"), problems);
    }
    buffer_add_char(&body, '}');

    AUTO(text) char *allowed = status == 405 ? routes_methods(request->http->path) : NULL;
    const char *headers[] = {status == 401                    ? "WWW-Authenticate"
                             : status == 405                  ? "Allow"
                             : status == 429 || status == 503 ? "Retry-After"
                                                              : NULL,
                             status == 401 ? "Bearer"
                             : allowed     ? allowed
                                           : "1",
                             NULL};
    request_reply(request, &(struct server_reply){.status = status,
                                                  .type = "application/problem+json",
                                                  .headers = headers,
                                                  .body = &body});
    return false;
}

bool request_refuse(struct request *request, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(error) struct error err = {.code = code, .message = text_vformat(format, arguments)};
    va_end(arguments);
    return request_fail(request, &err);
}

static void on_reader(void *context, struct reader *reader)
{
    struct request *request = context;
    request->reader = reader;
    request->read(request);
}

static void on_read(void *context, const struct error *err)
{
    struct request *request = context;
    request->reading = false;
    if (err)
        error_set(&request->err, err->code, "%s", err->message);
    request->after_read(request);
}

void request_read(struct request *request, request_step *read, request_step *after)
{
    buffer_cleanup(&request->out);
    request->read = read;
    request->after_read = after;
    request->reading = true;
    store_read(request->api->options.store, on_reader, on_read, request);
}

void request_reply_read(struct request *request)
{
    if (request->err.code)
        request_fail(request, &request->err);
    else
        request_reply_out(request, 200);
}

struct run_visit {
    struct request *request;
    run_visitor *visit;
    bool seen;
};

static bool on_run(void *context, const struct stored_run *run)
{
    struct run_visit *visit = context;
    visit->seen = token_sees(visit->request->token, run->pattern);
    visit->request->status = run->status;
    return visit->seen && (!visit->visit || visit->visit(visit->request, run));
}

bool request_read_run(struct request *request, run_visitor *visit)
{
    struct run_visit found = {.request = request, .visit = visit};
    reader_run(request->reader, request->run, on_run, &found);
    return found.seen || error_set(&request->err, ERR_NOT_FOUND, "there is no such run");
}

bool request_find_run(struct request *request)
{
    request->run = runtime_run_number(request->api->runtime, request->parts[0]);
    return request->run || request_refuse(request, ERR_NOT_FOUND, "there is no such run");
}

bool request_check_pattern(struct request *request, const char *name)
{
    return token_sees(request->token, name) ||
           request_refuse(request, ERR_NOT_FOUND, "this token sees no pattern named '%s'", name);
}

bool request_fields(struct request *request, const struct field *fields, size_t count, void *target)
{
    if (!request->body)
        request->body = json_object();
    if (!json_is_object(request->body))
        return request_refuse(request, ERR_BAD_REQUEST, "the body must be a JSON object, not %s",
                              json_kind(request->body));
    AUTO(error) struct error err = {0};
    if (fields_read(&(struct node){.value = request->body, .err = &err}, fields, count, target))
        return true;
    error_summarize(&err, ERR_BAD_REQUEST, "the body is invalid");
    return request_fail(request, &err);
}

bool request_number(struct request *request, const char *name, const char *text, int64_t min, int64_t max,
                    int64_t *number)
{
    if (!text)
        return true;
    *number = strtoll(text, NULL, 10);
    return (*text && !text[strspn(text, "0123456789")] && *number >= min && *number <= max) ||
           request_refuse(request, ERR_BAD_REQUEST, "%s must be a whole number from %" PRId64 " to %" PRId64,
                          name, min, max);
}

bool request_idempotency_key(struct request *request, const char **key)
{
    *key = server_header(request->http, "Idempotency-Key");
    return !*key || (**key && strlen(*key) <= LONGEST_KEY && is_utf8(*key)) ||
           request_refuse(request, ERR_BAD_REQUEST, "Idempotency-Key must be text of 1 to %d bytes",
                          LONGEST_KEY);
}

bool field_borrowed_text(const struct node *node, const struct field *field, void *slot)
{
    AUTO(text) char *checked = NULL;
    *(const char **)slot = json_string_value(node->value);
    return field_text(node, field, (void *)&checked);
}

bool field_borrowed_json(const struct node *node, UNUSED const struct field *field, void *slot)
{
    *(json_t **)slot = node->value;
    return true;
}

bool is_utf8(const char *text)
{
    while (*text) {
        utf8proc_int32_t code_point = 0;
        utf8proc_ssize_t size = (unsigned char)*text < 0x80
                                    ? 1
                                    : utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &code_point);
        if (size < 0)
            return false;
        text += size;
    }
    return true;
}
