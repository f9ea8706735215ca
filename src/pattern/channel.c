// Reads a pattern's channels, and the steps that use them.
#include "pattern/loader.h"

enum { DEFAULT_CAPACITY = 1000, MAX_CAPACITY = 100000 };
#define DEFAULT_TIMEOUT (5 * MINUTE)

static const char *const modes[] = {"queue", "value", "topic", NULL};

static const struct field channel_fields[] = {
    {"mode", field_choice, offsetof(struct channel_spec, mode), .choices = modes,
     .help = "A queue gives each message to one receiver, a topic to all, and a value keeps only the latest.",
     .schema = "{'default': 'queue'}"},
    {"schema", field_schema, offsetof(struct channel_spec, schema), .help = "Every message must match this."},
    {"capacity", field_integer, offsetof(struct channel_spec, capacity), .min = 1, .max = MAX_CAPACITY,
     .help = "For a queue: how many messages it holds before senders wait.", .schema = "{'default': 1000}"},
    {"external", field_boolean, offsetof(struct channel_spec, external),
     .help = "Whether API clients may send and receive too.", .schema = "{'default': false}"},
};
const struct table channel_table = TABLE("channel", channel_fields);

static bool never_fills(const struct channel_spec *channel)
{
    return channel->mode == CHANNEL_VALUE || channel->mode == CHANNEL_TOPIC;
}

void channels_read(const struct loader *loader, const struct node *node)
{
    if (node->value && !json_is_object(node->value)) {
        node_problem(node, "must be a mapping from names to channels, not %s", json_kind(node->value));
        names_excuse(loader->names, node->value);
    }
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(node->value, name, value) {
        struct node member = node_member(node, name);
        struct channel_spec channel = {
            .name = text_copy(name),
            .mode = (enum channel_mode)loader_choice(&member, "mode", CHANNEL_QUEUE),
            .capacity = DEFAULT_CAPACITY,
            .external = loader_meant(&member, "external"), // until it is read, so that a fault has no sequel
        };
        loader_check_name(&member, name);
        loader_read(loader, &member, &channel_table, &channel);
        if (never_fills(&channel))
            loader_refuse(&member, "capacity", "applies only to mode: queue");
        VECTOR_PUSH(&loader->pattern->channels, channel);
    }
    VECTOR_EACH(channel, &loader->pattern->channels)
        map_put(&loader->reading->channels, channel->name, channel);
}

const struct channel_spec *channel_find(const struct loader *loader, const struct node *node)
{
    const char *name = json_string_value(node->value);
    const struct channel_spec *channel = map_get(&loader->reading->channels, name);
    if (channel || map_get(&loader->names->excused, name))
        return channel;
    struct suggestion suggestion = {.word = name};
    if (node->err->problems.count < ERROR_MAX_PROBLEMS)
        VECTOR_EACH(known, &loader->pattern->channels)
            suggestion_offer(&suggestion, known->name);
    if (suggestion.best)
        node_problem(node, "no channel '%s' is declared; did you mean '%s'?", name, suggestion.best);
    else
        node_problem(node, "no channel '%s' is declared under 'channels'", name);
    return NULL;
}

static bool read_timeout(const struct node *node, const struct field *field, void *slot)
{
    if (!text_equal(json_string_value(node->value), "never"))
        return field_duration(node, field, slot);
    *(int64_t *)slot = NEVER;
    return true;
}

#define CHANNEL_FIELD                                                                                        \
    {                                                                                                        \
        "channel", field_text, offsetof(struct step, channel), .required = true,                             \
                                                               .help = "The channel's name."                 \
    }
#define TIMEOUT_FIELD(text)                                                                                  \
    {                                                                                                        \
        "timeout", read_timeout, offsetof(struct step, duration),                                            \
            .min = 1, .help = text " On an external channel it may be never.",                               \
            .schema = "{'anyOf': [" REFERENCE("duration") ", {'const': 'never'}], 'default': '5m'}"          \
    }

static const struct field send_fields[] = {
    CHANNEL_FIELD,
    {"value", .required = true, .help = "The message. It may hold expressions."},
    TIMEOUT_FIELD("How long to wait for room in a full queue."),
};
static const struct field recv_fields[] = {CHANNEL_FIELD, TIMEOUT_FIELD("How long to wait for a message.")};
static const struct field try_recv_fields[] = {CHANNEL_FIELD};
const struct table send_table = TABLE("send", send_fields);
const struct table recv_table = TABLE("recv", recv_fields);
const struct table try_recv_table = TABLE("tryRecv", try_recv_fields);

static const struct channel_spec *read_access(const struct loader *loader, const struct node *node,
                                              const struct table *table, struct step *step)
{
    struct node body = node_member(node, table->name);
    struct node name = node_member(&body, "channel");
    struct node timeout = node_member(&body, "timeout");
    step->duration = DEFAULT_TIMEOUT;
    loader_read(loader, &body, table, step);
    const struct channel_spec *channel = step->channel ? channel_find(loader, &name) : NULL;
    if (channel && step->kind == STEP_SEND && never_fills(channel))
        loader_refuse(&body, "timeout", "applies only to a queue; sending on this channel never waits");
    else if (channel && step->duration == NEVER && !channel->external)
        node_problem(&timeout, "only a channel with external: true may be waited on for ever");
    return channel;
}

void send_read(const struct loader *loader, const struct node *node, struct step *step)
{
    const struct channel_spec *channel = read_access(loader, node, &send_table, step);
    struct node body = node_member(node, "send");
    struct node value = node_member(&body, "value");
    step->value = loader_value(loader, &value);
    json_t *constant = step->value ? expr_constant(step->value) : NULL;
    AUTO(error) struct error found = {0};
    if (constant && channel && channel->schema && !schema_check(channel->schema, constant, &found)) {
        error_summarize(&found, ERR_INVALID_MESSAGE, "does not match the channel's schema");
        node_problem(&value, "%s", found.message);
    }
}

void recv_read(const struct loader *loader, const struct node *node, struct step *step)
{
    read_access(loader, node, &recv_table, step);
}

void try_recv_read(const struct loader *loader, const struct node *node, struct step *step)
{
    read_access(loader, node, &try_recv_table, step);
}
