// What the evaluator and the functions build values with, and what that costs them.
#include "expr/evaluate.h"

#include "base/text.h"
#include "json/print.h"

#include <math.h>

json_t *evaluation_fail(struct evaluation *evaluation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(text) char *message = text_vformat(format, arguments);
    va_end(arguments);
    error_set(evaluation->err, ERR_EXPRESSION_ERROR, "%s", message);
    return NULL;
}

bool evaluation_spend(struct evaluation *evaluation, size_t cost)
{
    if (cost > evaluation->allowance)
        return error_set(evaluation->err, ERR_LIMIT_EXCEEDED, "an expression takes too much work or memory");
    evaluation->allowance -= cost;
    return true;
}

bool evaluation_scan(struct evaluation *evaluation, const json_t *text)
{
    return evaluation_spend(evaluation, json_string_length(text) / BYTES_READ_PER_COST);
}

// Values share their parts, so one that was cheap to build can be far too large to walk.
static bool pay_for_walk(struct evaluation *evaluation, const json_t *value)
{
    size_t size = 0;
    const char *key = NULL;
    json_t *item = NULL;
    json_array_foreach(value, size, item)
        if (!pay_for_walk(evaluation, item))
            return false;
    json_object_keylen_foreach((json_t *)value, key, size, item)
        if (!evaluation_spend(evaluation, size) || !pay_for_walk(evaluation, item))
            return false;
    return evaluation_spend(evaluation, COST_ITEM) && evaluation_scan(evaluation, value);
}

static size_t breadth(const json_t *value)
{
    return json_array_size(value) + json_object_size(value) + json_string_length(value);
}

bool evaluation_same(struct evaluation *evaluation, const json_t *left, const json_t *right, bool *same)
{
    bool numeric = json_is_number(left);
    bool might_be = numeric || breadth(left) == breadth(right);
    if (!evaluation_spend(evaluation, COST_STEP) ||
        (might_be && !numeric && left != right && !pay_for_walk(evaluation, right)))
        return false;
    *same = might_be && json_same(left, right);
    return true;
}

json_t *evaluation_list(struct evaluation *evaluation, size_t count)
{
    evaluation->has_built = true;
    return evaluation_spend(evaluation, COST_LIST + count * COST_ITEM) ? memory_check(json_array()) : NULL;
}

// With its quotes and a comma, as json_within_limits() counts it.
static bool text_fits(struct evaluation *evaluation, size_t size)
{
    return size + 3 <= JSON_MAX_BYTES || error_set(evaluation->err, ERR_LIMIT_EXCEEDED,
                                                   "a value is larger than %d MiB", JSON_MAX_BYTES >> 20);
}

json_t *evaluation_text(struct evaluation *evaluation, const char *bytes, size_t size)
{
    if (!text_fits(evaluation, size) || !evaluation_spend(evaluation, COST_SCALAR + size))
        return NULL;
    return memory_check(json_stringn_nocheck(size ? bytes : "", size));
}

bool evaluation_print(struct evaluation *evaluation, struct buffer *text, const json_t *value)
{
    if (!text_fits(evaluation, text->size + json_string_length(value)) ||
        !json_within_limits(value, evaluation->err))
        return false;
    size_t before = text->size;
    json_print_plain(text, value);
    return evaluation_spend(evaluation, COST_ITEM + (json_is_string(value) ? 0 : 4 * (text->size - before)));
}

json_t *evaluation_length(struct evaluation *evaluation, const json_t *value)
{
    if (json_is_array(value))
        return json_integer((json_int_t)json_array_size(value));
    if (!evaluation_scan(evaluation, value))
        return NULL;
    return json_integer((json_int_t)text_length(json_string_value(value), json_string_length(value)));
}

bool whole_number(const json_t *value, int64_t *number)
{
    double real = json_real_value(value);
    *number = json_is_real(value) ? (int64_t)MAX(MIN(real, 0x1p62), -0x1p62) : json_integer_value(value);
    return json_is_number(value) && real == trunc(real);
}
