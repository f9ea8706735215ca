// Keeps the score of several patterns, and of each agent alone, on cases with known answers.
#include "sim/scoreboard.h"

#include "base/text.h"
#include "engine/ledger.h"

#include <math.h>

static const double levels[] = {0.5, 0.6, 0.7, 0.8, 0.9, 0.95};

struct score {
    char *pattern, *version;
    int64_t right, completed, escalated, same_as_first, without_field;
    int64_t failed[ERR_COUNT];
    int64_t calls, failed_calls, unrecorded;
    double cost;
    struct track_record confident[COUNT(levels)];
};

struct scoreboard {
    const char *field;
    char *vote_field;
    int64_t cases;
    VECTOR(struct score) scores;
    struct map agents;                 // id → track_record
    struct buffer right, given, first; // keys of the answers being compared
};

struct scoreboard *scoreboard_new(const char *field)
{
    return NEW(struct scoreboard, .field = field);
}

void scoreboard_enter(struct scoreboard *board, const struct pattern *pattern)
{
    if (!board->scores.count && pattern->top.kind == STEP_STAGE)
        board->vote_field = text_copy(pattern->top.stage.aggregation.field);
    VECTOR_PUSH(&board->scores,
                (struct score){.pattern = text_copy(pattern->name), .version = text_copy(pattern->version)});
}

// The part of an output or an answer that is held against the right answer. NULL if it has none.
static json_t *judged_part(json_t *value, const char *field, const json_t *expected)
{
    if (field)
        return *field ? json_at_path(value, field) : value;
    json_t *result = json_object_get(value, "result");
    if (result && !json_object_get(expected, "result"))
        return result;
    if (json_is_object(value) && !json_is_object(expected))
        return json_object_iter_value(json_object_iter(value));
    return value;
}

// No answer has the empty key, which no answer's key equals.
static void write_key(struct buffer *key, const json_t *answer)
{
    buffer_truncate(key, 0);
    if (answer)
        aggregation_key(&(struct aggregation){0}, answer, key);
}

static bool same_key(const struct buffer *left, const struct buffer *right)
{
    return left->size == right->size && memcmp(buffer_text(left), buffer_text(right), left->size) == 0;
}

static void add_showing(struct score *score, const struct showing *showing, bool right)
{
    score->right += right;
    score->completed += showing->status == RUN_COMPLETED;
    score->escalated += showing->status == RUN_WAITING;
    score->failed[showing->error] += showing->status != RUN_COMPLETED && showing->status != RUN_WAITING;
    score->calls += showing->calls;
    score->failed_calls += showing->failed_calls;
    score->unrecorded += showing->unrecorded;
    score->cost += showing->cost;
    for (size_t i = 0; i < COUNT(levels); i++) {
        bool passes = showing->output && showing->confidence >= levels[i] - CONFIDENCE_SLACK;
        score->confident[i].judged += passes;
        score->confident[i].right += passes && right;
    }
}

// An answer that is tied to a step may be to another question than the case's, so it is left out.
static void add_part(struct scoreboard *board, const char *agent, const struct part *part,
                     const json_t *expected)
{
    size_t size = strcspn(agent, "#");
    struct track_record *record = map_get_bytes(&board->agents, agent, size);
    VECTOR_EACH(line, &part->lines) {
        if (!line->answer.result || line->step)
            continue;
        if (!record)
            map_put_bytes(&board->agents, agent, size, record = NEW(struct track_record, 0));
        write_key(&board->given, judged_part(line->answer.result, board->vote_field, expected));
        record->judged++;
        record->right += same_key(&board->given, &board->right);
    }
}

void scoreboard_add(struct scoreboard *board, const struct example *example, struct showing *showings)
{
    board->cases++;
    write_key(&board->right, example->expected);
    for (size_t i = 0; i < board->scores.count; i++) {
        struct buffer *key = i ? &board->given : &board->first;
        json_t *output = showings[i].output;
        json_t *judged = output ? judged_part(output, board->field, example->expected) : NULL;
        write_key(key, judged);
        board->scores.items[i].without_field += output && !judged;
        add_showing(&board->scores.items[i], &showings[i], same_key(key, &board->right));
        board->scores.items[i].same_as_first += same_key(key, &board->first);
        json_assign(&showings[i].output, NULL);
    }
    MAP_EACH(entry, &example->cast.parts)
        add_part(board, map_key(entry), entry->value, example->expected);
}

static json_t *ratio(double part, int64_t whole)
{
    return json_from_double(whole ? part / (double)whole : NAN);
}

// Wilson's score interval, at 95%.
static json_t *interval(int64_t right, int64_t count)
{
    const double z = 1.959963984540054;
    double n = (double)count;
    double share = (double)right / n;
    double centre = share + z * z / (2 * n);
    double spread = z * sqrt(share * (1 - share) / n + z * z / (4 * n * n));
    double scale = 1 + z * z / n;
    return json_pack("[o,o]", json_from_double(right ? (centre - spread) / scale : 0),
                     json_from_double(right < count ? (centre + spread) / scale : 1));
}

static json_t *describe_score(const struct score *score, int64_t cases)
{
    json_t *failed = json_object();
    for (enum error_code code = ERR_NONE; code < ERR_COUNT; code++)
        if (score->failed[code])
            json_object_set_new(failed, code ? error_name(code) : "unfinished",
                                json_integer(score->failed[code]));
    json_t *thresholds = json_array();
    for (size_t i = 0; i < COUNT(levels); i++) {
        const struct track_record *record = &score->confident[i];
        json_array_append_new(thresholds,
                              json_pack("{s:f,s:I,s:I}", "minConfidence", levels[i], "passed",
                                        (json_int_t)record->judged, "right", (json_int_t)record->right));
    }
    return json_pack(
        "{s:s,s:s,s:I,s:o,s:o,s:o,s:o,s:I,s:I,s:o,s:I,s:I,s:I,s:I,s:o}", "name", score->pattern, "version",
        score->version, "right", (json_int_t)score->right, "accuracy", ratio((double)score->right, cases),
        "interval", interval(score->right, cases), "callsPerRun", ratio((double)score->calls, cases),
        "costPerRun", ratio(score->cost, cases), "completed", (json_int_t)score->completed, "escalated",
        (json_int_t)score->escalated, "failed", failed, "sameAsFirst", (json_int_t)score->same_as_first,
        "failedCalls", (json_int_t)score->failed_calls, "unrecordedCalls", (json_int_t)score->unrecorded,
        "withoutField", (json_int_t)score->without_field, "thresholds", thresholds);
}

static int compare_ids(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static json_t *describe_agents(const struct map *agents)
{
    AUTO(memory) const char **ids = memory_zeroed(agents->count, sizeof(char *));
    size_t count = 0;
    MAP_EACH(entry, agents)
        ids[count++] = map_key(entry);
    qsort((void *)ids, count, sizeof(char *), compare_ids);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct track_record *record = map_get(agents, ids[i]);
        json_array_append_new(list, json_pack("{s:s,s:I,s:I,s:o}", "id", ids[i], "answers",
                                              (json_int_t)record->judged, "right", (json_int_t)record->right,
                                              "accuracy", ratio((double)record->right, record->judged)));
    }
    return list;
}

json_t *scoreboard_report(const struct scoreboard *board)
{
    json_t *patterns = json_array();
    VECTOR_EACH(score, &board->scores)
        json_array_append_new(patterns, describe_score(score, board->cases));
    return json_pack("{s:I,s:o,s:o}", "cases", (json_int_t)board->cases, "patterns", patterns, "agents",
                     describe_agents(&board->agents));
}

void scoreboard_cleanup(struct scoreboard **board)
{
    if (!*board)
        return;
    VECTOR_EACH(score, &(*board)->scores) {
        free(score->pattern);
        free(score->version);
    }
    VECTOR_FREE(&(*board)->scores);
    map_free_values(&(*board)->agents);
    buffer_cleanup(&(*board)->right);
    buffer_cleanup(&(*board)->given);
    buffer_cleanup(&(*board)->first);
    free((*board)->vote_field);
    free(*board);
}
