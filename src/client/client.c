// The client, its event loop and plain requests.
#include "client/transfer.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { DEFAULT_PATIENCE_MS = 30 * 1000, IDLE_CONNECTIONS = 4096, EVENTS_PER_TURN = 64 };

// A descriptor that is too high to keep track of is always SOCKET_OTHER.
static unsigned char *state_of(struct convene_client *client, curl_socket_t socket)
{
    size_t spare = COUNT(client->sockets) - 1;
    client->sockets[spare] = SOCKET_OTHER;
    return &client->sockets[MIN((size_t)socket, spare)];
}

int client_on_connect(void *context, curl_socket_t socket, UNUSED curlsocktype purpose)
{
    *state_of(context, socket) = SOCKET_CONNECTION;
    return CURL_SOCKOPT_OK;
}

static void unwatch(struct convene_client *client, curl_socket_t socket)
{
    unsigned char *state = state_of(client, socket);
    epoll_ctl(client->poller, EPOLL_CTL_DEL, socket, NULL);
    if (*state != SOCKET_OTHER)
        *state = SOCKET_CONNECTION;
}

int client_on_close(void *context, curl_socket_t socket)
{
    unwatch(context, socket);
    *state_of(context, socket) = SOCKET_OTHER;
    return close(socket);
}

// A connection stays watched between requests, since the next will want just that: two system calls saved.
static int on_socket(UNUSED CURL *easy, curl_socket_t socket, int what, void *context, void *known)
{
    struct convene_client *client = context;
    unsigned char *state = state_of(client, socket);
    unsigned was = *state;
    if (what == CURL_POLL_REMOVE) {
        if (was == SOCKET_READING)
            *state = SOCKET_RESTING;
        else
            unwatch(client, socket);
        return 0;
    }
    struct epoll_event event = {
        .events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0),
        .data.fd = socket,
    };
    bool resting = was == SOCKET_RESTING;
    // If the kernel has no room to watch the socket, the request runs into its time limit.
    if (!(resting && what == CURL_POLL_IN) &&
        epoll_ctl(client->poller, known || resting ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, socket, &event) != 0)
        return 0;
    curl_multi_assign(client->multi, socket, client);
    if (was != SOCKET_OTHER)
        *state = what == CURL_POLL_IN ? SOCKET_READING : SOCKET_CONNECTION;
    return 0;
}

static int on_timer(UNUSED CURLM *multi, long timeout_ms, void *context)
{
    ((struct convene_client *)context)->curl_due = transfer_deadline(timeout_ms);
    return 0;
}

static void url_cleanup(CURLU **url)
{
    curl_url_cleanup(*url);
}

static bool read_url(struct convene_client *client, const char *text, struct convene_error *error)
{
    AUTO(url) CURLU *url = curl_url();
    CURLUcode fault =
        url ? curl_url_set(url, CURLUPART_URL, text, CURLU_DISALLOW_USER) : CURLUE_OUT_OF_MEMORY;
    if (fault == CURLUE_OUT_OF_MEMORY)
        return fault_no_memory(error);
    if (fault == CURLUE_USER_NOT_ALLOWED)
        return fault_set(error, CONVENE_BAD_ARGUMENT, "the daemon's URL cannot hold a user or a password");
    if (fault || strpbrk(text, "?#") ||
        (strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0))
        return fault_set(error, CONVENE_BAD_ARGUMENT, "the daemon's URL must look like %s, not '%s'",
                         CONVENE_DEFAULT_URL, text);
    size_t size = strlen(text);
    while (text[size - 1] == '/')
        size--;
    return (client->url = strndup(text, size)) || fault_no_memory(error);
}

static bool read_options(struct convene_client *client, const struct convene_client_options *options,
                         struct convene_error *error)
{
    client->patience_ms = options->patience_ms ? options->patience_ms : DEFAULT_PATIENCE_MS;
    if (options->token) {
        if (!transfer_check_header("the token", options->token, error))
            return false;
        draft_add_text(&client->authorization, "Authorization: Bearer ");
        draft_add_text(&client->authorization, options->token);
    }
    if (client->authorization.failed || (options->ca_file && !(client->ca_file = strdup(options->ca_file))))
        return fault_no_memory(error);
    return read_url(client, options->url ? options->url : CONVENE_DEFAULT_URL, error);
}

static bool start_loop(struct convene_client *client, struct convene_error *error)
{
    if ((client->poller = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return fault_set(error, CONVENE_NO_MEMORY, "cannot make an event loop: %s", strerror(errno));
    if (!(client->multi = curl_multi_init()))
        return fault_no_memory(error);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS);
    return true;
}

struct convene_client *convene_client_new(const struct convene_client_options *options,
                                          struct convene_error *error)
{
    struct convene_client *client = malloc(sizeof *client);
    if (!client || curl_global_init(CURL_GLOBAL_DEFAULT)) {
        free(client);
        fault_no_memory(error);
        return NULL;
    }
    *client = (struct convene_client){.poller = -1, .curl_due = INT64_MAX};
    if (read_options(client, options ? options : &(struct convene_client_options){0}, error) &&
        start_loop(client, error))
        return client;
    convene_client_free(client);
    return NULL;
}

void convene_client_free(struct convene_client *client)
{
    if (!client)
        return;
    client->closing = true;
    struct convene_error error;
    fault_set(&error, CONVENE_ABANDONED, "the client was freed before the reply came");
    struct transfer *transfer = NULL;
    while ((transfer = transfer_first(&client->sending)) || (transfer = transfer_first(&client->resting)))
        transfer_finish(transfer, &error);
    while ((transfer = transfer_first(&client->spare)))
        transfer_free(transfer);
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    if (client->poller >= 0)
        close(client->poller);
    draft_cleanup(&client->authorization);
    free(client->ca_file);
    free(client->url);
    free(client);
}

// Those that rest take their turns in the order in which they began to.
static bool do_what_is_due(struct convene_client *client)
{
    int64_t now = transfer_now();
    bool any = false;
    for (struct transfer *next = NULL; (next = transfer_first(&client->resting)) && next->due <= now;
         any = true)
        transfer_resume(next);
    if (client->curl_due <= transfer_now()) {
        client->curl_due = INT64_MAX;
        curl_multi_socket_action(client->multi, CURL_SOCKET_TIMEOUT, 0, &(int){0});
        any = true;
    }
    return any;
}

// Callbacks run from here, outside libcurl, so that they can make requests of their own.
static bool conclude_finished(struct convene_client *client)
{
    bool any = false;
    for (CURLMsg *message = NULL; (message = curl_multi_info_read(client->multi, &(int){0})); any = true) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        transfer_conclude((void *)transfer, message->data.result);
    }
    return any;
}

static size_t count_pending(const struct convene_client *client)
{
    return client->sending.count + client->resting.count;
}

size_t convene_poll(struct convene_client *client, int64_t timeout_ms)
{
    if (!client || !count_pending(client))
        return 0;
    // That may end a request or read from a stream, which the caller must see before any wait.
    if (do_what_is_due(client))
        timeout_ms = 0;
    if (conclude_finished(client))
        timeout_ms = 0;

    const struct transfer *resting = transfer_first(&client->resting);
    int64_t until = transfer_deadline(timeout_ms);
    until = MIN(MIN(until, client->curl_due), resting ? resting->due : INT64_MAX);
    int64_t left = until - transfer_now();
    struct epoll_event events[EVENTS_PER_TURN];
    int count = epoll_wait(client->poller, events, EVENTS_PER_TURN, (int)MIN(MAX(left, 0), INT_MAX));
    for (int i = 0; i < count; i++) {
        int ready = (events[i].events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                    (events[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0);
        if (*state_of(client, events[i].data.fd) == SOCKET_RESTING)
            unwatch(client, events[i].data.fd);
        else
            curl_multi_socket_action(client->multi, events[i].data.fd, ready, &(int){0});
    }
    conclude_finished(client);
    return count_pending(client);
}

struct exchange {
    struct convene_reply reply;
    struct convene_error *error;
    bool over, succeeded;
};

static void on_reply(struct transfer *transfer, const struct convene_error *error)
{
    struct exchange *exchange = transfer->context;
    exchange->over = true;
    exchange->reply = (struct convene_reply){.status = transfer->status};
    if (transfer->status) {
        exchange->reply.size = transfer->reply.size;
        exchange->reply.body = draft_take(&transfer->reply);
    }
    exchange->succeeded =
        error ? fault_copy(exchange->error, error) : exchange->reply.body || fault_no_memory(exchange->error);
}

bool convene_request(struct convene_client *client, const struct convene_request *request,
                     struct convene_reply *reply, struct convene_error *error)
{
    struct exchange exchange = {.error = error};
    if (transfer_start(client, request, false, on_reply, &exchange, error))
        while (!exchange.over)
            convene_poll(client, CONVENE_FOREVER);
    if (reply)
        *reply = exchange.reply;
    else
        free(exchange.reply.body);
    return exchange.succeeded;
}

bool convene_register(struct convene_client *client, const char *document, struct convene_error *error)
{
    struct convene_request request = {
        .method = "POST", .path = CONVENE_LIST("v1", "patterns"), .body = document};
    return fault_unless_given(error, "the pattern's document", document) &&
           convene_request(client, &request, NULL, error);
}
