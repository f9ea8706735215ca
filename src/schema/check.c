// Walks a value with a schema, within a bounded amount of work, and reports where it is at fault.
#include "base/text.h"
#include "schema/node.h"

enum {
    MAX_STEPS = 50 * 1000 * 1000,
    // The verdict of a `$ref` is kept if it took more than COSTLY steps in a check that has passed
    // LONG_CHECK. So unions of recursive schemas don't take exponential time, and ordinary checks keep
    // nothing.
    COSTLY = 64,
    LONG_CHECK = 4096,
    LONGEST_KEY = 256,
};

// Their addresses are the values in `verdicts`.
static const char passed, failed, reported;

void checker_cleanup(struct checker *checker)
{
    map_cleanup(&checker->verdicts);
    buffer_cleanup(&checker->scratch);
}

bool checker_spend(struct checker *checker, size_t steps)
{
    checker->steps += steps;
    if (checker->steps > MAX_STEPS && !checker->gave_up)
        checker->gave_up = "the schema takes more than 50 million steps";
    return !checker->gave_up;
}

static bool reports(const struct checker *checker)
{
    return checker->err && checker->err->problems.count < ERROR_MAX_PROBLEMS && !checker->gave_up;
}

static void add_place(struct buffer *pointer, const struct place *place)
{
    if (!place)
        return;
    add_place(pointer, place->parent);
    if (!place->key) {
        json_pointer_add_index(pointer, place->index);
        return;
    }
    // Each problem has its own copy of its path, so a huge key is cut short.
    size_t size = strnlen(place->key, LONGEST_KEY + 1);
    AUTO(buffer) struct buffer cut = {0};
    if (size > LONGEST_KEY)
        text_excerpt(&cut, place->key, strlen(place->key), LONGEST_KEY);
    json_pointer_add(pointer, cut.size ? cut.data : place->key);
}

bool checker_fail(struct checker *checker, const struct place *place, const char *format, ...)
{
    if (!reports(checker))
        return false;
    va_list arguments;
    va_start(arguments, format);
    AUTO(text) char *message = text_vformat(format, arguments);
    va_end(arguments);
    AUTO(buffer) struct buffer pointer = {0};
    add_place(&pointer, place);
    return error_add_problem(checker->err, buffer_text(&pointer), 0, 0, "%s", message);
}

static bool check(struct checker *checker, const struct node *node, const json_t *value,
                  const struct place *place);

static bool passes(struct checker *checker, const struct node *node, const json_t *value)
{
    struct error *err = STEAL(checker->err);
    bool valid = check(checker, node, value, NULL);
    checker->err = err;
    return valid;
}

bool checker_try(struct checker *checker, const struct node *node, const json_t *value)
{
    // Verdicts are kept by address, so those about this value must go when it may.
    AUTO(checker) struct checker inner = {.steps = checker->steps, .gave_up = checker->gave_up};
    bool valid = check(&inner, node, value, NULL);
    checker->steps = inner.steps;
    checker->gave_up = inner.gave_up;
    return valid;
}

static bool check_items(struct checker *checker, const struct node *node, const json_t *list,
                        const struct place *place)
{
    bool valid = true;
    for (size_t i = 0; i < json_array_size(list) && (valid || reports(checker)); i++) {
        const struct node *schema = i < node->prefix_items.count ? node->prefix_items.items[i] : node->items;
        if (!schema)
            break;
        valid &= check(checker, schema, json_array_get(list, i), &(struct place){place, NULL, i});
    }
    return valid;
}

static bool refuse_field(struct checker *checker, const struct node *node, const struct place *place)
{
    if (!reports(checker))
        return false;
    struct suggestion suggestion = {.word = place->key};
    const char *name = NULL;
    json_t *source = NULL;
    json_object_foreach(node->properties, name, source)
        suggestion_offer(&suggestion, name);
    AUTO(buffer) struct buffer shown = {0};
    text_excerpt(&shown, place->key, strlen(place->key), 100);
    if (suggestion.best)
        return checker_fail(checker, place, "unknown field `%s`; did you mean `%s`?", shown.data,
                            suggestion.best);
    return checker_fail(checker, place, "unknown field `%s`", shown.data);
}

static bool check_field(struct checker *checker, const struct node *node, const json_t *value,
                        const struct place *place)
{
    if (node->names) {
        AUTO(json) json_t *name = json_string_nocheck(place->key);
        if (!checker_try(checker, node->names, name))
            return checker_fail(checker, place, "the field's name does not match `propertyNames`");
    }
    const struct node *schema = map_get(&node->property_map, place->key);
    if (schema)
        return check(checker, schema, value, place);
    if (!node->additional)
        return checker_spend(checker, 1);
    return node->additional->types ? check(checker, node->additional, value, place)
                                   : refuse_field(checker, node, place);
}

static bool check_fields(struct checker *checker, const struct node *node, const json_t *object,
                         const struct place *place)
{
    bool valid = true;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)object, name, value) {
        valid &= check_field(checker, node, value, &(struct place){place, name, 0});
        if (!valid && !reports(checker))
            break;
    }
    return valid;
}

static bool check_reference(struct checker *checker, const struct node *target, const json_t *value,
                            const struct place *place)
{
    const void *key[] = {target, value};
    const char *known = map_get_bytes(&checker->verdicts, key, sizeof key);
    if (known && (known != &failed || !reports(checker)))
        return known == &passed;
    size_t start = checker->steps;
    bool valid = check(checker, target, value, place);
    if (checker->steps - start > COSTLY && checker->steps > LONG_CHECK) {
        const char *verdict = valid ? &passed : checker->err ? &reported : &failed;
        map_put_bytes(&checker->verdicts, key, sizeof key, (void *)verdict);
    }
    return valid;
}

static unsigned allowed_types(const struct node *node)
{
    return node->types & (node->target ? allowed_types(node->target) : TYPE_ANY);
}

// Where only one alternative is for the value's type, its faults say more than "none matches".
static bool explain_alternatives(struct checker *checker, const node_list *options, const char *keyword,
                                 const json_t *value, const struct place *place)
{
    if (!reports(checker))
        return false;
    const struct node *nearest = NULL;
    size_t candidates = 0;
    unsigned types = 0;
    VECTOR_EACH(option, options) {
        types |= allowed_types(*option);
        if (allowed_types(*option) & value_type(value)) {
            nearest = *option;
            candidates++;
        }
    }
    if (candidates > 1)
        return checker_fail(checker, place, "matches none of the %zu schemas in `%s`", options->count,
                            keyword);
    return nearest ? check(checker, nearest, value, place) : value_check_type(checker, types, value, place);
}

// How many of the alternatives the value matches, counting no further than `enough`.
static size_t count_matches(struct checker *checker, const node_list *options, const json_t *value,
                            size_t enough)
{
    size_t matches = 0;
    for (size_t i = 0; i < options->count && matches < enough; i++)
        matches += passes(checker, options->items[i], value);
    return matches;
}

static bool check_combinations(struct checker *checker, const struct node *node, const json_t *value,
                               const struct place *place)
{
    bool valid = !node->target || check_reference(checker, node->target, value, place);
    for (size_t i = 0; i < node->all_of.count && (valid || reports(checker)); i++)
        valid &= check(checker, node->all_of.items[i], value, place);
    if (!valid)
        return false;
    if (node->any_of.count && !count_matches(checker, &node->any_of, value, 1))
        return explain_alternatives(checker, &node->any_of, "anyOf", value, place);
    size_t matches = node->one_of.count ? count_matches(checker, &node->one_of, value, 2) : 1;
    if (!matches)
        return explain_alternatives(checker, &node->one_of, "oneOf", value, place);
    if (matches > 1)
        return checker_fail(checker, place, "matches more than one of the schemas in `oneOf`");
    if (node->negated && passes(checker, node->negated, value))
        return checker_fail(checker, place, "matches the schema in `not`");
    return true;
}

static bool check(struct checker *checker, const struct node *node, const json_t *value,
                  const struct place *place)
{
    if (!checker_spend(checker, 1))
        return false;
    if (node->nullable && json_is_null(value))
        return true;
    bool valid = value_check(checker, node, value, place);
    if (!valid && (!reports(checker) || !(node->types & value_type(value))))
        return false;
    if (json_is_array(value))
        valid &= check_items(checker, node, value, place);
    else if (json_is_object(value) && (node->properties || node->additional || node->names))
        valid &= check_fields(checker, node, value, place);
    return (valid || reports(checker)) && check_combinations(checker, node, value, place) && valid;
}

bool node_check(const struct node *node, const json_t *value, struct error *err)
{
    AUTO(checker) struct checker checker = {.err = err};
    bool valid = check(&checker, node, value ? value : json_null(), NULL);
    if (checker.gave_up)
        return error_add_problem(err, "", 0, 0, "cannot be checked: %s", checker.gave_up);
    return valid;
}

bool schema_check(const struct schema *schema, const json_t *value, struct error *err)
{
    return node_check(schema->root, value, err);
}
