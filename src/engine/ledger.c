// The ledger. A tally's key is a JSON list: the pattern, the step, what is counted, and of whom.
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

int64_t ledger_add(struct ledger *ledger, const char *key, int64_t change)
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
}
