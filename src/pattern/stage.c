// Reads `agents` and `execution`, and checks them against the rest of their stage or group.
#include "pattern/loader.h"

#include <inttypes.h>

struct seating {
    int64_t min, max, task_timeout;
    struct schema *schema;
    json_t *channels;
};

#define SELECTION "{'type': ['array', 'string'], 'items': {'type': 'string'}}"

static const struct field agents_fields[] = {
    {"capabilities", .help = "An agent needs all of these. A list, or an expression that gives one.",
     .schema = SELECTION},
    {"only", .help = "Seat only the agents with these ids.", .schema = SELECTION},
    {"exclude", .help = "Never seat the agents with these ids.", .schema = SELECTION},
    {"prefer", .help = "Seat the agents with these ids first, in this order.", .schema = SELECTION},
    {"min", field_integer, offsetof(struct seating, min), .min = 1,
     .help = "The stage fails if fewer agents match. With neither min nor max, every matching agent sits."},
    {"max", field_integer, offsetof(struct seating, max), .min = 1,
     .help = "The most seats. By default, the same as min."},
    {"taskTimeout", field_duration, offsetof(struct seating, task_timeout), .min = 1,
     .help = "How long one call may take.", .schema = "{'default': '120s'}"},
    {"schema", field_schema, offsetof(struct seating, schema),
     .help = "A call fails unless its result matches this."},
    {"channels", field_texts, offsetof(struct seating, channels),
     .help = "The channels that the agents may use. By default, all."},
};
const struct table agents_table = TABLE("agents", agents_fields);

enum strategy { PARALLEL, RACE, SEQUENTIAL, ADAPTIVE };
static const char *const strategies[] = {"parallel", "race", "sequential", "adaptive", NULL};

struct settings {
    int strategy;
    bool wait_for_all;
    int64_t timeout, min_results;
    double min_confidence, certainty;
};

static bool read_certainty(const struct node *node, const struct field *field, void *slot)
{
    double number = json_number_value(node->value);
    return number > 0.5 && number < 1 ? field_number(node, field, slot)
                                      : node_problem(node, "must be a number above 0.5 and below 1");
}

static const struct field execution_fields[] = {
    {"strategy", field_choice, offsetof(struct settings, strategy), .choices = strategies,
     .help = "In what order the seats are asked.", .schema = "{'default': 'parallel'}"},
    {"timeout", field_duration, offsetof(struct settings, timeout), .min = 1,
     .help = "How long the stage or group may take, retries included. By default, no limit."},
    {"waitForAll", field_boolean, offsetof(struct settings, wait_for_all),
     .help = "For parallel: with false, stop as soon as the outcome is decided.",
     .schema = "{'default': true}"},
    {"minConfidence", field_number, offsetof(struct settings, min_confidence), .max = 1,
     .help = "What an answer needs to win a race, and the default for aggregation.minConfidence."},
    {"minResults", field_integer, offsetof(struct settings, min_results), .min = 1,
     .help = "How many answers are enough for the aggregation."},
    {"certainty", read_certainty, offsetof(struct settings, certainty),
     .help = "For an adaptive majority or plurality vote: stop once the leader is this likely to be right.",
     .schema = "{'type': 'number', 'exclusiveMinimum': 0.5, 'exclusiveMaximum': 1}"},
    {"steps", .help = "For sequential: steps that each take the result of the one before.",
     .schema = REFERENCE("steps")},
};
const struct table execution_table = TABLE("execution", execution_fields);

static struct settings read_settings(const struct loader *loader, const struct node *execution)
{
    struct settings settings = {loader_choice(execution, "strategy", PARALLEL), .wait_for_all = true};
    loader_read(loader, execution, &execution_table, &settings);
    return settings;
}

static struct expr *read_selection(const struct loader *loader, const struct node *agents, const char *key)
{
    struct node node = node_member(agents, key);
    AUTO(json) json_t *texts = NULL;
    if (node.value && !loader_is_computed(node.value))
        field_texts(&node, NULL, &texts);
    if (texts && text_equal(key, "only"))
        loader_list(&node, "agent id");
    return loader_value(loader, &node);
}

// `capability: x` is compiled alone first, so that a problem in it has its own path.
static struct expr *read_capability(const struct loader *loader, const struct node *node)
{
    AUTO(text) char *text = NULL;
    struct expr *alone = field_text(node, NULL, &text) ? loader_value(loader, node) : NULL;
    if (!alone)
        return NULL;
    expr_free(alone);
    AUTO(json) json_t *list = json_pack("[O]", node->value);
    struct node wrapped = *node;
    wrapped.value = list;
    return loader_value(loader, &wrapped);
}

static void read_agents(const struct loader *loader, const struct node *node, bool adaptive,
                        struct stage *stage)
{
    struct node agents = node_member(node, "agents");
    struct node capability = node_member(node, "capability");
    bool is_short = capability.value && node->parent;
    struct seating seating = {.min = is_short, .task_timeout = loader->task_timeout};
    bool fine = loader_read(loader, &agents, &agents_table, &seating);
    if (is_short)
        loader_refuse(&agents, "capabilities", "can't stand beside capability, which is short for it");
    stage->capabilities =
        is_short ? read_capability(loader, &capability) : read_selection(loader, &agents, "capabilities");
    stage->only = read_selection(loader, &agents, "only");
    stage->exclude = read_selection(loader, &agents, "exclude");
    stage->prefer = read_selection(loader, &agents, "prefer");
    stage->min = (size_t)MAX(seating.min, 1);
    stage->max = seating.max ? (size_t)seating.max : seating.min && fine && !adaptive ? stage->min : SIZE_MAX;
    stage->task_timeout = seating.task_timeout;
    stage->schema = seating.schema;
    stage->channels = seating.channels;
    if (stage->max < stage->min) {
        struct node max = node_member(&agents, "max");
        node_problem(&max, "must be at least min, which is %zu", stage->min);
        stage->max = SIZE_MAX;
    }
    struct node channels = node_member(&agents, "channels");
    for (size_t i = 0; i < json_array_size(stage->channels); i++) {
        struct node name = node_item(&channels, i);
        channel_find(loader, &name);
    }
}

static void check_count(const struct node *holder, const char *key, int64_t count, size_t seats)
{
    struct node node = node_member(holder, key);
    if ((size_t)count > seats)
        node_problem(&node, "%" PRId64 " answers can't come from %zu %s; raise agents.max", count, seats,
                     seats == 1 ? "seat" : "seats");
}

static void check_early_stop(const struct node *aggregation, const struct aggregation *rule,
                             const char *cause)
{
    AUTO(text) char *reason = text_format("needs every answer, so it can't be used with %s", cause);
    struct node method = node_member(aggregation, "method");
    if (rule->strategy == AGGREGATE_VOTING && rule->method == METHOD_LEARNED)
        node_problem(&method, "'learned' %s", reason);
    if (rule->strategy == AGGREGATE_VOTING || rule->strategy == AGGREGATE_CONSENSUS)
        loader_refuse(aggregation, "judge", reason);
    if (rule->strategy == AGGREGATE_CONSENSUS) {
        loader_refuse(aggregation, "tolerance", reason);
        loader_refuse(aggregation, "combine", reason);
    }
}

static void check_adaptive(const struct node *execution, const struct node *aggregation,
                           const struct aggregation *rule)
{
    struct node strategy = node_member(execution, "strategy");
    bool votes = rule->strategy == AGGREGATE_VOTING;
    if (!votes && rule->strategy != AGGREGATE_CONSENSUS && rule->strategy != AGGREGATE_FIRST)
        node_problem(&strategy, "adaptive needs an aggregation whose strategy is voting, consensus or first");
    else if (!votes || ((int)rule->method != UNSURE && rule->method != METHOD_MAJORITY &&
                        rule->method != METHOD_PLURALITY))
        loader_refuse(execution, "certainty", "applies only to a majority or plurality vote");
    check_early_stop(aggregation, rule, "adaptive");
}

// For a stage whose two strategies are both certain.
static void check_together(const struct node *node, const struct settings *settings,
                           const struct aggregation *rule)
{
    struct node execution = node_member(node, "execution");
    struct node aggregation = node_member(node, "aggregation");
    struct node strategy = node_member(&aggregation, "strategy");
    bool takes_one = rule->strategy == AGGREGATE_NONE || rule->strategy == AGGREGATE_FIRST;
    if (settings->strategy == ADAPTIVE)
        check_adaptive(&execution, &aggregation, rule);
    else if (settings->strategy == RACE && !takes_one)
        node_problem(&strategy, "a race takes the first good answer, so its aggregation can only be first");
    else if (settings->strategy == PARALLEL && !settings->wait_for_all)
        check_early_stop(&aggregation, rule, "waitForAll: false");
    else if (settings->strategy == PARALLEL && rule->strategy == AGGREGATE_FIRST &&
             json_is_true(json_object_get(execution.value, "waitForAll")))
        loader_refuse(&execution, "waitForAll",
                      "can't be true with the aggregation first, which never waits");
    if (takes_one)
        loader_refuse(&execution, "minResults", "applies only to voting, consensus, merge and average");
}

static void read_strategies(const struct loader *loader, const struct node *node,
                            const struct settings *settings, struct stage *stage)
{
    struct node execution = node_member(node, "execution");
    struct node aggregation = node_member(node, "aggregation");
    struct aggregation *rule = &stage->aggregation;
    *rule = (struct aggregation){.min_confidence = settings->min_confidence,
                                 .min_results = settings->min_results,
                                 .certainty = settings->certainty};
    bool sure = aggregation_read(loader, &aggregation, rule) && settings->strategy != UNSURE &&
                (aggregation.value || !loader_meant(node, "aggregation"));
    if (settings->strategy != UNSURE && settings->strategy != PARALLEL)
        loader_refuse(&execution, "waitForAll", "applies only to strategy: parallel");
    if (settings->strategy != UNSURE && settings->strategy != ADAPTIVE)
        loader_refuse(&execution, "certainty", "applies only to strategy: adaptive");
    if (sure) {
        check_together(node, settings, rule);
        check_count(&aggregation, "minVotes", rule->min_votes, stage->max);
        check_count(&execution, "minResults", rule->min_results, stage->max);
    }
    stage->execution = settings->strategy == SEQUENTIAL ? EXECUTE_SEQUENTIAL
                       : settings->strategy == ADAPTIVE ? EXECUTE_ADAPTIVE
                                                        : EXECUTE_PARALLEL;
    stage->wait_for_all = settings->wait_for_all && settings->strategy != RACE;
    if (!stage->wait_for_all && rule->strategy == AGGREGATE_NONE)
        rule->strategy = AGGREGATE_FIRST;
    loader->names->strategies |= sure ? 1U << rule->strategy : ~0U;
}

void stage_read(const struct loader *loader, const struct node *node, struct step *step)
{
    struct stage *stage = &step->stage;
    struct loader before = *loader;
    before.before_stages = !node->parent;
    struct node execution = node_member(node, "execution");
    struct node prompt = node_member(node, "prompt");
    struct node validation = node_member(node, "validation");
    struct settings settings = read_settings(loader, &execution);
    step->duration = settings.timeout;
    read_agents(&before, node, settings.strategy == ADAPTIVE, stage);
    read_strategies(loader, node, &settings, stage);
    stage->prompt = prompt_read(&before, &prompt);
    validation_read(loader, &validation, &step->validation);
    bool drops = json_at_path(node->value, "aggregation.minConfidence") ||
                 json_at_path(node->value, "execution.minConfidence");
    stage->valid_confidence = drops ? stage->aggregation.min_confidence : step->validation.min_confidence;
}

void group_read_settings(struct loader *inner, const struct node *node, struct step *step)
{
    static const char *const reason = "belongs to a stage; give it to the steps that need it";
    struct node agents = node_member(node, "agents");
    struct node execution = node_member(node, "execution");
    struct seating seating = {.task_timeout = inner->task_timeout};
    loader_read(inner, &agents, &agents_table, &seating);
    schema_free(seating.schema);
    json_decref(seating.channels);
    inner->task_timeout = seating.task_timeout;
    for (size_t i = 0; i < COUNT(agents_fields); i++)
        if (!text_equal(agents_fields[i].key, "taskTimeout"))
            loader_refuse(&agents, agents_fields[i].key, reason);

    struct settings settings = read_settings(inner, &execution);
    step->duration = settings.timeout;
    bool chained = !json_object_get(node->value, "steps");
    for (size_t i = 0; i < COUNT(execution_fields); i++) {
        const char *key = execution_fields[i].key;
        if (!text_equal(key, "timeout") && !text_equal(key, "steps") &&
            !(chained && text_equal(key, "strategy")))
            loader_refuse(&execution, key, reason);
    }
    if (!chained)
        loader_refuse(&execution, "steps", "is a second list beside the group's own steps");
    else if (settings.strategy != SEQUENTIAL && settings.strategy != UNSURE)
        loader_refuse(&execution, "steps", "needs strategy: sequential");
    if (chained)
        inner->default_input = INPUT_PREVIOUS;
}
