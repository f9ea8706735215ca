// The compiled form of a schema, shared by the files of this folder.
#pragma once

#include "base/map.h"
#include "base/regex.h"
#include "schema/format.h"
#include "schema/schema.h"

enum {
    TYPE_STRING = 1 << 0,
    TYPE_INTEGER = 1 << 1,
    TYPE_FRACTION = 1 << 2,
    TYPE_BOOLEAN = 1 << 3,
    TYPE_ARRAY = 1 << 4,
    TYPE_OBJECT = 1 << 5,
    TYPE_NULL = 1 << 6,
    TYPE_NUMBER = TYPE_INTEGER | TYPE_FRACTION,
    TYPE_ANY = (1 << 7) - 1,
};

// Up to this many values are compared one by one, which needs no memory; more go in a map.
enum { FEW_VALUES = 8 };

struct bounds {
    size_t least, most;
};

typedef VECTOR(struct node *) node_list;

// One schema object. Its JSON values are borrowed from the schema's source.
struct node {
    char *path;     // in the source
    unsigned types; // none for the schema `false`
    bool nullable;  // an optional input field that is null passes, whatever else is said here
    bool fills;     // a default may apply to something inside its value
    json_t *constant, *default_value;
    json_t *choices;
    struct map text_choices, other_choices; // of a long `enum`: by their bytes; by json_identity()

    json_t *minimum, *maximum, *above, *below, *multiple_of;

    struct bounds length;
    json_t *pattern;
    struct regex *regex;
    const struct format *format;

    struct bounds item_count;
    bool unique;
    node_list prefix_items;
    struct node *items;

    struct bounds property_count;
    json_t *properties;      // as written, for their order
    struct map property_map; // name → node
    json_t *required;        // owned
    struct node *additional, *names;

    node_list all_of, any_of, one_of;
    struct node *negated, *target;

    // How many schemas apply to one value through this one, and how deeply they nest. 0 until measured.
    size_t reach, height;
};

struct schema {
    json_t *source, *standard;
    struct node *root;
    node_list nodes;
    bool has_defaults;
};

// A `$ref` that is yet to be resolved.
struct reference {
    struct node *from;
    char *to; // the target's path in the source
};

struct compiler {
    struct schema *schema;
    struct error *err;
    bool failed;
    struct buffer path;
    // What `#` means: this much of `path` in the source, and `base` in the standard form.
    size_t root_size;
    struct buffer base;
    VECTOR(struct reference) references;
};

// Adds a problem at the compiler's path and returns NULL.
void *compiler_fail(struct compiler *compiler, const char *format, ...) PRINTF(2, 3);
struct node *compiler_add_node(struct compiler *compiler);
// Compiles the schema at the compiler's path and returns its standard form. `*node` is set even after a
// fault. A `field` is one of `properties` or of an input, and may say `required: true` or `false`.
json_t *compiler_read(struct compiler *compiler, json_t *source, bool field, struct node **node);

// Notes the `$ref` at the compiler's path and returns its standard form.
json_t *references_add(struct compiler *compiler, struct node *from, const json_t *text);
// Resolves them all, and refuses those that would make a check endless or enormous.
void references_resolve(struct compiler *compiler);

// The state of one check. Starts as {.err = …}.
struct checker {
    struct error *err; // NULL while only the verdict matters
    size_t steps;
    const char *gave_up; // why the value could not be checked, which no `not` or `anyOf` turns into a pass
    struct map verdicts; // (a `$ref`'s target, a value) → what a costly check found
    struct buffer scratch;
};

void checker_cleanup(struct checker *checker);
// Counts steps, and returns false once the checker has given up.
bool checker_spend(struct checker *checker, size_t steps);
// Checks a value that need not outlive the call, and reports nothing.
bool checker_try(struct checker *checker, const struct node *node, const json_t *value);
bool node_check(const struct node *node, const json_t *value, struct error *err);

// Where a value is, as a chain on the stack; NULL for the root.
struct place {
    const struct place *parent;
    const char *key; // NULL in a list
    size_t index;
};

// Adds a problem if the checker reports them, and returns false.
bool checker_fail(struct checker *checker, const struct place *place, const char *format, ...) PRINTF(3, 4);

// The keywords that look at a value without applying another schema to it.
unsigned value_type(const json_t *value);
bool value_check_type(struct checker *checker, unsigned types, const json_t *value,
                      const struct place *place);
bool value_check(struct checker *checker, const struct node *node, const json_t *value,
                 const struct place *place);

// Refuses the defaults of an input that could never be accepted.
void defaults_check(struct compiler *compiler);
