// Loads a pattern: reads its top level, and gathers the problems of all its parts.
#include "pattern/loader.h"

#include "semver/semver.h"

static const struct field budget_fields[] = {
    {"maxCalls", field_integer, offsetof(struct budget, max_calls), .min = 1,
     .help = "The most agent calls in one run.", .schema = "{'default': 100000}"},
    {"maxTokens", field_integer, offsetof(struct budget, max_tokens), .min = 1,
     .help = "No call starts once this many tokens are used."},
    {"maxCost", field_number, offsetof(struct budget, max_cost),
     .help = "No call starts once this much is spent, in the unit of the agents' prices."},
};
const struct table budget_table = TABLE("budget", budget_fields);

bool budget_read(const struct node *node, struct budget *budget)
{
    *budget = (struct budget){BUDGET_DEFAULT_CALLS, -1, -1};
    return fields_read(node, budget_fields, COUNT(budget_fields), budget);
}

static bool read_version(const struct node *node, const struct field *field, void *slot)
{
    AUTO(text)
    char *written = json_is_integer(node->value) ? text_format("%lld", json_integer_value(node->value))
                                                 : text_copy(node_spelling(node));
    if (!written && !field_text(node, field, &written))
        return false;
    *(char **)slot = semver_complete(written);
    return *(char **)slot || node_problem(node, "'%s' is not a semantic version, such as 1.0.0", written);
}

static bool read_description(const struct node *node, const struct field *field, void *slot)
{
    bool blank =
        json_is_null(node->value) || (json_is_string(node->value) && !json_string_length(node->value));
    return blank || field_text(node, field, slot);
}

static bool read_input(const struct node *node, UNUSED const struct field *field, void *slot)
{
    AUTO(error) struct error found = {0};
    *(struct schema **)slot = schema_compile_input(node->value, &found);
    return *(struct schema **)slot || node_adopt_problems(node, &found);
}

static const struct field top_fields[] = {
    {"name", field_name, offsetof(struct pattern, name), .required = true, .help = "The pattern's name."},
    {"version", read_version, offsetof(struct pattern, version), .required = true,
     .help = "A semantic version, such as 1.0.0.", .schema = "{'type': ['string', 'number']}"},
    {"description", read_description, offsetof(struct pattern, description),
     .help = "What the pattern does. Models are told this when a stage has no prompt.",
     .schema = "{'type': ['string', 'null']}"},
    {"author", .help = "Who wrote it, in any form."},
    {"tags", .help = "Labels, in any form."},
    {"metadata", .help = "Anything else that you want to keep with it."},
    {"input", read_input, offsetof(struct pattern, input),
     .help = "The input's fields, each with its schema. Without it, any value is accepted.",
     .schema = "{'type': 'object', 'additionalProperties': " REFERENCE("schema") "}"},
    {"channels", .help = "The channels that steps and agents exchange messages on, by name.",
     .schema = "{'type': 'object', 'additionalProperties': " REFERENCE("channel") "}"},
    STAGE_AND_GROUP_FIELDS,
    {"budget", .help = "What one run may spend.", .schema = REFERENCE("budget")},
    {"output", .help = "What a run returns. It may hold expressions.",
     .schema = "{'default': {'result': '$result', 'confidence': '$confidence'}}"},
};
const struct table top_table = TABLE("pattern", top_fields);

static void read_top_step(const struct loader *loader, const struct node *root, struct step *top)
{
    top->name = text_copy("main");
    top->kind = group_has_steps(root) ? STEP_GROUP : STEP_STAGE;
    if (top->kind == STEP_GROUP) {
        step_refuse_foreign_keys(root, top->kind);
        group_read(loader, root, top);
        return;
    }
    struct node execution = node_member(root, "execution");
    if (json_object_get(root->value, "agents"))
        step_refuse_foreign_keys(root, top->kind);
    else if (!loader_meant(root, "agents") && !loader_meant(root, "steps") &&
             !loader_meant(&execution, "steps"))
        node_problem(root, "a pattern needs 'agents' or 'steps'");
    stage_read(loader, root, top);
}

// A version such as 1.10 is kept as text, since as a number it would come back as 1.1.
static json_t *make_definition(const struct node *root)
{
    struct node version = node_member(root, "version");
    if (!json_is_real(version.value) || !node_spelling(&version))
        return json_incref(root->value);
    json_t *definition = json_copy(root->value);
    json_object_set_new(definition, "version", json_string(node_spelling(&version)));
    return definition;
}

static struct pattern *read_pattern(const struct node *root, struct names *names)
{
    struct pattern *pattern = NEW(struct pattern, .references = 1, .definition = make_definition(root));
    struct reading reading = {0};
    struct loader loader = {pattern, names, &reading, .task_timeout = DEFAULT_TASK_TIMEOUT};
    struct node budget = node_member(root, "budget");
    struct node channels = node_member(root, "channels");
    struct node output = node_member(root, "output");
    loader_read(&loader, root, &top_table, pattern);
    budget_read(&budget, &pattern->budget);
    channels_read(&loader, &channels);
    if (json_is_object(root->value))
        read_top_step(&loader, root, &pattern->top);
    loader.has_outcome = true;
    pattern->output = loader_value(&loader, &output);
    map_cleanup(&reading.ids);
    map_cleanup(&reading.uses);
    map_cleanup(&reading.channels);
    return pattern;
}

static struct pattern *read_text(const char *text, size_t size, struct error *found)
{
    if (size > PATTERN_MAX_BYTES) {
        error_add_problem(found, "", 1, 1, "a pattern may be at most %d MiB", PATTERN_MAX_BYTES >> 20);
        return NULL;
    }
    AUTO(document) struct document *document = document_parse(text, size, found);
    if (!document)
        return NULL;
    struct node root = document_root(document, found);
    if (json_is_null(root.value)) {
        node_problem(&root, "the document is empty");
        return NULL;
    }
    AUTO(names) struct names names = {0};
    struct pattern *pattern = read_pattern(&root, &names);
    if (!names.used_early)
        return pattern;
    pattern_release(pattern);
    error_cleanup(found);
    names.complete = true;
    names.faults = 0;
    return read_pattern(&root, &names);
}

struct pattern *pattern_load(const char *text, size_t size, struct error *err)
{
    AUTO(error) struct error found = {0};
    AUTO(pattern) struct pattern *pattern = read_text(text, size, &found);
    if (pattern && !found.problems.count) {
        pattern->text = text_copy_sized(text, size);
        pattern->size = size;
        return STEAL(pattern);
    }
    document_sort_problems(&found);
    VECTOR_EACH(problem, &found.problems)
        error_add_problem(err, problem->path, problem->line, problem->column, "%s", problem->message);
    error_summarize(err, ERR_INVALID_PATTERN, "the pattern is not valid");
    return NULL;
}

bool pattern_is_visible(const json_t *visible, const char *name)
{
    for (size_t i = 0; i < json_array_size(visible); i++)
        if (text_equal(json_string_value(json_array_get(visible, i)), name))
            return true;
    return !visible;
}
