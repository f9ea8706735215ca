// The agents that the daemon knows, from its config and from the API.
#include "agents/call.h"
#include "os/clock.h"

static struct peer *current(const struct lane *lane)
{
    return lane ? lane->from_config ?: lane->from_api : NULL;
}

// `name` is an id, or a replica's `id#N`.
static struct peer *find_peer(const struct pool *pool, const char *name)
{
    return current(map_get_bytes(&pool->lanes, name, strcspn(name, "#")));
}

void pool_refresh_call(struct call *call)
{
    struct peer *latest = current(call->peer->lane);
    const struct protocol *protocol = call->talk.agent->protocol;
    if (!latest || latest == call->peer || latest->agent->protocol != protocol || protocol->greeting.write)
        return;
    peer_release(call->peer);
    call->peer = peer_hold(latest);
    call->talk.agent = latest->agent;
}

void pool_publish(struct lane *lane)
{
    const struct peer *peer = current(lane);
    if (!peer) {
        roster_remove(&lane->pool->roster, lane->id);
        return;
    }
    AUTO(json) json_t *none = json_array();
    struct profile profile = peer->agent->profile;
    profile.capabilities = peer->capabilities ?: none;
    roster_put(&lane->pool->roster, lane->id, &profile);
    lane->max_concurrency = peer->agent->max_concurrency;
    lane->requests_per_minute = peer->agent->requests_per_minute;
    lane_review(lane);
}

// A NULL agent empties the place, which may free the lane.
static void place(struct lane *lane, bool from_config, struct agent *agent)
{
    struct peer **slot = from_config ? &lane->from_config : &lane->from_api;
    struct peer *before = *slot;
    if (before && agent && agent_same(before->agent, agent))
        return;
    *slot = agent ? peer_new(lane, agent, from_config) : NULL;
    // It stays available while its capabilities are fetched anew.
    if (*slot && before && !(*slot)->capabilities)
        json_assign(&(*slot)->capabilities, before->capabilities);
    pool_publish(lane);
    peer_retire(before);
}

static struct lane *lane_for(struct pool *pool, const struct agent *agent)
{
    return map_get(&pool->lanes, agent->id) ?: lane_new(pool, agent->id);
}

// Empties that place in all lanes but the ones to keep.
static void clear(struct pool *pool, bool from_config, const struct map *keep)
{
    VECTOR(struct lane *) lanes = {0};
    MAP_EACH(entry, &pool->lanes) {
        if (!map_get(keep, map_key(entry)))
            VECTOR_PUSH(&lanes, entry->value);
    }
    VECTOR_EACH(lane, &lanes)
        place(*lane, from_config, NULL);
    VECTOR_FREE(&lanes);
}

void pool_configure(struct pool *pool, struct agent *const *agents, size_t count)
{
    AUTO(map) struct map configured = {0};
    for (size_t i = 0; i < count; i++) {
        place(lane_for(pool, agents[i]), true, agents[i]);
        map_put(&configured, agents[i]->id, agents[i]);
    }
    clear(pool, true, &configured);
}

void pool_put(struct pool *pool, struct agent *agent)
{
    place(lane_for(pool, agent), false, agent);
}

void pool_remove(struct pool *pool, const char *id)
{
    struct lane *lane = map_get(&pool->lanes, id);
    if (lane)
        place(lane, false, NULL);
}

enum agent_source pool_source(const struct pool *pool, const char *id)
{
    const struct lane *lane = map_get(&pool->lanes, id);
    if (!current(lane))
        return AGENT_ABSENT;
    return lane->from_config ? AGENT_FROM_CONFIG : AGENT_FROM_API;
}

json_t *pool_describe(const struct pool *pool, const char *id)
{
    const struct peer *peer = current(map_get(&pool->lanes, id));
    if (!peer)
        return NULL;
    const struct member *member = roster_find(&pool->roster, id);
    json_t *view = memory_check(json_copy(peer->agent->shown));
    json_object_set(view, "capabilities", member->profile.capabilities);
    json_object_set_new(view, "source", json_string(peer->lane->from_config ? "config" : "api"));
    json_object_set_new(view, "healthy", json_boolean(member_healthy(member) && peer->capabilities));
    json_object_set_new(view, "inFlight", json_integer(member->in_flight));
    json_object_set_new(view, "stats",
                        json_pack("{sI sI sI}", "calls", (json_int_t)member->calls, "failures",
                                  (json_int_t)member->failures, "meanLatencyMs",
                                  (json_int_t)(member->duration_ms / MAX(member->calls, 1))));
    return view;
}

struct call *pool_call(struct pool *pool, struct task *task, const struct callback_address *callback,
                       const struct call_handlers *handlers, void *context)
{
    struct call *call = call_new(pool, find_peer(pool, task->agent), CALL_TASK, callback);
    call->handlers = handlers;
    call->context = context;
    call_begin(call, task);
    return call;
}

void pool_read_answer(const struct pool *pool, const char *agent, const char *callback_token, json_t *body,
                      struct answer *answer)
{
    const struct peer *peer = find_peer(pool, agent);
    struct talk talk = {.agent = peer ? peer->agent : NULL, .callback_token = callback_token};
    native_read_answer(&talk, body);
    talk_redact(&talk);
    *answer = talk.answer;
}

json_t *pool_redact(const struct pool *pool, const char *agent, const char *callback_token, json_t *value)
{
    const struct peer *peer = find_peer(pool, agent);
    struct secrets secrets = agent_secrets(peer ? peer->agent : NULL, callback_token);
    return redact_json(&secrets, value);
}

struct roster *pool_roster(struct pool *pool)
{
    return &pool->roster;
}

bool pool_ready(const struct pool *pool)
{
    return !pool->undiscovered;
}

struct pool *pool_new(const struct pool_options *options)
{
    return NEW(struct pool, .options = *options, .chance = (uint64_t)clock_now());
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    LIST_EACH(call, &pool->chores, struct call, chore_link)
        call_free(call);
    clear(pool, true, &(struct map){0});
    clear(pool, false, &(struct map){0});
    map_cleanup(&pool->lanes);
    roster_cleanup(&pool->roster);
    free(pool);
}
