// Greets an agent once for all of its calls, and keeps asking for its capabilities until it has them.
#include "agents/call.h"
#include "os/log.h"

enum { LONGEST_REDISCOVERY_SECONDS = 30 };

void session_release(struct session *session)
{
    if (!session || --session->references)
        return;
    http_endpoint_release(session->endpoint);
    buffer_cleanup(&session->headers);
    json_decref(session->capabilities);
    json_decref(session->details);
    free(session);
}

static void greet(struct peer *peer)
{
    if (peer->greeting)
        return;
    peer->greeting = call_new(peer->lane->pool, peer, CALL_GREETING, NULL);
    peer->greeting->talk.session = NEW(struct session, .references = 1);
    call_proceed(peer->greeting);
}

static void on_rediscover(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    greet(CONTAINER_OF(timer, struct peer, rediscover));
}

static void count_as_tried(struct peer *peer)
{
    peer->lane->pool->undiscovered -= peer->undiscovered;
    peer->undiscovered = false;
}

static void learn_capabilities(struct peer *peer, const struct session *session, const char *error)
{
    struct lane *lane = peer->lane;
    count_as_tried(peer);
    if (peer != lane->from_config && peer != lane->from_api)
        return;
    if (!error) {
        json_assign(&peer->capabilities, session->capabilities);
        pool_publish(lane);
    } else if (!peer->capabilities) {
        if (!peer->failed_greetings++)
            log_message(LOG_WARNING, "agent %s has no capabilities until it can be asked for them: %s",
                        lane->id, error);
        ev_timer_stop(lane->pool->options.loop, &peer->rediscover);
        ev_timer_set(&peer->rediscover, (double)MIN(peer->failed_greetings, LONGEST_REDISCOVERY_SECONDS), 0);
        ev_timer_start(lane->pool->options.loop, &peer->rediscover);
    }
}

void peer_greeted(struct peer *peer, struct session *session, const char *error)
{
    peer->greeting = NULL;
    if (!error) {
        session->references++;
        session_release(peer->session);
        peer->session = session;
    }
    if (!peer->agent->profile.capabilities)
        learn_capabilities(peer, session, error);
    LIST_EACH(call, &peer->waiting, struct call, waiting_link) {
        list_remove(&peer->waiting, &call->waiting_link);
        if (error)
            call_turn_away(call, error);
        else
            call_proceed(call);
    }
}

bool peer_provide_session(struct peer *peer, struct call *call)
{
    if (call->talk.session || !peer->agent->protocol->greeting.write)
        return true;
    if (peer->session) {
        call->talk.session = peer->session;
        peer->session->references++;
        return true;
    }
    list_append(&peer->waiting, &call->waiting_link);
    greet(peer);
    return false;
}

void peer_forget_session(struct peer *peer, struct call *call)
{
    if (peer->session == call->talk.session)
        session_release(STEAL(peer->session));
    session_release(STEAL(call->talk.session));
}

struct peer *peer_new(struct lane *lane, struct agent *agent, bool from_config)
{
    struct peer *peer = NEW(struct peer, .references = 1, .lane = lane, .agent = agent_hold(agent),
                            .capabilities = json_incref(agent->profile.capabilities));
    lane->references++;
    ev_init(&peer->rediscover, on_rediscover);
    if (!peer->capabilities) {
        peer->undiscovered = from_config;
        lane->pool->undiscovered += from_config;
        greet(peer);
    }
    return peer;
}

struct peer *peer_hold(struct peer *peer)
{
    if (peer)
        peer->references++;
    return peer;
}

void peer_release(struct peer *peer)
{
    if (!peer || --peer->references)
        return;
    session_release(peer->session);
    json_decref(peer->capabilities);
    agent_release(peer->agent);
    lane_release(peer->lane);
    free(peer);
}

void peer_retire(struct peer *peer)
{
    if (!peer)
        return;
    count_as_tried(peer);
    ev_timer_stop(peer->lane->pool->options.loop, &peer->rediscover);
    peer_release(peer);
}
