// The ledger. A tally's key is a JSON list: the pattern, the step, what is counted, and of whom. A
// verdict's is a JSON object.
#include "engine/ledger.h"

#include "base/text.h"
#include "json/print.h"

static const char *const tallies[] = {
    [TALLY_RIGHT] = "right", [TALLY_JUDGED] = "judged", [TALLY_ANSWER] = "answer"};

char *ledger_key(const char *pattern, const char *step, enum tally tally, const char *subject)
{
    struct buffer key = {0};
    const char *parts[] = {pattern, step, tallies[tally], subject};
    buffer_add_char(&key, '[');
    for (size_t i = 0; i < COUNT(parts); i++)
        json_print_text(json_item(&key), parts[i]);
    buffer_add_char(&key, ']');
    return buffer_take(&key);
}

// A pattern's name holds no space.
static char *stage_key(const char *pattern, const char *step)
{
    return text_format("%s %s", pattern, step);
}

const struct lessons *ledger_find(const struct ledger *ledger, const char *pattern, const char *step)
{
    AUTO(text) char *key = ledger && ledger->stages.count ? stage_key(pattern, step) : NULL;
    return key ? map_get(&ledger->stages, key) : NULL;
}

static void *entry_for(struct map *map, const char *key, size_t size)
{
    if (!map_get(map, key))
        map_put(map, key, memory_zeroed(1, size));
    return map_get(map, key);
}

static int64_t add_count(struct ledger *ledger, const char *key, int64_t change)
{
    AUTO(json) json_t *parts = json_loads(key, 0, NULL);
    const char *pattern = NULL;
    const char *step = NULL;
    const char *tally = NULL;
    const char *subject = NULL;
    if (json_unpack(parts, "[ssss]", &pattern, &step, &tally, &subject) != 0)
        return 0;
    AUTO(text) char *stage = stage_key(pattern, step);
    struct lessons *lessons = entry_for(&ledger->stages, stage, sizeof *lessons);
    if (!lessons->pattern)
        *lessons = (struct lessons){.pattern = text_copy(pattern), .step = text_copy(step)};
    if (text_equal(tally, tallies[TALLY_ANSWER])) {
        int64_t *count = entry_for(&lessons->answers, subject, sizeof *count);
        int64_t sum = *count += change;
        if (!sum)
            free(map_put(&lessons->answers, subject, NULL));
        return sum;
    }
    struct track_record *record = entry_for(&lessons->agents, subject, sizeof *record);
    return *(text_equal(tally, tallies[TALLY_RIGHT]) ? &record->right : &record->judged) += change;
}

bool ledger_is_verdict(const char *key)
{
    return key && *key == '{';
}

static json_t *parse_verdict(const char *key)
{
    return key ? json_loads(key, 0, NULL) : NULL;
}

static json_int_t turn_of(const json_t *verdict)
{
    return json_integer_value(json_object_get(verdict, "turn"));
}

char *ledger_verdict_key(const struct ledger *ledger, const char *vote, json_t *changes, const char *earlier)
{
    const char *counted = ledger ? map_get(&ledger->verdicts, vote) : NULL;
    AUTO(json) json_t *theirs = parse_verdict(counted);
    AUTO(json) json_t *own = parse_verdict(earlier);
    bool stands = text_equal(earlier, counted) || turn_of(own) > turn_of(theirs);
    if (stands && json_equal(json_object_get(own, "changes"), changes))
        return text_copy(earlier);
    AUTO(json)
    json_t *verdict = memory_check(json_pack("{ss sI sO}", "vote", vote, "turn",
                                             MAX(turn_of(own), turn_of(theirs)) + 1, "changes", changes));
    struct buffer key = {0};
    json_print(&key, verdict);
    return buffer_take(&key);
}

static void count_verdict(struct ledger *ledger, const json_t *verdict, int64_t sign)
{
    const char *key = NULL;
    json_t *change = NULL;
    json_object_foreach(json_object_get(verdict, "changes"), key, change)
        add_count(ledger, key, sign * json_integer_value(change));
}

// Verdicts that were given at once have the same turn, and then every node must pick the same one.
static void add_verdict(struct ledger *ledger, const char *key)
{
    AUTO(json) json_t *verdict = parse_verdict(key);
    const char *vote = json_string_value(json_object_get(verdict, "vote"));
    if (!vote)
        return;
    const char *counted = map_get(&ledger->verdicts, vote);
    AUTO(json) json_t *rival = parse_verdict(counted);
    if (counted &&
        (turn_of(verdict) == turn_of(rival) ? strcmp(key, counted) <= 0 : turn_of(verdict) < turn_of(rival)))
        return;
    count_verdict(ledger, rival, -1);
    count_verdict(ledger, verdict, 1);
    free(map_put(&ledger->verdicts, vote, text_copy(key)));
}

int64_t ledger_add(struct ledger *ledger, const char *key, int64_t change)
{
    if (!ledger_is_verdict(key))
        return add_count(ledger, key, change);
    // One is only taken back together with the adding of a later one.
    if (change > 0)
        add_verdict(ledger, key);
    return 0;
}

static int by_stage(const void *a, const void *b)
{
    const struct lessons *left = *(const struct lessons *const *)a;
    const struct lessons *right = *(const struct lessons *const *)b;
    return strcmp(left->pattern, right->pattern) ?: strcmp(left->step, right->step);
}

json_t *ledger_accuracy(const struct ledger *ledger, const char *agent_id)
{
    VECTOR(const struct lessons *) stages = {0};
    MAP_EACH(entry, &ledger->stages) {
        const struct track_record *record = map_get(&((struct lessons *)entry->value)->agents, agent_id);
        if (record && record->judged)
            VECTOR_PUSH(&stages, entry->value);
    }
    if (stages.count)
        qsort((void *)stages.items, stages.count, sizeof(void *), by_stage);
    json_t *list = json_array();
    VECTOR_EACH(stage, &stages) {
        const struct track_record *record = map_get(&(*stage)->agents, agent_id);
        json_array_append_new(list, json_pack("{ss ss sI sI}", "pattern", (*stage)->pattern, "step",
                                              (*stage)->step, "right", (json_int_t)record->right, "judged",
                                              (json_int_t)record->judged));
    }
    VECTOR_FREE(&stages);
    return list;
}

void ledger_cleanup(struct ledger *ledger)
{
    MAP_EACH(entry, &ledger->stages) {
        struct lessons *lessons = entry->value;
        free(lessons->pattern);
        free(lessons->step);
        map_free_values(&lessons->agents);
        map_free_values(&lessons->answers);
    }
    map_free_values(&ledger->stages);
    map_free_values(&ledger->verdicts);
}
