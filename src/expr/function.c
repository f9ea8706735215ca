// The tables of functions and operators, and calling one of them.
#include "expr/function.h"

static const struct function functions[] = {
    {"avg", 1, SIZE_MAX, apply_avg, {TAKES_ANY}},
    {"chunk", 2, 2, apply_chunk, {TAKES_SEQUENCE, TAKES_WHOLE}},
    {"contains", 2, 2, apply_contains, {TAKES_SEQUENCE, TAKES_ANY}},
    {"filter", 2, 2, apply_filter, {TAKES_LIST, TAKES_BODY}},
    {"flatten", 1, 1, apply_flatten, {TAKES_LIST}},
    {"join", 2, 2, apply_join, {TAKES_LIST, TAKES_TEXT}},
    {"keys", 1, 1, apply_keys, {TAKES_OBJECT}},
    {"length", 1, 1, apply_length, {TAKES_SEQUENCE}},
    {"lower", 1, 1, apply_lower, {TAKES_TEXT}},
    {"map", 2, 2, apply_map, {TAKES_LIST, TAKES_BODY}},
    {"matches", 2, 2, apply_matches, {TAKES_TEXT, TAKES_REGEX}},
    {"max", 1, SIZE_MAX, apply_max, {TAKES_ANY}},
    {"min", 1, SIZE_MAX, apply_min, {TAKES_ANY}},
    {"round", 1, 2, apply_round, {TAKES_NUMBER, TAKES_WHOLE}},
    {"slice", 2, 3, apply_slice, {TAKES_SEQUENCE, TAKES_WHOLE, TAKES_WHOLE}},
    {"split", 2, 2, apply_split, {TAKES_TEXT, TAKES_TEXT}},
    {"sum", 1, SIZE_MAX, apply_sum, {TAKES_ANY}},
    {"trim", 1, 1, apply_trim, {TAKES_TEXT}},
    {"upper", 1, 1, apply_upper, {TAKES_TEXT}},
};

static const struct function operators[] = {
    {"!", 1, 1, apply_not, {TAKES_BOOLEAN}},
    {"-", 1, 1, apply_negate, {TAKES_NUMBER}},
    {"*", 2, 2, apply_multiply, {TAKES_NUMBER, TAKES_NUMBER}},
    {"/", 2, 2, apply_divide, {TAKES_NUMBER, TAKES_NUMBER}},
    {"%", 2, 2, apply_remainder, {TAKES_NUMBER, TAKES_NUMBER}},
    {"+", 2, 2, apply_add, {TAKES_ANY}},
    {"-", 2, 2, apply_subtract, {TAKES_NUMBER, TAKES_NUMBER}},
    {"<", 2, 2, apply_less, {TAKES_ANY}},
    {"<=", 2, 2, apply_at_most, {TAKES_ANY}},
    {">", 2, 2, apply_greater, {TAKES_ANY}},
    {">=", 2, 2, apply_at_least, {TAKES_ANY}},
    {"==", 2, 2, apply_equal, {TAKES_ANY}},
    {"!=", 2, 2, apply_unequal, {TAKES_ANY}},
};

enum { NUMBERS = 1 << JSON_INTEGER | 1 << JSON_REAL };

static const struct {
    const char *name;
    int json_types;
} argument_types[] = {
    [TAKES_ANY] = {"anything", ~0},
    [TAKES_BOOLEAN] = {"true or false", 1 << JSON_TRUE | 1 << JSON_FALSE},
    [TAKES_NUMBER] = {"a number", NUMBERS},
    [TAKES_WHOLE] = {"a whole number", NUMBERS},
    [TAKES_TEXT] = {"text", 1 << JSON_STRING},
    [TAKES_REGEX] = {"text", 1 << JSON_STRING},
    [TAKES_LIST] = {"a list", 1 << JSON_ARRAY},
    [TAKES_SEQUENCE] = {"text or a list", 1 << JSON_STRING | 1 << JSON_ARRAY},
    [TAKES_OBJECT] = {"an object", 1 << JSON_OBJECT},
};

const struct function *function_find(const char *name, size_t size)
{
    for (size_t i = 0; i < COUNT(functions); i++)
        if (strlen(functions[i].name) == size && memcmp(functions[i].name, name, size) == 0)
            return &functions[i];
    return NULL;
}

const struct function *function_for_sign(const char *sign, bool unary)
{
    for (size_t i = 0; i < COUNT(operators); i++)
        if (text_equal(operators[i].name, sign) && (operators[i].most == 1) == unary)
            return &operators[i];
    return NULL;
}

const char *function_suggest(const char *name)
{
    struct suggestion suggestion = {.word = name};
    for (size_t i = 0; i < COUNT(functions); i++)
        suggestion_offer(&suggestion, functions[i].name);
    return suggestion.best;
}

enum argument_type function_takes(const struct function *function, size_t index)
{
    return index < TYPED_ARGUMENTS ? function->takes[index] : TAKES_ANY;
}

static bool evaluate_argument(const struct call *call, size_t index)
{
    const struct function *function = call->term->function;
    enum argument_type type = function_takes(function, index);
    if (type == TAKES_BODY)
        return true;
    json_t *value = call->arguments[index] = evaluate(call->evaluation, call->term->operands.items[index]);
    if (!value)
        return false;
    int64_t whole = 0;
    bool fraction = type == TAKES_WHOLE && json_is_real(value) && !whole_number(value, &whole);
    if (!fraction && argument_types[type].json_types & 1 << json_typeof(value))
        return true;
    const char *wanted = argument_types[type].name;
    const char *found = fraction ? "a fraction" : json_kind(value);
    if (function_find(function->name, strlen(function->name)))
        evaluation_fail(call->evaluation, "argument %zu of %s() must be %s, not %s", index + 1,
                        function->name, wanted, found);
    else
        evaluation_fail(call->evaluation, "%s needs %s, not %s", function->name, wanted, found);
    return false;
}

json_t *function_call(struct evaluation *evaluation, const struct term *term)
{
    size_t count = term->operands.count;
    json_t *few[TYPED_ARGUMENTS] = {0};
    AUTO(memory) json_t **many = count > COUNT(few) ? memory_zeroed(count, sizeof(json_t *)) : NULL;
    struct call call = {evaluation, term, many ? many : few, count};
    bool ready = true;
    for (size_t i = 0; ready && i < count; i++)
        ready = evaluate_argument(&call, i);
    json_t *value = ready ? term->function->body(&call) : NULL;
    for (size_t i = 0; i < count; i++)
        json_decref(call.arguments[i]);
    return value;
}
