// Reads a mapping into a struct, by a table of its keys.
#include "yaml/fields.h"

#include "base/text.h"
#include "base/time.h"

#include <math.h>

static bool is_known(const struct field *fields, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(fields[i].key, key))
            return true;
    return false;
}

static const char *closest_key(const struct field *fields, size_t count, const char *key)
{
    struct suggestion suggestion = {.word = key};
    for (size_t i = 0; i < count; i++)
        suggestion_offer(&suggestion, fields[i].key);
    return suggestion.best;
}

static void report_unknown(const struct node *member, const struct field *fields, size_t count,
                           const char *closest)
{
    if (closest) {
        node_key_problem(member, "unknown key '%s'; did you mean '%s'?", member->key, closest);
        return;
    }
    AUTO(buffer) struct buffer known = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&known, "%s%s", i ? ", " : "; the keys here are ", fields[i].key);
    node_key_problem(member, "unknown key '%s'%s", member->key, buffer_text(&known));
}

bool fields_read(const struct node *node, const struct field *fields, size_t count, void *target)
{
    if (!node->value)
        return true;
    if (!json_is_object(node->value))
        return node_problem(node, "must be a mapping, not %s", json_kind(node->value));
    bool fine = true;
    AUTO(json) json_t *misspelt = NULL; // a key that is there under a wrong name is not also missing
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(node->value, key, value) {
        if (is_known(fields, count, key))
            continue;
        if (!node->err || node->err->problems.count >= ERROR_MAX_PROBLEMS)
            return false;
        struct node member = node_member(node, key);
        const char *closest = closest_key(fields, count, key);
        report_unknown(&member, fields, count, closest);
        misspelt = misspelt ? misspelt : json_object();
        json_object_set(misspelt, closest, value);
        fine = false;
    }
    for (const struct field *field = fields; field < fields + count; field++) {
        struct node member = node_member(node, field->key);
        if (member.value && field->read)
            fine &= field->read(&member, field, (char *)target + field->offset);
        else if (!member.value && field->required && !json_object_get(misspelt, field->key))
            fine = node_problem(&member, "'%s' is required", field->key);
    }
    return fine;
}

static bool check_text(const struct node *node)
{
    if (!json_is_string(node->value))
        return node_problem(node, "must be text, not %s%s", json_kind(node->value),
                            json_is_number(node->value) || json_is_boolean(node->value) ? "; put it in quotes"
                                                                                        : "");
    if (!json_string_length(node->value))
        return node_problem(node, "must not be empty");
    if (strlen(json_string_value(node->value)) != json_string_length(node->value))
        return node_problem(node, "must not hold the character U+0000");
    return true;
}

bool field_text(const struct node *node, UNUSED const struct field *field, void *slot)
{
    if (!check_text(node))
        return false;
    free(*(char **)slot);
    *(char **)slot = text_copy(json_string_value(node->value));
    return true;
}

bool field_boolean(const struct node *node, UNUSED const struct field *field, void *slot)
{
    if (!json_is_boolean(node->value))
        return node_problem(node, "must be true or false, not %s", json_kind(node->value));
    *(bool *)slot = json_is_true(node->value);
    return true;
}

static bool check_range(const struct node *node, const struct field *field)
{
    double number = json_number_value(node->value);
    if (field->max != 0 && (number < field->min || number > field->max))
        return node_problem(node, "must be from %.15g to %.15g", field->min, field->max);
    return number >= field->min || node_problem(node, "must be at least %.15g", field->min);
}

bool field_integer(const struct node *node, const struct field *field, void *slot)
{
    if (!json_is_number(node->value))
        return node_problem(node, "must be a whole number, not %s", json_kind(node->value));
    double number = json_number_value(node->value);
    if (json_is_real(node->value) && (number != floor(number) || fabs(number) >= 0x1p63))
        return node_problem(node, "must be a whole number that fits in 64 bits");
    if (!check_range(node, field))
        return false;
    *(int64_t *)slot = json_is_integer(node->value) ? json_integer_value(node->value) : (int64_t)number;
    return true;
}

bool field_number(const struct node *node, const struct field *field, void *slot)
{
    if (!json_is_number(node->value))
        return node_problem(node, "must be a number, not %s", json_kind(node->value));
    if (!check_range(node, field))
        return false;
    *(double *)slot = json_number_value(node->value);
    return true;
}

bool field_duration(const struct node *node, const struct field *field, void *slot)
{
    int64_t duration = 0;
    double number = json_number_value(node->value);
    const char *text = json_string_value(node->value);
    if (json_is_number(node->value) && number >= 0 && number <= (double)LONGEST_DURATION)
        duration = llround(number);
    else if (!text || strlen(text) != json_string_length(node->value) || !duration_parse(text, &duration))
        return node_problem(node, "must be a duration of up to 100 years: a number of milliseconds, or text "
                                  "such as 500ms, 30s, 5m, 2h or 7d");
    bool too_short = (double)duration < field->min;
    if (too_short || (field->max != 0 && (double)duration > field->max)) {
        AUTO(text) char *bound = duration_text((int64_t)(too_short ? field->min : field->max));
        return node_problem(node, "must be at %s %s", too_short ? "least" : "most", bound);
    }
    *(int64_t *)slot = duration;
    return true;
}

bool field_choice(const struct node *node, const struct field *field, void *slot)
{
    const char *text = json_string_value(node->value);
    for (int i = 0; text && field->choices[i]; i++) {
        if (text_equal(text, field->choices[i]) && strlen(text) == json_string_length(node->value)) {
            memcpy(slot, &i, sizeof i);
            return true;
        }
    }
    struct suggestion suggestion = {.word = text ? text : ""};
    AUTO(buffer) struct buffer message = {0};
    for (size_t i = 0; field->choices[i]; i++) {
        suggestion_offer(&suggestion, field->choices[i]);
        buffer_printf(&message, "%s%s", !i ? "" : field->choices[i + 1] ? ", " : " or ", field->choices[i]);
    }
    if (suggestion.best)
        buffer_printf(&message, "; did you mean '%s'?", suggestion.best);
    return node_problem(node, "must be %s", buffer_text(&message));
}

bool field_texts(const struct node *node, const struct field *field, void *slot)
{
    if (!json_is_array(node->value))
        return node_problem(node, "must be a list of texts, not %s", json_kind(node->value));
    bool fine = true;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_item(node, i);
        fine &= check_text(&item);
    }
    return fine && field_json(node, field, slot);
}

bool field_json(const struct node *node, UNUSED const struct field *field, void *slot)
{
    json_assign(slot, node->value);
    return true;
}
