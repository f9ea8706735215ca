// Keeps libcurl's handles and drives them from the event loop.
#include "net/client_slots.h"

#include <unistd.h>

// Each shard reads the CA bundle, so those for HTTPS are larger: as large as the usual limit on the streams
// of an HTTP/2 connection. Past it, libcurl opens a connection for every transfer of a burst.
enum { PLAIN_SHARD_SLOTS = 64, SECURE_SHARD_SLOTS = 100 };
enum { SHARD_DESCRIPTORS = 2, IDLE_SECONDS = 90, SWEEP_SECONDS = 30 };

// Endpoints that may share connections.
struct site {
    struct slots *slots;
    struct http_endpoint *endpoint; // any one of them
    struct list ready;              // the shards that have an idle slot
    struct shard *growing;          // the shard that new slots join, or NULL
    size_t shards;
};

struct shard {
    struct site *site;
    CURLM *multi;
    ev_timer timer;
    struct list idle;
    size_t size;
    size_t users; // its busy slots, and one more while it is being driven
    ev_tstamp idle_since;
    struct link ready_link, idle_link;
};

struct watch {
    ev_io io;
    struct shard *shard; // NULL: libcurl has no interest at the moment
    bool connection;     // we are told when it closes, which we aren't for the resolver's descriptors
};

static struct watch *watch_of(struct slots *slots, int descriptor)
{
    size_t index = (size_t)descriptor;
    if (index >= slots->watch_count) {
        size_t count = 2 * index + 1;
        slots->watches = memory_resize(slots->watches, count, sizeof *slots->watches);
        while (slots->watch_count < count)
            slots->watches[slots->watch_count++] = NULL;
    }
    if (!slots->watches[index])
        slots->watches[index] = memory_zeroed(1, sizeof(struct watch));
    return slots->watches[index];
}

static void shard_use(struct shard *shard)
{
    struct slots *slots = shard->site->slots;
    if (!shard->users++)
        list_remove(&slots->idle_shards, &shard->idle_link);
}

static void shard_leave(struct shard *shard)
{
    struct slots *slots = shard->site->slots;
    if (--shard->users)
        return;
    shard->idle_since = ev_now(slots->loop);
    list_append(&slots->idle_shards, &shard->idle_link);
}

static void shard_drive(struct shard *shard, curl_socket_t descriptor, int events)
{
    struct slots *slots = shard->site->slots;
    int left = 0;
    shard_use(shard);
    curl_multi_socket_action(shard->multi, descriptor, events, &left);
    for (CURLMsg *message = NULL; (message = curl_multi_info_read(shard->multi, &left));) {
        char *slot = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &slot);
        slots->ended((struct slot *)(void *)slot, message->data.result);
    }
    shard_leave(shard);
    slots->freed(slots);
}

static void on_ready(struct ev_loop *loop, ev_io *io, int events)
{
    struct watch *watch = CONTAINER_OF(io, struct watch, io);
    int ready = (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0);
    if (watch->shard)
        shard_drive(watch->shard, io->fd, ready);
    else
        ev_io_stop(loop, io);
}

// An idle connection stays watched for reading, since its next transfer will want just that. This saves a
// system call for each transfer.
static int on_interest(UNUSED CURL *easy, curl_socket_t descriptor, int what, void *context, UNUSED void *own)
{
    struct shard *shard = context;
    struct slots *slots = shard->site->slots;
    struct watch *watch = watch_of(slots, descriptor);
    bool wanted = what != CURL_POLL_REMOVE;
    int events = (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0);
    int watched = ev_is_active(&watch->io) ? watch->io.events & (EV_READ | EV_WRITE) : 0;
    watch->shard = wanted ? shard : NULL;
    if (watch->connection && watched == (wanted ? events : EV_READ))
        return 0;
    ev_io_stop(slots->loop, &watch->io);
    if (events) {
        ev_io_init(&watch->io, on_ready, descriptor, events);
        ev_io_start(slots->loop, &watch->io);
    }
    return 0;
}

static curl_socket_t on_open(void *context, UNUSED curlsocktype purpose, struct curl_sockaddr *address)
{
    struct slot *slot = context;
    struct site *site = slot->shard->site;
    if (site->endpoint->route.guarded && address_is_link_local(&address->addr)) {
        slot->refused = true;
        return CURL_SOCKET_BAD;
    }
    int descriptor = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (descriptor >= 0)
        watch_of(site->slots, descriptor)->connection = true;
    return descriptor;
}

static int on_close(void *context, curl_socket_t descriptor)
{
    struct slots *slots = context;
    struct watch *watch = watch_of(slots, descriptor);
    ev_io_stop(slots->loop, &watch->io);
    watch->connection = false;
    return close(descriptor);
}

static void on_due(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    shard_drive(CONTAINER_OF(timer, struct shard, timer), CURL_SOCKET_TIMEOUT, 0);
}

static int on_timeout_change(UNUSED CURLM *multi, long milliseconds, void *context)
{
    struct shard *shard = context;
    struct ev_loop *loop = shard->site->slots->loop;
    if (milliseconds == 0) {
        ev_feed_event(loop, &shard->timer, EV_TIMER);
        return 0;
    }
    ev_timer_stop(loop, &shard->timer);
    if (milliseconds > 0) {
        ev_timer_set(&shard->timer, (double)milliseconds / 1000, 0);
        ev_timer_start(loop, &shard->timer);
    }
    return 0;
}

static size_t shard_capacity(const struct site *site)
{
    return site->endpoint->secure ? SECURE_SHARD_SLOTS : PLAIN_SHARD_SLOTS;
}

static struct shard *shard_new(struct site *site)
{
    struct shard *shard = NEW(struct shard, .site = site, .multi = memory_check(curl_multi_init()));
    ev_init(&shard->timer, on_due);
    // It runs last, so that one round starts all the transfers of this turn of the loop.
    ev_set_priority(&shard->timer, EV_MINPRI);
    curl_multi_setopt(shard->multi, CURLMOPT_SOCKETFUNCTION, on_interest);
    curl_multi_setopt(shard->multi, CURLMOPT_SOCKETDATA, shard);
    curl_multi_setopt(shard->multi, CURLMOPT_TIMERFUNCTION, on_timeout_change);
    curl_multi_setopt(shard->multi, CURLMOPT_TIMERDATA, shard);
    curl_multi_setopt(shard->multi, CURLMOPT_MAXCONNECTS, (long)shard_capacity(site));
    site->shards++;
    site->slots->descriptors += SHARD_DESCRIPTORS;
    return shard;
}

// For an idle shard. Its site goes with the last one.
static void shard_free(struct shard *shard)
{
    struct site *site = shard->site;
    struct slots *slots = site->slots;
    shard_use(shard);
    LIST_EACH(slot, &shard->idle, struct slot, link) {
        curl_easy_cleanup(slot->easy);
        free(slot);
    }
    curl_multi_cleanup(shard->multi);
    ev_timer_stop(slots->loop, &shard->timer);
    slots->descriptors -= shard->size + SHARD_DESCRIPTORS;
    list_remove(&site->ready, &shard->ready_link);
    if (site->growing == shard)
        site->growing = NULL;
    free(shard);
    if (--site->shards)
        return;
    map_put(&slots->sites, site->endpoint->key, NULL);
    http_endpoint_release(site->endpoint);
    free(site);
}

static void set_security(CURL *easy, const struct http_route *route)
{
    // libcurl keeps the parsed CA bundle only if there is no CA folder.
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, 1L);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    if (route->ca)
        curl_easy_setopt(easy, CURLOPT_CAINFO, route->ca);
    curl_easy_setopt(easy, CURLOPT_SSLCERT, route->cert);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, route->key);
    // Without a password, OpenSSL would ask at the terminal for that of an encrypted key.
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, "");
}

static struct slot *slot_new(struct site *site)
{
    struct slots *slots = site->slots;
    const struct http_endpoint *endpoint = site->endpoint;
    struct shard *shard = site->growing ?: shard_new(site);
    shard_use(shard);
    site->growing = ++shard->size < shard_capacity(site) ? shard : NULL;
    slots->descriptors++;

    CURL *easy = memory_check(curl_easy_init());
    struct slot *slot = NEW(struct slot, .easy = easy, .shard = shard);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, slot);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, slot->error);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    // Otherwise ending a transfer waits for its name look-up, and the whole loop with it.
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    // Empty texts, because for NULL libcurl reads the environment.
    curl_easy_setopt(easy, CURLOPT_PROXY, slots->proxy && !endpoint->route.direct ? slots->proxy : "");
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_open);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, slot);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, on_close);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, slots);
    if (endpoint->secure)
        set_security(easy, &endpoint->route);
    return slot;
}

static struct slot *slot_reuse(struct site *site)
{
    struct shard *shard = LIST_ITEM(site->ready.last, struct shard, ready_link);
    struct slot *slot = LIST_ITEM(shard->idle.last, struct slot, link);
    list_remove(&shard->idle, &slot->link);
    if (!shard->idle.count)
        list_remove(&site->ready, &shard->ready_link);
    shard_use(shard);
    return slot;
}

struct slot *slots_take(struct slots *slots, struct http_endpoint *endpoint)
{
    struct site *site = map_get(&slots->sites, endpoint->key);
    if (site && site->ready.count)
        return slot_reuse(site);

    // The site has no idle slot, so the shards that are closed here are those of others.
    size_t needed = 1 + (site && site->growing ? 0 : SHARD_DESCRIPTORS);
    while (slots->descriptors && slots->descriptors + needed > slots->max_descriptors) {
        if (!slots->idle_shards.count)
            return NULL;
        shard_free(LIST_HEAD_ITEM(&slots->idle_shards, struct shard, idle_link));
    }
    if (!site) {
        site = NEW(struct site, .slots = slots, .endpoint = http_endpoint_hold(endpoint));
        map_put(&slots->sites, endpoint->key, site);
    }
    return slot_new(site);
}

void slot_run(struct slot *slot)
{
    slot->refused = false;
    if (curl_multi_add_handle(slot->shard->multi, slot->easy) != CURLM_OK)
        abort(); // only for want of memory
}

void slot_give_back(struct slot *slot)
{
    struct shard *shard = slot->shard;
    curl_multi_remove_handle(shard->multi, slot->easy);
    if (!shard->idle.count)
        list_append(&shard->site->ready, &shard->ready_link);
    list_append(&shard->idle, &slot->link);
    shard_leave(shard);
}

static void on_sweep(struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct slots *slots = CONTAINER_OF(timer, struct slots, sweep);
    LIST_EACH(shard, &slots->idle_shards, struct shard, idle_link) {
        if (ev_now(loop) - shard->idle_since > IDLE_SECONDS)
            shard_free(shard);
    }
}

void slots_start(struct slots *slots)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        abort();
    ev_timer_init(&slots->sweep, on_sweep, SWEEP_SECONDS, SWEEP_SECONDS);
    ev_timer_start(slots->loop, &slots->sweep);
}

void slots_stop(struct slots *slots)
{
    ev_timer_stop(slots->loop, &slots->sweep);
    LIST_EACH(shard, &slots->idle_shards, struct shard, idle_link)
        shard_free(shard);
    for (size_t i = 0; i < slots->watch_count; i++) {
        if (slots->watches[i])
            ev_io_stop(slots->loop, &slots->watches[i]->io);
        free(slots->watches[i]);
    }
    free((void *)slots->watches);
    map_cleanup(&slots->sites);
    free(slots->proxy);
    curl_global_cleanup();
}
