// What a judge is asked about the groups, and what its verdict does to them.
#include "aggregate/state.h"

json_t *poll_judge_question(struct poll *poll)
{
    if (!poll->strategy->groups_answers || poll->all.count < poll_min_votes(poll, poll_counted_seats(poll)) ||
        consensus_missing_field(poll))
        return NULL;
    const struct groups *groups = groups_gather(poll, NULL);
    if (groups->count < 2)
        return NULL;
    json_t *answers = json_array();
    VECTOR_EACH(group, groups)
        json_array_append_new(answers, poll->rule->strategy == AGGREGATE_VOTING
                                           ? voting_spelling(poll->rule, group)
                                           : json_incref(group->first->vote));
    return answers;
}

// `count` for anything that is not an index below it.
static size_t read_index(const json_t *item, size_t count)
{
    double number = json_is_number(item) ? json_number_value(item) : -1;
    return number >= 0 && number < (double)count && (double)(size_t)number == number ? (size_t)number : count;
}

bool poll_check_verdict(const json_t *verdict, size_t count, struct error *err)
{
    static const char form[] = "a judge must answer {\"groups\": [[0, 2], [1]]}, with lists of indexes";
    const json_t *sets = json_object_get(verdict, "groups");
    if (!json_is_array(sets))
        return error_set(err, ERR_VALIDATION_FAILED, form);
    AUTO(memory) bool *seen = memory_zeroed(count + 1, sizeof *seen);
    for (size_t i = 0; i < json_array_size(sets); i++) {
        const json_t *set = json_array_get(sets, i);
        if (!json_is_array(set))
            return error_set(err, ERR_VALIDATION_FAILED, form);
        for (size_t j = 0; j < json_array_size(set); j++) {
            size_t index = read_index(json_array_get(set, j), count);
            if (index == count)
                return error_set(err, ERR_VALIDATION_FAILED,
                                 "the judge's /groups/%zu/%zu is not an index from 0 to %zu", i, j,
                                 count - 1);
            if (seen[index])
                return error_set(err, ERR_VALIDATION_FAILED, "the judge gave the index %zu twice", index);
            seen[index] = true;
        }
    }
    return true;
}

// Joins them in the place of the first, which keeps the groups in seat order, and empties the others.
static void join(struct groups *groups, const json_t *set)
{
    struct group joined = {0};
    size_t first = groups->count;
    for (size_t i = 0; i < json_array_size(set); i++) {
        size_t index = read_index(json_array_get(set, i), groups->count);
        if (index == groups->count || !groups->items[index].count)
            continue;
        group_merge(&joined, &groups->items[index]);
        groups->items[index].count = 0;
        first = MIN(first, index);
    }
    if (joined.count)
        groups->items[first] = joined;
}

void judge_apply(struct groups *groups, const json_t *verdict)
{
    if (!verdict)
        return;
    const json_t *sets = json_object_get(verdict, "groups");
    for (size_t i = 0; i < json_array_size(sets); i++)
        join(groups, json_array_get(sets, i));
    size_t kept = 0;
    VECTOR_EACH(group, groups)
        if (group->count)
            groups->items[kept++] = *group;
    groups->count = kept;
}
