// What feedback has taught: how often each agent was right at each voting stage. It is made of tallies,
// each a text key and a count, which a driver stores. It belongs to the engine's thread.
#pragma once

#include "base/map.h"
#include "json/value.h"

// A zeroed ledger is empty.
struct ledger {
    struct map stages;   // pattern and step → lessons
    struct map verdicts; // a vote's name → the key of the verdict that counts
};

struct track_record {
    int64_t right, judged;
};

struct lessons {
    char *pattern, *step;
    struct map agents;  // id → track_record
    struct map answers; // the aggregation_key() of each right answer → how often it was given
};

enum tally { TALLY_RIGHT, TALLY_JUDGED, TALLY_ANSWER };

// `subject` is an agent's id, or an answer's key. Released with free().
char *ledger_key(const char *pattern, const char *step, enum tally tally, const char *subject);
// A verdict is a tally whose key holds other tallies: all that one piece of feedback says about a vote that
// several runs share. Only a vote's latest verdict counts, once, whatever order they are added in.
// `earlier` is the last one from the same run, or NULL; the ledger need not have it yet. Released with
// free().
char *ledger_verdict_key(const struct ledger *ledger, const char *vote, json_t *changes, const char *earlier);
// Takes NULL.
bool ledger_is_verdict(const char *key);
// Returns the new count, or 0 for a verdict.
int64_t ledger_add(struct ledger *ledger, const char *key, int64_t change);
// NULL where there was no feedback.
const struct lessons *ledger_find(const struct ledger *ledger, const char *pattern, const char *step);
// A new reference: [{pattern, step, right, judged}].
json_t *ledger_accuracy(const struct ledger *ledger, const char *agent_id);
// Leaves it empty.
void ledger_cleanup(struct ledger *ledger);
