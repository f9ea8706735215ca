// The keywords that look at a value without applying another schema to it. Messages never quote the value:
// they may reach an agent that must not see another's answer.
#include "base/text.h"
#include "schema/node.h"
#include "json/print.h"

#include <math.h>
#include <stdio.h>

unsigned value_type(const json_t *value)
{
    static const unsigned types[] = {
        [JSON_OBJECT] = TYPE_OBJECT,   [JSON_ARRAY] = TYPE_ARRAY,   [JSON_STRING] = TYPE_STRING,
        [JSON_INTEGER] = TYPE_INTEGER, [JSON_REAL] = TYPE_FRACTION, [JSON_TRUE] = TYPE_BOOLEAN,
        [JSON_FALSE] = TYPE_BOOLEAN,   [JSON_NULL] = TYPE_NULL,
    };
    if (json_is_real(value) && trunc(json_real_value(value)) == json_real_value(value))
        return TYPE_INTEGER;
    return types[json_typeof(value)];
}

bool value_check_type(struct checker *checker, unsigned types, const json_t *value, const struct place *place)
{
    static const struct {
        unsigned types;
        const char *words;
    } kinds[] = {
        {TYPE_STRING, "text"},       {TYPE_NUMBER, "a number"}, {TYPE_INTEGER, "a whole number"},
        {TYPE_BOOLEAN, "a boolean"}, {TYPE_ARRAY, "a list"},    {TYPE_OBJECT, "an object"},
        {TYPE_NULL, "null"},
    };
    unsigned type = value_type(value);
    if (types & type)
        return true;
    if (!types || !checker->err)
        return checker_fail(checker, place, "is not allowed");
    const char *found = type == TYPE_FRACTION && (types & TYPE_INTEGER) ? "a fraction" : json_kind(value);
    AUTO(buffer) struct buffer wanted = {0};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        if ((types & kinds[i].types) != kinds[i].types)
            continue;
        buffer_printf(&wanted, "%s%s", wanted.size ? " or " : "", kinds[i].words);
        types &= ~kinds[i].types;
    }
    return checker_fail(checker, place, "must be %s, not %s", buffer_text(&wanted), found);
}

// Fails with "must", `demand` and a part of the schema.
static bool must(struct checker *checker, const struct place *place, const char *demand, const json_t *part)
{
    if (!checker->err)
        return false;
    AUTO(buffer) struct buffer text = {0};
    json_print_excerpt(&text, part, 200);
    return checker_fail(checker, place, "must %s %s", demand, text.data);
}

static bool is_choice(struct checker *checker, const struct node *node, const json_t *value)
{
    size_t count = json_array_size(node->choices);
    if (count <= FEW_VALUES) {
        while (count--)
            if (json_same(value, json_array_get(node->choices, count)))
                return true;
        return false;
    }
    if (json_is_string(value))
        return map_get_bytes(&node->text_choices, json_string_value(value), json_string_length(value));
    buffer_truncate(&checker->scratch, 0);
    json_identity(&checker->scratch, value);
    return map_get_bytes(&node->other_choices, checker->scratch.data, checker->scratch.size);
}

// A number's size as it was written: digits × 10^exponent, the digits not ending in 0.
struct decimal {
    uint64_t digits;
    long exponent;
};

static struct decimal to_decimal(const json_t *number)
{
    json_int_t whole = json_integer_value(number);
    struct decimal decimal = {whole < 0 ? -(uint64_t)whole : (uint64_t)whole, 0};
    if (json_is_real(number)) {
        double size = fabs(json_real_value(number));
        char text[32];
        int places = 13;
        do
            snprintf(text, sizeof text, "%.*e", ++places, size);
        while (places < 16 && strtod(text, NULL) != size);
        char *end = NULL;
        text[1] = text[0]; // over the point
        decimal.digits = strtoull(text + 1, &end, 10);
        decimal.exponent = strtol(end + 1, NULL, 10) - places;
    }
    for (; decimal.digits && decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;
    return decimal;
}

// In decimal, because in binary 19.99 is no multiple of 0.01.
static bool is_multiple(const json_t *value, const json_t *divisor)
{
    struct decimal number = to_decimal(value);
    struct decimal unit = to_decimal(divisor);
    if (number.exponent < unit.exponent || !unit.digits)
        return !number.digits;
    // Each further power of ten can cancel one 2 and one 5 of the unit.
    for (long spare = number.exponent - unit.exponent; spare > 0; spare--) {
        unit.digits /= unit.digits % 2 ? 1 : 2;
        unit.digits /= unit.digits % 5 ? 1 : 5;
    }
    return number.digits % unit.digits == 0;
}

static bool check_number(struct checker *checker, const struct node *node, const json_t *value,
                         const struct place *place)
{
    bool valid = true;
    if (node->minimum && json_compare_numbers(value, node->minimum) < 0)
        valid = must(checker, place, "be at least", node->minimum);
    if (node->maximum && json_compare_numbers(value, node->maximum) > 0)
        valid = must(checker, place, "be at most", node->maximum);
    if (node->above && json_compare_numbers(value, node->above) <= 0)
        valid = must(checker, place, "be above", node->above);
    if (node->below && json_compare_numbers(value, node->below) >= 0)
        valid = must(checker, place, "be below", node->below);
    if (node->multiple_of && !is_multiple(value, node->multiple_of))
        valid = must(checker, place, "be a multiple of", node->multiple_of);
    return valid;
}

static bool check_count(struct checker *checker, struct bounds bounds, size_t count, const char *unit,
                        const struct place *place)
{
    if (count >= bounds.least && count <= bounds.most)
        return true;
    size_t bound = count < bounds.least ? bounds.least : bounds.most;
    return checker_fail(checker, place, "must have at %s %zu %s%s, not %zu", count < bound ? "least" : "most",
                        bound, unit, bound == 1 ? "" : "s", count);
}

// What a regular expression does beyond reading through the text counts towards the whole check.
enum { FREE_STEPS_PER_BYTE = 8, STEPS_PER_SEARCH_STEP = 2 };

static bool check_text(struct checker *checker, const struct node *node, const json_t *value,
                       const struct place *place)
{
    const char *text = json_string_value(value);
    size_t size = json_string_length(value);
    // A code point has one to four bytes, which mostly settles the length without counting.
    bool valid = (size <= node->length.most && (size + 3) / 4 >= node->length.least) ||
                 check_count(checker, node->length, text_length(text, size), "character", place);
    if (node->format && (strlen(text) != size || !node->format->matches(text)))
        valid = checker_fail(checker, place, "must be %s", node->format->description);
    if (!node->regex)
        return valid;
    bool found = false;
    AUTO(error) struct error why = {0};
    size_t steps = 0;
    bool searched = regex_search(node->regex, text, size, &found, &steps, &why);
    if (!searched ||
        !checker_spend(checker, (steps - MIN(steps, size * FREE_STEPS_PER_BYTE)) * STEPS_PER_SEARCH_STEP))
        checker->gave_up = "a `pattern` takes too much work to match";
    return (found || must(checker, place, "match the pattern", node->pattern)) && valid;
}

// The index of the first item that repeats an earlier one, or 0.
static size_t find_repeat(struct checker *checker, const json_t *list)
{
    size_t count = json_array_size(list);
    if (count <= FEW_VALUES) {
        for (size_t i = 1; i < count; i++)
            for (size_t earlier = 0; earlier < i; earlier++)
                if (json_same(json_array_get(list, i), json_array_get(list, earlier)))
                    return i;
        return 0;
    }
    AUTO(map) struct map seen = {0};
    for (size_t i = 0; i < count && checker_spend(checker, 1); i++) {
        buffer_truncate(&checker->scratch, 0);
        json_identity(&checker->scratch, json_array_get(list, i));
        if (map_put_bytes(&seen, checker->scratch.data, checker->scratch.size, checker))
            return i;
    }
    return 0;
}

static bool check_list(struct checker *checker, const struct node *node, const json_t *value,
                       const struct place *place)
{
    bool valid = check_count(checker, node->item_count, json_array_size(value), "item", place);
    size_t repeat = node->unique ? find_repeat(checker, value) : 0;
    if (repeat)
        valid = checker_fail(checker, &(struct place){place, NULL, repeat}, "repeats an earlier item");
    return valid;
}

static bool check_object(struct checker *checker, const struct node *node, const json_t *value,
                         const struct place *place)
{
    bool valid = check_count(checker, node->property_count, json_object_size(value), "field", place);
    for (size_t i = 0; i < json_array_size(node->required) && (valid || checker->err); i++) {
        const char *name = json_string_value(json_array_get(node->required, i));
        if (!json_object_get(value, name))
            valid =
                checker_fail(checker, &(struct place){place, name, 0}, "the field `%s` is required", name);
    }
    return valid;
}

bool value_check(struct checker *checker, const struct node *node, const json_t *value,
                 const struct place *place)
{
    if (!value_check_type(checker, node->types, value, place))
        return false;
    if (node->constant && !json_same(value, node->constant))
        return must(checker, place, "be", node->constant);
    if (node->choices && !is_choice(checker, node, value))
        return must(checker, place, "be one of", node->choices);
    if (json_is_string(value))
        return check_text(checker, node, value, place);
    if (json_is_number(value))
        return check_number(checker, node, value, place);
    if (json_is_array(value))
        return check_list(checker, node, value, place);
    return !json_is_object(value) || check_object(checker, node, value, place);
}
