// A channel's messages, and who has had which.
#include "engine/state.h"

#include <sodium.h>

struct channel *channel_named(const struct instance *instance, const char *name)
{
    for (size_t i = 0; i < instance->pattern->channels.count; i++)
        if (text_equal(instance->channels[i].spec->name, name))
            return &instance->channels[i];
    return NULL;
}

// A party is known by a hash of its place or its name, so that it stays one across passes and takeovers.
static uint64_t party_of(const struct waiter *waiter)
{
    static const unsigned char key[crypto_shorthash_KEYBYTES];
    const struct stage_call *call = waiter->call;
    if (call)
        return place_within(~call->frame->place, call->judges ? UINT32_MAX : call->seat);
    if (waiter->frame)
        return waiter->frame->party->place;
    uint64_t hash = 0;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)waiter->client, strlen(waiter->client),
                     key);
    return hash;
}

const char *channel_party_name(struct frame *frame)
{
    const struct frame *party = frame->party;
    if (party->kind == STEP_PATTERN)
        return party->instance->pattern->name;
    if (party->kind != FRAME_ITEM)
        return party->step->name;
    AUTO(text) char *name = text_format("%s[%zu]", frame_name(party), party->position);
    return run_name(frame->run, name);
}

static size_t cursor_of(const struct channel *channel, uint64_t party)
{
    const size_t *cursor = map_get_number(&channel->cursors, (int64_t)party);
    return cursor ? *cursor : 0;
}

static void set_cursor(struct channel *channel, uint64_t party, size_t index)
{
    size_t *cursor = map_get_number(&channel->cursors, (int64_t)party);
    if (cursor)
        *cursor = index;
    else
        map_put_number(&channel->cursors, (int64_t)party, memory_copy(&index, sizeof index));
}

// The position of the message that the waiter gets, or the number of messages if there is none.
static size_t next_for(struct channel *channel, const struct waiter *waiter)
{
    uint64_t party = party_of(waiter);
    size_t count = channel->messages.count;
    const struct message *messages = channel->messages.items;
    if (channel->spec->mode == CHANNEL_VALUE) {
        bool fresh = waiter->only_tries || cursor_of(channel, party) < count;
        return count && fresh && messages[count - 1].sender != party ? count - 1 : count;
    }
    size_t start = MAX(cursor_of(channel, party), channel->head);
    size_t index = start;
    while (index < count && (messages[index].taken || messages[index].sender == party))
        index++;
    // What was passed over is never for this party, so the search need not repeat it.
    if (index > start)
        set_cursor(channel, party, index);
    return index;
}

static struct fact fact_by(const struct waiter *waiter, enum fact_kind kind)
{
    struct frame *frame = waiter->call ? waiter->call->frame : waiter->frame;
    return (struct fact){kind,
                         .frame = frame ? frame->number : 0,
                         .step = frame ? frame->step->name : NULL,
                         .task = waiter->call ? waiter->call->number : 0,
                         .agent = waiter->call ? waiter->call->agent : NULL,
                         .channel = waiter->channel->spec->name,
                         .party = waiter->call ? waiter->call->agent
                                  : frame      ? channel_party_name(frame)
                                               : waiter->client,
                         .key = waiter->key,
                         .value = waiter->value};
}

static json_t *message_json(const struct message *message)
{
    json_t *json = json_object();
    json_object_set_nocheck(json, "value", message->value);
    json_object_set_new_nocheck(json, "from", json_string_nocheck(message->from));
    return json;
}

bool channel_exchange(struct run *run, const struct waiter *waiter, json_t **message)
{
    struct channel *channel = waiter->channel;
    if (waiter->sends) {
        if (channel->spec->mode == CHANNEL_QUEUE && channel->pending >= (size_t)channel->spec->capacity)
            return false;
        struct fact fact = fact_by(waiter, FACT_SENT);
        run_emit(run, &fact);
        return true;
    }
    size_t index = next_for(channel, waiter);
    if (index == channel->messages.count)
        return false;
    *message = message_json(&channel->messages.items[index]);
    // Polling a value that it has already had changes nothing for a client or an agent.
    if (!waiter->frame && !waiter->key && cursor_of(channel, party_of(waiter)) > index)
        return true;
    struct fact fact = fact_by(waiter, FACT_RECEIVED);
    fact.position = (int64_t)index;
    fact.name = channel->messages.items[index].from;
    fact.value = json_object_get(*message, "value");
    run_emit(run, &fact);
    return true;
}

static struct map *replies_for(struct run *run, const struct waiter *waiter, struct buffer *key)
{
    const char *parts[] = {waiter->sends ? "send" : "recv", waiter->channel->spec->name, waiter->client ?: "",
                           waiter->key};
    for (size_t i = 0; i < COUNT(parts); i++)
        buffer_add(key, parts[i], strlen(parts[i]) + 1);
    return waiter->call ? &waiter->call->replies : &run->replies;
}

json_t *channel_recall(struct run *run, const struct waiter *waiter)
{
    AUTO(buffer) struct buffer key = {0};
    const struct map *replies = waiter->key ? replies_for(run, waiter, &key) : NULL;
    return replies ? map_get_bytes(replies, key.data, key.size) : NULL;
}

void replies_release(struct map *replies)
{
    MAP_EACH(entry, replies)
        json_decref(entry->value);
    map_cleanup(replies);
}

static void stir(struct run *run, struct channel *channel)
{
    if ((channel->receivers.count || channel->senders.count) && !list_holds(&run->stirred, &channel->stirred))
        list_append(&run->stirred, &channel->stirred);
}

static void append(struct run *run, const struct waiter *sender, const struct fact *fact)
{
    struct channel *channel = sender->channel;
    if (channel->spec->mode == CHANNEL_VALUE && channel->messages.count)
        json_assign(&channel->messages.items[channel->messages.count - 1].value, NULL);
    VECTOR_PUSH(&channel->messages, (struct message){json_incref(fact->value), party_of(sender),
                                                     run_name(run, fact->party), false});
    channel->pending++;
}

static void take(const struct waiter *receiver, size_t index)
{
    struct channel *channel = receiver->channel;
    struct message *messages = channel->messages.items;
    if (receiver->call)
        VECTOR_PUSH(&receiver->call->held, (struct held_message){channel, index});
    if (channel->spec->mode != CHANNEL_QUEUE) {
        set_cursor(channel, party_of(receiver), index + 1);
        return;
    }
    messages[index].taken = true;
    channel->pending--;
    if (!receiver->call)
        json_assign(&messages[index].value, NULL);
    while (channel->head < channel->messages.count && messages[channel->head].taken)
        channel->head++;
}

bool channel_apply_message(struct frame *frame, const struct fact *fact)
{
    struct run *run = frame->run;
    struct channel *channel = frame->instance ? channel_named(frame->instance, fact->channel) : NULL;
    struct waiter waiter = {.channel = channel,
                            .sends = fact->kind == FACT_SENT,
                            .call = map_get_number(&run->calls, fact->task),
                            .frame = fact->frame && !fact->task ? frame : NULL,
                            .client = fact->frame ? NULL : (char *)fact->party,
                            .key = (char *)fact->key};
    size_t index = (size_t)fact->position;
    if (!channel || !fact->value || !fact->party ||
        (fact->task && (!waiter.call || waiter.call->frame != frame)))
        return false;
    if (!waiter.sends && (index >= channel->messages.count || channel->messages.items[index].taken ||
                          !channel->messages.items[index].value))
        return false;
    if (waiter.key) {
        AUTO(buffer) struct buffer key = {0};
        struct map *replies = replies_for(run, &waiter, &key);
        json_t *reply =
            waiter.sends ? json_incref(fact->value) : message_json(&channel->messages.items[index]);
        json_decref(map_put_bytes(replies, key.data, key.size, reply));
    }
    if (waiter.sends)
        append(run, &waiter, fact);
    else
        take(&waiter, index);
    stir(run, channel);
    return true;
}

static void offer_again(struct stage_call *call, struct channel *channel, size_t index)
{
    uint64_t party = party_of(&(struct waiter){.call = call});
    if (channel->spec->mode != CHANNEL_QUEUE) {
        set_cursor(channel, party, MIN(cursor_of(channel, party), index));
        return;
    }
    channel->messages.items[index].taken = false;
    channel->pending++;
    channel->head = MIN(channel->head, index);
    map_free_values(&channel->cursors);
}

void channel_settle(struct stage_call *call, bool spent)
{
    VECTOR_EACH(held, &call->held) {
        if (!spent) {
            offer_again(call, held->channel, held->index);
            stir(call->frame->run, held->channel);
        } else if (held->channel->spec->mode == CHANNEL_QUEUE) {
            json_assign(&held->channel->messages.items[held->index].value, NULL);
        }
    }
}

static struct list *line_of(const struct waiter *waiter)
{
    return waiter->sends ? &waiter->channel->senders : &waiter->channel->receivers;
}

void channel_join(struct waiter *waiter)
{
    list_append(line_of(waiter), &waiter->link);
}

void channel_leave(struct waiter *waiter)
{
    list_remove(line_of(waiter), &waiter->link);
}

void channel_release(struct run *run, struct channel *channel)
{
    list_remove(&run->stirred, &channel->stirred);
    VECTOR_EACH(message, &channel->messages)
        json_decref(message->value);
    VECTOR_FREE(&channel->messages);
    map_free_values(&channel->cursors);
}
