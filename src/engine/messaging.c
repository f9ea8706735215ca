// Sending and receiving, by steps and by requests from agents and clients, and waiting to.
#include "engine/state.h"

static bool check_message(const struct channel *channel, const json_t *value, struct error *err)
{
    if (!channel->spec->schema || schema_check(channel->spec->schema, value, err))
        return true;
    AUTO(text)
    char *what = text_format("the message does not match the schema of channel '%s'", channel->spec->name);
    return error_summarize(err, ERR_INVALID_MESSAGE, what);
}

static void request_free(struct run *run, struct waiter *waiter)
{
    if (waiter->channel)
        channel_leave(waiter);
    list_remove(&run->requests, &waiter->request);
    run->overview.requests = run->requests.count;
    timers_disarm(&run->timers, &waiter->timer);
    json_decref(waiter->value);
    free(waiter->client);
    free(waiter->key);
    free(waiter);
}

// Ends a step or a request. `err` and `message` may be NULL.
static void finish(struct run *run, struct waiter *waiter, const struct error *err, json_t *message)
{
    if (!waiter->frame) {
        run->host->effects->reply(run->owner, waiter->ticket, err, message);
        request_free(run, waiter);
    } else if (err) {
        frame_fail(waiter->frame, err);
    } else if (waiter->sends) {
        frame_pass_on(waiter->frame);
    } else {
        frame_complete(waiter->frame, json_object_get(message, "value"), NAN);
    }
}

// Returns whether the waiter has ended, and is gone.
static bool attempt(struct run *run, struct waiter *waiter)
{
    AUTO(error) struct error err = {0};
    AUTO(json) json_t *message = NULL;
    // Only the pattern's own sends can fail the run.
    if (waiter->sends && waiter->channel->messages.count >= CHANNEL_MAX_MESSAGES)
        error_set(&err, waiter->frame ? ERR_LIMIT_EXCEEDED : ERR_CHANNEL_FULL,
                  "channel '%s' has carried %d messages, the most that it may", waiter->channel->spec->name,
                  CHANNEL_MAX_MESSAGES);
    else if (!channel_exchange(run, waiter, &message))
        return false;
    finish(run, waiter, err.code ? &err : NULL, message);
    return true;
}

void messaging_serve(struct run *run)
{
    struct channel *channel = LIST_HEAD_ITEM(&run->stirred, struct channel, stirred);
    list_remove(&run->stirred, &channel->stirred);
    LIST_EACH(receiver, &channel->receivers, struct waiter, link) {
        if (!channel->pending)
            break;
        attempt(run, receiver);
    }
    LIST_EACH(sender, &channel->senders, struct waiter, link)
        if (!attempt(run, sender))
            break;
}

static void step_opened(struct frame *frame)
{
    frame->waiter = (struct waiter){.channel = channel_named(frame->instance, frame->step->channel),
                                    .sends = frame->kind == STEP_SEND,
                                    .only_tries = frame->kind == STEP_TRY_RECV,
                                    .frame = frame};
}

static void step_time_out(struct frame *frame)
{
    AUTO(error) struct error err = {0};
    AUTO(text) char *timeout = duration_text(frame->step->duration);
    error_set(&err, ERR_CHANNEL_TIMEOUT, "%s waited %s %s channel '%s'", channel_party_name(frame), timeout,
              frame->waiter.sends ? "for room in" : "for a message on", frame->step->channel);
    frame_fail(frame, &err);
}

static void step_advance(struct frame *frame)
{
    struct waiter *waiter = &frame->waiter;
    if (frame->begun) {
        if (frame->expired)
            step_time_out(frame);
        return;
    }
    AUTO(error) struct error err = {0};
    if (waiter->sends &&
        (!(waiter->value = view_evaluate((struct view){.frame = frame}, frame->step->value, &err)) ||
         !check_message(waiter->channel, waiter->value, &err)))
        frame_fail(frame, &err);
    else if (attempt(frame->run, waiter))
        return;
    else if (waiter->only_tries)
        frame_complete(frame, NULL, NAN);
    else
        run_emit(frame->run, &(struct fact){FACT_BEGUN, .frame = frame->number, .value = waiter->value});
}

static bool step_begun(struct frame *frame, const struct fact *fact)
{
    json_assign(&frame->waiter.value, fact->value);
    channel_join(&frame->waiter);
    frame_wake(frame);
    return fact->value || !frame->waiter.sends;
}

static void step_release(struct frame *frame)
{
    channel_leave(&frame->waiter);
    json_decref(frame->waiter.value);
}

const struct frame_kind send_kind = {"send", step_advance, step_opened, step_begun, .release = step_release};
const struct frame_kind recv_kind = {"recv", step_advance, step_opened, step_begun, .release = step_release};
const struct frame_kind try_recv_kind = {"tryRecv", step_advance, step_opened, .release = step_release};

static bool refuse_closed(const struct run *run, bool by_agent, struct error *err)
{
    return by_agent
               ? error_set(err, ERR_CONFLICT, "the task is closed")
               : error_set(err, ERR_RUN_FINISHED, "the run is %s", run_status_name(run->overview.status));
}

static void give_up(struct run *run, struct waiter *waiter)
{
    AUTO(error) struct error err = {0};
    if (run_status_finished(run->overview.status))
        refuse_closed(run, waiter->call, &err);
    else if (waiter->sends)
        error_set(&err, ERR_CHANNEL_FULL, "channel '%s' is full; `wait` waits for room",
                  waiter->channel->spec->name);
    finish(run, waiter, err.code ? &err : NULL, NULL);
}

static void on_wait_over(struct run *run, struct timer *timer)
{
    give_up(run, CONTAINER_OF(timer, struct waiter, timer));
}

static bool may_use(const struct waiter *waiter)
{
    if (!waiter->call)
        return waiter->channel->spec->external;
    const json_t *allowed = waiter->call->frame->step->stage.channels;
    for (size_t i = 0; i < json_array_size(allowed); i++)
        if (text_equal(json_string_value(json_array_get(allowed, i)), waiter->channel->spec->name))
            return true;
    return !allowed;
}

static bool admit(struct run *run, const struct channel_request *request, struct waiter *waiter,
                  struct error *err)
{
    waiter->call = map_get_number(&run->calls, request->task);
    if (request->task && !waiter->call)
        return refuse_closed(run, true, err);
    waiter->channel =
        channel_named((waiter->call ? waiter->call->frame : run->root)->instance, request->channel);
    AUTO(buffer) struct buffer name = {0};
    if (!waiter->channel) {
        text_excerpt(&name, request->channel, strlen(request->channel), 100);
        return error_set(err, ERR_NOT_FOUND, "the pattern has no channel '%s'", buffer_text(&name));
    }
    return may_use(waiter) || error_set(err, ERR_FORBIDDEN, "channel '%s' is not %s", request->channel,
                                        waiter->call ? "among the stage's agents.channels" : "external");
}

// Answers a request whose key has been used. An agent that starts again may word its message differently;
// for a client, that would be another message silently dropped.
static bool repeat(struct run *run, struct waiter *waiter)
{
    json_t *earlier = channel_recall(run, waiter);
    AUTO(error) struct error err = {0};
    if (!earlier)
        return false;
    if (waiter->sends && !waiter->call && !json_same(earlier, waiter->value))
        error_set(&err, ERR_IDEMPOTENCY_MISMATCH, "this Idempotency-Key was used to send another value");
    finish(run, waiter, err.code ? &err : NULL, waiter->sends ? NULL : earlier);
    return true;
}

static void replace_earlier(struct run *run, const struct waiter *waiter)
{
    LIST_EACH(other, &run->requests, struct waiter, request)
        if (other->channel == waiter->channel && other->sends == waiter->sends &&
            other->call == waiter->call && text_equal(other->client, waiter->client) &&
            text_equal(other->key, waiter->key))
            give_up(run, other);
}

// A NULL value makes it a recv.
static void take_request(struct run *run, const struct channel_request *request, json_t *value)
{
    struct waiter *waiter =
        NEW(struct waiter, .sends = value, .only_tries = request->wait < 0, .value = json_incref(value),
            .client = request->task ? NULL : text_copy(request->client), .key = text_copy(request->key),
            .ticket = request->ticket);
    bool finished = run_status_finished(run->overview.status);
    AUTO(error) struct error err = {0};
    if (admit(run, request, waiter, &err) && repeat(run, waiter))
        return;
    if (err.code || (value && !(finished ? refuse_closed(run, false, &err)
                                         : check_message(waiter->channel, value, &err)))) {
        finish(run, waiter, &err, NULL);
        return;
    }
    if (waiter->key)
        replace_earlier(run, waiter);
    if (attempt(run, waiter))
        return;
    if (finished || request->wait <= 0) {
        give_up(run, waiter);
        return;
    }
    channel_join(waiter);
    list_append(&run->requests, &waiter->request);
    run->overview.requests = run->requests.count;
    timers_arm(&run->timers, &waiter->timer, run->host->now + request->wait, on_wait_over);
}

void run_send(struct run *run, const struct channel_request *request, json_t *value)
{
    take_request(run, request, value);
}

void run_recv(struct run *run, const struct channel_request *request)
{
    take_request(run, request, NULL);
}

void run_withdraw(struct run *run, const void *ticket)
{
    LIST_EACH(waiter, &run->requests, struct waiter, request)
        if (!ticket || waiter->ticket == ticket)
            give_up(run, waiter);
}

void messaging_refuse(struct run *run, const struct stage_call *call)
{
    LIST_EACH(waiter, &run->requests, struct waiter, request) {
        if (call && waiter->call != call)
            continue;
        AUTO(error) struct error err = {0};
        refuse_closed(run, call, &err);
        finish(run, waiter, &err, NULL);
    }
}

void messaging_forget(struct run *run)
{
    LIST_EACH(waiter, &run->requests, struct waiter, request)
        request_free(run, waiter);
}
