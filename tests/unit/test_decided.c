// Stopping early: when a poll is decided, and how many seats `adaptive` asks.
#include "unit.h"

#include "aggregate/poll.h"

#include <math.h>

enum { MOST_SEATS = 40 };

static json_t *answer_of(char letter)
{
    return letter == 'y' ? json_true() : letter == 'n' ? json_false() : json_null();
}

// `y`, `n` and `m` are answers, and `-` is a failure.
static void end_seat(struct poll *poll, size_t seat, char letter)
{
    if (letter == '-')
        poll_vacate(poll, seat);
    else
        poll_answer(poll, seat, &(struct ballot){answer_of(letter), 1, true, 1, 0, 0});
}

static struct poll *equal_seats(const struct aggregation *rule, size_t seats)
{
    double weights[MOST_SEATS];
    for (size_t i = 0; i < MOST_SEATS; i++)
        weights[i] = 1;
    return poll_new(rule, weights, seats);
}

START_TEST(test_adaptive_batches)
{
    static const struct {
        struct aggregation rule;
        const char *answers, *batches;
        double needed, confidence;
    } rows[] = {
        {{.strategy = AGGREGATE_VOTING}, "yyyyy", "3", 0, 0.6},
        {{.strategy = AGGREGATE_VOTING}, "ynyyn", "31", 0, 0.6},
        {{.strategy = AGGREGATE_VOTING}, "ynynn", "311", 0, 0.6},
        {{.strategy = AGGREGATE_VOTING}, "yyyyy", "4", 0.8, 0.8},
        {{.strategy = AGGREGATE_VOTING}, "ynyyy", "5", 1, 0.8},
        {{.strategy = AGGREGATE_VOTING, .method = METHOD_UNANIMOUS}, "yyyyy", "5", 0, 1},
        {{.strategy = AGGREGATE_VOTING, .method = METHOD_WEIGHTED}, "ynyyy", "31", 0, 0.6},
        {{.strategy = AGGREGATE_CONSENSUS, .threshold = 0.8}, "yyyyy", "4", 0, 0.8},
        {{.strategy = AGGREGATE_CONSENSUS, .threshold = 0.75}, "-yyyy", "41", 0, 0.8},
        {{.strategy = AGGREGATE_CONSENSUS, .threshold = 0.75, .min_votes = 3}, "-yyyy", "4", 0, 0.6},
        {{.strategy = AGGREGATE_VOTING, .certainty = 0.9}, "yyyyyyyyyyyyyyyyyyyy", "3", 0, 1},
        {{.strategy = AGGREGATE_VOTING, .certainty = 0.95}, "yyyyyyyyyyyyyyyyyyyy", "4", 0, 1},
        {{.strategy = AGGREGATE_VOTING, .certainty = 0.99}, "yyyyyyyyyyyyyyyyyyyy", "6", 0, 1},
        {{.strategy = AGGREGATE_VOTING, .certainty = 0.95}, "nyyyyyyyyyyyyyyyyyyy", "43", 0, 6. / 7},
        {{.strategy = AGGREGATE_VOTING, .certainty = 0.95}, "nmyyyyyyyyyyyyyyyyyy", "44", 0, 0.75},
        {{.strategy = AGGREGATE_VOTING, .certainty = 0.95}, "-yyyyyyyyyyyyyyyyyyy", "41", 0, 1},
        {{.strategy = AGGREGATE_VOTING, .certainty = 0.99}, "yyyyy", "3", 0, 1},
        {{.strategy = AGGREGATE_VOTING, .certainty = 0.99}, "ynyyn", "31", 0, 0.75},
        {{.strategy = AGGREGATE_VOTING, .certainty = 0.99}, "---yy", "32", 0, 2. / 3},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        size_t seats = strlen(rows[i].answers);
        struct poll *poll = equal_seats(&rows[i].rule, seats);
        AUTO(buffer) struct buffer batches = {0};
        for (size_t asked = 0; asked < seats && !poll_decided(poll, 0, rows[i].needed);) {
            size_t batch = poll_next_batch(poll, asked, 0, rows[i].needed);
            buffer_printf(&batches, "%zu", batch);
            for (; batch--; asked++)
                end_seat(poll, asked, rows[i].answers[asked]);
        }
        AUTO(outcome) struct outcome outcome = {0};
        ck_assert_msg(poll_outcome(poll, NULL, &outcome, NULL), "row %zu has no outcome", i);
        ck_assert_msg(!strcmp(buffer_text(&batches), rows[i].batches) &&
                          fabs(outcome.confidence - rows[i].confidence) < 1e-9,
                      "row %zu: batches %s, confidence %g", i, buffer_text(&batches), outcome.confidence);
        poll_free(poll);
    }
}
END_TEST

START_TEST(test_under_certainty_a_seat_that_timed_out_counts)
{
    struct aggregation rule = {.strategy = AGGREGATE_VOTING, .certainty = 0.95};
    struct poll *poll = equal_seats(&rule, 20);
    ck_assert_uint_eq(poll_next_batch(poll, 0, 0, 0), 4);
    end_seat(poll, 0, 'y');
    AUTO(outcome) struct outcome outcome = {0};
    ck_assert(!poll_outcome(poll, NULL, &outcome, NULL));
    end_seat(poll, 1, 'y');
    end_seat(poll, 2, 'y');
    ck_assert(poll_outcome(poll, NULL, &outcome, NULL));
    ck_assert_double_eq(outcome.confidence, 0.75);
    poll_free(poll);
}
END_TEST

START_TEST(test_a_heavy_agent_that_could_or_did_take_over)
{
    struct aggregation rule = {.strategy = AGGREGATE_VOTING, .method = METHOD_WEIGHTED};
    struct poll *poll = equal_seats(&rule, 3);
    end_seat(poll, 0, 'y');
    end_seat(poll, 1, 'y');
    ck_assert(!poll_decided(poll, 8, 0));
    ck_assert(poll_decided(poll, 0, 0));
    poll_reseat(poll, 2, 8);
    ck_assert(!poll_decided(poll, 0, 0));
    poll_free(poll);
}
END_TEST

START_TEST(test_a_merge_waits_for_min_results)
{
    for (int64_t needed = 0; needed <= 2; needed += 2) {
        struct aggregation rule = {
            .strategy = AGGREGATE_MERGE, .method = METHOD_CONCAT, .min_results = needed};
        struct poll *poll = equal_seats(&rule, 3);
        for (size_t seat = 0; seat < 3; seat++) {
            end_seat(poll, seat, 'y');
            ck_assert(poll_decided(poll, 0, 0) == (seat == 2 || (needed && seat == 1)));
        }
        poll_free(poll);
    }
}
END_TEST

static struct aggregation random_rule(uint64_t *state, uint64_t kind, size_t seats)
{
    bool votes = kind <= METHOD_LEARNED;
    return (struct aggregation){
        .strategy = votes ? AGGREGATE_VOTING : AGGREGATE_CONSENSUS,
        .method = votes ? (enum aggregation_method)kind : METHOD_MAJORITY,
        .min_confidence = unit_random(state, 3) ? 0 : 0.3,
        .min_votes = unit_random(state, 2) ? 0 : 1 + (int64_t)unit_random(state, seats),
        .break_ties = unit_random(state, 2),
        .threshold = (double)unit_random(state, 10) / 10,
        .conflict = (enum conflict_resolution)unit_random(state, 4),
    };
}

// Ends the seats in a random order. Returns whether the poll was decided with some still open.
static bool stops_early_with_the_same_winner(uint64_t *state, uint64_t kind)
{
    size_t seats = 1 + unit_random(state, 9);
    struct aggregation rule = random_rule(state, kind, seats);
    double spare = (double)unit_random(state, 3);
    double weights[MOST_SEATS];
    size_t order[MOST_SEATS] = {0};
    for (size_t i = 0; i < seats; i++) {
        size_t other = unit_random(state, i + 1);
        order[i] = order[other];
        order[other] = i;
        weights[i] = (double)unit_random(state, 7) / 2;
    }
    struct poll *poll = poll_new(&rule, weights, seats);
    AUTO(outcome) struct outcome early = {0};
    for (size_t i = 0; i < seats; i++) {
        if (!early.result && poll_decided(poll, spare, 0))
            ck_assert(poll_outcome(poll, NULL, &early, NULL));
        // Once it is decided, the rest turn against the winner.
        char letter = (early.result ? "nnnnnnm-" : "yyyynnm-")[unit_random(state, 8)];
        struct ballot ballot = {answer_of(letter),
                                (double)unit_random(state, 5) / 4,
                                true,
                                unit_random(state, 4) ? weights[order[i]] : spare,
                                0,
                                0};
        if (letter == '-')
            poll_vacate(poll, order[i]);
        else
            poll_answer(poll, order[i], &ballot);
    }
    AUTO(outcome) struct outcome late = {0};
    poll_outcome(poll, NULL, &late, NULL);
    poll_free(poll);
    if (early.result &&
        (early.result != late.result || json_is_false(json_object_get(late.detail, "reached"))))
        ck_abort_msg("the winner changed under kind %d", (int)kind);
    return early.result;
}

START_TEST(test_stopping_when_decided_never_changes_the_winner)
{
    uint64_t state = 1;
    // Each method of voting, then consensus.
    for (uint64_t kind = METHOD_MAJORITY; kind <= METHOD_LEARNED + 1; kind++) {
        size_t stops = 0;
        for (int i = 0; i < 10000; i++)
            stops += stops_early_with_the_same_winner(&state, kind);
        bool needs_all = kind == METHOD_UNANIMOUS || kind == METHOD_LEARNED;
        ck_assert_msg(needs_all ? stops == 0 : stops > 300, "kind %d stopped %zu times", (int)kind, stops);
    }
}
END_TEST

// P(Binomial(a + b + 1, ½) ≤ a), summed the plain way.
static double binomial_chance(size_t a, size_t b)
{
    double term = pow(0.5, (double)(a + b + 1));
    double sum = 0;
    for (size_t k = 0; k <= a; k++) {
        sum += term;
        term *= (double)(a + b + 1 - k) / (double)(k + 1);
    }
    return sum;
}

START_TEST(test_certainty_follows_the_binomial)
{
    uint64_t state = 2;
    struct aggregation rule = {.strategy = AGGREGATE_VOTING, .method = METHOD_PLURALITY, .certainty = 0.95};
    for (int i = 0; i < 200; i++) {
        struct poll *poll = equal_seats(&rule, MOST_SEATS);
        size_t counts[2] = {0};
        for (size_t asked = 1; asked < MOST_SEATS; asked++) {
            bool yes = unit_random(&state, 5) < 3;
            end_seat(poll, asked - 1, yes ? 'y' : 'n');
            counts[yes]++;
            size_t a = MAX(counts[0], counts[1]);
            size_t b = asked - a;
            if (poll_decided(poll, 0, 0) != (binomial_chance(a, b) >= 0.95 || a > b + MOST_SEATS - asked))
                ck_abort_msg("wrong at %zu to %zu", a, b);
        }
        poll_free(poll);
    }
}
END_TEST

UNIT_MAIN("decided", test_adaptive_batches, test_under_certainty_a_seat_that_timed_out_counts,
          test_a_heavy_agent_that_could_or_did_take_over, test_a_merge_waits_for_min_results,
          test_stopping_when_decided_never_changes_the_winner, test_certainty_follows_the_binomial)
