// Turns what was submitted into a pattern's input: a bare value becomes its field, and defaults are filled
// in.
#include "schema/node.h"

// What filling in defaults may cost, in schemas applied to lists and objects.
enum { MAX_VISITS = 10 * 1000 * 1000 };

struct filler {
    struct checker checker;
    size_t visits;
};

static void filler_cleanup(struct filler *filler)
{
    checker_cleanup(&filler->checker);
}

// A value with the changes made to it so far. The original is copied at the first, and never changed.
struct draft {
    json_t *value;
    bool owned;
    size_t depth;
};

static json_t *draft_edit(struct draft *draft)
{
    if (!draft->owned)
        draft->value = memory_check(json_copy(draft->value));
    draft->owned = true;
    return draft->value;
}

static void fill(struct filler *filler, const struct node *node, struct draft *draft);

// A new value with the defaults filled in, or NULL if there are none to fill.
static json_t *filled(struct filler *filler, const struct node *node, json_t *value, size_t depth)
{
    struct draft draft = {.value = value, .depth = depth};
    fill(filler, node, &draft);
    return draft.owned ? draft.value : NULL;
}

static void fill_items(struct filler *filler, const struct node *node, struct draft *draft)
{
    for (size_t i = 0; i < json_array_size(draft->value); i++) {
        const struct node *schema = i < node->prefix_items.count ? node->prefix_items.items[i] : node->items;
        if (!schema)
            break;
        json_t *item = filled(filler, schema, json_array_get(draft->value, i), draft->depth + 1);
        if (item)
            json_array_set_new(draft_edit(draft), i, item);
    }
}

static void fill_fields(struct filler *filler, const struct node *node, struct draft *draft)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(node->properties, name, value) {
        const struct node *field = map_get(&node->property_map, name);
        if (field->default_value && !json_object_get(draft->value, name))
            json_object_set(draft_edit(draft), name, field->default_value);
    }
    // Replacing a field's value leaves the object's iterators good.
    json_t *object = draft->value;
    json_object_foreach(object, name, value) {
        const struct node *field = map_get(&node->property_map, name);
        json_t *changed = filled(filler, field ? field : node->additional, value, draft->depth + 1);
        if (changed)
            json_object_set_new(draft_edit(draft), name, changed);
    }
}

// Takes the defaults of the first alternative that the value matches.
static void fill_alternative(struct filler *filler, const node_list *options, struct draft *draft)
{
    VECTOR_EACH(option, options) {
        if (checker_try(&filler->checker, *option, draft->value)) {
            fill(filler, *option, draft);
            return;
        }
    }
}

static void fill(struct filler *filler, const struct node *node, struct draft *draft)
{
    if (!node || !node->fills || !(json_is_object(draft->value) || json_is_array(draft->value)))
        return;
    if (draft->depth >= JSON_MAX_DEPTH)
        filler->checker.gave_up = "filling in defaults nests it too deeply";
    if (++filler->visits > MAX_VISITS)
        filler->checker.gave_up = "filling in defaults takes too much work";
    if (filler->checker.gave_up)
        return;
    if (json_is_array(draft->value))
        fill_items(filler, node, draft);
    else
        fill_fields(filler, node, draft);
    fill(filler, node->target, draft);
    VECTOR_EACH(part, &node->all_of)
        fill(filler, *part, draft);
    fill_alternative(filler, &node->any_of, draft);
    fill_alternative(filler, &node->one_of, draft);
}

// A new reference to the value with its defaults, or NULL after adding problems.
static json_t *complete_and_check(struct filler *filler, const struct node *node, json_t *value,
                                  struct error *err)
{
    AUTO(json) json_t *complete = filler ? filled(filler, node, value, 0) : NULL;
    if (filler && filler->checker.gave_up) {
        error_add_problem(err, "", 0, 0, "cannot be checked: %s", filler->checker.gave_up);
        return NULL;
    }
    return node_check(node, complete ? complete : value, err) ? json_incref(complete ? complete : value)
                                                              : NULL;
}

json_t *schema_accept_input(const struct schema *schema, json_t *value, struct error *err)
{
    const json_t *required = schema->root->required;
    AUTO(json) json_t *given = json_or_null(value);
    if (!json_is_object(given) && json_array_size(required) == 1)
        given = json_pack("{s:o}", json_string_value(json_array_get(required, 0)), given);
    AUTO(filler) struct filler filler = {0};
    json_t *input = complete_and_check(schema->has_defaults ? &filler : NULL, schema->root, given, err);
    if (!input)
        error_summarize(err, ERR_INVALID_INPUT, "the input is not valid");
    return input;
}

static void check_default(struct compiler *compiler, struct filler *filler, const struct node *field)
{
    AUTO(error) struct error why = {0};
    AUTO(json) json_t *value = complete_and_check(filler, field, field->default_value, &why);
    if (value)
        return;
    error_summarize(&why, ERR_INVALID_PATTERN, "the default does not fit its schema");
    buffer_truncate(&compiler->path, 0);
    buffer_printf(&compiler->path, "%s/default", field->path);
    compiler_fail(compiler, "%s", why.message);
}

void defaults_check(struct compiler *compiler)
{
    AUTO(filler) struct filler filler = {0};
    const char *name = NULL;
    json_t *source = NULL;
    VECTOR_EACH(node, &compiler->schema->nodes) {
        json_object_foreach((*node)->properties, name, source) {
            const struct node *field = map_get(&(*node)->property_map, name);
            if (field->default_value && !filler.checker.gave_up)
                check_default(compiler, &filler, field);
        }
    }
}
