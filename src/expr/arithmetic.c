// Arithmetic: exact on integers, in doubles as soon as a fraction takes part.
#include "expr/function.h"

#include "json/print.h"

#include <math.h>
#include <stdio.h>

// Wide enough for any sum or product of 64-bit integers that can occur here.
typedef __int128 wide;

static json_t *from_wide(const struct call *call, wide number)
{
    if (number < INT64_MIN || number > INT64_MAX)
        return evaluation_fail(call->evaluation, "the result does not fit in a 64-bit integer");
    return json_integer((json_int_t)number);
}

static json_t *from_real(const struct call *call, double number)
{
    return isfinite(number) ? json_from_double(number)
                            : evaluation_fail(call->evaluation, "the result is too large for a number");
}

static wide integer(const struct call *call, size_t index)
{
    return json_integer_value(call->arguments[index]);
}

static double real(const struct call *call, size_t index)
{
    return json_number_value(call->arguments[index]);
}

static bool on_integers(const struct call *call)
{
    return json_is_integer(call->arguments[0]) && json_is_integer(call->arguments[1]);
}

json_t *apply_add(const struct call *call)
{
    if (!json_is_number(call->arguments[0]) || !json_is_number(call->arguments[1]))
        return apply_concatenate(call);
    return on_integers(call) ? from_wide(call, integer(call, 0) + integer(call, 1))
                             : from_real(call, real(call, 0) + real(call, 1));
}

json_t *apply_subtract(const struct call *call)
{
    return on_integers(call) ? from_wide(call, integer(call, 0) - integer(call, 1))
                             : from_real(call, real(call, 0) - real(call, 1));
}

json_t *apply_multiply(const struct call *call)
{
    return on_integers(call) ? from_wide(call, integer(call, 0) * integer(call, 1))
                             : from_real(call, real(call, 0) * real(call, 1));
}

json_t *apply_divide(const struct call *call)
{
    if (real(call, 1) == 0)
        return evaluation_fail(call->evaluation, "division by zero");
    return on_integers(call) && integer(call, 0) % integer(call, 1) == 0
               ? from_wide(call, integer(call, 0) / integer(call, 1))
               : from_real(call, real(call, 0) / real(call, 1));
}

json_t *apply_remainder(const struct call *call)
{
    if (real(call, 1) == 0)
        return evaluation_fail(call->evaluation, "division by zero");
    return on_integers(call) ? from_wide(call, integer(call, 0) % integer(call, 1))
                             : from_real(call, fmod(real(call, 0), real(call, 1)));
}

json_t *apply_negate(const struct call *call)
{
    return json_is_integer(call->arguments[0]) ? from_wide(call, -integer(call, 0))
                                               : from_real(call, -real(call, 0));
}

struct total {
    wide integers;
    long double fractions;
    bool has_fractions;
};

static bool add_up(const struct call *call, struct total *total)
{
    size_t count = call_value_count(call);
    if (!evaluation_spend(call->evaluation, count * COST_ITEM))
        return false;
    for (size_t i = 0; i < count; i++) {
        const json_t *value = call_value(call, i);
        if (!json_is_number(value))
            return evaluation_fail(call->evaluation, "%s() needs numbers, not %s", call->term->function->name,
                                   json_kind(value));
        total->integers += json_integer_value(value);
        total->fractions += json_real_value(value);
        total->has_fractions |= json_is_real(value);
    }
    return true;
}

static json_t *share_of_total(const struct call *call, size_t shares)
{
    struct total total = {0};
    if (!add_up(call, &total))
        return NULL;
    if (!total.has_fractions && total.integers % (wide)shares == 0)
        return from_wide(call, total.integers / (wide)shares);
    return from_real(call, (double)(((long double)total.integers + total.fractions) / (long double)shares));
}

json_t *apply_sum(const struct call *call)
{
    return share_of_total(call, 1);
}

json_t *apply_avg(const struct call *call)
{
    size_t count = call_value_count(call);
    return count ? share_of_total(call, count) : evaluation_fail(call->evaluation, "avg() of an empty list");
}

// A number as it is printed: digits × 10^exponent.
struct decimal {
    wide digits;
    int64_t exponent;
};

static struct decimal decimal_of(const json_t *number)
{
    AUTO(buffer) struct buffer text = {0};
    json_print(&text, number);
    struct decimal decimal = {0};
    bool after_point = false;
    const char *at = text.data;
    for (; *at && *at != 'e' && *at != 'E'; at++) {
        if (*at >= '0' && *at <= '9') {
            decimal.digits = decimal.digits * 10 + (*at - '0');
            decimal.exponent -= after_point;
        }
        after_point |= *at == '.';
    }
    decimal.exponent += *at ? strtol(at + 1, NULL, 10) : 0;
    decimal.digits *= *text.data == '-' ? -1 : 1;
    return decimal;
}

// It rounds the decimal that people see: 1.005 becomes 1.01, although that double is a little below 1.005.
json_t *apply_round(const struct call *call)
{
    enum { PAST_ANY_EXPONENT = 400, PAST_ANY_DIGITS = 30, COST_ROUND = 8 * COST_STEP };
    int64_t places = 0;
    whole_number(call->arguments[1], &places);
    places = MAX(MIN(places, PAST_ANY_EXPONENT), -PAST_ANY_EXPONENT);
    if (!evaluation_spend(call->evaluation, COST_ROUND))
        return NULL;
    struct decimal decimal = decimal_of(call->arguments[0]);
    int64_t dropped = MIN(-places - decimal.exponent, PAST_ANY_DIGITS);
    if (dropped <= 0)
        return json_incref(call->arguments[0]);
    wide unit = 1;
    while (dropped--)
        unit *= 10;
    wide kept = (decimal.digits + (decimal.digits < 0 ? -unit : unit) / 2) / unit;
    if (json_is_integer(call->arguments[0]))
        return from_wide(call, kept * unit);
    char text[64];
    snprintf(text, sizeof text, "%.0Lfe%d", (long double)kept, (int)-places);
    return from_real(call, strtod(text, NULL));
}
