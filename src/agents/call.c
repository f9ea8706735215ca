// The life of a call: its turn, its requests, their retries, and its end.
#include "agents/call.h"

#include "agents/sse.h"
#include "base/text.h"
#include "base/time.h"
#include "os/clock.h"
#include "json/parse.h"

#define CHORE_TIMEOUT (10 * SECOND)
// A server may have to start first.
#define GREETING_TIMEOUT (60 * SECOND)
enum { TASK_HEADERS_SIZE = 192 };

// A reply on its way through the protocol, which for a large one leads over a worker.
struct reading {
    struct call *call;
    long status;
    struct buffer body;
    char *header, *broken;
    struct retry_advice advice;
    enum next next;
    bool dropped, cancel; // call_drop() came meanwhile
};

static struct ev_loop *loop_of(const struct call *call)
{
    return call->pool->options.loop;
}

static const struct dialogue *dialogue_of(const struct call *call)
{
    const struct protocol *protocol = call->talk.agent->protocol;
    return call->kind == CALL_GREETING ? &protocol->greeting : &protocol->call;
}

static void set_timer(struct call *call, ev_timer *timer, int64_t delay)
{
    ev_timer_stop(loop_of(call), timer);
    ev_timer_set(timer, (double)delay / SECOND, 0);
    ev_timer_start(loop_of(call), timer);
}

static int64_t time_left(struct call *call)
{
    if (!ev_is_active(&call->deadline))
        return 0;
    return (int64_t)(ev_timer_remaining(loop_of(call), &call->deadline) * SECOND + 0.5);
}

// Stops whatever the call is doing or waiting for.
static void halt(struct call *call)
{
    ev_timer_stop(loop_of(call), &call->deadline);
    ev_timer_stop(loop_of(call), &call->pause);
    if (call->exchange)
        http_cancel(STEAL(call->exchange));
    if (call->peer) {
        list_remove(&call->peer->waiting, &call->waiting_link);
        lane_leave(call->peer->lane, call);
    }
}

void call_free(struct call *call)
{
    halt(call);
    list_remove(&call->pool->chores, &call->chore_link);
    answer_cleanup(&call->talk.answer);
    session_release(call->talk.session);
    task_free(call->talk.task);
    free(call->talk.remote);
    free(call->talk.note);
    peer_release(call->peer);
    free(call);
}

static bool can_be_told(const struct call *call)
{
    return call->kind == CALL_TASK && call->peer && call->talk.agent->protocol->cancel;
}

static bool is_unheeded(const struct call *call)
{
    return call->kind == CALL_CANCELLATION || call->kind == CALL_ASIDE;
}

static bool is_named(const struct call *call)
{
    return call->talk.remote && call->talk.agent->protocol->names_tasks;
}

// The agent is at work on the task even while no request is open, and asking after it costs nothing.
static bool is_followed(const struct call *call)
{
    return call->kind == CALL_TASK && (is_named(call) || call->talk.resuming);
}

// Lets go of a call that has no answer, first telling the agent to stop if it is at work on it.
static void abandon(struct call *call)
{
    if (!can_be_told(call) || !call->talk.remote) {
        call_free(call);
        return;
    }
    halt(call);
    call->kind = CALL_CANCELLATION;
    call->handlers = NULL;
    call->started = false;
    list_remove(&call->pool->chores, &call->chore_link);
    list_append(&call->pool->chores, &call->chore_link);
    call_proceed(call);
}

static void finish(struct call *call)
{
    halt(call);
    if (call->kind == CALL_GREETING)
        peer_greeted(call->peer, call->talk.session, call->talk.answer.error);
    else if (call->handlers)
        call->handlers->ended(call->context, &call->talk.answer);
    abandon(call);
}

void call_fail(struct call *call, const char *error)
{
    talk_fail(&call->talk, error);
    halt(call);
    ev_feed_event(loop_of(call), &call->deadline, EV_CUSTOM);
}

static int64_t timeout_of(const struct call *call)
{
    if (call->kind == CALL_TASK)
        return call->talk.task->timeout;
    // The daemon is not ready until each agent of its config has been asked for its capabilities once.
    return call->kind == CALL_GREETING && !call->peer->undiscovered ? GREETING_TIMEOUT : CHORE_TIMEOUT;
}

static void time_out(struct call *call)
{
    const char *last = call->talk.answer.error;
    AUTO(text) char *timeout = duration_text(MAX(timeout_of(call), 0));
    AUTO(text)
    char *what = text_format("timed out: no answer within %s%s", timeout, last ? "; the last try gave" : "");
    talk_fail_quoting(&call->talk, what, last, last ? strlen(last) : 0);
    finish(call);
}

static void on_deadline(UNUSED struct ev_loop *loop, ev_timer *timer, int events)
{
    struct call *call = CONTAINER_OF(timer, struct call, deadline);
    if (events & EV_CUSTOM)
        finish(call);
    else if (!call->reading)
        time_out(call);
}

static void take_turn(struct call *call)
{
    if (call->kind != CALL_TASK || call->has_slot || lane_enter(call->peer->lane, call))
        call_proceed(call);
    else if (!call->started)
        ev_feed_event(loop_of(call), &call->pause, EV_CUSTOM);
}

static void on_pause_over(UNUSED struct ev_loop *loop, ev_timer *timer, int events)
{
    struct call *call = CONTAINER_OF(timer, struct call, pause);
    if (events & EV_CUSTOM)
        call->handlers->queued(call->context);
    else
        take_turn(call);
}

static void try_again(struct call *call, bool free_of_charge, int64_t delay)
{
    call->failures += !free_of_charge;
    if (call->failures > call->talk.agent->retries || delay >= time_left(call)) {
        finish(call);
        return;
    }
    // A task that the agent is at work on still counts against its limit.
    if (!is_followed(call))
        lane_leave(call->peer->lane, call);
    set_timer(call, &call->pause, delay);
}

static void back_off(struct call *call, const struct retry_advice *advice)
{
    if (!advice->retry) {
        finish(call);
        return;
    }
    uint64_t *chance = &call->pool->chance;
    *chance = *chance * 6364136223846793005 + 1442695040888963407;
    int64_t delay = backoff_delay(call->backoffs++, *chance >> 32);
    try_again(call, advice->free || is_followed(call), advice->after ?: delay);
}

void call_turn_away(struct call *call, const char *error)
{
    if (is_followed(call)) {
        talk_fail(&call->talk, error);
        set_timer(call, &call->pause, backoff_delay(call->backoffs++, 0));
    } else {
        call_fail(call, error);
    }
}

static void go_on(struct call *call, const struct reading *reading)
{
    struct talk *talk = &call->talk;
    call->noted &= talk->remote != NULL;
    switch (reading->next) {
    case NEXT_END:
        finish(call);
        break;
    case NEXT_ACCEPTED:
        ev_timer_stop(loop_of(call), &call->deadline);
        lane_accept(call->peer->lane, call);
        // Its input may be large, and it may be kept for days.
        task_free(STEAL(talk->task));
        call->handlers->accepted(call->context);
        break;
    case NEXT_REQUEST:
        // The failures stand, or an agent that loses each task would be sent it without end.
        call->backoffs = 0;
        set_timer(call, &call->pause, talk->wait);
        if (is_named(call) && !call->noted) {
            call->noted = true;
            call->handlers->noted(call->context, talk->remote);
        }
        break;
    case NEXT_RETRY:
        back_off(call, &reading->advice);
        break;
    case NEXT_ASK_AGAIN:
        try_again(call, false, 0);
        break;
    case NEXT_GREET:
    case NEXT_START_OVER:
        peer_forget_session(call->peer, call);
        try_again(call, reading->next == NEXT_GREET && !call->greetings++, 0);
        break;
    }
}

static void read_reply(void *context, UNUSED size_t thread)
{
    struct reading *reading = context;
    struct talk *talk = &reading->call->talk;
    AUTO(error) struct error err = {0};
    AUTO(json)
    json_t *json = reading->body.size
                       ? json_parse(reading->body.data, reading->body.size, talk->max_values, &err)
                       : NULL;
    struct reply reply = {.status = reading->status,
                          .body = &reading->body,
                          .json = json,
                          .fault = err.message ?: "the body is empty",
                          .broken = reading->broken,
                          .header = reading->header};
    free(STEAL(talk->answer.error));
    talk->wait = 0;
    reading->next = dialogue_of(reading->call)->read(talk, &reply);
    talk_redact(talk);
}

static void after_reading(struct reading *reading)
{
    struct call *call = reading->call;
    buffer_cleanup(&reading->body);
    free(reading->header);
    free(reading->broken);
    call->reading = NULL;
    bool over = reading->next == NEXT_END || reading->next == NEXT_ACCEPTED;
    if (reading->dropped && !reading->cancel)
        call_free(call);
    else if (call->kind == CALL_TASK && !call->handlers)
        abandon(call);
    else if (!over && !ev_is_active(&call->deadline))
        time_out(call);
    else
        go_on(call, reading);
}

static void after_worker(void *context)
{
    AUTO(memory) struct reading *reading = context;
    after_reading(reading);
}

static struct retry_advice advice_of(const struct protocol *protocol, const struct http_reply *reply)
{
    if (reply->status < 300)
        return (struct retry_advice){.retry = true}; // should the protocol ask for it
    AUTO(text) char *should_retry = text_copy(http_reply_header(reply, "x-should-retry"));
    AUTO(text) char *after_ms = text_copy(http_reply_header(reply, "retry-after-ms"));
    const char *after = http_reply_header(reply, "Retry-After");
    long status = reply->status == 409 && protocol->retries_conflicts ? 408 : reply->status;
    return retry_advise(status, should_retry, after_ms, after, clock_now());
}

static void on_reply(void *context, const struct http_reply *reply)
{
    struct call *call = context;
    call->exchange = NULL;
    if (is_unheeded(call)) {
        call_free(call);
        return;
    }
    if (!reply->status) {
        talk_fail(&call->talk, reply->error);
        bool wanted = call->handlers || call->kind == CALL_GREETING;
        back_off(call, &(struct retry_advice){.retry = reply->transient && wanted});
        return;
    }

    const char *header = call->talk.agent->protocol->reply_header;
    struct reading reading = {.call = call, .status = reply->status, .body = *reply->body};
    *reply->body = (struct buffer){0};
    reading.advice = advice_of(call->talk.agent->protocol, reply);
    reading.header = header ? text_copy(http_reply_header(reply, header)) : NULL;
    reading.broken = reply->broken ? text_copy(reply->error) : NULL;
    if (reading.body.size > JSON_LARGE_TEXT) {
        call->reading = memory_copy(&reading, sizeof reading);
        workers_run(call->pool->options.workers, read_reply, after_worker, call->reading);
        return;
    }
    read_reply(&reading, 0);
    after_reading(&reading);
}

static void send_aside(const struct call *call, const char *body)
{
    struct call *aside = call_new(call->pool, call->peer, CALL_ASIDE, NULL);
    aside->talk.session = call->talk.session;
    aside->talk.session->references++;
    aside->talk.note = text_copy(body);
    call_proceed(aside);
}

static bool on_stream_grown(void *context, const struct buffer *body)
{
    struct call *call = context;
    const char *news = body->data + call->overheard;
    size_t size = sse_whole_events(news, body->size - call->overheard);
    call->overheard += size;
    AUTO(buffer) struct buffer asides = {0};
    bool enough = call->talk.agent->protocol->overhear(&call->talk, news, size, &asides);
    for (size_t at = 0; at < asides.size; at += strlen(asides.data + at) + 1)
        send_aside(call, asides.data + at);
    return enough;
}

void call_proceed(struct call *call)
{
    struct talk *talk = &call->talk;
    pool_refresh_call(call);
    if (!call->started) {
        call->started = true;
        ev_clear_pending(loop_of(call), &call->pause);
        set_timer(call, &call->deadline, timeout_of(call));
    }
    if (call->kind != CALL_GREETING && !peer_provide_session(call->peer, call))
        return;

    const struct agent *agent = talk->agent;
    const struct session *session = talk->session;
    struct http_request request = {
        .endpoint = session && session->endpoint ? session->endpoint : agent->endpoint,
        .reply_limit = call->pool->options.max_body_bytes,
        .is_enough = agent->protocol->overhear && !is_unheeded(call) ? on_stream_grown : NULL};
    call->overheard = 0;
    buffer_reserve(&request.headers, agent->headers.size + TASK_HEADERS_SIZE);
    buffer_add(&request.headers, agent->headers.data, agent->headers.size);
    if (session)
        buffer_add(&request.headers, session->headers.data, session->headers.size);
    talk->time_left = time_left(call);
    if (call->kind == CALL_CANCELLATION)
        agent->protocol->cancel(talk, &request);
    else if (call->kind == CALL_ASIDE)
        buffer_add_text(&request.body, talk->note);
    else
        dialogue_of(call)->write(talk, &request);
    call->exchange = http_send(call->pool->options.client, &request, on_reply, call);
}

struct call *call_new(struct pool *pool, struct peer *peer, enum call_kind kind,
                      const struct callback_address *callback)
{
    size_t base_size = callback ? strlen(callback->base_url) + 1 : 0;
    size_t token_size = callback ? strlen(callback->token) + 1 : 0;
    struct call *call = memory_new(sizeof *call + base_size + token_size);
    *call =
        (struct call){.talk = {.agent = peer ? peer->agent : NULL, .max_values = pool->options.max_values},
                      .kind = kind,
                      .pool = pool,
                      .peer = peer_hold(peer)};
    if (callback) {
        call->talk.callback_base = memcpy(call->addresses, callback->base_url, base_size);
        call->talk.callback_token = memcpy(call->addresses + base_size, callback->token, token_size);
    }
    ev_init(&call->deadline, on_deadline);
    ev_init(&call->pause, on_pause_over);
    if (kind != CALL_TASK)
        list_append(&pool->chores, &call->chore_link);
    return call;
}

void call_begin(struct call *call, struct task *task)
{
    call->talk.task = task;
    call->talk.remote = STEAL(task->remote);
    call->noted = call->talk.remote != NULL;
    const struct protocol *protocol = call->peer ? call->talk.agent->protocol : NULL;
    const char *objection =
        protocol && protocol->object_to && !task->accepted ? protocol->object_to(task) : NULL;
    if (task->accepted) {
        // Its answer can still come, even if its agent has gone.
        if (call->peer)
            lane_accept(call->peer->lane, call);
        task_free(STEAL(call->talk.task));
    } else if (!call->peer) {
        AUTO(text) char *error = text_format("there is no agent %s any more", task->agent);
        call_fail(call, error);
    } else if (task->timeout <= 0) {
        call_fail(call, "timed out: the task's time was up before it could be sent");
    } else if (objection) {
        call_fail(call, objection);
    } else {
        take_turn(call);
    }
}

void call_drop(struct call *call, bool cancel)
{
    call->handlers = NULL;
    if (call->reading) {
        halt(call);
        call->reading->dropped = true;
        call->reading->cancel = cancel;
    } else if (!cancel) {
        call_free(call);
    } else if (can_be_told(call) && call->talk.agent->protocol->names_tasks && call->exchange &&
               !call->talk.remote) {
        // The reply that is on its way names the task that must be stopped.
        lane_leave(call->peer->lane, call);
        list_append(&call->pool->chores, &call->chore_link);
        set_timer(call, &call->deadline, CHORE_TIMEOUT);
    } else {
        abandon(call);
    }
}

bool call_holds_slot(const struct call *call)
{
    return call->has_slot && call->peer->lane->max_concurrency;
}
