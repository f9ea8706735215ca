// `convene serve`: puts the daemon's parts together, reloads them on SIGHUP and takes them apart on SIGTERM.
#include "cli/cli.h"

#include "api/api.h"
#include "base/text.h"
#include "os/file.h"
#include "os/log.h"
#include "store/nodes.h"

#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-id128.h>
#include <time.h>
#include <unistd.h>

enum {
    WORKER_THREADS = 2,
    OWN_DESCRIPTORS = 48, // the database's, the loop's and those of files being read
    MOST_DESCRIPTORS = 1 << 20,
    LONGEST_PEM = 1 << 20,
};

static const int64_t DRAIN_GRACE = 10 * SECOND;

struct daemon {
    struct config_source source;
    bool no_auth;
    struct config *first;  // what a reload cannot change comes from here
    struct config *config; // the latest
    size_t descriptors;    // for each of the server and the client
    int socket;            // until the server has it
    char *url;
    bool stopping;

    struct ev_loop *loop;
    ev_signal hang_up, terminate, interrupt;
    ev_timer watchdog;
    struct store *store;
    struct workers *workers;
    struct http_client *client;
    struct pool *pool;
    struct catalog *catalog;
    struct webhooks *webhooks;
    struct api *api;
    struct server *server;
    struct runtime *runtime;
};

// Half of what is left for clients, and half for agents.
static size_t raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, MOST_DESCRIPTORS));
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);
    return (MAX(MIN(limit.rlim_cur, MOST_DESCRIPTORS), OWN_DESCRIPTORS + 16) - OWN_DESCRIPTORS) / 2;
}

// The database's lock must be held, so that two daemons don't both write a first token.
static bool ensure_tokens(const struct daemon *daemon, struct config *config, struct error *err)
{
    if (daemon->no_auth || config->tokens.all.count)
        return true;
    if (strstr(daemon->first->database, "://"))
        return error_set(err, ERR_BAD_REQUEST, "with a database server, the config must have 'tokens'");
    AUTO(text) char *path = file_beside(daemon->first->database, "convene.token");
    bool created = false;
    if (!tokens_add_from_file(&config->tokens, path, &created, err))
        return false;
    log_message(LOG_INFO, "%s %s", created ? "wrote an admin token to" : "the admin token is in", path);
    return true;
}

static bool read_certificate(const struct listener_tls *tls, struct buffer *certificate, struct buffer *key,
                             struct error *err)
{
    buffer_add_text(certificate, "");
    buffer_add_text(key, "");
    return file_read(tls->certificate, LONGEST_PEM, certificate, err) &&
           file_read(tls->key, LONGEST_PEM, key, err);
}

static bool renew_certificate(struct daemon *daemon, const struct config *config, struct error *err)
{
    AUTO(buffer) struct buffer certificate = {0};
    AUTO(buffer) struct buffer key = {0};
    return !daemon->first->tls.certificate || !config->tls.certificate ||
           (read_certificate(&config->tls, &certificate, &key, err) &&
            server_set_certificate(daemon->server, certificate.data, key.data, err));
}

static void warn_of_fixed_keys(const struct config *first, const struct config *config)
{
    const struct {
        const char *key;
        bool same;
    } keys[] = {
        {"listen", text_equal(first->listen, config->listen)},
        {"publicUrl", text_equal(first->public_url, config->public_url)},
        {"database", text_equal(first->database, config->database)},
        {"leaseTimeout", first->lease_timeout == config->lease_timeout},
        {"tls", !first->tls.certificate == !config->tls.certificate},
        {"proxy", text_equal(first->proxy, config->proxy)},
        {"limits", memcmp(&first->limits, &config->limits, sizeof first->limits) == 0},
    };
    for (size_t i = 0; i < COUNT(keys); i++)
        if (!keys[i].same)
            log_message(LOG_WARNING, "the change to '%s' takes effect at the next start", keys[i].key);
}

static void reload_config(struct daemon *daemon)
{
    AUTO(error) struct error err = {0};
    AUTO(config) struct config *config = config_load(&daemon->source, &err);
    if (!config || !ensure_tokens(daemon, config, &err) || !renew_certificate(daemon, config, &err)) {
        VECTOR_EACH(problem, &err.problems) {
            AUTO(text) char *line = cli_problem_text(daemon->source.path, problem);
            log_message(LOG_ERR, "%s", line);
        }
        log_message(LOG_ERR, "keeping the old config: %s",
                    err.problems.count ? "the new one is invalid" : err.message);
        return;
    }
    warn_of_fixed_keys(daemon->first, config);
    pool_configure(daemon->pool, config->agents.items, config->agents.count);
    webhooks_configure(daemon->webhooks, STEAL(config->webhooks));
    store_set_retention(daemon->store, config->retention);
    api_configure(daemon->api, config);
    if (daemon->config != daemon->first)
        config_free(daemon->config);
    daemon->config = STEAL(config);
    log_message(LOG_INFO, "reloaded the config");
}

static void on_hang_up(UNUSED struct ev_loop *loop, ev_signal *signal, UNUSED int events)
{
    struct daemon *daemon = signal->data;
    if (daemon->stopping)
        return;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%jd", (intmax_t)now.tv_sec * 1000000 + now.tv_nsec / 1000);
    reload_config(daemon);
    catalog_reload(daemon->catalog, daemon->config->patterns);
    sd_notify(false, "READY=1");
}

static void on_closed(void *context)
{
    ev_break(((struct daemon *)context)->loop, EVBREAK_ALL);
}

static void on_drained(void *context)
{
    struct daemon *daemon = context;
    server_close(daemon->server, on_closed, daemon);
}

// The server stays up while the runtime drains, since open calls may need their callbacks.
static void on_terminate(struct ev_loop *loop, ev_signal *signal, UNUSED int events)
{
    struct daemon *daemon = signal->data;
    ev_signal_stop(loop, &daemon->interrupt); // so the next Ctrl-C ends the process at once
    if (daemon->stopping)
        return;
    daemon->stopping = true;
    sd_notify(false, "STOPPING=1");
    log_message(LOG_INFO, "stopping");
    api_drain(daemon->api);
    runtime_drain(daemon->runtime, DRAIN_GRACE, on_drained, daemon);
}

static void on_watchdog(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    sd_notify(false, "WATCHDOG=1");
}

static void watch_signal(struct daemon *daemon, ev_signal *watcher, int number,
                         void (*handler)(struct ev_loop *, ev_signal *, int))
{
    ev_signal_init(watcher, handler, number);
    watcher->data = daemon;
    ev_signal_start(daemon->loop, watcher);
}

static void watch_process(struct daemon *daemon)
{
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN); // a limit on file size is then an error like a full disk
    watch_signal(daemon, &daemon->hang_up, SIGHUP, on_hang_up);
    watch_signal(daemon, &daemon->terminate, SIGTERM, on_terminate);
    watch_signal(daemon, &daemon->interrupt, SIGINT, on_terminate);
    uint64_t microseconds = 0;
    if (sd_watchdog_enabled(false, &microseconds) > 0) {
        ev_timer_init(&daemon->watchdog, on_watchdog, 0, (double)microseconds / 2e6);
        ev_timer_start(daemon->loop, &daemon->watchdog);
    }
}

static bool check_exposure(const struct daemon *daemon, const struct socket_address *address,
                           struct error *err)
{
    if (daemon->no_auth && (!socket_address_is_local(address) || daemon->config->tls.by_proxy))
        return error_set(err, ERR_BAD_REQUEST, "--no-auth needs a loopback address with no proxy in front");
    return config_allows_address(daemon->config, address, err);
}

// A socket from systemd may have another address than the config's, so both are checked.
static bool open_listener(struct daemon *daemon, struct error *err)
{
    struct socket_address address = daemon->config->address;
    if (!check_exposure(daemon, &address, err) || (daemon->socket = socket_listen(&address, err)) < 0 ||
        !check_exposure(daemon, &address, err))
        return false;
    AUTO(text) char *name = socket_address_text(&address);
    if (!name && !daemon->config->public_url)
        return error_set(err, ERR_BAD_REQUEST, "on a Unix socket, the config needs 'publicUrl'");
    daemon->url = name ? text_format("%s://%s", daemon->config->tls.certificate ? "https" : "http", name)
                       : text_copy("a Unix socket");
    return true;
}

static bool start_server(struct daemon *daemon, struct error *err)
{
    const struct config *config = daemon->config;
    AUTO(buffer) struct buffer certificate = {0};
    AUTO(buffer) struct buffer key = {0};
    if (config->tls.certificate && !read_certificate(&config->tls, &certificate, &key, err))
        return false;
    struct server_options options = {
        .loop = daemon->loop,
        .socket = daemon->socket,
        .certificate = certificate.data,
        .key = key.data,
        .max_body_bytes = (size_t)config->limits.max_body_bytes,
        .max_connections = (size_t)config->limits.max_connections,
        .descriptors = daemon->descriptors,
        .client_timeout = config->limits.client_timeout,
        .handlers = &api_handlers,
        .context = daemon->api,
    };
    daemon->socket = -1;
    return (daemon->server = server_start(&options, err));
}

// Two live processes can't have the same address on one host.
static char *name_node(const struct daemon *daemon)
{
    char host[HOST_NAME_MAX + 1] = "";
    sd_id128_t machine = {0};
    gethostname(host, sizeof host - 1);
    sd_id128_get_machine(&machine);
    return text_format("%s on %s, machine " SD_ID128_FORMAT_STR, daemon->url, host,
                       SD_ID128_FORMAT_VAL(machine));
}

// A node that was paused past its lease must not send what it had ready, since another has done so by now.
static bool holds_lease(void *membership)
{
    return membership_holds(membership);
}

static bool start_parts(struct daemon *daemon, struct error *err)
{
    struct config *config = daemon->config;
    struct ev_loop *loop = daemon->loop;
    if (!open_listener(daemon, err) || !(daemon->store = store_open(loop, config->database, err)) ||
        !ensure_tokens(daemon, config, err))
        return false;
    store_set_retention(daemon->store, config->retention);
    daemon->workers = workers_start_yielding(loop, WORKER_THREADS, "worker");
    daemon->client = http_client_new(loop, daemon->descriptors * 15 / 16, config->proxy);
    daemon->pool = pool_new(&(struct pool_options){.loop = loop,
                                                   .client = daemon->client,
                                                   .workers = daemon->workers,
                                                   .max_body_bytes = (size_t)config->limits.max_body_bytes,
                                                   .max_values = (size_t)config->limits.max_values});
    pool_configure(daemon->pool, config->agents.items, config->agents.count);
    if (!(daemon->catalog = catalog_open(loop, daemon->store, daemon->workers, config->patterns, err)) ||
        !(daemon->webhooks =
              webhooks_start(loop, daemon->store, daemon->client, STEAL(config->webhooks), err)))
        return false;

    struct api_options api = {.loop = loop,
                              .store = daemon->store,
                              .workers = daemon->workers,
                              .catalog = daemon->catalog,
                              .pool = daemon->pool,
                              .config = config,
                              .no_auth = daemon->no_auth};
    AUTO(text) char *node_name = name_node(daemon);
    struct runtime_options runtime = {.loop = loop,
                                      .store = daemon->store,
                                      .catalog = daemon->catalog,
                                      .pool = daemon->pool,
                                      .webhooks = daemon->webhooks,
                                      .public_url = config->public_url ? config->public_url : daemon->url,
                                      .max_active_runs = (size_t)config->limits.max_active_runs,
                                      .node_name = node_name,
                                      .lease_timeout = config->lease_timeout};
    if (!(daemon->api = api_new(&api, err)) || !start_server(daemon, err) ||
        !(daemon->runtime = runtime_start(&runtime, err)))
        return false;
    if (store_membership(daemon->store))
        http_client_guard(daemon->client, holds_lease, store_membership(daemon->store));
    api_attach(daemon->api, daemon->runtime, daemon->server);
    return true;
}

static void daemon_cleanup(struct daemon *daemon)
{
    server_free(daemon->server);
    if (daemon->socket >= 0)
        close(daemon->socket);
    if (daemon->webhooks)
        webhooks_stop(daemon->webhooks);
    if (daemon->client)
        http_client_guard(daemon->client, NULL, NULL);
    if (daemon->store)
        store_close(daemon->store);
    if (daemon->workers)
        workers_stop(daemon->workers);
    if (daemon->runtime)
        runtime_free(daemon->runtime);
    api_free(daemon->api);
    if (daemon->webhooks)
        webhooks_free(daemon->webhooks);
    if (daemon->catalog)
        catalog_close(daemon->catalog);
    if (daemon->pool)
        pool_free(daemon->pool);
    if (daemon->client)
        http_client_free(daemon->client);
    if (daemon->loop) {
        // libev's signal handlers would outlive the loop that they point to.
        (void)signal(SIGHUP, SIG_IGN);
        (void)signal(SIGTERM, SIG_IGN);
        ev_signal_stop(daemon->loop, &daemon->interrupt);
        ev_loop_destroy(daemon->loop);
    }
    if (daemon->config != daemon->first)
        config_free(daemon->config);
    config_free(daemon->first);
    free(daemon->url);
}

static enum exit_status serve(const struct cli_arguments *arguments)
{
    AUTO(json) json_t *folders = json_array();
    VECTOR_EACH(given, &arguments->options)
        if (text_equal(given->name, "patterns"))
            json_array_append_new(folders, json_string_nocheck(given->value));
    AUTO(error) struct error err = {0};
    AUTO(daemon)
    struct daemon daemon = {
        .source = {.path = cli_value(arguments, "config"),
                   .listen = cli_value(arguments, "listen"),
                   .database = cli_value(arguments, "database"),
                   .patterns = json_array_size(folders) ? folders : NULL},
        .no_auth = cli_value(arguments, "no-auth"),
        .descriptors = raise_descriptor_limit(),
        .socket = -1,
        .loop = memory_check(ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV)),
    };
    watch_process(&daemon);
    if (!(daemon.config = daemon.first = config_load(&daemon.source, &err))) {
        cli_print_problems(stderr, daemon.source.path, &err);
        return EXIT_FAILED;
    }
    if (!start_parts(&daemon, &err))
        return cli_fail("%s", err.message);

    log_message(LOG_INFO, "convene " CONVENE_VERSION " is listening on %s%s", daemon.url,
                daemon.no_auth ? ", with no authentication" : "");
    sd_notifyf(false, "READY=1\nSTATUS=Listening on %s", daemon.url);
    ev_run(daemon.loop, 0);
    return EXIT_DONE;
}

static const struct cli_option options[] = {
    {"config", "FILE", "the config file; without one, every key has its default"},
    {"listen", "HOST:PORT", "the address to listen on (default 127.0.0.1:7420)"},
    {"database", "FILE|URL", "a SQLite file (default convene.db), or postgresql://… for several nodes"},
    {"patterns", "FOLDER", "a folder of patterns (default patterns); may be repeated"},
    {"no-auth", NULL, "take requests without a token; on a loopback address only"},
    {0},
};

const struct cli_command serve_command = {
    .name = "serve",
    .summary = "Run the daemon",
    .options = options,
    .run = serve,
};
