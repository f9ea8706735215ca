// What the files that turn a document into a pattern share. Private to this folder.
// A reader adds its problems to the node's error and goes on; the caller frees what was built either way.
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "base/time.h"
#include "pattern/pattern.h"
#include "yaml/fields.h"

#define DEFAULT_TASK_TIMEOUT (120 * SECOND)

// The value of a choice that is faulty or misspelt. Checks that depend on it are left out.
enum { UNSURE = -1 };

// The names that a pattern gives a meaning to. An expression may use one before it is declared; the pattern
// is then read a second time, with all of them known.
struct names {
    struct map variables, steps; // sets
    struct map excused;          // words in parts that couldn't be read, which may be meant as declarations
    unsigned strategies;         // bit N: some stage has aggregation strategy N
    bool complete;               // this is the second reading
    bool used_early;             // so one is needed
    size_t faults;
};

// What one reading has met so far.
struct reading {
    struct map ids, uses; // sets
    struct map channels;  // name → struct channel_spec
};

// Where in the pattern a reader is. A step that holds others gives them a changed copy.
struct loader {
    struct pattern *pattern;
    struct names *names;
    struct reading *reading;
    enum default_input default_input;
    int64_t task_timeout;
    bool before_stages; // in what the only stage evaluates before it runs
    bool has_outcome, in_merge, in_each, in_loop;
};

// The keys of one kind of mapping, for reading it and for pattern_schema().
struct table {
    const char *name;
    const struct field *fields;
    size_t count;
};

#define TABLE(name, fields)                                                                                  \
    {                                                                                                        \
        (name), (fields), COUNT(fields)                                                                      \
    }
// For a field's `schema`, in which ' stands for ".
#define REFERENCE(name) "{'$ref': '#/$defs/" name "'}"

// The keys that a step shares with the top level.
// clang-format off
#define STAGE_AND_GROUP_FIELDS                                                                               \
    {"agents", .help = "Which agents are asked.", .schema = REFERENCE("agents")},                            \
    {"prompt", .help = "Instructions for the agents: text, or a list of messages.",                          \
     .schema = REFERENCE("prompt")},                                                                         \
    {"execution", .help = "How the agents are asked.", .schema = REFERENCE("execution")},                    \
    {"aggregation", .help = "How the answers become one. By default, the most confident wins.",              \
     .schema = REFERENCE("aggregation")},                                                                    \
    {"validation", .help = "What the outcome must meet, and what to do when it fails.",                      \
     .schema = REFERENCE("validation")},                                                                     \
    {"steps", .help = "Steps to run in order.", .schema = REFERENCE("steps")},                               \
    {"result", .help = "The result of the steps. By default, the last one's."},                              \
    {"confidence", .help = "The confidence of the steps. By default, the lowest among them.",                \
     .schema = "{'type': ['number', 'string', 'null'], 'minimum': 0, 'maximum': 1}"}
// clang-format on

extern const struct table top_table, budget_table, channel_table, step_table, agents_table, execution_table,
    aggregation_table, judge_table, validation_table, check_table, fallback_table, message_table, fork_table,
    for_each_table, loop_table, switch_table, send_table, recv_table, try_recv_table;

// loader.c

// fields_read(), which also excuses the names in whatever it can't read.
bool loader_read(const struct loader *loader, const struct node *node, const struct table *table,
                 void *target);
// Whether a mapping has the key, be it misspelt.
bool loader_meant(const struct node *node, const char *key);
// What a choice holds before it is read: `usual` where it is left out, else UNSURE.
int loader_choice(const struct node *node, const char *key, int usual);
// If the mapping has the key, reports "'KEY' REASON".
void loader_refuse(const struct node *node, const char *key, const char *reason);
// Whether the node is a list of at least one item; one that is present and isn't has a problem.
bool loader_list(const struct node *node, const char *item);
// Letters, digits, `-` and `_`.
bool loader_check_name(const struct node *node, const char *name);
// Reads `name` or `name@range`, and notes it among the pattern's uses. NULL if absent or faulty.
char *loader_use(const struct loader *loader, const struct node *node);
field_reader field_name;   // char *
field_reader field_schema; // struct schema *
// bool: whether the choice among `fail_or_continue` is continue
field_reader field_continues;
extern const char *const fail_or_continue[];

// variables.c

// Both give NULL for a node that is absent or faulty.
struct expr *loader_value(const struct loader *loader, const struct node *node);
struct expr *loader_condition(const struct loader *loader, const struct node *node);
// Whether a value is a string that holds an expression.
bool loader_is_computed(json_t *value);
bool variable_is_reserved(const char *name);
// Declares the name that an `output`, `as` or `set` gives, or reports why it can't be one.
void variable_declare(const struct loader *loader, const struct node *node, const char *name);
void names_excuse(struct names *names, json_t *value);
void names_cleanup(struct names *names);

// Adds to a set, and tells whether the name was new.
static inline bool set_add(struct map *set, const char *name)
{
    return !map_put(set, name, set);
}

// Each of these reads a step of one kind from the mapping that is the whole step.
typedef void step_reader(const struct loader *loader, const struct node *node, struct step *step);
step_reader stage_read, group_read, fork_read, for_each_read, loop_read, switch_read, send_read, recv_read,
    try_recv_read;

// Whether the mapping has `steps` or `execution.steps`, which makes it a group.
bool group_has_steps(const struct node *node);
// What `agents` and `execution` hold in a group. `inner` is the loader for its steps.
void group_read_settings(struct loader *inner, const struct node *node, struct step *step);

// An empty list is a problem unless `may_be_empty`.
void steps_read(const struct loader *loader, const struct node *node, bool may_be_empty, struct steps *steps);
// Reports the keys of a step or pattern that only other kinds of step take.
void step_refuse_foreign_keys(const struct node *node, enum step_kind kind);

// Sets what `aggregation` gives. Returns whether the strategy is certain; a method that isn't is UNSURE.
bool aggregation_read(const struct loader *loader, const struct node *node, struct aggregation *rule);
// A list of JSON Schema conditions that say which methods each strategy has. A new reference.
json_t *aggregation_describe_methods(void);
// JSON Schema rules that bar from each kind of step the keys that it has no use for.
json_t *step_describe_kinds(void);
void validation_read(const struct loader *loader, const struct node *node, struct validation *validation);
struct expr *prompt_read(const struct loader *loader, const struct node *node);

void channels_read(const struct loader *loader, const struct node *node);
// The channel that a node names. NULL, with a problem where one is due, if there is none.
const struct channel_spec *channel_find(const struct loader *loader, const struct node *node);
