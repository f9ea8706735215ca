// A poll's insides, and what each strategy provides. Private to this folder.
#pragma once

#include "aggregate/key.h"
#include "aggregate/poll.h"

enum seat_state { SEAT_OPEN, SEAT_ANSWERED, SEAT_DROPPED, SEAT_VACATED };

struct seat {
    enum seat_state state;
    double weight;
    struct ballot ballot;
    json_t *vote; // the part of the result that counts; NULL unless the seat is SEAT_ANSWERED
    size_t arrival;
    // In a vote, on the first seat to arrive with a spelling: how many have it, and the first in seat order.
    size_t copies;
    const struct seat *first_copy;
};

// Answers that count as equal. Sums are long, so that the order of arrival doesn't show in a double.
struct group {
    size_t count, stated_count;
    long double confidence_sum, stated_sum, weighted_sum, log_odds_sum;
    const struct seat *first, *surest, *earliest; // in seat order; by confidence; by arrival
    const struct seat *spelling;                  // in a vote: the one that counts the most common spelling
    bool known;                                   // `learned`: it has been given as feedback
};

struct groups {
    struct group *items; // room for one for each seat
    size_t count;
};

// P(Binomial(a + b + 1, ½) ≤ a), and the last term of that sum.
struct odds {
    size_t a, b;
    long double chance, term;
};

struct poll {
    const struct aggregation *rule;
    const struct strategy *strategy;
    struct seat *seats;
    size_t seat_count, open, vacated, dropped;
    struct group all;          // every answer that counts
    long double silent_weight; // of the seats without one

    // Voting and consensus, kept up with each answer.
    struct groups live;
    const struct group *leader, *runner_up;
    struct map by_key, spellings;
    struct key key;
    bool *fields_seen;

    struct groups final; // room to work out an outcome in

    // The open seats' weight, each counted as at least `spare_weight`, which is negative until first needed.
    long double open_weight;
    double spare_weight;

    // Under `certainty`.
    struct odds odds;
    size_t first_batch, asked;
};

struct strategy {
    // The part of a result that counts, or NULL to drop the answer. Absent: all of it.
    json_t *(*vote)(const struct aggregation *rule, json_t *result);
    bool groups_answers;
    // Called with at least `minVotes` answers.
    bool (*outcome)(struct poll *poll, const struct poll_extras *extras, struct outcome *outcome,
                    struct error *err);
};

// poll.c
// The seats over which shares are taken.
size_t poll_counted_seats(const struct poll *poll);
size_t poll_min_votes(const struct poll *poll, size_t counted_seats);

// groups.c
void group_add(struct group *group, const struct aggregation *rule, const struct seat *seat);
void group_merge(struct group *into, const struct group *other);
// The share, or the mean of the stated confidences if that is lower.
double group_confidence(const struct group *group, double share);
double group_mean_confidence(const struct group *group);
bool seat_surer(const struct seat *seat, const struct seat *than);
// What the rule ranks groups by while answers come in, and whether one such score is clearly the higher.
long double group_score(const struct group *group, const struct aggregation *rule);
bool score_beats(long double score, long double other);
// Puts an answer in its live group.
void groups_take(struct poll *poll, struct seat *seat);
// Fills poll->final, in seat order, with the groups of whole answers, or else of the one `field`.
struct groups *groups_gather(struct poll *poll, const char *field);
// Makes poll->key the key of a seat's answer, or of the one `field` of it.
void groups_write_key(struct poll *poll, const struct seat *seat, const char *field);

// tolerance.c: groups the answers afresh, in seat order, into poll->final.
void tolerance_regroup(struct poll *poll, const char *field);

// decide.c
void odds_start(struct poll *poll);

// judge.c: joins the groups that a verdict, if there is one, says mean the same.
void judge_apply(struct groups *groups, const json_t *verdict);

// voting.c
// A new reference to the group's most common spelling.
json_t *voting_spelling(const struct aggregation *rule, const struct group *group);
bool voting_outcome(struct poll *poll, const struct poll_extras *extras, struct outcome *outcome,
                    struct error *err);

// consensus.c
json_t *consensus_vote(const struct aggregation *rule, json_t *result);
// The first of `fields` that no answer has, or NULL.
const char *consensus_missing_field(const struct poll *poll);
double consensus_agreement(const struct aggregation *rule, size_t agreeing, size_t answers, size_t seats);
bool consensus_enough(const struct aggregation *rule, double agreement);
bool consensus_outcome(struct poll *poll, const struct poll_extras *extras, struct outcome *outcome,
                       struct error *err);

// merge.c
bool merge_outcome(struct poll *poll, const struct poll_extras *extras, struct outcome *outcome,
                   struct error *err);

// average.c
json_t *average_vote(const struct aggregation *rule, json_t *result);
bool average_outcome(struct poll *poll, const struct poll_extras *extras, struct outcome *outcome,
                     struct error *err);
