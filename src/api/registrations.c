// The agents that were given through the API.
#include "api/registrations.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "json/parse.h"
#include "json/print.h"

struct registration {
    struct api *api;
    char *id;
    bool present;   // in the pool
    size_t changes; // on their way to the store
    int64_t expires_at, ttl;
    int64_t spared_until; // for one that had no way to renew
    bool shut_out;        // nothing could be written when its time last ran out
    ev_timer expiry;
};

struct change {
    struct registration *registration;
    struct agent *agent;
    int64_t expires_at;
    registration_done *done;
    void *context;
};

static void registration_free(struct registration *registration)
{
    ev_timer_stop(registration->api->options.loop, &registration->expiry);
    free(registration->id);
    free(registration);
}

static void remove_from_pool(struct registration *registration)
{
    ev_timer_stop(registration->api->options.loop, &registration->expiry);
    if (registration->present)
        pool_remove(registration->api->options.pool, registration->id);
    registration->present = false;
}

static void on_committed(void *context, const struct error *err, enum store_outcome outcome,
                         const struct record_change *existing);

static void schedule_expiry(struct registration *registration)
{
    struct ev_loop *loop = registration->api->options.loop;
    ev_timer_stop(loop, &registration->expiry);
    if (registration->expires_at == NEVER)
        return;
    int64_t at = MAX(registration->expires_at, registration->spared_until);
    ev_timer_set(&registration->expiry, (double)(at - clock_now()) / 1000, 0);
    ev_timer_start(loop, &registration->expiry);
}

// Dropping it would fail the very runs that have waited for the daemon or the database to come back.
static void spare(struct registration *registration)
{
    registration->spared_until = clock_now() + registration->ttl;
    schedule_expiry(registration);
}

static void on_expiry(UNUSED struct ev_loop *loop, ev_timer *expiry, UNUSED int events)
{
    struct registration *registration = CONTAINER_OF(expiry, struct registration, expiry);
    // A renewal that is being committed came in time, and a deletion after it would undo it.
    if (registration->changes)
        return;
    bool was_shut_out = registration->shut_out;
    registration->shut_out = !runtime_check_writable(registration->api->runtime, NULL);
    if (was_shut_out || registration->shut_out) {
        spare(registration);
        return;
    }
    log_message(LOG_INFO, "dropped the agent %s, which did not renew its ttl", registration->id);
    remove_from_pool(registration);
    // Another node may have just renewed it.
    struct record_change record = {RECORD_EXPIRE, RECORD_AGENT, text_copy(registration->id),
                                   .number = registration->expires_at};
    registration->changes++;
    store_commit_record(registration->api->options.store, &record, on_committed,
                        NEW(struct change, .registration = registration));
}

static struct registration *registration_of(struct api *api, const char *id)
{
    struct registration *registration = map_get(&api->registrations, id);
    if (!registration) {
        registration = NEW(struct registration, .api = api, .id = text_copy(id), .expires_at = NEVER);
        ev_init(&registration->expiry, on_expiry);
        map_put(&api->registrations, id, registration);
    }
    return registration;
}

static void add_to_pool(struct registration *registration, struct agent *agent, int64_t expires_at)
{
    pool_put(registration->api->options.pool, agent);
    registration->present = true;
    registration->expires_at = expires_at;
    registration->ttl = agent_ttl(agent);
    registration->spared_until = 0;
    registration->shut_out = false;
}

static void on_committed(void *context, const struct error *err, UNUSED enum store_outcome outcome,
                         UNUSED const struct record_change *existing)
{
    AUTO(memory) struct change *change = context;
    struct registration *registration = change->registration;
    bool existed = registration->present;
    if (!err && change->agent)
        add_to_pool(registration, change->agent, change->expires_at);
    else if (!err)
        remove_from_pool(registration);
    if (change->agent)
        agent_release(change->agent);

    registration->changes--;
    if (registration->present)
        schedule_expiry(registration);
    else if (!registration->changes)
        registration_free(map_put(&registration->api->registrations, registration->id, NULL));
    if (change->done)
        change->done(change->context, err, existed);
}

void registrations_change(struct api *api, const char *id, struct agent *agent, const json_t *settings,
                          registration_done *done, void *context)
{
    struct change *change = NEW(
        struct change, .registration = registration_of(api, id), .agent = agent, .done = done,
        .context = context, .expires_at = agent && agent_ttl(agent) ? clock_now() + agent_ttl(agent) : NEVER);
    struct record_change record = {.action = agent ? RECORD_PUT : RECORD_DELETE,
                                   .kind = RECORD_AGENT,
                                   .key = text_copy(id),
                                   .number = change->expires_at};
    if (agent)
        json_print(&record.value, settings);
    change->registration->changes++;
    store_commit_record(api->options.store, &record, on_committed, change);
}

static bool restore_one(void *context, const struct stored_record *record)
{
    struct api *api = context;
    AUTO(error) struct error err = {0};
    AUTO(json) json_t *settings = json_parse(record->value, record->size, SIZE_MAX, &err);
    struct agent *agent = settings ? agent_read(&(struct node){.value = settings, .err = &err}, NULL) : NULL;
    if (!agent) {
        error_summarize(&err, ERR_INVALID_AGENT, "cannot be read");
        log_message(LOG_ERR, "the stored agent %s %s", record->key, err.message);
        return true;
    }
    struct registration *registration = registration_of(api, record->key);
    add_to_pool(registration, agent, record->number);
    schedule_expiry(registration);
    agent_release(agent);
    return true;
}

static void restore_all(void *context, struct reader *reader)
{
    reader_records(reader, RECORD_AGENT, 0, restore_one, context);
}

static void on_notice(void *context, const struct stored_record *record)
{
    struct api *api = context;
    struct registration *registration = map_get(&api->registrations, record->key);
    if (record->value) {
        restore_one(api, record);
    } else if (registration) {
        remove_from_pool(registration);
        if (!registration->changes)
            registration_free(map_put(&api->registrations, record->key, NULL));
    }
}

bool registrations_restore(struct api *api, struct error *err)
{
    store_follow(api->options.store, RECORD_AGENT, on_notice, api);
    bool restored = store_read_now(api->options.store, restore_all, api, err);
    MAP_EACH(entry, &api->registrations)
        spare(entry->value);
    return restored;
}

void registrations_cleanup(struct api *api)
{
    MAP_EACH(entry, &api->registrations)
        registration_free(entry->value);
    map_cleanup(&api->registrations);
}
