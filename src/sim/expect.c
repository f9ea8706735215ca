// What a test expects of a run, a task or an action, and whether that came true.
#include "sim/expect.h"

#include "base/text.h"
#include "base/time.h"
#include "yaml/fields.h"
#include "json/print.h"

#include <math.h>

enum { QUOTED_BYTES = 600 };

static bool read_code(const struct node *node, UNUSED const struct field *field, UNUSED void *slot)
{
    const char *names[ERR_COUNT] = {0};
    for (enum error_code code = ERR_NONE + 1; code < ERR_COUNT; code++)
        names[code - 1] = error_name(code);
    int ignored = 0;
    return field_choice(node, &(struct field){.choices = names}, &ignored);
}

static bool read_words(const struct node *node, UNUSED const struct field *field, UNUSED void *slot)
{
    AUTO(text) char *ignored = NULL;
    return json_is_null(node->value) || field_text(node, field, (void *)&ignored);
}

static bool read_failure(const struct node *node, const struct field *field, void *slot)
{
    static const struct field fields[] = {
        {.key = "code", .read = read_code},
        {.key = "message", .read = read_words},
        {.key = "step", .read = read_words},
        {.key = "details"},
    };
    if (json_is_object(node->value))
        return fields_read(node, fields, COUNT(fields), slot);
    return json_is_null(node->value) || read_code(node, field, slot);
}

static bool read_failures(const struct node *node, const struct field *field, void *slot)
{
    if (!json_is_array(node->value))
        return node_problem(node, "must be a list of errors, not %s", json_kind(node->value));
    bool fine = true;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_item(node, i);
        fine &= read_failure(&item, field, slot);
    }
    return fine;
}

static const char *const statuses[] = {"completed", "failed", "cancelled", "waiting", "running", NULL};

static const struct field run_fields[] = {
    {.key = "output"},
    {.key = "error", .read = read_failure},
    {.key = "status", .read = field_choice, .choices = statuses},
    {.key = "confidence"},
    {.key = "fallback", .read = read_failure},
    {.key = "warnings", .read = read_failures},
    {.key = "calls", .read = field_integer},
    {.key = "cost", .read = field_number},
    {.key = "duration", .read = field_duration},
    {.key = "asked"},
    {.key = "messages"},
};
static const struct field task_fields[] = {
    {.key = "input"},
    {.key = "prompt"},
    {.key = "step", .read = read_words},
    {.key = "attempt", .read = field_integer},
    {.key = "feedback", .read = read_words},
};
static const struct field message_fields[] = {
    {.key = "error", .read = read_failure},
    {.key = "value"},
    {.key = "from", .read = read_words},
};
static const struct field escalation_fields[] = {
    {.key = "error", .read = read_failure},
    {.key = "to", .read = read_words},
    {.key = "step", .read = read_words},
    {.key = "reason", .read = read_words},
    {.key = "input"},
    {.key = "proposed"},
    {.key = "disputed"},
};

bool expect_read(const struct node *node, enum subject subject)
{
    static const struct {
        const struct field *fields;
        size_t count;
    } tables[] = {
        [OF_RUN] = {run_fields, COUNT(run_fields)},
        [OF_TASK] = {task_fields, COUNT(task_fields)},
        [OF_REPLY] = {message_fields, 1},
        [OF_MESSAGE] = {message_fields, COUNT(message_fields)},
        [OF_ESCALATION] = {escalation_fields, COUNT(escalation_fields)},
    };
    if (json_is_object(node->value) && !json_object_size(node->value))
        return node_problem(node, "must expect something");
    union {
        int64_t integer;
        double number;
    } ignored;
    return fields_read(node, tables[subject].fields, tables[subject].count, &ignored);
}

typedef bool matcher(json_t *expected, const json_t *actual);
static matcher *matcher_for(const char *key);

static bool match_number(const json_t *expected, const json_t *actual)
{
    if (json_is_integer(expected) && json_is_integer(actual))
        return json_same(expected, actual);
    double wanted = json_number_value(expected);
    double found = json_number_value(actual);
    bool may_round = json_is_real(expected) && wanted != 0;
    return fabs(wanted - found) < 1e-9 || (may_round && fabs(wanted - round(found * 1000) / 1000) < 1e-9);
}

static bool match_items(json_t *expected, const json_t *actual, matcher *match)
{
    bool same = json_is_array(actual) && json_array_size(expected) == json_array_size(actual);
    for (size_t i = 0; same && i < json_array_size(expected); i++)
        same = match(json_array_get(expected, i), json_array_get(actual, i));
    return same;
}

static bool match_value(json_t *expected, const json_t *actual);

// Those that `expected` names, each as its key demands or else as a plain value.
static bool match_members(json_t *expected, const json_t *actual, bool by_key)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(expected, key, value) {
        const json_t *found = json_object_get(actual, key);
        if (!found || !(by_key ? matcher_for(key) : match_value)(value, found))
            return false;
    }
    return json_is_object(actual);
}

static bool match_value(json_t *expected, const json_t *actual)
{
    if (json_is_number(expected) && json_is_number(actual))
        return match_number(expected, actual);
    if (json_is_array(expected))
        return match_items(expected, actual, match_value);
    if (json_is_object(expected))
        return json_object_size(expected) == json_object_size(actual) &&
               match_members(expected, actual, false);
    return json_same(expected, actual);
}

static bool match_part_of_text(json_t *expected, const json_t *actual)
{
    if (json_is_string(expected) && json_is_string(actual))
        return strstr(json_string_value(actual), json_string_value(expected));
    return json_same(expected, actual);
}

static bool match_some_members(json_t *expected, const json_t *actual)
{
    return json_is_object(expected) ? match_members(expected, actual, false) : match_value(expected, actual);
}

static bool match_failure(json_t *expected, const json_t *actual)
{
    if (json_is_object(expected))
        return match_members(expected, actual, true);
    return json_same(expected, json_is_object(actual) ? json_object_get(actual, "code") : actual);
}

static bool match_failures(json_t *expected, const json_t *actual)
{
    return match_items(expected, actual, match_failure);
}

static bool match_duration(json_t *expected, const json_t *actual)
{
    int64_t wanted = 0;
    int64_t found = 0;
    field_duration(&(struct node){.value = expected}, &(struct field){0}, &wanted);
    return json_is_string(actual) && duration_parse(json_string_value(actual), &found) && wanted == found;
}

static matcher *matcher_for(const char *key)
{
    static const struct {
        const char *key;
        matcher *match;
    } matchers[] = {
        {"error", match_failure},        {"fallback", match_failure},      {"warnings", match_failures},
        {"message", match_part_of_text}, {"feedback", match_part_of_text}, {"reason", match_part_of_text},
        {"duration", match_duration},    {"messages", match_some_members}, {"details", match_some_members},
    };
    for (size_t i = 0; i < COUNT(matchers); i++)
        if (text_equal(matchers[i].key, key))
            return matchers[i].match;
    return match_value;
}

void expect_check(json_t *expect, const char *path, const json_t *actual, struct error *err)
{
    const char *key = NULL;
    json_t *expected = NULL;
    json_object_foreach(expect, key, expected) {
        AUTO(json) json_t *found = json_or_null(json_object_get(actual, key));
        if (matcher_for(key)(expected, found))
            continue;
        AUTO(buffer) struct buffer message = {0};
        buffer_add_text(&message, "expected ");
        json_print_excerpt(&message, expected, QUOTED_BYTES);
        buffer_add_text(&message, ", got ");
        json_print_excerpt(&message, found, QUOTED_BYTES);
        AUTO(text) char *place = text_format("%s/expect/%s", path, key);
        error_add_problem(err, place, 0, 0, "%s", message.data);
    }
}
