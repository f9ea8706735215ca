// Reads the `validation` of a stage or group, with its checks and its fallback.
#include "pattern/loader.h"

enum on_failure { ON_FAILURE_FAIL, ON_FAILURE_RETRY, ON_FAILURE_FALLBACK };
static const char *const on_failures[] = {"fail", "retry", "fallback", NULL};
// In the order of their enum, from FALLBACK_DEFAULT.
static const char *const fallback_types[] = {"default", "pattern", "escalate", NULL};
// The failures that a handler gets to see.
static const char *const codes[] = {"NO_AGENTS",       "INSUFFICIENT_RESULTS", "NO_CONSENSUS",
                                    "LOW_CONFIDENCE",  "VALIDATION_FAILED",    "TIMEOUT",
                                    "LOOP_EXHAUSTED",  "STEP_FAILED",          "CHANNEL_TIMEOUT",
                                    "INVALID_MESSAGE", "INVALID_INPUT",        NULL};

static bool read_codes(const struct node *node, const struct field *field, void *slot)
{
    bool fine = loader_list(node, "error code");
    *(uint64_t *)slot = 0;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_item(node, i);
        int chosen = 0;
        fine &= field_choice(&item, field, &chosen);
        *(uint64_t *)slot |= (uint64_t)1 << error_from_name(codes[chosen]);
    }
    return fine;
}

static const struct field fallback_fields[] = {
    {"type", .required = true, .choices = fallback_types,
     .help = "Use a fixed value, run another pattern, or wait for a person."},
    {"on", read_codes, offsetof(struct fallback, on), .choices = codes,
     .help = "The errors that it applies to. By default, all.", .schema = "{'type': 'array', 'minItems': 1}"},
    {"value", .help = "For default: the outcome. It may hold expressions."},
    {"pattern", .help = "For pattern: its name, or name@range.", .schema = "{'type': 'string'}"},
    {"to", field_text, offsetof(struct fallback, to),
     .help = "For escalate: a label that says whom it is for."},
    {"timeout", field_duration, offsetof(struct fallback, timeout), .min = 1,
     .help = "For escalate: how long to wait. By default, no limit."},
};
const struct table fallback_table = TABLE("fallback", fallback_fields);

static void read_fallback(const struct loader *loader, const struct node *node, struct fallback *fallback)
{
    static const struct {
        const char *key;
        enum fallback_type type;
        bool required;
    } owners[] = {{"value", FALLBACK_DEFAULT, true},
                  {"pattern", FALLBACK_PATTERN, true},
                  {"to", FALLBACK_ESCALATE, false},
                  {"timeout", FALLBACK_ESCALATE, false}};
    struct node type = node_member(node, "type");
    struct node value = node_member(node, "value");
    struct node pattern = node_member(node, "pattern");
    fallback->on = UINT64_MAX;
    loader_read(loader, node, &fallback_table, fallback);
    fallback->value = loader_value(loader, &value);
    fallback->pattern = loader_use(loader, &pattern);
    int chosen = 0;
    if (!type.value || !field_choice(&type, &fallback_fields[0], &chosen))
        return;
    fallback->type = FALLBACK_DEFAULT + (unsigned)chosen;
    for (size_t i = 0; i < COUNT(owners); i++) {
        struct node member = node_member(node, owners[i].key);
        const char *name = fallback_types[owners[i].type - FALLBACK_DEFAULT];
        if (owners[i].type != fallback->type && member.value)
            node_key_problem(&member, "'%s' applies only to type: %s", member.key, name);
        else if (owners[i].type == fallback->type && owners[i].required && !loader_meant(node, member.key))
            node_problem(&member, "'%s' is required with type: %s", member.key, name);
    }
}

static const struct field check_fields[] = {
    {"name", field_text, offsetof(struct check, name), .required = true,
     .help = "What the error calls the check when it fails."},
    {"condition", .required = true, .help = "An expression over $result and $confidence that must be true.",
     .schema = REFERENCE("condition")},
};
const struct table check_table = TABLE("check", check_fields);

static void read_checks(const struct loader *loader, const struct node *node, struct validation *validation)
{
    if (node->value && !json_is_array(node->value))
        loader_list(node, "check");
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_item(node, i);
        struct node condition = node_member(&item, "condition");
        struct check *check = VECTOR_PUSH(&validation->checks, (struct check){0});
        loader_read(loader, &item, &check_table, check);
        check->condition = loader_condition(loader, &condition);
    }
}

struct draft {
    struct validation validation;
    int on_failure;
};

static const struct field validation_fields[] = {
    {"minConfidence", field_number, offsetof(struct draft, validation.min_confidence), .max = 1,
     .help = "The outcome fails if it is less confident than this."},
    {"schema", field_schema, offsetof(struct draft, validation.schema),
     .help = "The result must match this."},
    {"checks", .help = "Conditions that the outcome must meet.",
     .schema = "{'type': 'array', 'items': " REFERENCE("check") "}"},
    {"onFailure", field_choice, offsetof(struct draft, on_failure), .choices = on_failures,
     .help = "What to do after a failure. By default, fall back if there is a fallback, else fail."},
    {"maxRetries", field_integer, offsetof(struct draft, validation.max_retries), .max = INT32_MAX - 1,
     .help = "For retry: how many more attempts to make.", .schema = "{'default': 2}"},
    {"retryDelay", field_duration, offsetof(struct draft, validation.retry_delay),
     .help = "For retry: the pause between attempts.", .schema = "{'default': 0}"},
    {"fallback", .help = "What stands in for an outcome that failed.", .schema = REFERENCE("fallback")},
};
const struct table validation_table = TABLE("validation", validation_fields);

void validation_read(const struct loader *loader, const struct node *node, struct validation *validation)
{
    struct node checks = node_member(node, "checks");
    struct node fallback = node_member(node, "fallback");
    struct node on_failure = node_member(node, "onFailure");
    struct draft draft = {
        .validation.max_retries = 2,
        .on_failure =
            loader_choice(node, "onFailure", fallback.value ? ON_FAILURE_FALLBACK : ON_FAILURE_FAIL),
    };
    loader_read(loader, node, &validation_table, &draft);
    *validation = draft.validation;
    validation->has_min_confidence = json_object_get(node->value, "minConfidence");
    if (draft.on_failure != ON_FAILURE_RETRY && draft.on_failure != UNSURE) {
        validation->max_retries = 0;
        loader_refuse(node, "maxRetries", "applies only to onFailure: retry");
        loader_refuse(node, "retryDelay", "applies only to onFailure: retry");
    }
    if (draft.on_failure == ON_FAILURE_FAIL)
        loader_refuse(node, "fallback", "is never used with onFailure: fail");
    if (draft.on_failure == ON_FAILURE_FALLBACK && !loader_meant(node, "fallback"))
        node_problem(&on_failure, "there is no 'fallback' to fall back on");

    struct loader after = *loader;
    after.has_outcome = true;
    read_checks(&after, &checks, validation);
    if (fallback.value)
        read_fallback(&after, &fallback, &validation->fallback);
}
