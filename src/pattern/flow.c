// Reads the steps that hold other steps: group, fork, forEach, loop and switch.
#include "pattern/loader.h"

enum { DEFAULT_CONCURRENCY = 8, DEFAULT_ITERATIONS = 10 };

bool group_has_steps(const struct node *node)
{
    return json_object_get(node->value, "steps") ||
           json_object_get(json_object_get(node->value, "execution"), "steps");
}

void group_read(const struct loader *loader, const struct node *node, struct step *step)
{
    struct node execution = node_member(node, "execution");
    struct node steps = node_member(json_object_get(node->value, "steps") ? node : &execution, "steps");
    struct loader inner = *loader;
    group_read_settings(&inner, node, step);
    steps_read(&inner, &steps, false, &step->steps);

    struct node result = node_member(node, "result");
    struct node confidence = node_member(node, "confidence");
    struct node validation = node_member(node, "validation");
    struct loader after = *loader;
    after.has_outcome = true;
    step->value = loader_value(&after, &result);
    step->group.confidence = loader_value(&after, &confidence);
    double number = 0;
    if (confidence.value && !json_is_null(confidence.value) && !loader_is_computed(confidence.value))
        field_number(&confidence, &(struct field){.max = 1}, &number);
    validation_read(loader, &validation, &step->validation);
}

static const char *const fork_modes[] = {"all", "race", "settle", NULL};

static const struct field fork_fields[] = {
    {"mode", field_choice, offsetof(struct step, fork_mode), .choices = fork_modes,
     .help = "all needs every path to succeed, race takes the first that does, and settle reports on each.",
     .schema = "{'default': 'all'}"},
    {"paths", .required = true, .help = "The steps to run at the same time.", .schema = REFERENCE("steps")},
    {"merge", .help = "The fork's result, computed from $results. By default, that list."},
};
const struct table fork_table = TABLE("fork", fork_fields);

void fork_read(const struct loader *loader, const struct node *node, struct step *step)
{
    struct node body = node_member(node, "fork");
    struct node paths = node_member(&body, "paths");
    struct node merge = node_member(&body, "merge");
    loader_read(loader, &body, &fork_table, step);
    steps_read(loader, &paths, false, &step->steps);
    if (step->fork_mode == FORK_RACE)
        loader_refuse(&body, "merge", "does not apply to a race, which gives its winner's result");
    struct loader merging = *loader;
    merging.in_merge = true;
    step->value = loader_value(&merging, &merge);
}

static const struct field for_each_fields[] = {
    {"items", .required = true, .help = "A list, or an expression that gives one.",
     .schema = "{'type': ['array', 'string']}"},
    {"as", field_text, offsetof(struct step, each.as), .help = "Another name for $item."},
    {"concurrency", field_integer, offsetof(struct step, each.concurrency), .min = 1,
     .help = "How many items run at the same time.", .schema = "{'default': 8}"},
    {"steps", .required = true, .help = "The steps to run for each item.", .schema = REFERENCE("steps")},
};
const struct table for_each_table = TABLE("forEach", for_each_fields);

void for_each_read(const struct loader *loader, const struct node *node, struct step *step)
{
    struct node body = node_member(node, "forEach");
    struct node items = node_member(&body, "items");
    struct node as = node_member(&body, "as");
    struct node steps = node_member(&body, "steps");
    step->each.concurrency = DEFAULT_CONCURRENCY;
    loader_read(loader, &body, &for_each_table, step);
    if (items.value && !json_is_array(items.value) && !loader_is_computed(items.value))
        node_problem(&items, "must be a list or an expression that gives one, not %s",
                     json_kind(items.value));
    step->value = loader_value(loader, &items);
    if (step->each.as)
        variable_declare(loader, &as, step->each.as);
    struct loader inner = *loader;
    inner.in_each = true;
    inner.default_input = INPUT_ITEM;
    steps_read(&inner, &steps, false, &step->steps);
}

static const struct field loop_fields[] = {
    {"steps", .required = true, .help = "The steps of one pass.", .schema = REFERENCE("steps")},
    {"until", .help = "An expression, tested after each pass, that ends the loop when it is true.",
     .schema = REFERENCE("condition")},
    {"maxIterations", field_integer, offsetof(struct step, loop.max_iterations), .min = 1,
     .help = "The most passes.", .schema = "{'default': 10}"},
    {"onExhausted", field_continues, offsetof(struct step, loop.may_exhaust), .choices = fail_or_continue,
     .help = "What to do if until is still false after the last pass.", .schema = "{'default': 'fail'}"},
};
const struct table loop_table = TABLE("loop", loop_fields);

void loop_read(const struct loader *loader, const struct node *node, struct step *step)
{
    struct node body = node_member(node, "loop");
    struct node steps = node_member(&body, "steps");
    struct node until = node_member(&body, "until");
    step->loop.max_iterations = DEFAULT_ITERATIONS;
    loader_read(loader, &body, &loop_table, step);
    if (!loader_meant(&body, "until"))
        loader_refuse(&body, "onExhausted", "applies only to a loop with 'until'");
    struct loader inner = *loader;
    inner.in_loop = true;
    steps_read(&inner, &steps, false, &step->steps);
    step->value = loader_condition(&inner, &until);
}

static const struct field switch_fields[] = {
    {"value", .required = true, .help = "The expression whose value picks the case."},
    {"cases", .required = true, .help = "The steps to run for each value.",
     .schema = "{'type': 'object', 'minProperties': 1, 'additionalProperties': " REFERENCE("branch") "}"},
    {"default", .help = "The steps to run when no case matches.", .schema = REFERENCE("branch")},
};
const struct table switch_table = TABLE("switch", switch_fields);

static void read_cases(const struct loader *loader, const struct node *node, struct step *step)
{
    if (node->value && !json_object_size(node->value)) {
        node_problem(node, "must be a mapping from at least one value to its list of steps");
        names_excuse(loader->names, node->value);
    }
    AUTO(map) struct map spellings = {0};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(node->value, key, value) {
        struct node member = node_member(node, key);
        struct buffer folded = {0};
        text_fold(&folded, key, strlen(key));
        struct switch_case *added =
            VECTOR_PUSH(&step->choice.cases, (struct switch_case){.key = buffer_take(&folded)});
        const char *earlier = map_put(&spellings, added->key, (void *)key);
        if (earlier)
            node_key_problem(&member, "this case can never match, since it is compared as '%s' is", earlier);
        steps_read(loader, &member, true, &added->steps);
    }
}

void switch_read(const struct loader *loader, const struct node *node, struct step *step)
{
    struct node body = node_member(node, "switch");
    struct node value = node_member(&body, "value");
    struct node cases = node_member(&body, "cases");
    struct node otherwise = node_member(&body, "default");
    loader_read(loader, &body, &switch_table, step);
    step->value = loader_value(loader, &value);
    read_cases(loader, &cases, step);
    step->choice.has_default = otherwise.value;
    steps_read(loader, &otherwise, true, &step->steps);
}
