// The rule by which a stage's answers become one outcome.
#pragma once

#include "json/value.h"

#define CONFIDENCE_SLACK 1e-9

enum aggregation_strategy {
    AGGREGATE_NONE, // the most confident answer
    AGGREGATE_VOTING,
    AGGREGATE_CONSENSUS,
    AGGREGATE_MERGE,
    AGGREGATE_AVERAGE,
    AGGREGATE_FIRST, // decided by the engine, which has the stage's validation
};

enum aggregation_method {
    METHOD_MAJORITY,
    METHOD_UNANIMOUS,
    METHOD_PLURALITY,
    METHOD_WEIGHTED,
    METHOD_LEARNED,
    METHOD_DEEP,
    METHOD_SHALLOW,
    METHOD_CONCAT,
    METHOD_UNION,
    METHOD_INTERSECTION,
    METHOD_MEDIAN,
    METHOD_MEAN,
};

enum conflict_resolution { CONFLICT_FAIL, CONFLICT_WEIGHTED, CONFLICT_HIGHEST_CONFIDENCE, CONFLICT_FIRST };

// What a pattern leaves out is 0 or NULL, except `method`, which the loader sets to the strategy's default.
struct aggregation {
    enum aggregation_strategy strategy;
    enum aggregation_method method;
    double min_confidence; // aggregation's, else execution's
    int64_t min_votes;
    int64_t min_results; // execution's
    double certainty;    // execution's
    bool exact;          // match: exact
    char *field;
    json_t *fields;  // a list of texts
    json_t *weights; // agent id, `id#1` or `default` → number
    bool break_ties; // tieBreaker: highest-confidence
    double threshold;
    json_t *tolerance; // a number, or path → number
    enum conflict_resolution conflict;
    bool combine; // combine: fields
    char *deduplication_key;
    json_t *judge; // the judge's capabilities, a list of texts
};

// The part of a result that is voted on: a borrowed reference, or NULL if the result lacks `field`.
json_t *aggregation_vote(const struct aggregation *rule, json_t *result);

// Appends bytes that are equal exactly for the votes that the rule puts in one group. They are stored with
// feedback, so their form never changes.
void aggregation_key(const struct aggregation *rule, const json_t *vote, struct buffer *out);
