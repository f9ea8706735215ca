// Equality, order and membership.
#include "expr/function.h"

json_t *apply_not(const struct call *call)
{
    return json_boolean(json_is_false(call->arguments[0]));
}

static json_t *test_equality(const struct call *call, bool wanted)
{
    bool same = false;
    if (!evaluation_same(call->evaluation, call->arguments[0], call->arguments[1], &same))
        return NULL;
    return json_boolean(same == wanted);
}

json_t *apply_equal(const struct call *call)
{
    return test_equality(call, true);
}

json_t *apply_unequal(const struct call *call)
{
    return test_equality(call, false);
}

static bool compare(struct evaluation *evaluation, const json_t *left, const json_t *right, int *order)
{
    if (json_is_number(left) && json_is_number(right)) {
        *order = json_compare_numbers(left, right);
        return evaluation_spend(evaluation, COST_ITEM);
    }
    if (!json_is_string(left) || !json_is_string(right))
        return evaluation_fail(evaluation, "only two numbers or two texts have an order, not %s and %s",
                               json_kind(left), json_kind(right));
    // UTF-8 sorts as its code points do.
    size_t left_size = json_string_length(left);
    size_t right_size = json_string_length(right);
    size_t common = MIN(left_size, right_size);
    *order = memcmp(json_string_value(left), json_string_value(right), common);
    if (!*order)
        *order = (left_size > right_size) - (left_size < right_size);
    return evaluation_spend(evaluation, COST_ITEM + common / BYTES_READ_PER_COST);
}

static json_t *test_order(const struct call *call, bool if_below, bool if_equal, bool if_above)
{
    int order = 0;
    if (!compare(call->evaluation, call->arguments[0], call->arguments[1], &order))
        return NULL;
    return json_boolean(order < 0 ? if_below : order > 0 ? if_above : if_equal);
}

json_t *apply_less(const struct call *call)
{
    return test_order(call, true, false, false);
}

json_t *apply_at_most(const struct call *call)
{
    return test_order(call, true, true, false);
}

json_t *apply_greater(const struct call *call)
{
    return test_order(call, false, false, true);
}

json_t *apply_at_least(const struct call *call)
{
    return test_order(call, false, true, true);
}

static json_t *find_extreme(const struct call *call, bool highest)
{
    size_t count = call_value_count(call);
    if (!count)
        return evaluation_fail(call->evaluation, "%s() of an empty list", call->term->function->name);
    json_t *best = call_value(call, 0);
    // The first is compared with itself, so that a lone value of the wrong type fails too.
    for (size_t i = 0; i < count; i++) {
        int order = 0;
        if (!compare(call->evaluation, best, call_value(call, i), &order))
            return NULL;
        if (highest ? order < 0 : order > 0)
            best = call_value(call, i);
    }
    return json_incref(best);
}

json_t *apply_min(const struct call *call)
{
    return find_extreme(call, false);
}

json_t *apply_max(const struct call *call)
{
    return find_extreme(call, true);
}

json_t *apply_contains(const struct call *call)
{
    const json_t *whole = call->arguments[0];
    const json_t *part = call->arguments[1];
    if (json_is_array(whole)) {
        bool same = false;
        for (size_t i = 0; !same && i < json_array_size(whole); i++)
            if (!evaluation_same(call->evaluation, json_array_get(whole, i), part, &same))
                return NULL;
        return json_boolean(same);
    }
    if (!json_is_string(part))
        return evaluation_fail(call->evaluation, "text can only contain text, not %s", json_kind(part));
    if (!evaluation_scan(call->evaluation, whole))
        return NULL;
    return json_boolean(memmem(json_string_value(whole), json_string_length(whole), json_string_value(part),
                               json_string_length(part)));
}
