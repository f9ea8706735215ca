// Keeps a poll's seats, and hands their answers to the rule's strategy.
#include "aggregate/state.h"

static bool surest_outcome(struct poll *poll, const struct poll_extras *extras UNUSED,
                           struct outcome *outcome, struct error *err UNUSED)
{
    outcome->result = json_incref(poll->all.surest->vote);
    outcome->confidence = poll->all.surest->ballot.confidence;
    return true;
}

static const struct strategy strategies[] = {
    [AGGREGATE_NONE] = {NULL, false, surest_outcome},
    [AGGREGATE_VOTING] = {aggregation_vote, true, voting_outcome},
    [AGGREGATE_CONSENSUS] = {consensus_vote, true, consensus_outcome},
    [AGGREGATE_MERGE] = {NULL, false, merge_outcome},
    [AGGREGATE_AVERAGE] = {average_vote, false, average_outcome},
    [AGGREGATE_FIRST] = {NULL, false, surest_outcome},
};

void outcome_cleanup(struct outcome *outcome)
{
    json_decref(outcome->result);
    json_decref(outcome->detail);
    *outcome = (struct outcome){0};
}

struct poll *poll_new(const struct aggregation *rule, const double *weights, size_t seats)
{
    const struct strategy *strategy = &strategies[rule->strategy];
    size_t groups = strategy->groups_answers ? seats : 0;
    size_t fields = json_array_size(rule->fields);
    // One block, the parts with the strictest alignment first. A group is written when it is founded.
    struct poll *poll = memory_new(sizeof *poll + 2 * groups * sizeof(struct group) +
                                   seats * sizeof(struct seat) + fields * sizeof(bool));
    *poll = (struct poll){.rule = rule, .strategy = strategy, .seat_count = seats, .open = seats};
    poll->live.items = (struct group *)(poll + 1);
    poll->final.items = poll->live.items + groups;
    poll->seats = (struct seat *)(poll->final.items + groups);
    poll->fields_seen = memset(poll->seats + seats, 0, fields * sizeof(bool));
    poll->spare_weight = -1;
    for (size_t i = 0; i < seats; i++) {
        poll->seats[i] = (struct seat){.weight = weights ? weights[i] : 1};
        poll->silent_weight += poll->seats[i].weight;
    }
    if (rule->certainty > 0)
        odds_start(poll);
    return poll;
}

void poll_free(struct poll *poll)
{
    if (!poll)
        return;
    map_cleanup(&poll->by_key);
    map_cleanup(&poll->spellings);
    key_cleanup(&poll->key);
    free(poll);
}

void poll_reseat(struct poll *poll, size_t seat, double weight)
{
    double before = poll->seats[seat].weight;
    poll->silent_weight += (long double)weight - before;
    poll->open_weight += (long double)MAX(weight, poll->spare_weight) - MAX(before, poll->spare_weight);
    poll->seats[seat].weight = weight;
}

void poll_note_asked(struct poll *poll, size_t count)
{
    poll->asked = MAX(poll->asked, count);
}

static void end_seat(struct poll *poll, struct seat *seat, enum seat_state state)
{
    seat->state = state;
    seat->arrival = poll->seat_count - poll->open--;
    poll->open_weight -= MAX(seat->weight, poll->spare_weight);
}

void poll_answer(struct poll *poll, size_t seat, const struct ballot *ballot)
{
    const struct aggregation *rule = poll->rule;
    struct seat *taken = &poll->seats[seat];
    if (rule->method == METHOD_WEIGHTED)
        poll_reseat(poll, seat, ballot->weight);
    taken->ballot = *ballot;
    if (ballot->confidence >= rule->min_confidence - CONFIDENCE_SLACK)
        taken->vote = poll->strategy->vote ? poll->strategy->vote(rule, ballot->result) : ballot->result;
    end_seat(poll, taken, taken->vote ? SEAT_ANSWERED : SEAT_DROPPED);
    if (!taken->vote) {
        poll->dropped++;
        return;
    }
    poll->silent_weight -= taken->weight;
    group_add(&poll->all, rule, taken);
    if (poll->strategy->groups_answers)
        groups_take(poll, taken);
}

void poll_vacate(struct poll *poll, size_t seat)
{
    end_seat(poll, &poll->seats[seat], SEAT_VACATED);
    poll->vacated++;
}

size_t poll_counted_seats(const struct poll *poll)
{
    if (poll->rule->certainty <= 0 || !poll->seat_count)
        return poll->seat_count;
    // The seats past the first batch can each replace a vacated one, though none can replace the last.
    size_t replaceable = poll->vacated - (poll->seats[poll->seat_count - 1].state == SEAT_VACATED);
    size_t replaced = MIN(replaceable, poll->seat_count - poll->first_batch);
    size_t asked = MAX(poll->asked, poll->seat_count - poll->open);
    return MAX(asked - replaced, poll->first_batch);
}

size_t poll_min_votes(const struct poll *poll, size_t counted_seats)
{
    const struct aggregation *rule = poll->rule;
    if (rule->min_votes || rule->min_results)
        return (size_t)(rule->min_votes ? rule->min_votes : rule->min_results);
    if (rule->strategy == AGGREGATE_NONE || rule->strategy == AGGREGATE_FIRST)
        return 1;
    bool everyone = rule->strategy == AGGREGATE_VOTING && rule->method == METHOD_UNANIMOUS;
    return everyone ? MAX(counted_seats, 1) : counted_seats / 2 + 1;
}

static bool refuse_too_few(const struct poll *poll, size_t needed, struct error *err)
{
    const struct aggregation *rule = poll->rule;
    size_t unsure = 0;
    for (const struct seat *seat = poll->seats; seat < poll->seats + poll->seat_count; seat++)
        unsure +=
            seat->state == SEAT_DROPPED && seat->ballot.confidence < rule->min_confidence - CONFIDENCE_SLACK;
    AUTO(buffer) struct buffer why = {0};
    if (poll->vacated)
        buffer_printf(&why, "; %zu failed", poll->vacated);
    if (unsure)
        buffer_printf(&why, "; %zu had a confidence below %g", unsure, rule->min_confidence);
    if (poll->dropped > unsure)
        buffer_printf(&why, "; %zu had no %s%s%s", poll->dropped - unsure,
                      rule->strategy == AGGREGATE_AVERAGE ? "number"
                      : rule->field                       ? "value"
                                                          : "fields",
                      rule->field ? " at " : "", rule->field ? rule->field : "");
    return error_set(err, ERR_INSUFFICIENT_RESULTS, "need %zu answer%s, got %zu from %zu seat%s%s", needed,
                     needed == 1 ? "" : "s", poll->all.count, poll->seat_count,
                     poll->seat_count == 1 ? "" : "s", buffer_text(&why));
}

bool poll_outcome(struct poll *poll, const struct poll_extras *extras, struct outcome *outcome,
                  struct error *err)
{
    static const struct poll_extras none;
    *outcome = (struct outcome){0};
    size_t needed = poll_min_votes(poll, poll_counted_seats(poll));
    if (poll->all.count < needed)
        return refuse_too_few(poll, needed, err);
    return poll->strategy->outcome(poll, extras ? extras : &none, outcome, err);
}
