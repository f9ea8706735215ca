// Reads a stage's `aggregation`.
#include "pattern/loader.h"

// In the order of their enums; the strategies start from AGGREGATE_VOTING.
static const char *const strategies[] = {"voting", "consensus", "merge", "average", "first", NULL};
static const char *const methods[] = {"majority", "unanimous", "plurality", "weighted", "learned",
                                      "deep",     "shallow",   "concat",    "union",    "intersection",
                                      "median",   "mean",      NULL};
static const char *const resolutions[] = {"fail", "weighted", "highest-confidence", "first", NULL};
static const char *const matches[] = {"exact", NULL};
static const char *const tie_breakers[] = {"highest-confidence", NULL};
static const char *const combinations[] = {"fields", NULL};

const char *aggregation_method_name(const struct aggregation *rule)
{
    bool has_one = rule->strategy == AGGREGATE_VOTING || rule->strategy == AGGREGATE_MERGE ||
                   rule->strategy == AGGREGATE_AVERAGE;
    return has_one ? methods[rule->method] : NULL;
}

// A choice of one word, which is there or not.
static bool read_flag(const struct node *node, const struct field *field, void *slot)
{
    int chosen = 0;
    return *(bool *)slot = field_choice(node, field, &chosen);
}

static bool check_path(const struct node *node, const char *path)
{
    return (*path && *path != '.' && path[strlen(path) - 1] != '.' && !strstr(path, "..")) ||
           node_problem(node, "'%s' is not a dotted path, such as verdict.label", path);
}

static bool read_path(const struct node *node, const struct field *field, void *slot)
{
    return field_text(node, field, slot) && check_path(node, *(char **)slot);
}

static bool read_paths(const struct node *node, const struct field *field, void *slot)
{
    if (!loader_list(node, "field") || !field_texts(node, field, slot))
        return false;
    bool fine = true;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_item(node, i);
        fine &= check_path(&item, json_string_value(item.value));
    }
    return fine;
}

static bool read_numbers(const struct node *node, const struct field *field, void *slot)
{
    if (!json_is_object(node->value))
        return node_problem(node, "must be a mapping from names to numbers, not %s", json_kind(node->value));
    bool fine = true;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(node->value, key, value) {
        struct node member = node_member(node, key);
        double number = 0;
        fine &= field_number(&member, field, &number);
    }
    return fine && field_json(node, field, slot);
}

static bool read_tolerance(const struct node *node, const struct field *field, void *slot)
{
    double number = 0;
    if (json_is_object(node->value))
        return read_numbers(node, field, slot);
    return field_number(node, field, &number) && field_json(node, field, slot);
}

static bool read_threshold(const struct node *node, const struct field *field, void *slot)
{
    return field_number(node, field, slot) && (*(double *)slot > 0 || node_problem(node, "must be above 0"));
}

static bool read_capabilities(const struct node *node, const struct field *field, void *slot)
{
    if (!loader_list(node, "name") || !field_texts(node, field, slot))
        return false;
    bool fine = true;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_item(node, i);
        if (loader_is_computed(item.value))
            fine = node_problem(&item, "a judge's capability can't be an expression");
    }
    return fine;
}

static const struct field judge_fields[] = {
    {"capabilities", read_capabilities, .required = true, .help = "What the judge must be able to do.",
     .schema = REFERENCE("texts")},
};
const struct table judge_table = TABLE("judge", judge_fields);

static bool read_judge(const struct node *node, UNUSED const struct field *field, void *slot)
{
    return fields_read(node, judge_fields, COUNT(judge_fields), slot);
}

#define AT(member) offsetof(struct aggregation, member)

static const struct field aggregation_fields[] = {
    {"strategy", .required = true, .choices = strategies, .help = "How the answers become one."},
    {"method", .choices = methods,
     .help = "For voting: majority (default), unanimous, plurality, weighted or learned. For merge: deep "
             "(default), shallow, concat, union or intersection. For average: median (default) or mean."},
    {"minConfidence", field_number, AT(min_confidence), .max = 1,
     .help = "Answers less confident than this are dropped first."},
    {"minVotes", field_integer, AT(min_votes), .min = 1,
     .help = "How many answers are needed. By default, more than half of the seats."},
    {"field", read_path, AT(field), .help = "The dotted path of the part to vote on or to average.",
     .schema = "{'type': 'string'}"},
    {"fields", read_paths, AT(fields), .help = "The fields to agree on or to merge.",
     .schema = REFERENCE("texts")},
    {"match", read_flag, AT(exact), .choices = matches,
     .help = "Compare text as it is, without ignoring case, outer space and a final full stop."},
    {"weights", read_numbers, AT(weights),
     .help = "For a weighted vote: an agent's id, or default, and its weight.",
     .schema = "{'type': 'object', 'additionalProperties': {'type': 'number', 'minimum': 0}}"},
    {"tieBreaker", read_flag, AT(break_ties), .choices = tie_breakers,
     .help = "Settle a tied vote by the most confident answer, instead of failing."},
    {"threshold", read_threshold, AT(threshold), .max = 1,
     .help = "The share that must agree for consensus. By default, more than half.",
     .schema = "{'type': 'number', 'exclusiveMinimum': 0, 'maximum': 1}"},
    {"tolerance", read_tolerance, AT(tolerance),
     .help = "How far numbers may differ and still agree: one number, or one for each path.",
     .schema = "{'type': ['number', 'object'], 'minimum': 0, "
               "'additionalProperties': {'type': 'number', 'minimum': 0}}"},
    {"conflictResolution", field_choice, AT(conflict), .choices = resolutions,
     .help = "What to do when there is no consensus.", .schema = "{'default': 'fail'}"},
    {"combine", read_flag, AT(combine), .choices = combinations, .help = "Agree on each field on its own."},
    {"deduplicationKey", field_text, AT(deduplication_key),
     .help = "For union and intersection: the field that tells whether two items are the same."},
    {"judge", read_judge, AT(judge), .help = "An agent that says which prose answers mean the same.",
     .schema = REFERENCE("judge")},
};
const struct table aggregation_table = TABLE("aggregation", aggregation_fields);

enum {
    VOTING = 1 << AGGREGATE_VOTING,
    CONSENSUS = 1 << AGGREGATE_CONSENSUS,
    MERGE = 1 << AGGREGATE_MERGE,
    AVERAGE = 1 << AGGREGATE_AVERAGE,
};

// The keys that only some strategies, or only some of their methods, use.
static const struct {
    const char *key;
    unsigned strategies, methods;
    const char *reason;
} uses[] = {
    {"method", VOTING | MERGE | AVERAGE, 0, "applies only to voting, merge and average"},
    {"minVotes", VOTING | CONSENSUS | MERGE | AVERAGE, 0, "does not apply to first, which takes one answer"},
    {"field", VOTING | AVERAGE, 0, "applies only to voting and average"},
    {"fields", CONSENSUS | MERGE, 0, "applies only to consensus and merge"},
    {"match", VOTING | CONSENSUS, 0, "applies only to voting and consensus"},
    {"judge", VOTING | CONSENSUS, 0, "applies only to voting and consensus"},
    {"weights", VOTING, 1 << METHOD_WEIGHTED, "applies only to voting with method: weighted"},
    {"tieBreaker", VOTING, ~(1U << METHOD_UNANIMOUS), "applies only to a vote that can be tied"},
    {"threshold", CONSENSUS, 0, "applies only to consensus"},
    {"tolerance", CONSENSUS, 0, "applies only to consensus"},
    {"conflictResolution", CONSENSUS, 0, "applies only to consensus"},
    {"combine", CONSENSUS, 0, "applies only to consensus"},
    {"deduplicationKey", MERGE, 1 << METHOD_UNION | 1 << METHOD_INTERSECTION,
     "applies only to merge with method: union or intersection"},
};

// Each strategy's run of methods, of which the first is its default.
static const struct {
    int first, count;
} runs[AGGREGATE_FIRST + 1] = {
    [AGGREGATE_VOTING] = {METHOD_MAJORITY, METHOD_DEEP - METHOD_MAJORITY},
    [AGGREGATE_MERGE] = {METHOD_DEEP, METHOD_MEDIAN - METHOD_DEEP},
    [AGGREGATE_AVERAGE] = {METHOD_MEDIAN, METHOD_MEAN + 1 - METHOD_MEDIAN},
};

json_t *aggregation_describe_methods(void)
{
    json_t *rules = json_array();
    for (size_t strategy = AGGREGATE_VOTING; strategy < COUNT(runs); strategy++) {
        if (!runs[strategy].count)
            continue;
        json_t *names = json_array();
        for (int i = 0; i < runs[strategy].count; i++)
            json_array_append_new(names, json_string(methods[runs[strategy].first + i]));
        json_t *test = json_pack("{s:{s:{s:s}},s:[s]}", "properties", "strategy", "const",
                                 strategies[strategy - AGGREGATE_VOTING], "required", "strategy");
        json_array_append_new(rules, json_pack("{s:o,s:{s:{s:{s:o}}}}", "if", test, "then", "properties",
                                               "method", "enum", names));
    }
    return rules;
}

static int read_method(const struct node *node, enum aggregation_strategy strategy)
{
    struct node method = node_member(node, "method");
    if (!method.value || !runs[strategy].count)
        return loader_choice(node, "method", runs[strategy].first);
    const char *choices[COUNT(methods)] = {0};
    memcpy(choices, methods + runs[strategy].first, (size_t)runs[strategy].count * sizeof *choices);
    int chosen = 0;
    return field_choice(&method, &(struct field){.choices = choices}, &chosen) ? runs[strategy].first + chosen
                                                                               : UNSURE;
}

bool aggregation_read(const struct loader *loader, const struct node *node, struct aggregation *rule)
{
    if (!node->value)
        return true;
    loader_read(loader, node, &aggregation_table, rule);
    struct node strategy = node_member(node, "strategy");
    int chosen = 0;
    if (!strategy.value || !field_choice(&strategy, &aggregation_fields[0], &chosen))
        return false;
    rule->strategy = AGGREGATE_VOTING + (unsigned)chosen;
    int method = read_method(node, rule->strategy);
    rule->method = (enum aggregation_method)method;
    for (size_t i = 0; i < COUNT(uses); i++)
        if (!(uses[i].strategies & 1U << rule->strategy) ||
            (uses[i].methods && method != UNSURE && !(uses[i].methods & 1U << method)))
            loader_refuse(node, uses[i].key, uses[i].reason);
    if (rule->combine && rule->strategy == AGGREGATE_CONSENSUS)
        loader_refuse(node, "judge", "compares whole answers, so it can't be used with combine");
    return true;
}
