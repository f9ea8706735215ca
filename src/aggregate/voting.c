// Voting: the group that wins by the rule's method, and its share.
#include "aggregate/state.h"
#include "base/text.h"
#include "json/print.h"

#include <math.h>

struct election {
    const struct poll *poll;
    const struct groups *groups;
    size_t seats;
    size_t choices;          // `learned`: K
    long double vote_credit; // `learned`: ln(K − 1), which each vote adds
};

static long double score_of(const struct election *election, const struct group *group)
{
    if (election->poll->rule->method == METHOD_LEARNED)
        return group->log_odds_sum + election->vote_credit * group->count;
    return group_score(group, election->poll->rule);
}

static bool is_behind(const struct election *election, const struct group *group, long double top)
{
    // Learned sums pass through 0, where a relative slack is none.
    if (election->poll->rule->method == METHOD_LEARNED)
        return top - score_of(election, group) > CONFIDENCE_SLACK;
    return score_beats(top, score_of(election, group));
}

static double share_of(const struct election *election, const struct group *winner)
{
    const struct poll *poll = election->poll;
    if (poll->rule->method == METHOD_WEIGHTED) {
        long double total =
            poll->all.weighted_sum + (poll->all.count < poll->seat_count ? poll->silent_weight : 0);
        return total > 0 ? fmin((double)(winner->weighted_sum / total), 1) : 0;
    }
    if (poll->rule->method != METHOD_LEARNED)
        return (double)winner->count / (double)election->seats;
    long double top = score_of(election, winner);
    size_t not_given = election->choices - election->groups->count;
    long double total = not_given ? not_given * expl(-top) : 0;
    VECTOR_EACH(group, election->groups)
        total += expl(score_of(election, group) - top);
    return (double)(1 / total);
}

static const struct group *elect(const struct election *election, struct error *err)
{
    const struct aggregation *rule = election->poll->rule;
    size_t answers = election->poll->all.count;
    long double top = -INFINITY;
    VECTOR_EACH(group, election->groups)
        top = fmaxl(top, score_of(election, group));
    const struct group *winner = election->groups->items;
    size_t tied = 0;
    VECTOR_EACH(group, election->groups)
        if (!is_behind(election, group, top) && (!tied++ || seat_surer(group->surest, winner->surest)))
            winner = group;

    if (rule->method == METHOD_UNANIMOUS && winner->count < answers)
        error_set(err, ERR_NO_CONSENSUS, "the vote is not unanimous: at most %zu of %zu answers agree",
                  winner->count, answers);
    else if (rule->method == METHOD_MAJORITY && 2 * winner->count <= answers &&
             !(tied > 1 && rule->break_ties))
        error_set(err, ERR_NO_CONSENSUS, "the vote has no majority: at most %zu of %zu answers agree",
                  winner->count, answers);
    else if (tied > 1 && !rule->break_ties)
        error_set(err, ERR_NO_CONSENSUS,
                  "the vote is tied between %zu answers; a `tieBreaker` would settle it", tied);
    else
        return winner;
    return NULL;
}

json_t *voting_spelling(const struct aggregation *rule, const struct group *group)
{
    json_t *vote = group->spelling->first_copy->vote;
    const char *bytes = json_string_value(vote);
    size_t size = json_string_length(vote);
    if (bytes && !rule->exact)
        text_trim(&bytes, &size);
    return size < json_string_length(vote) ? memory_check(json_stringn_nocheck(bytes, size))
                                           : json_incref(vote);
}

static json_t *distribution_of(struct poll *poll, const struct groups *groups)
{
    json_t *distribution = json_object();
    struct buffer *text = &poll->key.text;
    VECTOR_EACH(group, groups) {
        AUTO(json) json_t *answer = voting_spelling(poll->rule, group);
        const char *name = json_string_value(answer);
        // An object's key cannot hold a NUL, so such text is quoted as other values are.
        if (!name || strlen(name) < json_string_length(answer)) {
            buffer_truncate(text, 0);
            json_print(text, answer);
            name = text->data;
        }
        // 1 and "1" are two answers with one text.
        double share = (double)group->count / (double)poll->all.count +
                       json_number_value(json_object_get(distribution, name));
        json_object_set_new_nocheck(distribution, name, json_from_double(share));
    }
    return distribution;
}

static void mark_known(struct poll *poll, struct groups *groups, const struct map *known)
{
    VECTOR_EACH(group, groups) {
        groups_write_key(poll, group->first, NULL);
        key_shorten(&poll->key.text, 0);
        group->known = map_get_bytes(known, poll->key.text.data, poll->key.text.size);
    }
}

bool voting_outcome(struct poll *poll, const struct poll_extras *extras, struct outcome *outcome,
                    struct error *err)
{
    struct groups *groups = groups_gather(poll, NULL);
    bool learned = poll->rule->method == METHOD_LEARNED;
    if (learned && extras->known)
        mark_known(poll, groups, extras->known);
    judge_apply(groups, extras->verdict);

    struct election election = {.poll = poll, .groups = groups, .seats = poll_counted_seats(poll)};
    if (learned) {
        election.choices = extras->known ? extras->known->count : 0;
        VECTOR_EACH(group, groups)
            election.choices += !group->known;
        election.choices = MAX(election.choices, 2);
        election.vote_credit = log((double)(election.choices - 1));
    }
    const struct group *winner = elect(&election, err);
    outcome->detail = json_object();
    json_object_set_new_nocheck(outcome->detail, "distribution", distribution_of(poll, groups));
    json_object_set_new_nocheck(outcome->detail, "unanimous",
                                json_boolean(winner && winner->count == election.seats));
    if (!winner)
        return false;
    outcome->result = voting_spelling(poll->rule, winner);
    outcome->confidence = group_confidence(winner, share_of(&election, winner));
    return true;
}
