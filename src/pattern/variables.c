// Which variables an expression may use at each place in a pattern.
#include "pattern/loader.h"

#include <ctype.h>

enum availability { ALWAYS, WITH_OUTCOME, AFTER_STAGE, AFTER_STRATEGY, AFTER_START, IN_EACH, IN_LOOP };

static const struct builtin {
    const char *name;
    enum availability availability;
    enum aggregation_strategy strategy;
    const char *needs;
    const char *fields[5]; // all that it has, where that is fixed
} builtins[] = {
    {"input", .availability = ALWAYS},
    {"previous", .availability = ALWAYS},
    {"steps", .availability = ALWAYS},
    {"execution", ALWAYS, .fields = {"id", "duration", "agentCount", "calls"}},
    {"result", .availability = WITH_OUTCOME},
    {"confidence", .availability = WITH_OUTCOME},
    {"results", .availability = AFTER_STAGE},
    {"validResults", .availability = AFTER_STAGE},
    {"validation", AFTER_START, .fields = {"passed", "retryCount", "error"}},
    {"vote",
     AFTER_STRATEGY,
     AGGREGATE_VOTING,
     "voting",
     {"result", "confidence", "distribution", "unanimous"}},
    {"consensus",
     AFTER_STRATEGY,
     AGGREGATE_CONSENSUS,
     "consensus",
     {"result", "confidence", "agreement", "reached"}},
    {"merged", AFTER_STRATEGY, AGGREGATE_MERGE, .needs = "merge"},
    {"first", AFTER_STRATEGY, AGGREGATE_FIRST, "first", {"agent", "result", "confidence"}},
    {"item", .availability = IN_EACH},
    {"index", .availability = IN_EACH},
    {"iteration", .availability = IN_LOOP},
};

static const struct builtin *find_builtin(const char *name)
{
    for (size_t i = 0; i < COUNT(builtins); i++)
        if (text_equal(builtins[i].name, name))
            return &builtins[i];
    return NULL;
}

bool variable_is_reserved(const char *name)
{
    return find_builtin(name);
}

void variable_declare(const struct loader *loader, const struct node *node, const char *name)
{
    set_add(&loader->names->variables, name);
    if (variable_is_reserved(name))
        node_problem(node, "'%s' is reserved for the built-in $%s; choose another name", name, name);
    else if (loader_check_name(node, name) && !isalpha((unsigned char)*name))
        node_problem(node, "a variable's name must start with a letter");
}

void names_excuse(struct names *names, json_t *value)
{
    const char *key = NULL;
    size_t index = 0;
    json_t *part = NULL;
    if (json_is_string(value))
        set_add(&names->excused, json_string_value(value));
    json_array_foreach(value, index, part)
        names_excuse(names, part);
    json_object_foreach(value, key, part) {
        set_add(&names->excused, key);
        names_excuse(names, part);
    }
}

void names_cleanup(struct names *names)
{
    map_cleanup(&names->variables);
    map_cleanup(&names->steps);
    map_cleanup(&names->excused);
}

// For something that has not been declared so far: whether it may yet be, or may have been meant to be.
static bool is_excused(struct names *names, const char *word)
{
    names->used_early = true;
    return !names->complete || map_get(&names->excused, word);
}

static void offer_names(struct names *names, struct suggestion *suggestion, const struct map *known)
{
    if (names->faults++ < ERROR_MAX_PROBLEMS)
        MAP_EACH(entry, known)
            suggestion_offer(suggestion, map_key(entry));
}

// Adds the suggestion, if any, to a message that it takes over.
static char *with_hint(char *message, const char *prefix, const struct suggestion *suggestion)
{
    if (!suggestion->best)
        return message;
    AUTO(text) char *plain = message;
    return text_format("%s; did you mean %s%s?", plain, prefix, suggestion->best);
}

static char *check_declared(struct names *names, const char *name)
{
    if (map_get(&names->variables, name) || is_excused(names, name))
        return NULL;
    if (map_get(&names->steps, name))
        return text_format("unknown variable $%s; the step with that id has an output, so use that name or "
                           "$steps.%s.result",
                           name, name);
    struct suggestion suggestion = {.word = name};
    offer_names(names, &suggestion, &names->variables);
    for (size_t i = 0; i < COUNT(builtins); i++)
        suggestion_offer(&suggestion, builtins[i].name);
    return with_hint(text_format("unknown variable $%s", name), "$", &suggestion);
}

static char *check_step(struct names *names, const char *id)
{
    if (map_get(&names->steps, id) || is_excused(names, id))
        return NULL;
    struct suggestion suggestion = {.word = id};
    offer_names(names, &suggestion, &names->steps);
    return with_hint(text_format("no step has the id '%s'", id), "$steps.", &suggestion);
}

static char *check_input(const struct loader *loader, const char *field)
{
    json_t *declared = json_object_get(loader->pattern->definition, "input");
    if (!json_is_object(declared) || json_object_get(declared, field))
        return NULL;
    struct suggestion suggestion = {.word = field};
    const char *key = NULL;
    json_t *schema = NULL;
    if (loader->names->faults++ < ERROR_MAX_PROBLEMS)
        json_object_foreach(declared, key, schema)
            suggestion_offer(&suggestion, key);
    return with_hint(text_format("'input' declares no field '%s'", field), "$input.", &suggestion);
}

static char *check_field(const struct loader *loader, const struct builtin *builtin, const char *field)
{
    if (text_equal(builtin->name, "input"))
        return check_input(loader, field);
    if (text_equal(builtin->name, "steps"))
        return check_step(loader->names, field);
    AUTO(buffer) struct buffer known = {0};
    for (const char *const *name = builtin->fields; *name; name++) {
        if (text_equal(*name, field))
            return NULL;
        buffer_printf(&known, "%s%s", known.size ? ", " : "", *name);
    }
    return known.size ? text_format("$%s has no field '%s'; it has %s", builtin->name, field, known.data)
                      : NULL;
}

static char *check_after_stage(const struct loader *loader, const struct builtin *builtin)
{
    struct names *names = loader->names;
    if (loader->before_stages)
        return text_format("$%s has no value until the stage has run", builtin->name);
    if (builtin->availability == AFTER_STRATEGY && !(names->strategies & 1U << builtin->strategy) &&
        !is_excused(names, builtin->needs))
        return text_format("$%s needs a stage whose aggregation strategy is %s", builtin->name,
                           builtin->needs);
    if (builtin->availability == AFTER_STAGE && !names->strategies &&
        !(loader->in_merge && text_equal(builtin->name, "results")) && !is_excused(names, "agents") &&
        !is_excused(names, "capability"))
        return text_format("$%s needs a stage, and this pattern has none", builtin->name);
    return NULL;
}

static char *check_availability(const struct loader *loader, const struct builtin *builtin)
{
    const char *name = builtin->name;
    switch (builtin->availability) {
    case ALWAYS:
        return NULL;
    case WITH_OUTCOME:
        return loader->has_outcome
                   ? NULL
                   : text_format(
                         "$%s exists only in the pattern's output, checks, fallback.value and a group's "
                         "result and confidence; for an earlier step, use $previous or its name",
                         name);
    case IN_EACH:
        return loader->in_each ? NULL : text_format("$%s exists only inside forEach", name);
    case IN_LOOP:
        return loader->in_loop ? NULL : text_format("$%s exists only inside loop", name);
    default:
        return check_after_stage(loader, builtin);
    }
}

static char *check_variable(void *context, const char *name, const char *field)
{
    const struct loader *loader = context;
    const struct builtin *builtin = find_builtin(name);
    if (!builtin)
        return check_declared(loader->names, name);
    char *fault = check_availability(loader, builtin);
    return fault || !field ? fault : check_field(loader, builtin, field);
}

static struct expr *compile(struct loader loader, const struct node *node, enum expr_mode mode)
{
    if (!node->value)
        return NULL;
    AUTO(error) struct error found = {0};
    struct expr *expr = expr_compile(node->value, mode, check_variable, &loader, &found);
    if (!expr)
        node_adopt_problems(node, &found);
    return expr;
}

struct expr *loader_value(const struct loader *loader, const struct node *node)
{
    return compile(*loader, node, EXPR_VALUE);
}

struct expr *loader_condition(const struct loader *loader, const struct node *node)
{
    return compile(*loader, node, EXPR_CONDITION);
}

static char *allow_any(UNUSED void *context, UNUSED const char *name, UNUSED const char *field)
{
    return NULL;
}

bool loader_is_computed(json_t *value)
{
    if (!json_is_string(value))
        return false;
    AUTO(error) struct error ignored = {0};
    struct expr *expr = expr_compile(value, EXPR_VALUE, allow_any, NULL, &ignored);
    bool computed = !expr || !expr_constant(expr);
    expr_free(expr);
    return computed;
}
