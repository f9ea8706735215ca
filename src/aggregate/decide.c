// Tells when the open seats no longer matter, and how few more could make it so.
#include "aggregate/state.h"

#include <math.h>

// All that "decided" depends on, for the answers in hand or for some more imagined.
struct standing {
    struct group leader;
    long double runner_up; // its score
    size_t answers, open, counted_seats;
    long double open_weight, total_weight;
    struct odds odds;
};

// Moves on to counts that are no lower than before, at a constant cost for each answer.
static void odds_advance(struct odds *odds, size_t a, size_t b)
{
    for (; odds->a < a; odds->a++) {
        long double trials = (long double)(odds->a + odds->b + 1);
        odds->chance += odds->term * (trials - odds->a) / (odds->a + 1) / 2;
        odds->term *= (trials + 1) / (odds->a + 1) / 2;
    }
    for (; odds->b < b; odds->b++) {
        long double trials = (long double)(odds->a + odds->b + 1);
        odds->chance -= odds->term / 2;
        odds->term *= (trials + 1) / (trials + 1 - odds->a) / 2;
    }
}

static bool odds_reach(const struct odds *odds, const struct aggregation *rule)
{
    return rule->certainty > 0 && odds->a > odds->b && odds->chance >= rule->certainty - 1e-12;
}

void odds_start(struct poll *poll)
{
    poll->odds = (struct odds){.chance = 0.5, .term = 0.5};
    struct odds best = poll->odds;
    while (2 * best.a <= poll->seat_count && !odds_reach(&best, poll->rule))
        odds_advance(&best, best.a + 1, 0);
    poll->first_batch = MIN(MAX(best.a, poll_min_votes(poll, best.a)), poll->seat_count);
}

// The sum is kept up as seats end, and made afresh only when the heaviest spare agent is another.
static long double open_weight(struct poll *poll, double spare_weight)
{
    if (poll->spare_weight != spare_weight) {
        poll->spare_weight = spare_weight;
        poll->open_weight = 0;
        for (const struct seat *seat = poll->seats; seat < poll->seats + poll->seat_count; seat++)
            poll->open_weight += seat->state == SEAT_OPEN ? MAX(seat->weight, spare_weight) : 0;
    }
    return poll->open_weight;
}

static struct standing standing_now(struct poll *poll, double spare_weight)
{
    struct standing now = {
        .leader = poll->leader ? *poll->leader : (struct group){0},
        .runner_up = group_score(poll->runner_up, poll->rule),
        .answers = poll->all.count,
        .open = poll->open,
        .counted_seats = poll_counted_seats(poll),
        .total_weight = poll->all.weighted_sum + poll->silent_weight,
    };
    if (poll->rule->method == METHOD_WEIGHTED)
        now.open_weight = open_weight(poll, spare_weight);
    if (poll->rule->certainty > 0)
        odds_advance(&poll->odds, now.leader.count, (size_t)now.runner_up);
    now.odds = poll->odds;
    return now;
}

// Whether the leader wins even if `open` more seats, of that weight together, back the runner-up.
static bool leader_is_safe(const struct poll *poll, const struct standing *now, size_t open,
                           long double weight)
{
    const struct aggregation *rule = poll->rule;
    size_t votes = now->leader.count;
    bool ahead = votes > now->runner_up + open;
    if (rule->strategy == AGGREGATE_CONSENSUS)
        return ahead && consensus_enough(
                            rule, consensus_agreement(rule, votes, now->answers + open, now->counted_seats));
    switch (rule->method) {
    case METHOD_MAJORITY:
        return 2 * votes > now->answers + open;
    case METHOD_UNANIMOUS:
        return votes == now->answers + open;
    case METHOD_WEIGHTED:
        return score_beats(now->leader.weighted_sum, now->runner_up + fmaxl(weight, 0));
    default:
        return ahead;
    }
}

static bool is_decided(const struct poll *poll, const struct standing *now, double needed_confidence)
{
    const struct aggregation *rule = poll->rule;
    if (now->answers < poll_min_votes(poll, now->counted_seats))
        return false;
    if (!leader_is_safe(poll, now, now->open, now->open_weight) &&
        !(odds_reach(&now->odds, rule) && leader_is_safe(poll, now, 0, 0)))
        return false;
    long double total = rule->method == METHOD_WEIGHTED ? now->total_weight : (long double)now->counted_seats;
    double share = (double)(group_score(&now->leader, rule) / total);
    return group_confidence(&now->leader, share) >= needed_confidence - CONFIDENCE_SLACK;
}

static bool needs_every_answer(const struct aggregation *rule)
{
    return rule->method == METHOD_LEARNED || rule->judge || rule->tolerance || rule->combine;
}

bool poll_decided(struct poll *poll, double spare_weight, double needed_confidence)
{
    const struct aggregation *rule = poll->rule;
    if (!poll->open) {
        AUTO(outcome) struct outcome outcome = {0};
        return poll_outcome(poll, NULL, &outcome, NULL) &&
               outcome.confidence >= needed_confidence - CONFIDENCE_SLACK;
    }
    if (poll->strategy->groups_answers) {
        if (needs_every_answer(rule) || consensus_missing_field(poll))
            return false;
        struct standing now = standing_now(poll, spare_weight);
        return is_decided(poll, &now, needed_confidence);
    }
    size_t enough = MAX((size_t)rule->min_results, poll_min_votes(poll, poll->seat_count));
    if (!rule->min_results || poll->all.count < enough)
        return false;
    bool blends = rule->strategy == AGGREGATE_MERGE || rule->strategy == AGGREGATE_AVERAGE;
    double confidence = blends ? group_mean_confidence(&poll->all) : poll->all.surest->ballot.confidence;
    return confidence >= needed_confidence - CONFIDENCE_SLACK;
}

// Imagines that an open seat backs the leader with confidence 1.
static void back_leader(struct standing *next, const struct seat *seat, double spare_weight, bool certainty)
{
    next->leader.count++;
    next->leader.stated_count++;
    next->leader.stated_sum++;
    next->leader.weighted_sum += seat->weight;
    next->answers++;
    next->open--;
    next->open_weight -= MAX(seat->weight, spare_weight);
    if (certainty)
        odds_advance(&next->odds, next->leader.count, next->odds.b);
}

static size_t smallest_batch(struct poll *poll, size_t asked, double spare_weight, double needed_confidence)
{
    bool certainty = poll->rule->certainty > 0;
    struct standing next = standing_now(poll, spare_weight);
    for (poll->asked = asked; poll->asked < poll->seat_count;) {
        back_leader(&next, &poll->seats[poll->asked++], spare_weight, certainty);
        next.counted_seats = poll_counted_seats(poll);
        if (is_decided(poll, &next, needed_confidence))
            break;
    }
    return poll->asked - asked;
}

size_t poll_next_batch(struct poll *poll, size_t asked, double spare_weight, double needed_confidence)
{
    if (!poll->strategy->groups_answers || asked >= poll->seat_count)
        return 1;
    return smallest_batch(poll, asked, spare_weight, needed_confidence);
}
