// Average: the median or the mean of numeric answers.
#include "aggregate/state.h"

json_t *average_vote(const struct aggregation *rule, json_t *result)
{
    json_t *vote = aggregation_vote(rule, result);
    return json_is_number(vote) ? vote : NULL;
}

static int compare_numbers(const void *left, const void *right)
{
    return json_compare_numbers(*(json_t *const *)left, *(json_t *const *)right);
}

// A long double's sum of doubles cannot overflow.
static json_t *mean(json_t *const *numbers, size_t count)
{
    if (json_same(numbers[0], numbers[count - 1]))
        return json_incref(numbers[0]); // exactly, even an integer that a double cannot hold
    long double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += json_number_value(numbers[i]);
    return json_from_double((double)(sum / count));
}

bool average_outcome(struct poll *poll, const struct poll_extras *extras UNUSED, struct outcome *outcome,
                     struct error *err UNUSED)
{
    AUTO(memory) json_t **sorted = memory_zeroed(poll->all.count, sizeof(json_t *));
    size_t count = 0;
    for (const struct seat *seat = poll->seats; seat < poll->seats + poll->seat_count; seat++)
        if (seat->vote)
            sorted[count++] = seat->vote;
    qsort(sorted, count, sizeof(json_t *), compare_numbers);
    bool median = poll->rule->method != METHOD_MEAN;
    outcome->result = median ? mean(sorted + (count - 1) / 2, 2 - count % 2) : mean(sorted, count);
    outcome->confidence = group_mean_confidence(&poll->all);
    return true;
}
