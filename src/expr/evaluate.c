// Evaluates each kind of term.
#include "expr/evaluate.h"

#include "base/text.h"
#include "expr/function.h"

enum { QUOTED_BYTES = 500 };

static json_t *take_index(const json_t *list, int64_t index)
{
    int64_t place = index < 0 ? index + (int64_t)json_array_size(list) : index;
    return json_or_null(place < 0 ? NULL : json_array_get(list, (size_t)place));
}

static json_t *take_field(struct evaluation *evaluation, const json_t *value, const json_t *key)
{
    const char *name = json_string_value(key);
    size_t size = json_string_length(key);
    if (!evaluation_scan(evaluation, key))
        return NULL;
    if (json_is_object(value))
        return json_or_null(json_object_getn(value, name, size));
    if ((json_is_array(value) || json_is_string(value)) && size == strlen("length") &&
        text_equal(name, "length"))
        return evaluation_length(evaluation, value);
    if (size && strspn(name, "0123456789") == size)
        return take_index(value, strtoll(name, NULL, 10));
    return json_null();
}

static json_t *take(struct evaluation *evaluation, const json_t *value, const struct term *selector)
{
    // A constant is only borrowed: counting a reference to it is an atomic operation.
    AUTO(json) json_t *computed = selector->kind == TERM_CONSTANT ? NULL : evaluate(evaluation, selector);
    const json_t *key = selector->kind == TERM_CONSTANT ? selector->value : computed;
    int64_t index = 0;
    if (!key || !evaluation_spend(evaluation, COST_STEP))
        return NULL;
    if (json_is_string(key))
        return take_field(evaluation, value, key);
    if (whole_number(key, &index))
        return take_index(value, index);
    if (json_is_null(key))
        return json_null();
    return evaluation_fail(evaluation, "an index must be a whole number or text, not %s",
                           json_is_real(key) ? "a fraction" : json_kind(key));
}

static json_t *follow(struct evaluation *evaluation, json_t *start, const struct term *path, size_t from);

static json_t *follow_each(struct evaluation *evaluation, json_t *value, const struct term *path, size_t from)
{
    if (!json_is_array(value) && !json_is_object(value))
        return json_null();
    AUTO(json) json_t *list = evaluation_list(evaluation, json_array_size(value) + json_object_size(value));
    if (!list)
        return NULL;
    size_t index = 0;
    const char *key = NULL;
    json_t *item = NULL;
    json_array_foreach(value, index, item)
        if (!append_item(list, follow(evaluation, json_incref(item), path, from)))
            return NULL;
    json_object_foreach(value, key, item)
        if (!append_item(list, follow(evaluation, json_incref(item), path, from)))
            return NULL;
    return STEAL(list);
}

// Takes `start`, which may be NULL after a failure.
static json_t *follow(struct evaluation *evaluation, json_t *start, const struct term *path, size_t from)
{
    AUTO(json) json_t *value = start;
    for (size_t i = from; value && i < path->operands.count; i++) {
        const struct term *selector = path->operands.items[i];
        if (selector->kind == TERM_EACH)
            return follow_each(evaluation, value, path, i + 1);
        AUTO(json) json_t *outer = value;
        value = take(evaluation, outer, selector);
    }
    return STEAL(value);
}

static json_t *evaluate_path(struct evaluation *evaluation, const struct term *path)
{
    const struct term *base = path->operands.items[0];
    const char *field = base->kind == TERM_VARIABLE ? term_key(path->operands.items[1]) : NULL;
    json_t *found =
        field ? evaluation->lookup(evaluation->context, json_string_value(base->value), field) : NULL;
    return follow(evaluation, found ? found : evaluate(evaluation, base), path, found ? 2 : 1);
}

static json_t *evaluate_list(struct evaluation *evaluation, const struct term *term)
{
    AUTO(json) json_t *list = evaluation_list(evaluation, term->operands.count);
    VECTOR_EACH(operand, &term->operands)
        if (!list || !append_item(list, evaluate(evaluation, *operand)))
            return NULL;
    return STEAL(list);
}

static json_t *evaluate_object(struct evaluation *evaluation, const struct term *term)
{
    evaluation->has_built = true;
    if (!evaluation_spend(evaluation, COST_OBJECT))
        return NULL;
    AUTO(json) json_t *object = memory_check(json_object());
    for (size_t i = 0; i < term->operands.count; i++) {
        const json_t *key = json_array_get(term->value, i);
        if (!evaluation_spend(evaluation, COST_FIELD + json_string_length(key)))
            return NULL;
        json_t *item = evaluate(evaluation, term->operands.items[i]);
        if (!item)
            return NULL;
        json_object_setn_new_nocheck(object, json_string_value(key), json_string_length(key), item);
    }
    return STEAL(object);
}

static json_t *evaluate_template(struct evaluation *evaluation, const struct term *term)
{
    AUTO(buffer) struct buffer text = {0};
    VECTOR_EACH(operand, &term->operands) {
        AUTO(json) json_t *part = evaluate(evaluation, *operand);
        if (!part || !evaluation_print(evaluation, &text, part))
            return NULL;
    }
    return evaluation_text(evaluation, text.data, text.size);
}

static json_t *evaluate_logic(struct evaluation *evaluation, const struct term *term)
{
    bool is_or = term->kind == TERM_OR;
    const char *what = is_or ? "each side of ||" : "each side of &&";
    bool holds = false;
    if (!evaluate_boolean(evaluation, term->operands.items[0], what, &holds) ||
        (holds != is_or && !evaluate_boolean(evaluation, term->operands.items[1], what, &holds)))
        return NULL;
    return json_boolean(holds);
}

static json_t *evaluate_default(struct evaluation *evaluation, const struct term *term)
{
    json_t *value = evaluate(evaluation, term->operands.items[0]);
    return json_is_null(value) ? evaluate(evaluation, term->operands.items[1]) : value;
}

static json_t *evaluate_choice(struct evaluation *evaluation, const struct term *term)
{
    bool holds = false;
    if (!evaluate_boolean(evaluation, term->operands.items[0], "the condition before ?", &holds))
        return NULL;
    return evaluate(evaluation, term->operands.items[holds ? 1 : 2]);
}

static json_t *evaluate_constant(UNUSED struct evaluation *evaluation, const struct term *term)
{
    return json_incref(term->value);
}

static json_t *evaluate_variable(struct evaluation *evaluation, const struct term *term)
{
    json_t *value = evaluation->lookup(evaluation->context, json_string_value(term->value), NULL);
    return value ? value : json_null();
}

static json_t *evaluate_item(struct evaluation *evaluation, UNUSED const struct term *term)
{
    return json_incref(evaluation->item);
}

static json_t *(*const evaluators[])(struct evaluation *, const struct term *) = {
    [TERM_CONSTANT] = evaluate_constant, [TERM_VARIABLE] = evaluate_variable, [TERM_ITEM] = evaluate_item,
    [TERM_PATH] = evaluate_path,         [TERM_LIST] = evaluate_list,         [TERM_OBJECT] = evaluate_object,
    [TERM_TEMPLATE] = evaluate_template, [TERM_AND] = evaluate_logic,         [TERM_OR] = evaluate_logic,
    [TERM_DEFAULT] = evaluate_default,   [TERM_CHOICE] = evaluate_choice,     [TERM_CALL] = function_call,
};

static void quote_source(struct error *err, const struct term *term)
{
    if (!term->source || !err)
        return;
    AUTO(buffer) struct buffer source = {0};
    text_excerpt(&source, term->source, strlen(term->source), QUOTED_BYTES);
    error_set(err, err->code, "%s, in `%s`", err->message, source.data);
}

json_t *evaluate(struct evaluation *evaluation, const struct term *term)
{
    json_t *value = evaluation_spend(evaluation, COST_STEP) ? evaluators[term->kind](evaluation, term) : NULL;
    if (!value)
        quote_source(evaluation->err, term);
    return value;
}

json_t *evaluate_root(struct evaluation *evaluation, const struct term *term)
{
    AUTO(json) json_t *value = evaluate(evaluation, term);
    if (!value || !evaluation->has_built || json_within_limits(value, evaluation->err))
        return STEAL(value);
    quote_source(evaluation->err, term);
    return NULL;
}

bool evaluate_boolean(struct evaluation *evaluation, const struct term *term, const char *what, bool *holds)
{
    AUTO(json) json_t *value = evaluate(evaluation, term);
    *holds = json_is_true(value);
    if (!value || json_is_boolean(value))
        return value != NULL;
    evaluation_fail(evaluation, "%s must be true or false, not %s", what, json_kind(value));
    quote_source(evaluation->err, term);
    return false;
}
