// Reads the agents of a test or a cases file and their answers, and finds the answer to each call.
#include "sim/cast.h"

#include "base/text.h"
#include "base/time.h"
#include "yaml/fields.h"

enum { MAX_REPLICAS = 10000 };

struct actor {
    char *id;
    struct profile profile;
};

static bool read_price(const struct node *node, UNUSED const struct field *field, void *slot)
{
    return price_read(node, slot);
}

#define AT(member) offsetof(struct actor, member)
static const struct field actor_fields[] = {
    {.key = "id", .read = field_text, .offset = AT(id), .required = true},
    {.key = "capabilities", .read = field_texts, .offset = AT(profile.capabilities), .required = true},
    {.key = "replicas", .read = field_integer, .offset = AT(profile.replicas), .min = 1, .max = MAX_REPLICAS},
    {.key = "weight", .read = field_number, .offset = AT(profile.weight), .max = 1e9},
    {.key = "defaultConfidence", .read = field_number, .offset = AT(profile.default_confidence), .max = 1},
    {.key = "cost", .read = read_price, .offset = AT(profile.price)},
};
#undef AT

static void actor_cleanup(struct actor *actor)
{
    free(actor->id);
    json_decref(actor->profile.capabilities);
}

static bool read_agent(const struct node *node, struct roster *roster)
{
    AUTO(actor) struct actor actor = {.profile = PROFILE_DEFAULTS};
    bool fine = fields_read(node, actor_fields, COUNT(actor_fields), &actor);
    if (!actor.id)
        return false;
    struct node id = node_member(node, "id");
    if (strchr(actor.id, '#'))
        return node_problem(&id, "must not hold '#'; use 'replicas'");
    if (roster_find(roster, actor.id))
        return node_problem(&id, "there is already an agent '%s'", actor.id);
    actor.profile.confidence_stated = json_object_get(node->value, "defaultConfidence");
    roster_put(roster, actor.id, &actor.profile);
    return fine;
}

bool cast_read_agents(const struct node *node, struct roster *roster)
{
    if (node->value && !json_is_array(node->value))
        return node_problem(node, "must be a list of agents, not %s", json_kind(node->value));
    bool fine = true;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_item(node, i);
        fine &= read_agent(&item, roster);
    }
    return fine;
}

static bool read_delay(const struct node *node, const struct field *field, void *slot)
{
    if (!text_equal(json_string_value(node->value), "never"))
        return field_duration(node, field, slot);
    *(int64_t *)slot = NEVER;
    return true;
}

static bool read_usage(const struct node *node, UNUSED const struct field *field, void *slot)
{
    static const struct field fields[] = {
        {.key = "inputTokens",
         .read = field_integer,
         .offset = offsetof(struct usage, input_tokens),
         .max = 1e12},
        {.key = "outputTokens",
         .read = field_integer,
         .offset = offsetof(struct usage, output_tokens),
         .max = 1e12},
        {.key = "cost", .read = field_number, .offset = offsetof(struct usage, cost), .max = 1e12},
    };
    ((struct usage *)slot)->has_cost = json_object_get(node->value, "cost");
    return fields_read(node, fields, COUNT(fields), slot);
}

#define AT(member) offsetof(struct line, member)
static const struct field line_fields[] = {
    {.key = "result", .read = field_json, .offset = AT(answer.result)},
    {.key = "confidence", .read = field_number, .offset = AT(answer.confidence), .max = 1},
    {.key = "reasoning", .read = field_json, .offset = AT(answer.reasoning)},
    {.key = "usage", .read = read_usage, .offset = AT(answer.usage)},
    {.key = "error", .read = field_text, .offset = AT(answer.error)},
    {.key = "delay", .read = read_delay, .offset = AT(delay)},
    {.key = "step", .read = field_text, .offset = AT(step)},
    {.key = "expect"},
    {.key = "talk"},
};
#undef AT
enum { EXTRA_FIELDS = 2 };

static bool read_line(const struct cast *cast, const struct node *node, struct line *line)
{
    line->source = node->value;
    if (cast->check_extras) {
        struct buffer path = {0};
        node_pointer(node, &path);
        line->path = buffer_take(&path);
    }
    if (json_is_array(node->value))
        return node_problem(node, "a result that is a list must be written as {result: [...]}");
    if (!json_is_object(node->value)) {
        line->answer = (struct answer){.result = json_incref(node->value), .charged = true};
        return true;
    }
    bool fine =
        fields_read(node, line_fields, COUNT(line_fields) - (cast->check_extras ? 0 : EXTRA_FIELDS), line);
    fine &= !cast->check_extras || cast->check_extras(node);
    line->answer.has_confidence = json_object_get(node->value, "confidence");
    line->answer.charged = line->answer.result || json_object_get(node->value, "usage");
    bool fails = json_object_get(node->value, "error");
    if (line->answer.result && fails)
        return node_problem(node, "an answer has a 'result' or an 'error', not both");
    if (!line->answer.result && !fails && line->delay != NEVER)
        return node_problem(node, "an answer needs a 'result', an 'error' or 'delay: never'");
    return fine;
}

int64_t cast_replica(const char *name)
{
    const char *mark = strchr(name, '#');
    if (!mark)
        return 0;
    char *end = NULL;
    int64_t number = strtoll(mark + 1, &end, 10);
    return mark[1] >= '1' && mark[1] <= '9' && !*end && number <= MAX_REPLICAS ? number : -1;
}

static bool check_name(const struct node *node, const struct roster *roster)
{
    int64_t replica = cast_replica(node->key);
    if (replica < 0 || !strcspn(node->key, "#"))
        return node_key_problem(node, "must be an agent's id, or that of a replica such as 'model#2'");
    if (!roster)
        return true;
    const struct member *member = roster_find(roster, node->key);
    if (member)
        return !replica || (member->profile.replicas > 1 && replica <= member->profile.replicas) ||
               node_key_problem(node, "'%s' has no such replica", member->id);
    struct suggestion suggestion = {.word = node->key};
    MAP_EACH(entry, &roster->members)
        suggestion_offer(&suggestion, map_key(entry));
    if (suggestion.best)
        return node_key_problem(node, "there is no agent '%s'; did you mean '%s'?", node->key,
                                suggestion.best);
    return node_key_problem(node, "there is no agent '%s' under 'agents'", node->key);
}

static bool read_part(struct cast *cast, const struct node *node)
{
    struct part *part = NEW(struct part, .listed = json_is_array(node->value));
    map_put(&cast->parts, node->key, part);
    if (!part->listed)
        return read_line(cast, node, VECTOR_PUSH(&part->lines, (struct line){0}));
    bool fine = true;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_item(node, i);
        fine &= read_line(cast, &item, VECTOR_PUSH(&part->lines, (struct line){0}));
    }
    return fine;
}

bool cast_read(struct cast *cast, const struct node *node, const struct roster *roster)
{
    if (node->value && !json_is_object(node->value))
        return node_problem(node, "must map agents to their answers, not be %s", json_kind(node->value));
    bool fine = true;
    const char *name = NULL;
    json_t *answers = NULL;
    json_object_foreach(node->value, name, answers) {
        struct node member = node_member(node, name);
        fine &= check_name(&member, roster);
        fine &= read_part(cast, &member);
    }
    return fine;
}

static const struct line *next_of(const struct cast *cast, struct part *part, const char *step)
{
    if (!part)
        return NULL;
    bool once = part->listed || !cast->check_extras;
    while (once && part->next < part->lines.count && part->lines.items[part->next].used)
        part->next++;
    for (size_t i = part->next; i < part->lines.count; i++) {
        struct line *line = &part->lines.items[i];
        if ((once && line->used) || (line->step && !text_equal(line->step, step)))
            continue;
        line->used = true;
        return line;
    }
    return NULL;
}

const struct line *cast_next(struct cast *cast, const struct task *task)
{
    struct part *own = map_get(&cast->parts, task->agent);
    struct part *part = own ? own : map_get_bytes(&cast->parts, task->agent, strcspn(task->agent, "#"));
    return next_of(cast, part, task->question->step);
}

void cast_rewind(struct cast *cast)
{
    MAP_EACH(entry, &cast->parts) {
        struct part *part = entry->value;
        part->next = 0;
        VECTOR_EACH(line, &part->lines)
            line->used = false;
    }
}

void cast_cleanup(struct cast *cast)
{
    MAP_EACH(entry, &cast->parts) {
        struct part *part = entry->value;
        VECTOR_EACH(line, &part->lines) {
            answer_cleanup(&line->answer);
            free(line->step);
            free(line->path);
        }
        VECTOR_FREE(&part->lines);
    }
    map_free_values(&cast->parts);
}
