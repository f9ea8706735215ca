// The outcome of each aggregation.
#include "unit.h"

#include "aggregate/poll.h"
#include "base/text.h"

#include <math.h>

#define VOTE(...)                                                                                            \
    {                                                                                                        \
        .strategy = AGGREGATE_VOTING, __VA_ARGS__                                                            \
    }
#define AGREE(...)                                                                                           \
    {                                                                                                        \
        .strategy = AGGREGATE_CONSENSUS, __VA_ARGS__                                                         \
    }
#define MERGE(...)                                                                                           \
    {                                                                                                        \
        .strategy = AGGREGATE_MERGE, __VA_ARGS__                                                             \
    }
#define AVERAGE(...)                                                                                         \
    {                                                                                                        \
        .strategy = AGGREGATE_AVERAGE, __VA_ARGS__                                                           \
    }

// A seat is [result, confidence?, weight or [right, judged]?], or null for one that failed.
struct row {
    struct aggregation rule;
    const char *seats;
    const char *result; // or an error's name
    double confidence;
    const char *detail;
    const char *options; // fields, tolerance, verdict, known
};

static struct poll *hold_poll(const struct aggregation *rule, const json_t *seats, bool backwards)
{
    static const double weights[] = {1, 1, 1, 1, 1};
    size_t count = json_array_size(seats);
    struct poll *poll = poll_new(rule, weights, count);
    for (size_t i = 0; i < count; i++) {
        size_t at = backwards ? count - 1 - i : i;
        const json_t *seat = json_array_get(seats, at);
        const json_t *stated = json_array_get(seat, 1);
        const json_t *extra = json_array_get(seat, 2);
        struct ballot ballot = {json_array_get(seat, 0),
                                stated ? json_number_value(stated) : 0.5,
                                stated,
                                json_is_number(extra) ? json_number_value(extra) : 1,
                                json_integer_value(json_array_get(extra, 0)),
                                json_integer_value(json_array_get(extra, 1))};
        if (ballot.result)
            poll_answer(poll, at, &ballot);
        else
            poll_vacate(poll, at);
    }
    return poll;
}

static void check_row(const struct row *row, bool backwards)
{
    AUTO(json) json_t *seats = unit_json(row->seats);
    AUTO(json) json_t *options = unit_json(row->options ? row->options : "{}");
    struct aggregation rule = row->rule;
    rule.fields = json_object_get(options, "fields");
    rule.tolerance = json_object_get(options, "tolerance");
    AUTO(map) struct map known = {0};
    const json_t *feedback = json_object_get(options, "known");
    for (size_t i = 0; i < json_array_size(feedback); i++) {
        AUTO(buffer) struct buffer key = {0};
        aggregation_key(&rule, json_array_get(feedback, i), &key);
        map_put_bytes(&known, key.data, key.size, &known);
    }
    struct poll *poll = hold_poll(&rule, seats, backwards);
    AUTO(outcome) struct outcome outcome = {0};
    AUTO(error) struct error err = {0};
    bool passed = poll_outcome(poll, &(struct poll_extras){json_object_get(options, "verdict"), &known},
                               &outcome, &err);
    poll_free(poll);
    ck_assert_msg(err.code == error_from_name(row->result) && passed == !err.code, "%s: %s", row->seats,
                  err.message ? err.message : "passes");
    if (passed)
        assert_json(outcome.result, row->result);
    ck_assert_msg(fabs(outcome.confidence - row->confidence) < 1e-9, "%s: %g", row->seats,
                  outcome.confidence);
    if (row->detail)
        assert_json(outcome.detail, row->detail);
    assert_json(seats, row->seats);
}

// The order of arrival must not matter.
static void check_rows(const struct row *rows, size_t count)
{
    for (size_t i = 0; i < 2 * count; i++)
        check_row(&rows[i / 2], i % 2);
}

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

START_TEST(test_the_most_confident_answer)
{
    static const struct row rows[] = {
        {{0}, "[[5,0.5],[9,0.9],[7,0.9]]", "9", 0.9},
        {{0}, "[null,['alone',0.4],null]", "'alone'", 0.4},
        {{0}, "[null]", "INSUFFICIENT_RESULTS"},
    };
    check_rows(rows, COUNT(rows));
}
END_TEST

START_TEST(test_voting)
{
    static const struct row rows[] = {
        {VOTE(), "[['y',0.9],['y',0.8],['n',0.99]]", "'y'", 2. / 3},
        {VOTE(), "[['y',0.5],['y',0.6],['n',1]]", "'y'", 0.55},
        {VOTE(), "[['y'],['y',0.9],['y',0.7]]", "'y'", 0.8, "{'distribution':{'y':1},'unanimous':true}"},
        {VOTE(), "[['y'],['y'],['y'],['n'],null]", "'y'", 0.6,
         "{'distribution':{'y':0.75,'n':0.25},'unanimous':false}"},
        {VOTE(), "[[7],[7],[7],['7'],[true]]", "7", 0.6,
         "{'distribution':{'7':0.8,'true':0.2},'unanimous':false}"},
        {VOTE(), "[['y'],['y'],['n'],null,null]", "'y'", 0.4},
        {VOTE(), "[['y'],['n'],['m']]", "NO_CONSENSUS"},
        {VOTE(), "[['y'],['n'],null]", "NO_CONSENSUS"},
        {VOTE(), "[['y'],null,null]", "INSUFFICIENT_RESULTS"},
        {VOTE(.break_ties = true), "[['y',0.6],['n',0.7]]", "'n'", 0.5},
        {VOTE(.min_votes = 1), "[['y'],null,null]", "'y'", 1. / 3},
        {VOTE(.min_votes = 3), "[['y'],['y'],null]", "INSUFFICIENT_RESULTS"},
        {VOTE(.min_confidence = 0.5), "[['y',1],['y',1],['y',0.4]]", "'y'", 2. / 3},
        {VOTE(.min_confidence = 0.5), "[['y',1],['n',0.4],['n',0.4]]", "INSUFFICIENT_RESULTS"},
        {VOTE(.method = METHOD_UNANIMOUS), "[['y',0.9],['y',0.8],['y',0.7]]", "'y'", 0.8},
        {VOTE(.method = METHOD_UNANIMOUS), "[['y'],['y'],['n']]", "NO_CONSENSUS"},
        {VOTE(.method = METHOD_UNANIMOUS), "[['y'],['y'],null]", "INSUFFICIENT_RESULTS"},
        {VOTE(.method = METHOD_UNANIMOUS, .min_votes = 2), "[['y'],['y'],null]", "'y'", 2. / 3},
        {VOTE(.method = METHOD_PLURALITY), "[['a'],['y'],['b'],['y'],['n']]", "'y'", 0.4},
        {VOTE(.method = METHOD_PLURALITY), "[['y'],['y'],['n'],['n'],['x']]", "NO_CONSENSUS"},
        {VOTE(.method = METHOD_PLURALITY, .break_ties = true),
         "[['y',0.8],['y',0.8],['n',0.9],['n',0.3],['x',1]]", "'n'", 0.4},
        {VOTE(.method = METHOD_PLURALITY, .break_ties = true), "[['y'],['n']]", "'y'", 0.5},
        {VOTE(.method = METHOD_WEIGHTED), "[['y',0.9],['n',0.3],['n',0.4]]", "'y'", 0.9 / 1.6},
        {VOTE(.method = METHOD_WEIGHTED), "[['y',0.9,3],['n',0.8],['n',0.8]]", "'y'", 2.7 / 4.3},
        {VOTE(.method = METHOD_WEIGHTED), "[['y'],['y'],['n',0.25]]", "'y'", 1 / 1.25},
        {VOTE(.method = METHOD_WEIGHTED), "[['y',0.9],['y',0.9],null]", "'y'", 1.8 / 2.8},
        {VOTE(.method = METHOD_WEIGHTED), "[['y',0.3],['n',0.1],['n',0.2]]", "NO_CONSENSUS"},
        {VOTE(.method = METHOD_WEIGHTED), "[['y',0]]", "'y'", 0},
        {VOTE(.method = METHOD_LEARNED), "[['y'],['y'],['n']]", "'y'", 4. / 6},
        {VOTE(.method = METHOD_LEARNED), "[['y',1,[0,1]],['y',1,[0,1]],['n',1,[1,1]]]", "'n'", 0.75, NULL,
         "{'known':['N.']}"},
        {VOTE(.method = METHOD_LEARNED), "[['y',1,[0,1]],['y',1,[0,1]],['n',1,[0,1]]]", "'y'", 4. / 7, NULL,
         "{'known':['m']}"},
        {VOTE(.method = METHOD_LEARNED), "[['y',1,[0,7]]]", "'y'", 0.2},
        {VOTE(.method = METHOD_LEARNED), "[['y',1,[0,1]],['n',1,[0,1]]]", "NO_CONSENSUS"},
    };
    check_rows(rows, COUNT(rows));
}
END_TEST

START_TEST(test_grouping)
{
    static const struct row rows[] = {
        {VOTE(), "[['YES!'],[' yes '],['yes']]", "'yes'", 1},
        {VOTE(), "[['Paris.'],['paris'],['PARIS']]", "'Paris.'", 1},
        {VOTE(), "[['caf\u00e9'],['cafe\u0301'],['CAF\u00c9']]", "'caf\u00e9'", 1},
        {VOTE(), "[['Stra\u00dfe'],['STRASSE'],['strasse']]", "'Stra\u00dfe'", 1},
        {VOTE(), "[['yes'],['yes'],['yes?']]", "'yes'", 2. / 3},
        {VOTE(.exact = true), "[['Yes'],['yes'],['yes']]", "'yes'", 2. / 3},
        {VOTE(), "[[1],[1.0],[2]]", "1", 2. / 3},
        {VOTE(), "[[1],['1'],[true]]", "NO_CONSENSUS"},
        {VOTE(), "[[['a','b']],[['a\\',\\'b']]]", "NO_CONSENSUS"},
        {VOTE(), "[[{'y':null,'x':'A'}],[{'x':'a'}],[{'x':'a'}]]", "{'x':'a'}", 1},
        {VOTE(), "[[[2,1]],[[1,2]],[[1,2]]]", "[1,2]", 2. / 3},
        {VOTE(.field = "v.k"), "[[{'v':{'k':'x','n':1}}],[{'v':{'k':'x'}}],[{'w':'x'}]]", "'x'", 2. / 3},
    };
    check_rows(rows, COUNT(rows));
}
END_TEST

START_TEST(test_the_stored_form_of_a_key)
{
    AUTO(json) json_t *vote = unit_json("{'b':[' A\\nB. ',2.0,0.5,null],'a':true,'c':null}");
    AUTO(buffer) struct buffer key = {0};
    aggregation_key(&(struct aggregation)VOTE(), vote, &key);
    ck_assert_str_eq(key.data, "{\"a\":true,\"b\":[\"a\\nb\",2,0.5,null]}");
}
END_TEST

START_TEST(test_consensus)
{
    static const char notes[] = "[[{'v':{'k':1},'n':'a'},0.6],[{'v':{'k':1},'n':'b'},0.9],[{'v':{'k':2}},1]]";
    static const struct row rows[] = {
        {AGREE(), "[['paris',0.6],['Paris.',0.9],['PARIS',0.3]]", "'Paris.'", 0.6,
         "{'agreement':1,'reached':true}"},
        {AGREE(.threshold = 0.67), "[['y'],['y'],['n']]", "'y'", 2. / 3},
        {AGREE(.threshold = 0.68), "[['y'],['y'],['n']]", "NO_CONSENSUS"},
        {AGREE(.threshold = 0.3), "[['y'],['n'],null]", "NO_CONSENSUS"},
        {AGREE(), "[['y'],['y'],['a'],['b']]", "NO_CONSENSUS"},
        {AGREE(), "[['y'],null,null]", "INSUFFICIENT_RESULTS"},
        {AGREE(.threshold = 1), "[['y'],['y'],null]", "NO_CONSENSUS"},
        {AGREE(.threshold = 1, .min_results = 2), "[['y'],['y'],null]", "'y'", 2. / 3,
         "{'agreement':1,'reached':true}"},
        {AGREE(.threshold = 1, .conflict = CONFLICT_WEIGHTED), "[['x',0.5],['x',0.5],['y',0.9]]", "'x'", 0.5},
        {AGREE(.threshold = 1, .conflict = CONFLICT_WEIGHTED), "[['x',0.4],['x',0.4],['y',0.9]]", "'y'",
         1. / 3},
        {AGREE(.conflict = CONFLICT_HIGHEST_CONFIDENCE), "[['x',0.8],['y',0.9]]", "'y'", 0.5,
         "{'agreement':0.5,'reached':false}"},
        {AGREE(), notes, "NO_CONSENSUS"},
        {AGREE(), notes, "{'v':{'k':1},'n':'b'}", 2. / 3, NULL, "{'fields':['v.k']}"},
        {AGREE(), notes, "NO_CONSENSUS", 0, NULL, "{'fields':['v.k','absent']}"},
        {AGREE(), "[[10,0.6],[10.5,0.9],[11,1]]", "10.5", 2. / 3, NULL, "{'tolerance':0.5}"},
        {AGREE(), "[[1],[1.1],[0.9]]", "1", 1, NULL, "{'tolerance':0.1}"},
        {AGREE(), "[[[1e300,1.9,-4]],[[1e300,2.9,-3]],[[1e300,3,-4]]]", "[1e300,1.9,-4]", 2. / 3, NULL,
         "{'tolerance':1}"},
        {AGREE(), "[[0],[2],[1]]", "0", 2. / 3, NULL, "{'tolerance':1}"},
        {AGREE(), "[[{'t':[10],'n':1}],[{'t':[11],'n':1}],[{'t':[10],'n':2}]]", "{'t':[10],'n':1}", 2. / 3,
         NULL, "{'tolerance':{'t':1}}"},
        {AGREE(), notes, "{'v':{'k':2}}", 2.5 / 3, NULL, "{'fields':['v.k'],'tolerance':{'v.k':1}}"},
    };
    check_rows(rows, COUNT(rows));
    const char *split = "[['x'],['x'],['y']]";
    check_row(&(struct row){AGREE(.threshold = 1, .conflict = CONFLICT_FIRST), split, "'x'", 2. / 3}, false);
    check_row(&(struct row){AGREE(.threshold = 1, .conflict = CONFLICT_FIRST), split, "'y'", 1. / 3}, true);
}
END_TEST

START_TEST(test_combining_fields)
{
    static const char votes[] =
        "[[{'x':1,'y':1,'z':0},0.9],[{'x':1,'y':2,'z':0},0.6],[{'x':2,'y':2,'z':0},0.3]]";
    static const struct row rows[] = {
        {AGREE(.combine = true), votes, "{'x':1,'y':2,'z':0}", 0.45},
        {AGREE(.combine = true), votes, "{'x':1,'z':0}", 0.6, NULL, "{'fields':['x','z']}"},
        {AGREE(.combine = true), votes, "NO_CONSENSUS", 0,
         "{'agreement':0.6666666666666666,'reached':false,'disputed':['w']}", "{'fields':['x','w']}"},
        {AGREE(.combine = true, .threshold = 0.9), votes, "NO_CONSENSUS", 0,
         "{'agreement':0.6666666666666666,'reached':false,'disputed':['x','y']}"},
        {AGREE(.combine = true), "[[{'a.b':1,'c':1}],[{'a.b':1}],[{'a.b':1}]]", "{'a.b':1}", 2. / 3},
        {AGREE(.combine = true), "[[{'a':{'b':1,'c':2,'d':3}}]]", "{'a':{'b':1,'c':2}}", 1, NULL,
         "{'fields':['a.b','a.c']}"},
        {AGREE(.combine = true), "[[{}],[{}],null]", "{}", 2. / 3},
        {AGREE(.combine = true), "[['text'],['text']]", "INSUFFICIENT_RESULTS"},
    };
    check_rows(rows, COUNT(rows));
}
END_TEST

START_TEST(test_merge_and_average)
{
    static const struct row rows[] = {
        {MERGE(.method = METHOD_DEEP), "[[{'n':{'x':1}},0.6],[{'n':{'y':2},'m':3},0.8]]",
         "{'n':{'x':1,'y':2},'m':3}", 0.7},
        {MERGE(.method = METHOD_DEEP), "[[{'k':'a','j':1},0.6],[{'k':'b','j':null},0.8]]", "{'k':'b','j':1}",
         0.7},
        {MERGE(.method = METHOD_DEEP), "[[{'l':[1,2]}],[{'l':[3,2,2]}]]", "{'l':[1,2,3,2]}", 0.5},
        {MERGE(.method = METHOD_DEEP), "[[[1,1,2]],['x'],[[2,3]]]", "[1,1,2,3]", 0.5},
        {MERGE(.method = METHOD_DEEP), "[[{'x':1,'z':1}],[{'y':2,'z':2}]]", "{'x':1,'y':2}", 0.5, NULL,
         "{'fields':['x','y']}"},
        {MERGE(.method = METHOD_SHALLOW), "[[{'n':{'x':1},'p':1},0.6],[{'n':{'y':2}},0.8]]",
         "{'n':{'y':2},'p':1}", 0.7},
        {MERGE(.method = METHOD_CONCAT), "[['x'],[['y','x']]]", "['x','y','x']", 0.5},
        {MERGE(.method = METHOD_CONCAT), "[[{'n':{'x':1},'m':[5]}],[{'n':[2]}]]", "{'n':[{'x':1},2],'m':[5]}",
         0.5},
        {MERGE(.method = METHOD_UNION), "[[['a','b','a']],[['b','A']]]", "['a','b','A']", 0.5},
        {MERGE(.method = METHOD_UNION, .deduplication_key = "id"),
         "[[[{'id':1,'v':'a'},1]],[[{'id':1},{'id':2}]]]", "[{'id':1,'v':'a'},1,{'id':2}]", 0.5},
        {MERGE(.method = METHOD_INTERSECTION), "[[[3,1,2,3]],[[2,3,4]],null]", "[3,2]", 0.5},
        {MERGE(.method = METHOD_INTERSECTION), "[[{'a':[1,2],'b':[1]}],[{'a':[2]}]]", "{'a':[2],'b':[]}",
         0.5},
        {AVERAGE(.method = METHOD_MEDIAN), "[[100,0.9],[1,0.8],[4,0.7],[2,0.6]]", "3", 0.75},
        {AVERAGE(.method = METHOD_MEAN), "[[100],[1],[4],[2]]", "26.75", 0.5},
        {AVERAGE(.method = METHOD_MEAN), "[[1e308],[1.5e308]]", "1.25e308", 0.5},
        {AVERAGE(.method = METHOD_MEDIAN, .field = "p"), "[[{'p':1}],[{'p':2}]]", "1.5", 0.5},
        {AVERAGE(.method = METHOD_MEDIAN), "[[100,0.9],[1,0.8],[4,0.7],['2',0.6]]", "4", 0.8},
        {AVERAGE(.method = METHOD_MEDIAN), "[[100],[1],[true],['2']]", "INSUFFICIENT_RESULTS"},
    };
    check_rows(rows, COUNT(rows));
}
END_TEST

START_TEST(test_merging_long_lists)
{
    enum { LENGTH = 50000 };
    AUTO(json) json_t *seats = unit_json("[[[]],[[]]]");
    for (int i = 0; i < LENGTH; i++) {
        json_array_append_new(json_at_path(seats, "0.0"), json_integer(i));
        json_array_append_new(json_at_path(seats, "1.0"), json_integer(i + 10));
    }
    static const enum aggregation_method methods[] = {METHOD_DEEP, METHOD_UNION, METHOD_INTERSECTION};
    for (size_t i = 0; i < COUNT(methods); i++) {
        struct aggregation rule = MERGE(.method = methods[i]);
        struct poll *poll = hold_poll(&rule, seats, false);
        AUTO(outcome) struct outcome outcome = {0};
        ck_assert(poll_outcome(poll, NULL, &outcome, NULL));
        ck_assert_uint_eq(json_array_size(outcome.result), i == 2 ? LENGTH - 10 : LENGTH + 10);
        poll_free(poll);
    }
}
END_TEST

START_TEST(test_a_judge)
{
    static const char prose[] = "[['It is Paris',0.8],['Lyon',1],['it is paris',0.7],['Paris, France',0.9]]";
    static const struct row rows[] = {
        {VOTE(), prose, "'It is Paris'", 0.75, NULL, "{'verdict':{'groups':[[2,0],[1]]}}"},
        {AGREE(), prose, "'Paris, France'", 0.75, NULL, "{'verdict':{'groups':[[0,2],[]]}}"},
        {VOTE(), prose, "NO_CONSENSUS", 0, NULL, "{'verdict':{'groups':[[0],[1]]}}"},
    };
    check_rows(rows, COUNT(rows));

    static const char *const questions[][2] = {
        {prose, "['It is Paris','Lyon','Paris, France']"},
        {"[['a'],['A.']]", "null"},
        {"[['a'],['b'],null,null]", "null"},
    };
    for (size_t i = 0; i < COUNT(questions); i++) {
        AUTO(json) json_t *seats = unit_json(questions[i][0]);
        struct poll *poll = hold_poll(&rows->rule, seats, true);
        AUTO(json) json_t *question = poll_judge_question(poll);
        assert_json(question ? question : json_null(), questions[i][1]);
        poll_free(poll);
    }
}
END_TEST

START_TEST(test_a_bad_verdict_is_refused)
{
    static const char *const rows[][2] = {
        {"'nonsense'", "must answer"},         {"{'groups':[0,1]}", "must answer"},
        {"{'groups':[[0,3]]}", "/groups/0/1"}, {"{'groups':[[-1]]}", "from 0 to 2"},
        {"{'groups':[['0']]}", "from 0 to 2"}, {"{'groups':[[0,1],[1]]}", "1 twice"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO(json) json_t *verdict = unit_json(rows[i][0]);
        AUTO(error) struct error err = {0};
        ck_assert(!poll_check_verdict(verdict, 3, &err));
        assert_contains(err.message, rows[i][1]);
    }
    AUTO(json) json_t *good = unit_json("{'groups':[[0,2]]}");
    ck_assert(poll_check_verdict(good, 3, NULL));
}
END_TEST

UNIT_MAIN("aggregate", test_the_most_confident_answer, test_voting, test_grouping,
          test_the_stored_form_of_a_key, test_consensus, test_combining_fields, test_merge_and_average,
          test_merging_long_lists, test_a_judge, test_a_bad_verdict_is_refused)
