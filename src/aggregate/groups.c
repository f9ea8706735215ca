// Groups equal answers as they come, keeping each group's sums and the two that lead.
#include "aggregate/state.h"
#include "base/text.h"

#include <math.h>

bool seat_surer(const struct seat *seat, const struct seat *than)
{
    double lead = seat->ballot.confidence - than->ballot.confidence;
    return fabs(lead) <= CONFIDENCE_SLACK ? seat < than : lead > 0;
}

static const struct seat *more_common(const struct seat *left, const struct seat *right)
{
    if (!left || !right)
        return left ? left : right;
    if (left->copies != right->copies)
        return left->copies > right->copies ? left : right;
    return left->first_copy < right->first_copy ? left : right;
}

void group_merge(struct group *into, const struct group *other)
{
    if (!into->count) {
        *into = *other;
        return;
    }
    into->count += other->count;
    into->stated_count += other->stated_count;
    into->confidence_sum += other->confidence_sum;
    into->stated_sum += other->stated_sum;
    into->weighted_sum += other->weighted_sum;
    into->log_odds_sum += other->log_odds_sum;
    into->first = MIN(into->first, other->first);
    into->surest = seat_surer(other->surest, into->surest) ? other->surest : into->surest;
    into->earliest = other->earliest->arrival < into->earliest->arrival ? other->earliest : into->earliest;
    into->spelling = more_common(into->spelling, other->spelling);
    into->known |= other->known;
}

void group_add(struct group *group, const struct aggregation *rule, const struct seat *seat)
{
    const struct ballot *ballot = &seat->ballot;
    struct group alone = {
        .count = 1,
        .stated_count = ballot->stated,
        .confidence_sum = ballot->confidence,
        .stated_sum = ballot->stated ? ballot->confidence : 0,
        .weighted_sum = (long double)ballot->confidence * seat->weight,
        .first = seat,
        .surest = seat,
        .earliest = seat,
    };
    // ln(p / (1 − p)) for p = (right + 2) / (judged + 3).
    if (rule->method == METHOD_LEARNED)
        alone.log_odds_sum = log((double)(ballot->right + 2) / (double)(ballot->judged - ballot->right + 1));
    group_merge(group, &alone);
}

double group_confidence(const struct group *group, double share)
{
    return group->stated_count ? fmin(share, (double)(group->stated_sum / group->stated_count)) : share;
}

double group_mean_confidence(const struct group *group)
{
    return (double)(group->confidence_sum / group->count);
}

long double group_score(const struct group *group, const struct aggregation *rule)
{
    if (!group)
        return 0;
    return rule->method == METHOD_WEIGHTED ? group->weighted_sum : (long double)group->count;
}

bool score_beats(long double score, long double other)
{
    return score - other > CONFIDENCE_SLACK * fabsl(score);
}

void groups_write_key(struct poll *poll, const struct seat *seat, const char *field)
{
    const struct aggregation *rule = poll->rule;
    key_reset(&poll->key);
    if (field || !json_array_size(rule->fields)) {
        // Without `fields`, a combined field is a name, and may hold dots.
        const json_t *part = !field         ? seat->vote
                             : rule->fields ? json_at_path(seat->vote, field)
                                            : json_object_get(seat->vote, field);
        key_add(&poll->key, rule, part, field ? field : "");
        return;
    }
    for (size_t i = 0; i < json_array_size(rule->fields); i++) {
        const char *path = json_string_value(json_array_get(rule->fields, i));
        key_add(&poll->key, rule, json_at_path(seat->vote, path), path);
        buffer_add_char(&poll->key.text, ',');
    }
}

static void spelling_of(const struct aggregation *rule, const json_t *text, const char **bytes, size_t *size)
{
    *bytes = json_string_value(text);
    *size = json_string_length(text);
    if (!rule->exact)
        text_trim(bytes, size);
}

// The seat that counts this seat's spelling. Most groups have only their founder's, which needs no map.
static struct seat *find_spelling(struct poll *poll, const struct group *group, struct seat *seat)
{
    struct seat *founder = &poll->seats[group->earliest - poll->seats];
    if (json_same(founder->vote, seat->vote))
        return founder;
    struct buffer *identity = &poll->key.text;
    buffer_truncate(identity, 0);
    if (json_is_string(seat->vote)) {
        const char *bytes[2];
        size_t size[2];
        spelling_of(poll->rule, seat->vote, &bytes[0], &size[0]);
        spelling_of(poll->rule, founder->vote, &bytes[1], &size[1]);
        if (size[0] == size[1] && memcmp(bytes[0], bytes[1], size[0]) == 0)
            return founder;
        buffer_add_char(identity, '\'');
        buffer_add(identity, bytes[0], size[0]);
    } else {
        json_identity(identity, seat->vote);
    }
    struct seat *counter = map_get_bytes(&poll->spellings, identity->data, identity->size);
    if (!counter)
        map_put_bytes(&poll->spellings, identity->data, identity->size, counter = seat);
    return counter;
}

static void count_spelling(struct poll *poll, struct group *group, struct seat *seat)
{
    struct seat *counter = find_spelling(poll, group, seat);
    if (!counter->copies++ || seat < counter->first_copy)
        counter->first_copy = seat;
    group->spelling = more_common(group->spelling, counter);
}

// Scores only grow, so no group but the one that did can have changed places.
static void rank(struct poll *poll, const struct group *grown)
{
    long double score = group_score(grown, poll->rule);
    if (grown == poll->leader)
        return;
    if (!poll->leader || score > group_score(poll->leader, poll->rule)) {
        poll->runner_up = poll->leader;
        poll->leader = grown;
    } else if (!poll->runner_up || score > group_score(poll->runner_up, poll->rule)) {
        poll->runner_up = grown;
    }
}

void groups_take(struct poll *poll, struct seat *seat)
{
    const struct aggregation *rule = poll->rule;
    for (size_t i = 0; i < json_array_size(rule->fields); i++)
        poll->fields_seen[i] |=
            !!json_at_path(seat->vote, json_string_value(json_array_get(rule->fields, i)));
    if (rule->tolerance || rule->combine)
        return; // grouped once all are in
    groups_write_key(poll, seat, NULL);
    const struct buffer *key = &poll->key.text;
    struct group *group = map_get_bytes(&poll->by_key, key->data, key->size);
    if (!group) {
        group = &poll->live.items[poll->live.count++];
        group->count = 0;
        map_put_bytes(&poll->by_key, key->data, key->size, group);
    }
    group_add(group, rule, seat);
    if (rule->strategy == AGGREGATE_VOTING)
        count_spelling(poll, group, seat);
    rank(poll, group);
}

static int compare_groups(const void *left, const void *right)
{
    const struct seat *a = ((const struct group *)left)->first;
    const struct seat *b = ((const struct group *)right)->first;
    return (a > b) - (a < b);
}

struct groups *groups_gather(struct poll *poll, const char *field)
{
    if (field || poll->rule->tolerance) {
        tolerance_regroup(poll, field);
    } else {
        poll->final.count = poll->live.count;
        memcpy(poll->final.items, poll->live.items, poll->live.count * sizeof(struct group));
        qsort(poll->final.items, poll->final.count, sizeof(struct group), compare_groups);
    }
    return &poll->final;
}
