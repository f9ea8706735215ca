// Consensus: the answer that enough seats agree on, whole or field by field.
#include "aggregate/state.h"
#include "json/print.h"

#include <math.h>

struct accord {
    const struct group *chosen; // NULL: none was reached, and the conflict is not resolved
    size_t largest;
    bool tied, reached;
    double agreement, confidence;
};

json_t *consensus_vote(const struct aggregation *rule, json_t *result)
{
    return rule->combine && !rule->fields && !json_is_object(result) ? NULL : result;
}

const char *consensus_missing_field(const struct poll *poll)
{
    for (size_t i = 0; i < json_array_size(poll->rule->fields); i++)
        if (!poll->fields_seen[i])
            return json_string_value(json_array_get(poll->rule->fields, i));
    return NULL;
}

double consensus_agreement(const struct aggregation *rule, size_t agreeing, size_t answers, size_t seats)
{
    return (double)agreeing / (double)(rule->min_votes || rule->min_results ? answers : seats);
}

bool consensus_enough(const struct aggregation *rule, double agreement)
{
    if (rule->threshold <= 0)
        return agreement > 0.5;
    return round(agreement * 100 + CONFIDENCE_SLACK) / 100 >= rule->threshold - CONFIDENCE_SLACK;
}

static bool is_preferred(enum conflict_resolution conflict, const struct group *group, const struct group *to)
{
    if (conflict == CONFLICT_WEIGHTED)
        return group->confidence_sum > to->confidence_sum + CONFIDENCE_SLACK;
    if (conflict == CONFLICT_HIGHEST_CONFIDENCE)
        return seat_surer(group->surest, to->surest);
    return group->earliest->arrival < to->earliest->arrival;
}

static struct accord agree(const struct poll *poll, const struct groups *groups)
{
    const struct aggregation *rule = poll->rule;
    struct accord accord = {0};
    VECTOR_EACH(group, groups) {
        if (group->count > accord.largest)
            accord = (struct accord){.chosen = group, .largest = group->count};
        else if (group->count == accord.largest)
            accord.tied = true;
    }
    accord.agreement = consensus_agreement(rule, accord.largest, poll->all.count, poll->seat_count);
    accord.reached = !accord.tied && consensus_enough(rule, accord.agreement);
    if (!accord.reached) {
        accord.chosen = NULL;
        VECTOR_EACH(group, groups)
            if (rule->conflict != CONFLICT_FAIL &&
                (!accord.chosen || is_preferred(rule->conflict, group, accord.chosen)))
                accord.chosen = group;
    }
    if (accord.chosen)
        accord.confidence =
            group_confidence(accord.chosen, (double)accord.chosen->count / (double)poll->seat_count);
    return accord;
}

static bool refuse(const struct poll *poll, const struct accord *accord, struct error *err)
{
    if (consensus_enough(poll->rule, accord->agreement))
        return error_set(err, ERR_NO_CONSENSUS,
                         "no consensus: the largest groups are tied at %zu of %zu answers", accord->largest,
                         poll->all.count);
    bool given = poll->rule->threshold > 0;
    return error_set(
        err, ERR_NO_CONSENSUS,
        "no consensus: at most %zu of %zu answers agree, an agreement of %.2f where %s%g is needed",
        accord->largest, poll->all.count, accord->agreement, given ? "" : "over ",
        given ? poll->rule->threshold : 0.5);
}

static json_t *detail_of(const struct accord *accord)
{
    return json_pack("{s:o,s:b}", "agreement", json_from_double(accord->agreement), "reached",
                     accord->reached);
}

// Sets a dotted path in an object. What lies on the way may be part of an answer, so it is copied.
static void set_path(json_t *object, const char *path, json_t *value)
{
    size_t size = strcspn(path, ".");
    if (!path[size]) {
        json_object_set(object, path, value);
        return;
    }
    json_t *inner = json_object_getn(object, path, size);
    inner = json_is_object(inner) ? json_copy(inner) : json_object();
    json_object_setn_new(object, path, size, inner);
    set_path(inner, path + size + 1, value);
}

// The names to agree on: `fields`, or those of all the answers in seat order.
static json_t *combined_fields(const struct poll *poll)
{
    if (poll->rule->fields)
        return json_incref(poll->rule->fields);
    AUTO(map) struct map seen = {0};
    json_t *names = json_array();
    const char *name = NULL;
    json_t *value = NULL;
    for (const struct seat *seat = poll->seats; seat < poll->seats + poll->seat_count; seat++)
        json_object_foreach(seat->vote, name, value)
            if (!map_put(&seen, name, value))
                json_array_append_new(names, json_string_nocheck(name));
    return names;
}

// A field that the chosen answer lacks is agreed to be absent.
static void take_field(const struct aggregation *rule, json_t *result, const json_t *answer,
                       const char *field)
{
    json_t *value = rule->fields ? json_at_path(answer, field) : json_object_get(answer, field);
    if (value && rule->fields)
        set_path(result, field, value);
    else if (value)
        json_object_set(result, field, value);
}

static bool combine(struct poll *poll, struct outcome *outcome, struct error *err)
{
    AUTO(json) json_t *fields = combined_fields(poll);
    AUTO(json) json_t *disputed = json_array();
    struct accord lowest = {.reached = true, .agreement = 1, .confidence = 1};
    if (!json_array_size(fields)) // every answer is {}
        lowest = agree(poll, &(struct groups){&poll->all, 1});
    outcome->result = json_object();
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const char *field = json_string_value(json_array_get(fields, i));
        struct accord accord = agree(poll, groups_gather(poll, field));
        lowest.agreement = fmin(lowest.agreement, accord.agreement);
        if (!accord.chosen || (poll->rule->fields && !poll->fields_seen[i])) {
            json_array_append(disputed, json_array_get(fields, i));
            continue;
        }
        take_field(poll->rule, outcome->result, accord.chosen->surest->vote, field);
        lowest.reached &= accord.reached;
        lowest.confidence = fmin(lowest.confidence, accord.confidence);
    }
    if (!json_array_size(fields) && !lowest.chosen)
        return refuse(poll, &lowest, err);
    outcome->confidence = json_array_size(disputed) ? 0 : lowest.confidence;
    lowest.reached &= !json_array_size(disputed);
    outcome->detail = detail_of(&lowest);
    if (!json_array_size(disputed))
        return true;
    json_object_set(outcome->detail, "disputed", disputed);
    AUTO(buffer) struct buffer names = {0};
    json_print_excerpt(&names, disputed, 200);
    return error_set(err, ERR_NO_CONSENSUS, "no consensus on %zu of %zu fields: %s",
                     json_array_size(disputed), json_array_size(fields), names.data);
}

bool consensus_outcome(struct poll *poll, const struct poll_extras *extras, struct outcome *outcome,
                       struct error *err)
{
    if (poll->rule->combine)
        return combine(poll, outcome, err);
    const char *missing = consensus_missing_field(poll);
    if (missing)
        return error_set(err, ERR_NO_CONSENSUS, "no consensus: no answer has the field `%s`", missing);
    struct groups *groups = groups_gather(poll, NULL);
    judge_apply(groups, extras->verdict);
    struct accord accord = agree(poll, groups);
    outcome->detail = detail_of(&accord);
    if (!accord.chosen)
        return refuse(poll, &accord, err);
    outcome->result = json_incref(accord.chosen->surest->vote);
    outcome->confidence = accord.confidence;
    return true;
}
