// Takes one request through libmicrohttpd: its headers, its body, the wait for the handlers and the reply.
#include "net/server_private.h"

enum {
    SLOWEST_BYTES_PER_SECOND = 16 << 10,
    IDLE_TIMEOUTS = 4,    // a connection may stay idle for so many times the client timeout
    HURRY_SECONDS = 3600, // any that is not 0, and is never reached
    STREAM_BLOCK = 1024,
    LARGEST_RESERVATION = 1 << 20, // on the strength of Content-Length alone
    // All bodies together may take this much, or that many times the largest. Small ones are always taken.
    BODIES_BYTES = 128 << 20,
    BODIES_AT_ONCE = 4,
    SMALL_BODY = 16 << 10,
};

static struct connection *connection_of(const struct server_request *request)
{
    return CONTAINER_OF(request, struct connection, request);
}

static const struct server_handlers *handlers(const struct connection *connection)
{
    return connection->server->options.handlers;
}

void server_drop_body(struct server_request *request)
{
    connection_of(request)->server->buffered -= request->body.size;
    buffer_cleanup(&request->body);
}

const char *server_header(const struct server_request *request, const char *name)
{
    return MHD_lookup_connection_value(connection_of(request)->handle, MHD_HEADER_KIND, name);
}

const char *server_status_phrase(unsigned status)
{
    return MHD_get_reason_phrase_for(status);
}

struct visit {
    parameter_visitor *visit;
    void *context;
};

static enum MHD_Result on_parameter(void *context, UNUSED enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    struct visit *visit = context;
    return (!*name && !value) || visit->visit(visit->context, name, value ? value : "") ? MHD_YES : MHD_NO;
}

void server_parameters(const struct server_request *request, parameter_visitor *visit, void *context)
{
    MHD_get_connection_values(connection_of(request)->handle, MHD_GET_ARGUMENT_KIND, on_parameter,
                              &(struct visit){visit, context});
}

bool server_interrupted(const struct server_request *request)
{
    const struct connection *connection = connection_of(request);
    return connection->hung_up || connection->interrupted || connection->server->closing;
}

void connection_interrupt(struct connection *connection)
{
    if (connection->phase == PHASE_WAITING)
        handlers(connection)->interrupt(&connection->request);
}

void server_interrupt(struct server *server, bool (*chosen)(const struct server_request *request))
{
    LIST_EACH(connection, &server->connections, struct connection, link) {
        if (connection->phase == PHASE_IDLE || !chosen(&connection->request))
            continue;
        connection->interrupted = true;
        connection_interrupt(connection);
    }
}

// Asks the handlers, and suspends the connection unless they answer at once. Returns whether they did.
static bool ask(struct connection *connection, void (*handler)(struct server_request *request))
{
    connection->phase = PHASE_WAITING;
    handler(&connection->request);
    connection->suspended = connection->phase == PHASE_WAITING;
    if (connection->suspended)
        MHD_suspend_connection(connection->handle);
    return !connection->suspended;
}

static void start_sending(struct connection *connection, size_t size)
{
    connection->phase = PHASE_SENDING;
    connection_allow(connection, connection->server->timeout + (double)size / SLOWEST_BYTES_PER_SECOND);
    if (connection->suspended) {
        connection->suspended = false;
        MHD_resume_connection(connection->handle);
        shard_wake(connection->shard);
    }
}

static ssize_t read_stream(void *context, UNUSED uint64_t position, char *out, size_t room)
{
    struct connection *connection = context;
    if (!connection->stream.size && !connection->stream_ended && !ask(connection, handlers(connection)->more))
        return 0;
    if (connection->stream_ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    size_t size = MIN(room, connection->stream.size - connection->streamed);
    memcpy(out, connection->stream.data + connection->streamed, size);
    connection->streamed += size;
    if (connection->streamed == connection->stream.size) {
        buffer_cleanup(&connection->stream);
        connection->streamed = 0;
    }
    connection_allow(connection, connection->server->timeout);
    return (ssize_t)size;
}

void server_write(struct server_request *request, struct buffer *bytes)
{
    struct connection *connection = connection_of(request);
    connection->stream_ended = !bytes;
    if (bytes) {
        connection->stream = *bytes;
        *bytes = (struct buffer){0};
    }
    start_sending(connection, 0);
}

static struct MHD_Response *response_make(struct connection *connection, const struct server_reply *reply)
{
    if (!reply->body)
        return MHD_create_response_from_buffer(reply->fixed_size, (void *)reply->fixed,
                                               MHD_RESPMEM_PERSISTENT);
    if (reply->stream) {
        connection->stream = *reply->body;
        *reply->body = (struct buffer){0};
        return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream, connection,
                                                 NULL);
    }
    size_t size = reply->body->size;
    return MHD_create_response_from_buffer_with_free_callback(size, buffer_take(reply->body), free);
}

void server_reply(struct server_request *request, const struct server_reply *reply)
{
    struct connection *connection = connection_of(request);
    size_t size = reply->body ? reply->body->size : reply->fixed_size;
    struct MHD_Response *response = memory_check(response_make(connection, reply));
    if (reply->type)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply->type);
    for (const char *const *header = reply->headers; header && *header; header += 2)
        MHD_add_response_header(response, header[0], header[1]);
    if (connection->surplus || connection->server->closing)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    connection->response = response;
    connection->status = reply->status;
    // libmicrohttpd reads from a resumed connection before it asks for the reply, which wastes a system call
    // and drops a client that has closed its sending half. One with a timeout of its own is asked first.
    connection->hurried = connection->suspended;
    if (connection->hurried)
        MHD_set_connection_option(connection->handle, MHD_CONNECTION_OPTION_TIMEOUT, HURRY_SECONDS);
    start_sending(connection, size);
}

static enum MHD_Result queue_reply(struct connection *connection)
{
    if (connection->hurried)
        MHD_set_connection_option(connection->handle, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    connection->hurried = false;
    enum MHD_Result queued = MHD_queue_response(connection->handle, connection->status, connection->response);
    MHD_destroy_response(STEAL(connection->response));
    return queued;
}

static bool body_fits(const struct connection *connection, uint64_t size)
{
    const struct server *server = connection->server;
    uint64_t others = server->buffered - connection->request.body.size;
    return size <= SMALL_BODY ||
           others + size <= MAX(BODIES_BYTES, (uint64_t)BODIES_AT_ONCE * server->options.max_body_bytes);
}

// Refuses the request if the server cannot take it, with a body of this size.
static void check_room(struct connection *connection, uint64_t size)
{
    struct server *server = connection->server;
    AUTO(error) struct error err = {0};
    if (connection->response)
        return;
    if (server->closing) {
        error_set(&err, ERR_UNAVAILABLE, "the daemon is stopping");
    } else if (connection->surplus) {
        server->refused++;
        error_set(&err, ERR_UNAVAILABLE, "the daemon has its %zu connections open; try again shortly",
                  server->options.max_connections);
    } else if (size > server->options.max_body_bytes) {
        error_set(&err, ERR_TOO_LARGE, "the body is larger than %zu bytes (limits.maxBodyBytes)",
                  server->options.max_body_bytes);
    } else if (!body_fits(connection, size)) {
        server->refused++;
        error_set(&err, ERR_UNAVAILABLE, "the daemon is reading too many large bodies; try again shortly");
    } else {
        return;
    }
    server_drop_body(&connection->request);
    handlers(connection)->refuse(&connection->request, &err);
}

static enum MHD_Result begin(struct connection *connection, const char *method, const char *path)
{
    struct server_request *request = &connection->request;
    request->method = method;
    request->path = path;
    connection->phase = PHASE_READING;
    connection->server->requests++;
    connection->server->unused -= !connection->used;
    connection->used = true;
    connection_allow(connection, connection->server->timeout);
    handlers(connection)->begin(connection->server->options.context, request);

    const char *length = server_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t size = length ? strtoull(length, NULL, 10) : 0;
    check_room(connection, size);
    if (!connection->response) {
        if (size)
            buffer_reserve(&request->body, MIN(size, LARGEST_RESERVATION));
        return MHD_YES;
    }
    // A reply that is queued this early closes the connection, so it is worth it only to be spared a body.
    connection->unread = size || server_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    return connection->unread ? queue_reply(connection) : MHD_YES;
}

// libmicrohttpd takes no reply in the middle of a body, so what follows a refusal is read and dropped.
static void receive(struct connection *connection, const char *bytes, size_t size)
{
    check_room(connection, connection->request.body.size + size);
    if (connection->response)
        return;
    buffer_add(&connection->request.body, bytes, size);
    connection->server->buffered += size;
    double earned = connection->deadline + (double)size / SLOWEST_BYTES_PER_SECOND;
    connection_allow(connection, connection->server->timeout);
    connection->deadline = MIN(connection->deadline, earned);
}

void *connection_on_target(UNUSED void *context, const char *target, struct MHD_Connection *handle)
{
    struct connection *connection =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    connection->request.has_nul = target && strstr(target, "%00");
    connection_allow(connection, connection->server->timeout);
    return connection;
}

enum MHD_Result connection_on_request(UNUSED void *context, UNUSED struct MHD_Connection *handle,
                                      const char *path, const char *method, UNUSED const char *version,
                                      const char *bytes, size_t *size, void **state)
{
    struct connection *connection = *state;
    if (connection->phase == PHASE_IDLE)
        return begin(connection, method, path);
    if (*size) {
        receive(connection, bytes, *size);
        *size = 0;
        return MHD_YES;
    }
    if (connection->phase == PHASE_READING)
        check_room(connection, 0);
    if (connection->phase == PHASE_READING) {
        connection->server->handled++;
        ask(connection, handlers(connection)->handle);
    }
    return connection->response ? queue_reply(connection) : MHD_YES;
}

void connection_on_end(UNUSED void *context, UNUSED struct MHD_Connection *handle, void **state,
                       UNUSED enum MHD_RequestTerminationCode reason)
{
    struct connection *connection = STEAL(*state);
    if (!connection || connection->phase == PHASE_IDLE)
        return;
    handlers(connection)->end(&connection->request);
    if (connection->response)
        MHD_destroy_response(STEAL(connection->response));
    server_drop_body(&connection->request);
    buffer_cleanup(&connection->stream);
    connection->request = (struct server_request){0};
    connection->streamed = 0;
    connection->stream_ended = connection->interrupted = false;
    connection->phase = PHASE_IDLE;
    connection->server->requests--;
    connection_allow(connection, IDLE_TIMEOUTS * connection->server->timeout);
}
