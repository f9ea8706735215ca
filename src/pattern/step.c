// Reads a list of steps: tells each one's kind, and reads what all kinds share and the simplest kinds.
#include "pattern/loader.h"

static void sub_pattern_read(const struct loader *loader, const struct node *node, struct step *step)
{
    struct node pattern = node_member(node, "pattern");
    step->pattern = loader_use(loader, &pattern);
}

static void set_read(const struct loader *loader, const struct node *node, struct step *step)
{
    struct node set = node_member(node, "set");
    if (!json_object_size(set.value)) {
        node_problem(&set, "must be a mapping from at least one name to its value");
        names_excuse(loader->names, set.value);
        return;
    }
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(set.value, name, value) {
        struct node member = node_member(&set, name);
        variable_declare(loader, &member, name);
    }
    step->value = loader_value(loader, &set);
}

static void fail_read(const struct loader *loader, const struct node *node, struct step *step)
{
    struct node message = node_member(node, "fail");
    AUTO(text) char *text = NULL;
    if (field_text(&message, NULL, &text))
        step->value = loader_value(loader, &message);
}

static const struct {
    const char *key; // that makes a step one of this kind
    step_reader *read;
} kinds[STEP_KINDS] = {
    [STEP_STAGE] = {"agents", stage_read},
    [STEP_PATTERN] = {"pattern", sub_pattern_read},
    [STEP_GROUP] = {"steps", group_read},
    [STEP_FORK] = {"fork", fork_read},
    [STEP_FOR_EACH] = {"forEach", for_each_read},
    [STEP_LOOP] = {"loop", loop_read},
    [STEP_SWITCH] = {"switch", switch_read},
    [STEP_SET] = {"set", set_read},
    [STEP_SLEEP] = {"sleep", NULL},
    [STEP_FAIL] = {"fail", fail_read},
    [STEP_SEND] = {"send", send_read},
    [STEP_RECV] = {"recv", recv_read},
    [STEP_TRY_RECV] = {"tryRecv", try_recv_read},
};

static const struct field step_fields[] = {
    {"id", field_name, offsetof(struct step, id), .help = "The step's name, in events and under $steps."},
    {"output", field_text, offsetof(struct step, binds),
     .help = "The variable that takes the step's result."},
    {"if", .help = "The step is skipped unless this expression is true.", .schema = REFERENCE("condition")},
    {"onError", field_continues, offsetof(struct step, continues), .choices = fail_or_continue,
     .help = "With continue, a failure gives null and a warning.", .schema = "{'default': 'fail'}"},
    {"input", .help = "What the agents or the sub-pattern get. By default $input, or $item inside forEach."},
    {"capability", .help = "Ask one agent that has this capability.", .schema = "{'type': 'string'}"},
    STAGE_AND_GROUP_FIELDS,
    {"pattern", .help = "Run another pattern: its name, or name@range.", .schema = "{'type': 'string'}"},
    {"fork", .help = "Run several steps at the same time.", .schema = REFERENCE("fork")},
    {"forEach", .help = "Run steps for each item of a list.", .schema = REFERENCE("forEach")},
    {"loop", .help = "Repeat steps.", .schema = REFERENCE("loop")},
    {"switch", .help = "Choose steps by a value.", .schema = REFERENCE("switch")},
    {"set", .help = "Give variables values, which may hold expressions.",
     .schema = "{'type': 'object', 'minProperties': 1}"},
    {"sleep", field_duration, offsetof(struct step, duration), .help = "Wait this long."},
    {"fail", .help = "Fail with this message.", .schema = "{'type': 'string'}"},
    {"send", .help = "Send a message on a channel.", .schema = REFERENCE("send")},
    {"recv", .help = "Wait for a message on a channel.", .schema = REFERENCE("recv")},
    {"tryRecv", .help = "Take a message from a channel if there is one.", .schema = REFERENCE("tryRecv")},
};
const struct table step_table = TABLE("step", step_fields);

enum { STAGE = 1 << STEP_STAGE, GROUP = 1 << STEP_GROUP };

// The keys that only some kinds of step have.
static const struct {
    const char *key;
    unsigned kinds;
    const char *reason;
} owners[] = {
    {"execution", STAGE | GROUP, "applies only to a stage or a group; put the step inside a group"},
    {"validation", STAGE | GROUP, "applies only to a stage or a group; put the step inside a group"},
    {"aggregation", STAGE, "applies only to a stage, which has agents and no steps"},
    {"prompt", STAGE, "applies only to a stage, which has agents and no steps"},
    {"result", GROUP, "applies only beside steps"},
    {"confidence", GROUP, "applies only beside steps"},
};

json_t *step_describe_kinds(void)
{
    json_t *rules = json_array();
    for (enum step_kind kind = 0; kind < STEP_KINDS; kind++) {
        json_t *barred = json_object();
        for (size_t i = 0; i < COUNT(owners); i++)
            if (!(owners[i].kinds & 1U << kind))
                json_object_set_new(barred, owners[i].key, json_false());
        if (kind != STEP_STAGE)
            json_object_set_new(barred, "capability", json_false());
        if (kind != STEP_STAGE && kind != STEP_GROUP)
            json_object_set_new(barred, "agents", json_false());
        if (kind != STEP_STAGE && kind != STEP_PATTERN)
            json_object_set_new(barred, "input", json_false());
        // `agents` doesn't make a stage where a group has it too.
        const char *key = kind == STEP_STAGE ? "capability" : kinds[kind].key;
        json_array_append_new(
            rules, json_pack("{s:{s:[s]},s:{s:o}}", "if", "required", key, "then", "properties", barred));
    }
    return rules;
}

void step_refuse_foreign_keys(const struct node *node, enum step_kind kind)
{
    for (size_t i = 0; i < COUNT(owners); i++)
        if (!(owners[i].kinds & 1U << kind))
            loader_refuse(node, owners[i].key, owners[i].reason);
}

// The key that gives a step this kind, or NULL. In a group, `agents` only holds a default for the steps.
static const char *kind_key(const struct node *node, enum step_kind kind)
{
    if (kind == STEP_GROUP)
        return group_has_steps(node) ? "steps" : NULL;
    if (kind == STEP_STAGE && json_object_get(node->value, "capability"))
        return "capability";
    if (kind == STEP_STAGE && group_has_steps(node))
        return NULL;
    return json_object_get(node->value, kinds[kind].key) ? kinds[kind].key : NULL;
}

static void report_no_kind(const struct node *node)
{
    if (!json_is_object(node->value) || loader_meant(node, "capability"))
        return;
    AUTO(buffer) struct buffer keys = {0};
    for (enum step_kind kind = 0; kind < STEP_KINDS; kind++) {
        if (loader_meant(node, kinds[kind].key))
            return;
        buffer_printf(&keys, ", %s", kinds[kind].key);
    }
    node_problem(node, "a step needs one of capability%s", keys.data);
}

static bool find_kind(const struct node *node, struct step *step)
{
    const char *found = NULL;
    for (enum step_kind kind = 0; kind < STEP_KINDS; kind++) {
        const char *key = kind_key(node, kind);
        if (key && found)
            return node_problem(node, "a step does one thing, but this has both '%s' and '%s'", found, key);
        if (key) {
            found = key;
            step->kind = kind;
        }
    }
    if (!found)
        report_no_kind(node);
    return found;
}

static void read_names(const struct loader *loader, const struct node *node, struct step *step)
{
    struct node id = node_member(node, "id");
    struct node output = node_member(node, "output");
    if (step->id && !set_add(&loader->reading->ids, step->id))
        node_problem(&id, "another step has the id '%s'", step->id);
    if (step->binds) {
        variable_declare(loader, &output, step->binds);
    } else if (step->id && !variable_is_reserved(step->id)) {
        step->binds = text_copy(step->id);
        set_add(&loader->names->variables, step->id);
    }
    if (!step->id)
        step->id = text_copy(step->binds);
    struct buffer name = {0};
    if (step->id) {
        set_add(&loader->names->steps, step->id);
        buffer_add_text(&name, step->id);
    } else {
        node_pointer(node, &name);
    }
    step->name = buffer_take(&name);
}

static void read_step(const struct loader *loader, const struct node *node, struct step *step)
{
    struct node condition = node_member(node, "if");
    struct node input = node_member(node, "input");
    loader_read(loader, node, &step_table, step);
    read_names(loader, node, step);
    step->condition = loader_condition(loader, &condition);
    step->input = loader_value(loader, &input);
    step->default_input = loader->default_input;
    if (!find_kind(node, step)) {
        names_excuse(loader->names, node->value);
        loader->names->strategies |= 1U << AGGREGATE_NONE; // it may be meant as a stage
        return;
    }
    step_refuse_foreign_keys(node, step->kind);
    if (step->kind != STEP_STAGE && step->kind != STEP_PATTERN)
        loader_refuse(node, "input", "applies only to a stage or a sub-pattern");
    if (kinds[step->kind].read)
        kinds[step->kind].read(loader, node, step);
}

void steps_read(const struct loader *loader, const struct node *node, bool may_be_empty, struct steps *steps)
{
    if (may_be_empty && json_is_array(node->value) && !json_array_size(node->value))
        return;
    if (!loader_list(node, "step")) {
        names_excuse(loader->names, node->value);
        return;
    }
    steps->count = json_array_size(node->value);
    steps->items = memory_zeroed(steps->count, sizeof *steps->items);
    for (size_t i = 0; i < steps->count; i++) {
        struct node item = node_item(node, i);
        read_step(loader, &item, &steps->items[i]);
    }
}
