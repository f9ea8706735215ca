// One HTTP request and its reply.
#include "net/client.h"

#include "base/text.h"
#include "net/client_slots.h"

// Up to this size, copying a body costs less than sending it apart from its headers.
enum { SMALL_BODY = 16 << 10 };
// An open transfer holds its buffers, so they follow the size of what passes through them.
enum { PLAIN_BUFFER = 2 << 10, SECURE_BUFFER = 16 << 10, LARGEST_BUFFER = 128 << 10 };
enum { POST_REPLY_LIMIT = 16 << 20 };
// A burst goes out over several turns of the loop. The first replies are then being committed while the rest
// are sent, where otherwise all would move as one and the loop would sleep through each commit.
enum { STARTS_PER_TURN = 32 };
// A stream that ends by itself this soon leaves its connection fit for another request.
#define LOOK_SECONDS 0.05
// A connection that was closed before its request arrived shows it sooner than this.
#define STALE_SECONDS 1.0

struct http_client {
    struct slots slots;
    struct list fresh, waiting, running; // those that wait lack a descriptor
    ev_timer pace;                       // starts the fresh ones
    ev_timer admit;                      // starts those that wait; only ever fed
    bool (*may_send)(void *context);
    void *guard_context;
};

struct http_exchange {
    struct http_client *client;
    struct list *list;
    struct link link;
    struct slot *slot;
    struct http_request request;
    size_t sent;
    struct buffer reply;
    ev_timer look;     // for `is_enough`
    ev_tstamp sent_at; // 0: not yet
    bool malformed, too_large;
    http_done *done;
    void *context;
    struct curl_slist headers[];
};

bool http_header_name_valid(const char *name)
{
    return text_is_made_of(name, "!#$%&'*+-.^_`|~");
}

void http_header_add(struct buffer *headers, const char *name, const char *value)
{
    buffer_add_text(headers, name);
    buffer_add(headers, ": ", 2);
    buffer_add(headers, value, strlen(value) + 1);
}

void http_body_share(struct http_request *request, const struct buffer *bytes)
{
    if (bytes->size <= SMALL_BODY) {
        buffer_add(&request->body, bytes->data, bytes->size);
        return;
    }
    request->shared = bytes;
    request->shared_at = request->body.size;
}

static size_t on_upload(char *out, size_t one, size_t count, void *context)
{
    struct http_exchange *exchange = context;
    const struct http_request *request = &exchange->request;
    const char *own = buffer_text(&request->body);
    const struct {
        const char *data;
        size_t size;
    } parts[] = {{own, request->shared_at},
                 {request->shared->data, request->shared->size},
                 {own + request->shared_at, request->body.size - request->shared_at}};
    size_t skip = exchange->sent;
    size_t filled = 0;
    for (size_t i = 0; i < COUNT(parts); i++) {
        size_t start = MIN(skip, parts[i].size);
        size_t size = MIN(parts[i].size - start, one * count - filled);
        memcpy(out + filled, parts[i].data + start, size);
        filled += size;
        skip -= start;
    }
    exchange->sent += filled;
    return filled;
}

// libcurl starts again when a connection that it had kept turns out to be closed.
static int on_rewind(void *context, curl_off_t offset, UNUSED int origin)
{
    ((struct http_exchange *)context)->sent = (size_t)offset;
    return CURL_SEEKFUNC_OK;
}

static size_t on_download(char *bytes, size_t one, size_t count, void *context)
{
    struct http_exchange *exchange = context;
    exchange->too_large = one * count > exchange->request.reply_limit - exchange->reply.size;
    if (exchange->too_large)
        return CURL_WRITEFUNC_ERROR;
    buffer_add(&exchange->reply, bytes, one * count);
    if (exchange->request.is_enough && !ev_is_active(&exchange->look)) {
        ev_timer_set(&exchange->look, LOOK_SECONDS, 0);
        ev_timer_start(exchange->client->slots.loop, &exchange->look);
    }
    return one * count;
}

// When a connection that it had kept closes without a reply, libcurl sends the request again, however long
// the server has worked on it. That is for the caller to decide.
static int on_connected(void *context, UNUSED char *remote, UNUSED char *local, UNUSED int remote_port,
                        UNUSED int local_port)
{
    struct http_exchange *exchange = context;
    const struct http_client *client = exchange->client;
    if (client->may_send && !client->may_send(client->guard_context))
        return CURL_PREREQFUNC_ABORT;
    ev_tstamp now = ev_now(exchange->client->slots.loop);
    if (exchange->sent_at && now - exchange->sent_at > STALE_SECONDS)
        return CURL_PREREQFUNC_ABORT;
    exchange->sent_at = now;
    return CURL_PREREQFUNC_OK;
}

static void set_body(CURL *easy, struct http_exchange *exchange)
{
    const struct http_request *request = &exchange->request;
    size_t size = request->body.size + (request->shared ? request->shared->size : 0);
    if (!size) {
        curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
        return;
    }
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->shared ? NULL : request->body.data);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)MIN(size, LARGEST_BUFFER));
    curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_rewind);
    curl_easy_setopt(easy, CURLOPT_SEEKDATA, exchange);
    if (request->shared) {
        curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_upload);
        curl_easy_setopt(easy, CURLOPT_READDATA, exchange);
    }
}

static void move_to(struct http_exchange *exchange, struct list *list)
{
    if (exchange->list)
        list_remove(exchange->list, &exchange->link);
    exchange->list = list;
    if (list)
        list_append(list, &exchange->link);
}

static bool try_start(struct http_exchange *exchange)
{
    const struct http_request *request = &exchange->request;
    struct slot *slot = slots_take(&exchange->client->slots, request->endpoint);
    if (!slot)
        return false;
    exchange->slot = slot;
    slot->user = exchange;
    move_to(exchange, &exchange->client->running);

    size_t least = request->endpoint->secure ? SECURE_BUFFER : PLAIN_BUFFER;
    CURL *easy = slot->easy;
    curl_easy_setopt(easy, CURLOPT_CURLU, request->endpoint->url);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, request->headers.size ? exchange->headers : NULL);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)MIN(least + slot->reply_size, LARGEST_BUFFER));
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_download);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, exchange);
    set_body(easy, exchange);
    slot_run(slot);
    return true;
}

static void exchange_free(struct http_exchange *exchange)
{
    move_to(exchange, NULL);
    ev_timer_stop(exchange->client->slots.loop, &exchange->look);
    if (exchange->slot)
        slot_give_back(exchange->slot);
    http_endpoint_release(exchange->request.endpoint);
    buffer_cleanup(&exchange->request.headers);
    buffer_cleanup(&exchange->request.body);
    buffer_cleanup(&exchange->reply);
    free(exchange);
}

static bool is_transient(CURLcode result)
{
    switch (result) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_SEND_FAIL_REWIND:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
    case CURLE_PROXY:
        return true;
    default:
        return false;
    }
}

static void on_ended(struct slot *slot, CURLcode result)
{
    struct http_exchange *exchange = slot->user;
    struct http_reply reply = {.body = &exchange->reply, .transfer = slot->easy};
    AUTO(text) char *own_error = NULL;
    long status = 0;
    curl_easy_getinfo(slot->easy, CURLINFO_RESPONSE_CODE, &status);
    if (result == CURLE_OK) {
        reply.status = status;
        reply.error = status ? NULL : "the reply has no status";
    } else if (result == CURLE_ABORTED_BY_CALLBACK) {
        reply.error = "the connection was closed without a reply";
        reply.transient = true;
    } else if (exchange->too_large) {
        reply.error = own_error =
            text_format("the reply is larger than %zu bytes", exchange->request.reply_limit);
    } else if (slot->refused && result == CURLE_COULDNT_CONNECT) {
        reply.error = "the host has a link-local address, which is not allowed";
    } else {
        reply.error = slot->error[0] ? slot->error : curl_easy_strerror(result);
        reply.broken = is_transient(result) && status == 200 && exchange->request.is_enough;
        reply.transient = is_transient(result) && !reply.broken;
        reply.status = reply.broken ? status : 0;
    }
    slot->reply_size = exchange->reply.size;
    move_to(exchange, NULL);
    exchange->done(exchange->context, &reply);
    exchange_free(exchange);
}

const char *http_reply_header(const struct http_reply *reply, const char *name)
{
    struct curl_header *header = NULL;
    if (!reply->status || curl_easy_header(reply->transfer, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return NULL;
    return header->value;
}

static void on_pace(struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct http_client *client = CONTAINER_OF(timer, struct http_client, pace);
    for (int i = 0; i < STARTS_PER_TURN && client->fresh.count; i++) {
        struct http_exchange *exchange = LIST_HEAD_ITEM(&client->fresh, struct http_exchange, link);
        if (exchange->malformed) {
            move_to(exchange, NULL);
            exchange->done(exchange->context,
                           &(struct http_reply){.error = "the URL is malformed", .body = &exchange->reply});
            exchange_free(exchange);
        } else if (!try_start(exchange)) {
            move_to(exchange, &client->waiting);
        }
    }
    ev_timer_stop(loop, timer);
    if (client->fresh.count) {
        ev_timer_set(timer, 0, 0);
        ev_timer_start(loop, timer);
    }
}

static void on_admit(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct http_client *client = CONTAINER_OF(timer, struct http_client, admit);
    struct http_exchange *exchange = NULL;
    while ((exchange = LIST_HEAD_ITEM(&client->waiting, struct http_exchange, link)) && try_start(exchange))
        continue;
}

static void on_freed(struct slots *slots)
{
    struct http_client *client = CONTAINER_OF(slots, struct http_client, slots);
    if (client->waiting.count)
        ev_feed_event(slots->loop, &client->admit, EV_TIMER);
}

static void on_look(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct http_exchange *exchange = CONTAINER_OF(timer, struct http_exchange, look);
    struct http_client *client = exchange->client;
    if (!exchange->request.is_enough(exchange->context, &exchange->reply))
        return;
    on_ended(exchange->slot, CURLE_OK);
    on_freed(&client->slots);
}

struct http_exchange *http_send(struct http_client *client, struct http_request *request, http_done *done,
                                void *context)
{
    // libcurl would wait for a go-ahead before it sends a large body.
    if (request->shared || request->body.size > SMALL_BODY)
        buffer_add(&request->headers, "Expect:", sizeof "Expect:");
    const struct buffer *lines = &request->headers;
    size_t count = 0;
    for (size_t at = 0; at < lines->size; at += strlen(lines->data + at) + 1)
        count++;

    struct http_exchange *exchange = memory_new(sizeof *exchange + count * sizeof(struct curl_slist));
    *exchange =
        (struct http_exchange){.client = client, .request = *request, .done = done, .context = context};
    for (size_t i = 0, at = 0; i < count; i++, at += strlen(lines->data + at) + 1)
        exchange->headers[i] =
            (struct curl_slist){lines->data + at, i + 1 < count ? &exchange->headers[i + 1] : NULL};
    *request = (struct http_request){0};
    ev_init(&exchange->look, on_look);

    exchange->malformed = !http_endpoint_hold(exchange->request.endpoint);
    move_to(exchange, &client->fresh);
    if (!ev_is_active(&client->pace))
        ev_feed_event(client->slots.loop, &client->pace, EV_TIMER);
    return exchange;
}

struct http_exchange *http_post(struct http_client *client, const char *url, const char *const *headers,
                                const char *body, size_t size, int64_t timeout, http_done *done,
                                void *context)
{
    AUTO(http_endpoint) struct http_endpoint *endpoint = http_endpoint_new(url, NULL, NULL);
    struct http_request request = {.endpoint = endpoint, .reply_limit = POST_REPLY_LIMIT, .timeout = timeout};
    http_header_add(&request.headers, "Content-Type", "application/json");
    http_header_add(&request.headers, "User-Agent", "convene/" CONVENE_VERSION);
    for (; headers && *headers; headers++)
        buffer_add(&request.headers, *headers, strlen(*headers) + 1);
    buffer_add(&request.body, body, size);
    return http_send(client, &request, done, context);
}

void http_cancel(struct http_exchange *exchange)
{
    struct http_client *client = exchange->client;
    exchange_free(exchange);
    on_freed(&client->slots);
}

bool http_client_has_room(const struct http_client *client, size_t held)
{
    // So the first user to hang takes about four fifths, the next one four fifths of the rest, and so on.
    size_t open = client->fresh.count + client->waiting.count + client->running.count;
    size_t usable = client->slots.max_descriptors - client->slots.max_descriptors / 16;
    return !held || open + held / 4 < usable;
}

struct http_client *http_client_new(struct ev_loop *loop, size_t max_connections, const char *proxy)
{
    struct http_client *client = NEW(struct http_client, .slots = {.loop = loop,
                                                                   .max_descriptors = max_connections,
                                                                   .proxy = text_copy(proxy),
                                                                   .ended = on_ended,
                                                                   .freed = on_freed});
    ev_init(&client->admit, on_admit);
    ev_init(&client->pace, on_pace);
    ev_set_priority(&client->pace, EV_MINPRI + 1); // after all that may send, and before libcurl's round
    slots_start(&client->slots);
    return client;
}

void http_client_guard(struct http_client *client, bool (*may_send)(void *context), void *context)
{
    client->may_send = may_send;
    client->guard_context = context;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    struct list *lists[] = {&client->fresh, &client->waiting, &client->running};
    for (size_t i = 0; i < COUNT(lists); i++) {
        LIST_EACH(exchange, lists[i], struct http_exchange, link)
            exchange_free(exchange);
    }
    ev_timer_stop(client->slots.loop, &client->admit);
    ev_timer_stop(client->slots.loop, &client->pace);
    slots_stop(&client->slots);
    free(client);
}
