// Reads the actions of a test's `talk` and `outside` lists.
#include "sim/action.h"

#include "base/text.h"
#include "base/time.h"
#include "sim/expect.h"
#include "yaml/fields.h"

#define DEFAULT_WAIT (5 * MINUTE)

static bool borrow_text(const struct node *node, const struct field *field, void *slot)
{
    AUTO(text) char *copy = NULL;
    *(const char **)slot = json_string_value(node->value);
    return field_text(node, field, (void *)&copy);
}

static bool borrow_json(const struct node *node, UNUSED const struct field *field, void *slot)
{
    *(json_t **)slot = node->value;
    return true;
}

#define AT(member) offsetof(struct action, member)
// A tryRecv has the first two, and a recv the first three.
static const struct field channel_fields[] = {
    {.key = "channel", .read = borrow_text, .offset = AT(channel), .required = true},
    {.key = "as", .read = borrow_text, .offset = AT(client)},
    {.key = "timeout", .read = field_duration, .offset = AT(duration)},
    {.key = "value", .read = borrow_json, .offset = AT(value), .required = true},
};
static const struct field resolve_fields[] = {
    {.key = "result", .read = borrow_json, .offset = AT(value), .required = true},
    {.key = "confidence", .read = field_number, .offset = AT(confidence), .max = 1},
};
#undef AT

static const struct kind {
    const char *key;
    const struct field *fields;
    size_t field_count;
    enum subject subject;
} kinds[] = {
    [ACTION_SLEEP] = {"sleep", NULL, 0, OF_REPLY},
    [ACTION_SEND] = {"send", channel_fields, 4, OF_REPLY},
    [ACTION_RECV] = {"recv", channel_fields, 3, OF_MESSAGE},
    [ACTION_TRY_RECV] = {"tryRecv", channel_fields, 2, OF_MESSAGE},
    [ACTION_RESOLVE] = {"resolve", resolve_fields, COUNT(resolve_fields), OF_ESCALATION},
    [ACTION_CANCEL] = {"cancel", NULL, 0, OF_REPLY},
};

static bool find_kind(const struct node *node, bool by_agent, struct action *action)
{
    struct field keys[COUNT(kinds) + 1] = {{.key = "expect"}};
    size_t count = by_agent ? ACTION_RESOLVE : COUNT(kinds);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        keys[i + 1].key = kinds[i].key;
        if (json_object_get(node->value, kinds[i].key)) {
            action->kind = (enum action_kind)i;
            found++;
        }
    }
    return fields_read(node, keys, count + 1, action) &&
           (found == 1 || node_problem(node, "must be exactly one of sleep, send, recv%s",
                                       by_agent ? " and tryRecv" : ", tryRecv, resolve and cancel"));
}

static bool read_details(const struct node *node, struct action *action)
{
    if (action->kind == ACTION_SLEEP)
        return field_duration(node, &(struct field){0}, &action->duration);
    if (action->kind == ACTION_CANCEL)
        return json_is_true(node->value) || node_problem(node, "must be true");
    return fields_read(node, kinds[action->kind].fields, kinds[action->kind].field_count, action);
}

bool action_read(const struct node *node, bool by_agent, struct action *action)
{
    *action = (struct action){.confidence = 1, .expect = json_object_get(node->value, "expect")};
    if (!find_kind(node, by_agent, action))
        return false;
    action->duration = action->kind == ACTION_RECV ? DEFAULT_WAIT : -1;
    struct node details = node_member(node, kinds[action->kind].key);
    struct node expect = node_member(node, "expect");
    bool fine = read_details(&details, action);
    if (by_agent && action->client) {
        struct node as = node_member(&details, "as");
        fine = node_key_problem(&as, "'as' is for 'outside'; an agent goes by its id");
    }
    if (action->kind == ACTION_SLEEP && expect.value)
        return node_key_problem(&expect, "a sleep has nothing to expect");
    return expect_read(&expect, kinds[action->kind].subject) && fine;
}

bool actions_check(const struct node *node, bool by_agent)
{
    if (node->value && !json_is_array(node->value))
        return node_problem(node, "must be a list of actions, not %s", json_kind(node->value));
    bool fine = true;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_item(node, i);
        fine &= action_read(&item, by_agent, &(struct action){0});
    }
    return fine;
}
