// Delivers signed webhooks at least once, from an outbox in the store.
//
// A record holds the receiver's name, a NUL and the body; its number is when it was made. It is written once
// and deleted once: the wait before a retry follows from its age, and a restart tries everything at once.
#include "runtime/webhooks.h"

#include "base/list.h"
#include "base/map.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "store/nodes.h"
#include "json/print.h"

#include <inttypes.h>
#include <sodium.h>

#define REPLY_TIMEOUT (15 * SECOND)
#define SHORTEST_WAIT (2 * SECOND)
#define LONGEST_WAIT HOUR
#define GIVE_UP_AFTER DAY

enum { ATTEMPTS_PER_RECEIVER = 32 };

struct webhooks {
    struct ev_loop *loop;
    struct store *store;
    struct http_client *client;
    struct webhook_targets *targets;
    struct map receivers; // by name
    bool stopped;
};

// Each has its own queue, so that a dead one holds up no other.
struct receiver {
    struct webhooks *webhooks;
    char *name;
    struct list ready, resting; // deliveries
    struct list attempts;
    bool failing;
};

struct delivery {
    struct link link;
    struct receiver *receiver;
    ev_timer rest;
    int64_t made_at;
    bool retried;
    bool settled; // only its record is left to delete
    char id[];
};

struct attempt {
    struct link link;
    struct delivery *delivery;
    struct buffer stored; // its record's value, while that is being read
    struct http_exchange *exchange;
};

static void send_ready(struct receiver *receiver);
static void settle(struct delivery *delivery);

static void on_rested(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct delivery *delivery = CONTAINER_OF(timer, struct delivery, rest);
    struct receiver *receiver = delivery->receiver;
    list_remove(&receiver->resting, &delivery->link);
    if (delivery->settled) {
        settle(delivery);
        return;
    }
    list_append(&receiver->ready, &delivery->link);
    send_ready(receiver);
}

// The waits grow by half each time. They are spread out, so that a receiver that comes back isn't swamped.
static void rest(struct delivery *delivery)
{
    struct webhooks *webhooks = delivery->receiver->webhooks;
    int64_t wait = delivery->retried ? (clock_now() - delivery->made_at) / 2 : 0;
    wait = MIN(MAX(wait, SHORTEST_WAIT), LONGEST_WAIT);
    wait -= randombytes_uniform((uint32_t)wait / 4);
    delivery->retried = true;
    list_append(&delivery->receiver->resting, &delivery->link);
    ev_timer_init(&delivery->rest, on_rested, (double)wait / SECOND, 0);
    if (!webhooks->stopped)
        ev_timer_start(webhooks->loop, &delivery->rest);
}

static void on_deleted(void *context, const struct error *err, UNUSED enum store_outcome outcome,
                       UNUSED const struct record_change *existing)
{
    if (err)
        rest(context);
    else
        free(context);
}

static void settle(struct delivery *delivery)
{
    delivery->settled = true;
    struct record_change record = {
        .action = RECORD_DELETE, .kind = RECORD_WEBHOOK, .key = text_copy(delivery->id)};
    store_commit_record(delivery->receiver->webhooks->store, &record, on_deleted, delivery);
}

static struct delivery *end_attempt(struct attempt *attempt)
{
    struct delivery *delivery = attempt->delivery;
    list_remove(&delivery->receiver->attempts, &attempt->link);
    buffer_cleanup(&attempt->stored);
    free(attempt);
    return delivery;
}

static void fail(struct delivery *delivery, const char *why)
{
    struct receiver *receiver = delivery->receiver;
    if (clock_now() - delivery->made_at >= GIVE_UP_AFTER) {
        log_message(LOG_ERR, "webhook %s: giving up on %s after a day: %s", receiver->name, delivery->id,
                    why);
        settle(delivery);
        return;
    }
    if (!receiver->failing)
        log_message(LOG_WARNING, "webhook %s: %s; each delivery is retried for a day", receiver->name, why);
    receiver->failing = true;
    rest(delivery);
}

static void on_reply(void *context, const struct http_reply *reply)
{
    struct delivery *delivery = end_attempt(context);
    struct receiver *receiver = delivery->receiver;
    if (reply->status / 100 == 2) {
        if (receiver->failing)
            log_message(LOG_INFO, "webhook %s: deliveries are accepted again", receiver->name);
        receiver->failing = false;
        settle(delivery);
    } else {
        AUTO(text) char *status = text_format("it answered HTTP %ld", reply->status);
        fail(delivery, reply->status ? status : reply->error);
    }
    send_ready(receiver);
}

static void post(struct attempt *attempt, const struct buffer *value)
{
    const struct delivery *delivery = attempt->delivery;
    const struct receiver *receiver = delivery->receiver;
    const struct webhook_target *target = webhook_target_find(receiver->webhooks->targets, receiver->name);
    if (!target) {
        fail(end_attempt(attempt), "it is no longer in the config");
        return;
    }
    size_t start = MIN(strlen(receiver->name) + 1, value->size);
    const char *body = value->data + start;
    size_t size = value->size - start;
    int64_t seconds = clock_now() / SECOND;
    AUTO(text) char *signature = webhook_signature(target, delivery->id, seconds, body, size);
    AUTO(text) char *id_line = text_format("webhook-id: %s", delivery->id);
    AUTO(text) char *time_line = text_format("webhook-timestamp: %" PRId64, seconds);
    AUTO(text) char *signature_line = text_format("webhook-signature: %s", signature);
    const char *headers[] = {id_line, time_line, signature_line, NULL};
    attempt->exchange = http_post(receiver->webhooks->client, target->url, headers, body, size, REPLY_TIMEOUT,
                                  on_reply, attempt);
    buffer_cleanup(&attempt->stored);
}

static bool keep_value(void *context, const struct stored_record *record)
{
    buffer_add(context, record->value, record->size);
    return true;
}

static void read_value(void *context, struct reader *reader)
{
    struct attempt *attempt = context;
    reader_record(reader, RECORD_WEBHOOK, attempt->delivery->id, keep_value, &attempt->stored);
}

static void on_value_read(void *context, const struct error *err)
{
    struct attempt *attempt = context;
    struct receiver *receiver = attempt->delivery->receiver;
    if (err || receiver->webhooks->stopped)
        rest(end_attempt(attempt));
    else if (!attempt->stored.size) // it was erased with its run
        free(end_attempt(attempt));
    else
        post(attempt, &attempt->stored);
    send_ready(receiver);
}

static bool has_room(const struct receiver *receiver)
{
    return receiver->attempts.count < ATTEMPTS_PER_RECEIVER && !receiver->webhooks->stopped;
}

static struct attempt *begin_attempt(struct delivery *delivery)
{
    struct attempt *attempt = NEW(struct attempt, .delivery = delivery);
    list_remove(&delivery->receiver->ready, &delivery->link);
    list_append(&delivery->receiver->attempts, &attempt->link);
    return attempt;
}

static void send_ready(struct receiver *receiver)
{
    while (receiver->ready.count && has_room(receiver))
        store_read(receiver->webhooks->store, read_value, on_value_read,
                   begin_attempt(LIST_HEAD_ITEM(&receiver->ready, struct delivery, link)));
}

static struct delivery *enqueue(struct webhooks *webhooks, const struct stored_record *record)
{
    AUTO(text) char *name = text_copy_sized(record->value, strnlen(record->value, record->size));
    struct receiver *receiver = map_get(&webhooks->receivers, name);
    if (!receiver) {
        receiver = NEW(struct receiver, .webhooks = webhooks, .name = text_copy(name));
        map_put(&webhooks->receivers, name, receiver);
    }
    size_t id_size = strlen(record->key) + 1;
    struct delivery *delivery = memory_zeroed(1, sizeof *delivery + id_size);
    delivery->receiver = receiver;
    delivery->made_at = record->number;
    memcpy(delivery->id, record->key, id_size);
    list_append(&receiver->ready, &delivery->link);
    return delivery;
}

void webhooks_deliver(struct webhooks *webhooks, const struct record_change *record)
{
    struct stored_record stored = {record->key, record->run, record->number, record->value.data,
                                   record->value.size};
    struct delivery *delivery = enqueue(webhooks, &stored);
    if (has_room(delivery->receiver))
        post(begin_attempt(delivery), &record->value);
}

struct record_change webhook_record(const char *name, const char *id, const char *type, int64_t run,
                                    int64_t now, const struct buffer *run_json)
{
    struct buffer value = {0};
    buffer_add(&value, name, strlen(name) + 1);
    buffer_add_char(&value, '{');
    json_print_text(json_member(&value, "type"), type);
    json_print_timestamp(json_member(&value, "timestamp"), now);
    buffer_add(json_member(&value, "data"), run_json->data, run_json->size);
    buffer_add_char(&value, '}');
    return (struct record_change){RECORD_PUT, RECORD_WEBHOOK, text_copy(id), run, now, value};
}

static bool enqueue_stored(void *context, const struct stored_record *record)
{
    enqueue(context, record);
    return true;
}

static void read_outbox(void *context, struct reader *reader)
{
    reader_records(reader, RECORD_WEBHOOK, 0, enqueue_stored, context);
}

static void on_taken_over(void *context, const struct stored_record *record)
{
    send_ready(enqueue(context, record)->receiver);
}

// On a shared database, the stored deliveries come one by one, to one node each.
struct webhooks *webhooks_start(struct ev_loop *loop, struct store *store, struct http_client *client,
                                struct webhook_targets *targets, struct error *err)
{
    struct webhooks *webhooks =
        NEW(struct webhooks, .loop = loop, .store = store, .client = client, .targets = targets);
    store_follow(store, RECORD_WEBHOOK, on_taken_over, webhooks);
    if (!store_node(store).shared && !store_read_now(store, read_outbox, webhooks, err)) {
        webhooks_free(webhooks);
        return NULL;
    }
    MAP_EACH(entry, &webhooks->receivers)
        send_ready(entry->value);
    return webhooks;
}

void webhooks_configure(struct webhooks *webhooks, struct webhook_targets *targets)
{
    webhook_targets_free(webhooks->targets);
    webhooks->targets = targets;
}

bool webhooks_has(const struct webhooks *webhooks, const char *name)
{
    return webhook_target_find(webhooks->targets, name);
}

static void drop_waiting(struct receiver *receiver)
{
    LIST_EACH(delivery, &receiver->ready, struct delivery, link)
        free(delivery);
    LIST_EACH(delivery, &receiver->resting, struct delivery, link) {
        ev_timer_stop(receiver->webhooks->loop, &delivery->rest);
        free(delivery);
    }
    receiver->ready = receiver->resting = (struct list){0};
}

void webhooks_forget(struct webhooks *webhooks)
{
    MAP_EACH(entry, &webhooks->receivers) {
        struct receiver *receiver = entry->value;
        drop_waiting(receiver);
        // The others end when their read does.
        LIST_EACH(attempt, &receiver->attempts, struct attempt, link) {
            if (attempt->exchange) {
                http_cancel(attempt->exchange);
                free(end_attempt(attempt));
            }
        }
    }
}

void webhooks_stop(struct webhooks *webhooks)
{
    if (!webhooks)
        return;
    webhooks->stopped = true;
    webhooks_forget(webhooks);
}

void webhooks_free(struct webhooks *webhooks)
{
    if (!webhooks)
        return;
    MAP_EACH(entry, &webhooks->receivers) {
        struct receiver *receiver = entry->value;
        drop_waiting(receiver);
        free(receiver->name);
    }
    map_free_values(&webhooks->receivers);
    webhook_targets_free(webhooks->targets);
    free(webhooks);
}
