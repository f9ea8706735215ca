// Delivers signed webhooks at least once, from an outbox in the store. It runs on the event loop.
#pragma once

#include "config/webhook_targets.h"
#include "net/client.h"
#include "store/store.h"

struct webhooks;

// Takes the targets, and goes on with the deliveries that are stored.
struct webhooks *webhooks_start(struct ev_loop *loop, struct store *store, struct http_client *client,
                                struct webhook_targets *targets, struct error *err);
void webhooks_configure(struct webhooks *webhooks, struct webhook_targets *targets);
// Drops the deliveries under way, which stay in the store: they are no longer this node's.
void webhooks_forget(struct webhooks *webhooks);
// Stopping ends its use of the store and the client; it is freed after the store has closed.
void webhooks_stop(struct webhooks *webhooks);
void webhooks_free(struct webhooks *webhooks);

bool webhooks_has(const struct webhooks *webhooks, const char *name);

// The record that puts a delivery in the outbox, to be committed with its cause. `id` is its `webhook-id`,
// and `run_json` the run as the API shows it.
struct record_change webhook_record(const char *name, const char *id, const char *type, int64_t run,
                                    int64_t now, const struct buffer *run_json);
// Starts the delivery of such a record, once it is durable.
void webhooks_deliver(struct webhooks *webhooks, const struct record_change *record);
