// Chooses the agents that sit in a stage, take over its seats, or judge it.
#include "engine/state.h"

#include "json/print.h"

#define PRICED_TOKENS 1000

// An agent, or one of its replicas.
struct candidate {
    struct member *member;
    int64_t replica;  // from 1
    size_t preferred; // its place in `prefer`, or SIZE_MAX
    bool asked, unhealthy, kept;
    size_t rank;
};

struct search {
    struct frame *frame;
    const struct selection *selection;
    struct map only, exclude, asked, kept, taken; // sets of names
    struct map prefer;                            // name → its place
    struct buffer name;
    VECTOR(struct candidate) found;
};

static void search_cleanup(struct search *search)
{
    struct map *maps[] = {&search->only, &search->exclude, &search->asked, &search->kept, &search->taken};
    for (size_t i = 0; i < COUNT(maps); i++)
        map_cleanup(maps[i]);
    map_free_values(&search->prefer);
    buffer_cleanup(&search->name);
    VECTOR_FREE(&search->found);
}

static void mark(struct map *set, const char *name)
{
    if (name)
        map_put(set, name, set);
}

static void mark_texts(struct map *set, const json_t *texts)
{
    for (size_t i = 0; i < json_array_size(texts); i++)
        mark(set, json_string_value(json_array_get(texts, i)));
}

static void mark_names(struct map *set, const struct names *names)
{
    VECTOR_EACH(name, &names->list)
        mark(set, *name);
}

// Good until the next call.
static const char *name_of(struct search *search, const struct candidate *candidate)
{
    if (candidate->member->profile.replicas <= 1)
        return candidate->member->id;
    buffer_truncate(&search->name, 0);
    buffer_add_text(&search->name, candidate->member->id);
    buffer_add_char(&search->name, '#');
    buffer_add_integer(&search->name, candidate->replica);
    return search->name.data;
}

// What a map has for that very replica.
static void *exactly(struct search *search, const struct map *map, const struct candidate *candidate)
{
    return map->count ? map_get(map, name_of(search, candidate)) : NULL;
}

// The same, or else what it has for the agent.
static void *listed(struct search *search, const struct map *map, const struct candidate *candidate)
{
    return map->count ? exactly(search, map, candidate) ?: map_get(map, candidate->member->id) : NULL;
}

static void consider(struct search *search, struct member *member)
{
    const struct host *host = search->frame->run->host;
    for (int64_t replica = 1; replica <= MAX(member->profile.replicas, 1); replica++) {
        struct candidate candidate = {.member = member, .replica = replica};
        if ((search->selection->only && !listed(search, &search->only, &candidate)) ||
            listed(search, &search->exclude, &candidate) || exactly(search, &search->taken, &candidate))
            continue;
        const size_t *preferred = listed(search, &search->prefer, &candidate);
        candidate.preferred = preferred ? *preferred : SIZE_MAX;
        candidate.asked = exactly(search, &search->asked, &candidate);
        candidate.kept = exactly(search, &search->kept, &candidate);
        candidate.unhealthy = !member_healthy(member) && (replica > 1 || member->trial_at > host->now);
        VECTOR_PUSH(&search->found, candidate);
    }
}

static const struct map *holders(const struct roster *roster, const json_t *capabilities, size_t index)
{
    return roster_with(roster, json_string_value(json_array_get(capabilities, index)) ?: "");
}

static void gather(struct search *search)
{
    const struct roster *roster = search->frame->run->host->roster;
    const struct selection *selection = search->selection;
    size_t needed = json_array_size(selection->capabilities);
    mark_texts(&search->only, selection->only);
    mark_texts(&search->exclude, selection->exclude);
    for (size_t i = json_array_size(selection->prefer); i--;)
        free(map_put(&search->prefer, json_string_value(json_array_get(selection->prefer, i)) ?: "",
                     memory_copy(&i, sizeof i)));
    const struct map *members = needed ? holders(roster, selection->capabilities, 0) : &roster->members;
    MAP_EACH(entry, members) {
        size_t has = 1;
        while (has < needed && map_get(holders(roster, selection->capabilities, has), map_key(entry)))
            has++;
        if (has >= needed)
            consider(search, entry->value);
    }
}

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

static int by_seat_order(const void *a, const void *b)
{
    const struct candidate *left = a;
    const struct candidate *right = b;
    return ORDER(left->preferred, right->preferred)
               ?: (left->member == right->member ? ORDER(left->replica, right->replica)
                                                 : strcmp(left->member->id, right->member->id));
}

static int by_claim(const void *a, const void *b)
{
    const struct candidate *left = a;
    const struct candidate *right = b;
    int order = ORDER(left->asked, right->asked) ?: ORDER(left->preferred, right->preferred);
    order = order ?: ORDER(left->unhealthy, right->unhealthy) ?: ORDER(right->kept, left->kept);
    order = order ?: ORDER(left->replica, right->replica);
    order = order ?: ORDER(left->member->in_flight, right->member->in_flight);
    return order ?: ORDER(left->member->turn, right->member->turn) ?: by_seat_order(a, b);
}

static double usual_price(const struct candidate *candidate)
{
    const struct price *price = &candidate->member->profile.price;
    return price->known ? price->per_call +
                              (price->per_million_input + price->per_million_output) * PRICED_TOKENS / 1e6
                        : INFINITY;
}

static int by_price(const void *a, const void *b)
{
    const struct candidate *left = a;
    const struct candidate *right = b;
    return ORDER(left->preferred, right->preferred) ?:
           ORDER(usual_price(left), usual_price(right)) ?: ORDER(left->rank, right->rank);
}

static const struct candidate *best_claim(const struct search *search)
{
    const struct candidate *best = NULL;
    VECTOR_EACH(candidate, &search->found)
        if (!best || by_claim(candidate, best) < 0)
            best = candidate;
    return best;
}

static double weight_of(struct search *search, const struct candidate *candidate)
{
    const json_t *weights = search->frame->step->stage.aggregation.weights;
    const json_t *weight = json_object_get(weights, name_of(search, candidate));
    weight = weight ?: json_object_get(weights, candidate->member->id) ?: json_object_get(weights, "default");
    return weight ? json_number_value(weight) : candidate->member->profile.weight;
}

static void seat(struct search *search, const struct candidate *candidate, size_t index, size_t rank)
{
    struct frame *frame = search->frame;
    enum aggregation_method method = frame->step->stage.aggregation.method;
    struct fact fact = {FACT_SEATED, .frame = frame->number, .seat = (int64_t)index,
                        .position = (int64_t)rank};
    if (method == METHOD_WEIGHTED)
        fact.weight = weight_of(search, candidate);
    if (method == METHOD_LEARNED) {
        const struct lessons *lessons =
            ledger_find(frame->run->host->ledger, frame->instance->pattern->name, frame->step->name);
        const struct track_record *record = lessons ? map_get(&lessons->agents, candidate->member->id) : NULL;
        fact.right = record ? record->right : 0;
        fact.judged = record ? record->judged : 0;
    }
    fact.agent = name_of(search, candidate);
    run_emit(frame->run, &fact);
}

static void recall(struct search *search)
{
    const struct frame *frame = search->frame;
    const struct seat_memory *memory = map_get_number(&frame->run->memories, (int64_t)frame->place);
    mark_names(&search->asked, &frame->stage.asked);
    if (!memory)
        return;
    mark_names(&search->kept, &memory->kept);
    if (handling_attempt(frame) > frame->handling.retries + 1)
        mark_names(&search->asked, &memory->asked);
}

static bool refuse_too_few(const struct search *search, const char *role, size_t needed, struct error *err)
{
    const struct selection *selection = search->selection;
    AUTO(buffer) struct buffer what = {0};
    if (json_array_size(selection->capabilities)) {
        buffer_add_text(&what, " with the capabilities ");
        json_print_excerpt(&what, selection->capabilities, 400);
    }
    return error_set(err, ERR_NO_AGENTS, "need %zu %s%s%s, found %zu%s", needed, role, needed == 1 ? "" : "s",
                     buffer_text(&what), search->found.count,
                     selection->only || selection->exclude ? " that `only` and `exclude` allow" : "");
}

bool seating_fill(struct frame *frame, struct error *err)
{
    const struct stage *spec = &frame->step->stage;
    AUTO(search) struct search search = {.frame = frame, .selection = &frame->stage.selection};
    recall(&search);
    gather(&search);
    struct candidate *found = search.found.items;
    if (!found || search.found.count < spec->min)
        return refuse_too_few(&search, "agent", spec->min, err);
    size_t seats = MIN(search.found.count, spec->max);
    if (seats == 1)
        found[0] = *best_claim(&search);
    else if (seats < search.found.count)
        qsort(found, search.found.count, sizeof *found, by_claim);
    qsort(found, seats, sizeof *found, by_seat_order);
    for (size_t i = 0; i < seats; i++)
        found[i].rank = i;
    if (spec->execution == EXECUTE_ADAPTIVE)
        qsort(found, seats, sizeof *found, by_price);
    run_emit(frame->run,
             &(struct fact){FACT_ATTEMPT_BEGUN, .frame = frame->number, .position = (int64_t)seats});
    for (size_t i = 0; i < seats; i++)
        seat(&search, &found[i], i, found[i].rank);
    frame->stage.exhausted = seats == search.found.count;
    return true;
}

// Those who have had no seat in this attempt.
static void gather_spares(struct search *search)
{
    struct stage_state *stage = &search->frame->stage;
    if (stage->exhausted)
        return;
    for (size_t i = 0; i < stage->panel->count; i++)
        mark(&search->taken, stage->panel->seats[i].agent);
    VECTOR_EACH(failure, &stage->failures)
        mark(&search->taken, failure->agent);
    recall(search);
    gather(search);
    stage->exhausted = !search->found.count;
}

bool seating_replace(struct frame *frame, size_t index)
{
    AUTO(search) struct search search = {.frame = frame, .selection = &frame->stage.selection};
    gather_spares(&search);
    const struct candidate *best = best_claim(&search);
    if (best)
        seat(&search, best, index, frame->stage.panel->seats[index].rank);
    return best;
}

double seating_spare_weight(struct frame *frame)
{
    struct stage_state *stage = &frame->stage;
    if (frame->step->stage.aggregation.method != METHOD_WEIGHTED)
        return 0;
    if (stage->spare_weight < 0) {
        AUTO(search) struct search search = {.frame = frame, .selection = &stage->selection};
        gather_spares(&search);
        stage->spare_weight = 0;
        VECTOR_EACH(candidate, &search.found)
            stage->spare_weight = fmax(stage->spare_weight, weight_of(&search, candidate));
    }
    return stage->spare_weight;
}

const char *seating_judge(struct frame *frame, struct error *err)
{
    const struct stage_state *stage = &frame->stage;
    struct selection judges = {.capabilities = frame->step->stage.aggregation.judge};
    AUTO(search) struct search search = {.frame = frame, .selection = &judges};
    for (size_t i = stage->failures.count - stage->judge_failures; i < stage->failures.count; i++)
        mark(&search.taken, stage->failures.items[i].agent);
    gather(&search);
    const struct candidate *best = best_claim(&search);
    if (best)
        return run_name(frame->run, name_of(&search, best));
    if (stage->judge_failures)
        error_set(err, ERR_INSUFFICIENT_RESULTS, "no judge gave a usable answer");
    else
        refuse_too_few(&search, "judge", 1, err);
    return NULL;
}

void seating_remember(struct frame *frame)
{
    const struct panel *panel = frame->stage.panel;
    struct seat_memory *memory = map_get_number(&frame->run->memories, (int64_t)frame->place);
    if (!memory) {
        memory = NEW(struct seat_memory, 0);
        map_put_number(&frame->run->memories, (int64_t)frame->place, memory);
    }
    memory->kept.list.count = 0;
    for (size_t i = 0; panel && i < panel->count; i++)
        if (panel->seats[i].state != SEAT_EMPTY)
            VECTOR_PUSH(&memory->kept.list, panel->seats[i].agent);
    if (handling_attempt(frame) == frame->handling.retries + 1)
        memory->asked.list.count = 0;
    VECTOR_EACH(name, &frame->stage.asked.list)
        VECTOR_PUSH(&memory->asked.list, *name);
}

void seating_forget(struct run *run)
{
    MAP_EACH(entry, &run->memories) {
        struct seat_memory *memory = entry->value;
        VECTOR_FREE(&memory->kept.list);
        VECTOR_FREE(&memory->asked.list);
    }
    map_free_values(&run->memories);
}
