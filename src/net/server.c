// Accepts connections, spreads them over libmicrohttpd daemons, and closes those that take too long.
#include "net/server_private.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SHARD_CONNECTIONS = 128,
    CONNECTION_MEMORY = 16 << 10, // for the headers
    MAX_SURPLUS = 64,
    BATCH = 64,
    RUNS_PER_TURN = 4,
};

static const double SWEEP_SECONDS = 1, BRIEF_SECONDS = 2, ACCEPT_PAUSE_SECONDS = 0.05;

// A socket that is read to its end before it is closed. Closing it with unread bytes would reset it, and a
// client that is still sending would report that instead of the reply.
struct lingerer {
    struct link link;
    struct server *server;
    ev_io readable;
    double deadline;
};

static void lingerer_close(struct lingerer *lingerer)
{
    ev_io_stop(lingerer->server->options.loop, &lingerer->readable);
    close(lingerer->readable.fd);
    list_remove(&lingerer->server->lingerers, &lingerer->link);
    free(lingerer);
}

static void on_leftovers(UNUSED struct ev_loop *loop, ev_io *readable, UNUSED int events)
{
    char ignored[65536];
    ssize_t got = read(readable->fd, ignored, sizeof ignored);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        lingerer_close(CONTAINER_OF(readable, struct lingerer, readable));
}

static void linger(struct server *server, int socket)
{
    int copy = server->lingerers.count < server->max_surplus ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return;
    epoll_ctl(server->hang_ups.fd, EPOLL_CTL_DEL, socket, NULL);
    shutdown(copy, SHUT_WR);
    struct lingerer *lingerer =
        NEW(struct lingerer, .server = server, .deadline = ev_now(server->options.loop) + server->timeout);
    ev_io_init(&lingerer->readable, on_leftovers, copy, EV_READ);
    ev_io_start(server->options.loop, &lingerer->readable);
    list_append(&server->lingerers, &lingerer->link);
}

void connection_allow(struct connection *connection, double seconds)
{
    bool brief = connection->surplus || (connection->hung_up && connection->phase != PHASE_SENDING);
    connection->deadline =
        ev_now(connection->server->options.loop) + (brief ? MIN(seconds, BRIEF_SECONDS) : seconds);
}

static struct connection *connection_open(struct shard *shard, struct MHD_Connection *handle)
{
    struct server *server = shard->server;
    struct connection *connection =
        NEW(struct connection, .server = server, .shard = shard, .handle = handle,
            .socket = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
            .surplus = server->connections.count - server->surplus >= server->options.max_connections);
    connection_allow(connection, server->timeout);
    // libmicrohttpd doesn't watch a suspended connection, so a second epoll set looks out for hang-ups.
    struct epoll_event hang_up = {.events = EPOLLRDHUP | EPOLLONESHOT, .data.ptr = connection};
    epoll_ctl(server->hang_ups.fd, EPOLL_CTL_ADD, connection->socket, &hang_up);
    list_append(&server->connections, &connection->link);
    server->surplus += connection->surplus;
    server->unused++;
    shard->connections++;
    if (!ev_is_active(&server->sweep))
        ev_timer_again(server->options.loop, &server->sweep);
    return connection;
}

static void on_connection(void *context, struct MHD_Connection *handle, void **state,
                          enum MHD_ConnectionNotificationCode what)
{
    struct shard *shard = context;
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = connection_open(shard, handle);
        return;
    }
    struct connection *connection = *state;
    if (connection->unread && !connection->hung_up && !shard->server->closing)
        linger(shard->server, connection->socket);
    list_remove(&shard->server->connections, &connection->link);
    shard->server->surplus -= connection->surplus;
    shard->server->unused -= !connection->used;
    shard->connections--;
    free(connection);
}

static void on_hang_ups(UNUSED struct ev_loop *loop, ev_io *hang_ups, UNUSED int events)
{
    struct epoll_event found[BATCH];
    int count = epoll_wait(hang_ups->fd, found, BATCH, 0);
    for (int i = 0; i < count; i++) {
        struct connection *connection = found[i].data.ptr;
        connection->hung_up = true;
        if (connection->phase != PHASE_SENDING)
            connection_allow(connection, BRIEF_SECONDS);
        connection_interrupt(connection);
    }
}

// A client repeats a request that is lost on a kept connection, but takes a reset of a new one as a failure.
static void check_closed(struct server *server)
{
    if (server->closed && !server->requests && !server->unused)
        STEAL(server->closed)(server->closed_context);
}

static void shard_run(struct shard *shard)
{
    struct ev_loop *loop = shard->server->options.loop;
    MHD_UNSIGNED_LONG_LONG wait = 0;
    bool more = true;
    for (int run = 0; more && run < RUNS_PER_TURN; run++) {
        MHD_run(shard->daemon);
        more = MHD_get_timeout(shard->daemon, &wait) == MHD_YES;
    }
    if (more && !ev_is_active(&shard->again)) {
        ev_timer_set(&shard->again, 0, 0);
        ev_timer_start(loop, &shard->again);
    }
    check_closed(shard->server);
}

static void on_shard_ready(struct ev_loop *loop, ev_io *ready, int events)
{
    struct shard *shard = CONTAINER_OF(ready, struct shard, ready);
    struct server *server = shard->server;
    uint64_t handled = server->handled;
    shard_run(shard);
    // A wake may come after the loop's prepare watchers have run; what it started must not wait out a sleep.
    if (!(events & EV_READ) && handled != server->handled && !ev_is_active(&server->nudge)) {
        ev_timer_set(&server->nudge, 0, 0);
        ev_timer_start(loop, &server->nudge);
    }
}

static void on_shard_again(UNUSED struct ev_loop *loop, ev_timer *again, UNUSED int events)
{
    shard_wake(CONTAINER_OF(again, struct shard, again));
}

static void on_nudge(UNUSED struct ev_loop *loop, ev_timer *nudge, UNUSED int events)
{
    check_closed(CONTAINER_OF(nudge, struct server, nudge));
}

void shard_wake(struct shard *shard)
{
    ev_feed_event(shard->server->options.loop, &shard->ready, EV_CUSTOM);
}

static struct shard *shard_start(struct server *server, const char *certificate, const char *key)
{
    struct shard *shard = NEW(struct shard, .server = server);
    struct MHD_OptionItem tls[] = {
        {certificate ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_TURBO |
                     (certificate ? MHD_USE_TLS : 0);
    // clang-format off
    shard->daemon = MHD_start_daemon(flags, 0, NULL, NULL, connection_on_request, NULL,
        MHD_OPTION_URI_LOG_CALLBACK, connection_on_target, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, connection_on_end, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, shard,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    // clang-format on
    if (!shard->daemon) {
        free(shard);
        return NULL;
    }
    int events = MHD_get_daemon_info(shard->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    ev_io_init(&shard->ready, on_shard_ready, events, EV_READ);
    // Last in a turn, so that one run sends all the replies that the turn has made.
    ev_set_priority(&shard->ready, EV_MINPRI);
    ev_io_start(server->options.loop, &shard->ready);
    ev_init(&shard->again, on_shard_again);
    list_append(&server->shards, &shard->link);
    return shard;
}

static void shard_stop(struct shard *shard)
{
    ev_io_stop(shard->server->options.loop, &shard->ready);
    ev_timer_stop(shard->server->options.loop, &shard->again);
    MHD_stop_daemon(shard->daemon);
    list_remove(&shard->server->shards, &shard->link);
    free(shard);
}

static struct shard *shard_with_room(struct server *server)
{
    LIST_EACH(shard, &server->shards, struct shard, link)
        if (!shard->retired && shard->connections < SHARD_CONNECTIONS)
            return shard;
    return shard_start(server, server->certificate, server->key);
}

// Meanwhile clients wait in the socket's backlog.
static void pause_accepting(struct server *server)
{
    ev_io_stop(server->options.loop, &server->listener);
    ev_timer_set(&server->accept_pause, ACCEPT_PAUSE_SECONDS, 0);
    ev_timer_start(server->options.loop, &server->accept_pause);
}

static void on_pause_over(struct ev_loop *loop, ev_timer *pause, UNUSED int events)
{
    ev_io_start(loop, &CONTAINER_OF(pause, struct server, accept_pause)->listener);
}

static void on_clients(UNUSED struct ev_loop *loop, ev_io *listener, UNUSED int events)
{
    struct server *server = CONTAINER_OF(listener, struct server, listener);
    for (int i = 0; i < BATCH; i++) {
        bool full = server->connections.count >= server->options.max_connections + server->max_surplus;
        struct shard *shard = full ? NULL : shard_with_room(server);
        struct sockaddr_storage peer;
        socklen_t size = sizeof peer;
        int socket =
            shard ? accept4(listener->fd, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
        if (socket < 0) {
            if (!shard || (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED))
                pause_accepting(server);
            return;
        }
        MHD_add_connection(shard->daemon, socket, (struct sockaddr *)&peer, size);
        shard_wake(shard);
    }
}

// libmicrohttpd's own timeout starts again with every byte, so a client that trickles would never meet it.
static void on_sweep(struct ev_loop *loop, ev_timer *sweep, UNUSED int events)
{
    struct server *server = CONTAINER_OF(sweep, struct server, sweep);
    double now = ev_now(loop);
    bool overdue = server->closing && now > server->closing_deadline;
    LIST_EACH(connection, &server->connections, struct connection, link) {
        if (connection->phase == PHASE_WAITING || (now < connection->deadline && !overdue))
            continue;
        server->timed_out += connection->phase != PHASE_IDLE && !connection->hung_up;
        connection->hung_up = true;
        shutdown(connection->socket, SHUT_RDWR);
    }
    LIST_EACH(lingerer, &server->lingerers, struct lingerer, link)
        if (now >= lingerer->deadline)
            lingerer_close(lingerer);
    LIST_EACH(shard, &server->shards, struct shard, link)
        if (!shard->connections && (shard->retired || shard->link.previous))
            shard_stop(shard);
    if (!server->connections.count && !server->lingerers.count)
        ev_timer_stop(loop, sweep);
}

bool server_set_certificate(struct server *server, const char *certificate, const char *key,
                            struct error *err)
{
    struct shard *fresh = shard_start(server, certificate, key);
    if (!fresh)
        return error_set(err, ERR_UNAVAILABLE, "%s",
                         certificate
                             ? "tls.cert and tls.key are not a PEM certificate and its unencrypted key"
                             : "cannot start the HTTP server");
    LIST_EACH(shard, &server->shards, struct shard, link) {
        shard->retired = shard != fresh;
        if (shard->retired && !shard->connections)
            shard_stop(shard);
    }
    free(server->certificate);
    free(server->key);
    server->certificate = text_copy(certificate);
    server->key = text_copy(key);
    return true;
}

struct server *server_start(const struct server_options *options, struct error *err)
{
    struct server *server =
        NEW(struct server, .options = *options, .timeout = (double)options->client_timeout / 1000,
            .max_surplus = MIN(MAX_SURPLUS, MAX(options->descriptors / 8, 1)));
    // Those past the cap, the lingerers and the shards need descriptors too.
    size_t overhead = 2 * server->max_surplus + options->descriptors / SHARD_CONNECTIONS;
    server->options.max_connections =
        MIN(options->max_connections, MAX(options->descriptors, overhead + 1) - overhead);

    ev_io_init(&server->listener, on_clients, options->socket, EV_READ);
    ev_io_init(&server->hang_ups, on_hang_ups, epoll_create1(EPOLL_CLOEXEC), EV_READ);
    ev_timer_init(&server->sweep, on_sweep, 0, MIN(SWEEP_SECONDS, server->timeout / 4));
    ev_init(&server->accept_pause, on_pause_over);
    ev_init(&server->nudge, on_nudge);
    bool started = server->hang_ups.fd >= 0
                       ? server_set_certificate(server, options->certificate, options->key, err)
                       : error_set(err, ERR_UNAVAILABLE, "cannot start the HTTP server: %s", strerror(errno));
    if (!started) {
        server_free(server);
        return NULL;
    }
    ev_io_start(options->loop, &server->listener);
    // First in a turn, so that nothing is handed to a client that is known to have gone.
    ev_set_priority(&server->hang_ups, EV_MAXPRI);
    ev_io_start(options->loop, &server->hang_ups);
    return server;
}

void server_close(struct server *server, void (*closed)(void *context), void *context)
{
    ev_io_stop(server->options.loop, &server->listener);
    ev_timer_stop(server->options.loop, &server->accept_pause);
    server->closing = true;
    server->closing_deadline = ev_now(server->options.loop) + BRIEF_SECONDS;
    server->closed = closed;
    server->closed_context = context;
    LIST_EACH(connection, &server->connections, struct connection, link)
        connection_interrupt(connection);
    check_closed(server);
}

void server_free(struct server *server)
{
    if (!server)
        return;
    struct ev_loop *loop = server->options.loop;
    LIST_EACH(shard, &server->shards, struct shard, link)
        shard_stop(shard);
    LIST_EACH(lingerer, &server->lingerers, struct lingerer, link)
        lingerer_close(lingerer);
    ev_io_stop(loop, &server->listener);
    ev_io_stop(loop, &server->hang_ups);
    ev_timer_stop(loop, &server->sweep);
    ev_timer_stop(loop, &server->accept_pause);
    ev_timer_stop(loop, &server->nudge);
    close(server->listener.fd);
    close(server->hang_ups.fd);
    free(server->certificate);
    free(server->key);
    free(server);
}

struct server_stats server_stats(const struct server *server)
{
    return (struct server_stats){server->connections.count, server->options.max_connections, server->refused,
                                 server->timed_out};
}
