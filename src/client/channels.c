// Sends and receives on a run's external channels.
#include "client/scan.h"
#include "client/transfer.h"

#include <string.h>

enum { WAIT_MS = 20 * 1000 }; // of one request, so that no proxy takes it for dead

struct held_message {
    struct convene_message message;
    char *json;
    struct draft value, from;
};

void convene_message_free(struct convene_message *message)
{
    if (!message)
        return;
    struct held_message *held = CONTAINER_OF(message, struct held_message, message);
    free(held->json);
    draft_cleanup(&held->value);
    draft_cleanup(&held->from);
    free(held);
}

static bool read_message(struct convene_reply *reply, struct convene_message **message,
                         struct convene_error *error)
{
    struct span value;
    struct span from;
    scan_members(reply->body, CONVENE_LIST("value", "from"), (struct span *[]){&value, &from});
    if (!value.start || !span_is_text(from))
        return fault_set(error, CONVENE_BAD_REPLY, "the reply is not a message");
    struct held_message *held = calloc(1, sizeof *held);
    if (!held)
        return fault_no_memory(error);
    held->json = STEAL(reply->body);
    draft_add(&held->value, value.start, value.size);
    if (!span_decode(from, &held->from) || held->value.failed) {
        convene_message_free(&held->message);
        return fault_no_memory(error);
    }
    held->message = (struct convene_message){held->value.data, held->from.data, held->json};
    *message = &held->message;
    return true;
}

static void reply_cleanup(struct convene_reply *reply)
{
    free(reply->body);
}

// One request: a send if it has a body, otherwise a recv. A negative `deadline` asks for no wait at all.
static bool exchange(struct convene_client *client, const struct convene_channel *channel, const char *body,
                     int64_t deadline, struct convene_reply *reply, struct convene_error *error)
{
    char key[TRANSFER_KEY_SIZE];
    if (!channel)
        return fault_set(error, CONVENE_BAD_ARGUMENT, "the channel is missing");
    if (!fault_unless_given(error, "the run's id", channel->run_id) ||
        !fault_unless_given(error, "the channel's name", channel->name) || !transfer_new_key(key, error))
        return false;
    int64_t left = deadline - transfer_now();
    struct convene_request request = {
        .method = "POST",
        .path =
            CONVENE_LIST("v1", "runs", channel->run_id, "channels", channel->name, body ? "send" : "recv"),
        .query = (struct convene_parameter[]){{"as", channel->party}, {0}},
        .body = body,
        .idempotency_key = key,
        .wait_ms = deadline < 0 ? 0 : MIN(MAX(left, 1), WAIT_MS),
    };
    return convene_request(client, &request, reply, error);
}

bool convene_send(struct convene_client *client, const struct convene_channel *channel, const char *value,
                  int64_t timeout_ms, struct convene_error *error)
{
    if (!fault_unless_json(error, "the value", value))
        return false;
    AUTO(draft) struct draft body = {0};
    draft_add_text(&body, "{\"value\":");
    draft_add_text(&body, value);
    draft_add_text(&body, "}");
    if (body.failed)
        return fault_no_memory(error);
    int64_t deadline = timeout_ms ? transfer_deadline(timeout_ms) : -1;
    struct convene_error own;
    while (!exchange(client, channel, body.data, deadline, NULL, &own))
        if (strcmp(own.code, "CHANNEL_FULL") != 0 || transfer_now() >= deadline)
            return fault_copy(error, &own);
    return true;
}

static bool receive(struct convene_client *client, const struct convene_channel *channel, int64_t deadline,
                    struct convene_message **message, struct convene_error *error)
{
    if (!message)
        return fault_set(error, CONVENE_BAD_ARGUMENT, "there is no place for the message");
    *message = NULL;
    do {
        AUTO(reply) struct convene_reply reply = {0};
        if (!exchange(client, channel, NULL, deadline, &reply, error))
            return false;
        if (reply.status != 204)
            return read_message(&reply, message, error);
    } while (transfer_now() < deadline);
    return true;
}

bool convene_recv(struct convene_client *client, const struct convene_channel *channel, int64_t timeout_ms,
                  struct convene_message **message, struct convene_error *error)
{
    return receive(client, channel, transfer_deadline(timeout_ms), message, error);
}

bool convene_try_recv(struct convene_client *client, const struct convene_channel *channel,
                      struct convene_message **message, struct convene_error *error)
{
    return receive(client, channel, -1, message, error);
}
