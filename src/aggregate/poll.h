// One attempt of a stage: takes answers as they come, and tells when the outcome is settled and what it is.
// Taking an answer and poll_decided() cost no more with many seats than with few.
#pragma once

#include "aggregate/aggregation.h"
#include "base/map.h"

struct poll;

struct ballot {
    json_t *result; // borrowed for the poll's life
    double confidence;
    bool stated;           // the confidence is the agent's own
    double weight;         // for `weighted`
    int64_t right, judged; // the agent's record, for `learned`
};

struct outcome {
    json_t *result; // also after a failure under `combine`: the fields that were agreed
    double confidence;
    // Voting: {distribution, unanimous}. Consensus: {agreement, reached}, and after a failure under `combine`
    // also `disputed`. A count that found no winner has it too. Otherwise NULL.
    json_t *detail;
};

void outcome_cleanup(struct outcome *outcome);

// `weights` has one number for each seat: what it adds to a weighted total while it has no answer.
struct poll *poll_new(const struct aggregation *rule, const double *weights, size_t seats);
void poll_free(struct poll *poll);

// Every seat starts open, and ends at most once: with an answer, in order of arrival, or for good without.
void poll_answer(struct poll *poll, size_t seat, const struct ballot *ballot);
void poll_vacate(struct poll *poll, size_t seat);
// The first `count` seats have been asked.
void poll_note_asked(struct poll *poll, size_t count);
// Another agent has taken over an open seat, which has that agent's weight from now on.
void poll_reseat(struct poll *poll, size_t seat, double weight);

// Whether the open seats can no longer change the winner, nor undo its threshold or `minVotes`. Each is taken
// to weigh the more of its own weight and `spare_weight`, that of the heaviest agent that could take over.
// With `certainty`, also whether that is reached. False where the answers in hand give no outcome, or one
// whose confidence is below `needed_confidence`.
bool poll_decided(struct poll *poll, double spare_weight, double needed_confidence);

// For `adaptive`, which asks the seats in order, once the first `asked` have all ended and the outcome is not
// decided: how many more to ask. At least 1.
size_t poll_next_batch(struct poll *poll, size_t asked, double spare_weight, double needed_confidence);

// What a judge is shown, as a list: one answer for each group. NULL if no judge is needed: there are fewer
// than two groups, or too few answers.
json_t *poll_judge_question(struct poll *poll);
// Checks the result that a judge gave for a question of `count` answers.
bool poll_check_verdict(const json_t *verdict, size_t count, struct error *err);

struct poll_extras {
    const json_t *verdict;   // a judge's checked result, or NULL
    const struct map *known; // for `learned`: holds the aggregation_key() of each answer given as feedback
};

// Works out the outcome from the answers in hand, leaving the poll as it is. Open seats support nobody;
// with `certainty` only the seats that ended count, less vacated ones that another seat was left to replace.
// Fails with ERR_INSUFFICIENT_RESULTS or ERR_NO_CONSENSUS and a message that gives counts but quotes no
// answer.
bool poll_outcome(struct poll *poll, const struct poll_extras *extras, struct outcome *outcome,
                  struct error *err);
