// Merge: one value made of all the answers, in time that is linear in their size.
#include "aggregate/state.h"

// What one answer has at the place being merged.
struct piece {
    json_t *value;
    const struct seat *seat;
};

typedef VECTOR(struct piece) piece_list;

struct merger {
    const struct aggregation *rule;
    size_t answers;
    struct buffer identity;
};

// Merges pieces, which are in seat order, into a new reference.
typedef json_t *merge_function(struct merger *merger, const piece_list *pieces);

// The most confident piece; with `values_first`, null only if there is nothing else.
static json_t *surest(const piece_list *pieces, bool values_first)
{
    const struct piece *best = NULL;
    VECTOR_EACH(piece, pieces)
        if (!(values_first && json_is_null(piece->value)) && (!best || seat_surer(piece->seat, best->seat)))
            best = piece;
    return best ? best->value : json_null();
}

// Merges the pieces that are objects, each field with `merge`, in the order in which the fields first appear.
static json_t *merge_fields(struct merger *merger, const piece_list *pieces, merge_function *merge)
{
    AUTO(map) struct map fields = {0};
    json_t *merged = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    VECTOR_EACH(piece, pieces) {
        json_object_foreach(piece->value, name, value) {
            piece_list *field = map_get(&fields, name);
            if (!field) {
                map_put(&fields, name, field = memory_zeroed(1, sizeof *field));
                json_object_set_nocheck(merged, name, value);
            }
            VECTOR_PUSH(field, (struct piece){value, piece->seat});
        }
    }
    json_object_foreach(merged, name, value) {
        AUTO(memory) piece_list *field = map_get(&fields, name);
        json_object_iter_set_new(merged, json_object_key_to_iter(name), merge(merger, field));
        VECTOR_FREE(field);
    }
    return merged;
}

// What is known of one distinct item of the lists being merged.
struct tally {
    const struct piece *latest; // that has it
    size_t in_latest, taken, holders;
};

struct tallies {
    struct map by_identity;
    struct tally *items; // room for every item
};

static size_t item_count(const json_t *value)
{
    return json_is_array(value) ? json_array_size(value) : 1;
}

static json_t *item_at(json_t *value, size_t index)
{
    return json_is_array(value) ? json_array_get(value, index) : value;
}

static struct tallies tallies_start(const piece_list *pieces)
{
    size_t count = 1;
    VECTOR_EACH(piece, pieces)
        count += item_count(piece->value);
    return (struct tallies){.items = memory_zeroed(count, sizeof(struct tally))};
}

static void tallies_cleanup(struct tallies *tallies)
{
    map_cleanup(&tallies->by_identity);
    free(tallies->items);
}

// Counts an item of a piece; pieces come in order.
static struct tally *count_item(struct merger *merger, struct tallies *tallies, const struct piece *piece,
                                const json_t *item)
{
    const char *path = merger->rule->deduplication_key;
    const json_t *key = path ? json_at_path(item, path) : NULL;
    bool keyed = key && !json_is_null(key);
    struct buffer *identity = &merger->identity;
    buffer_truncate(identity, 0);
    buffer_add_text(identity, keyed ? "k" : "");
    json_identity(identity, keyed ? key : item);

    struct tally *tally = map_get_bytes(&tallies->by_identity, identity->data, identity->size);
    if (!tally) {
        tally = &tallies->items[tallies->by_identity.count];
        map_put_bytes(&tallies->by_identity, identity->data, identity->size, tally);
    }
    if (tally->latest != piece)
        *tally = (struct tally){.latest = piece, .taken = tally->taken, .holders = tally->holders + 1};
    tally->in_latest++;
    return tally;
}

// Each item as often as in the list that has it most.
static json_t *merge_lists(struct merger *merger, const piece_list *pieces)
{
    AUTO(tallies) struct tallies tallies = tallies_start(pieces);
    json_t *merged = json_array();
    VECTOR_EACH(piece, pieces) {
        for (size_t i = 0; i < json_array_size(piece->value); i++) {
            json_t *item = json_array_get(piece->value, i);
            struct tally *tally = count_item(merger, &tallies, piece, item);
            if (tally->in_latest > tally->taken) {
                tally->taken++;
                json_array_append(merged, item);
            }
        }
    }
    return merged;
}

static json_t *merge_deep(struct merger *merger, const piece_list *pieces)
{
    json_t *best = surest(pieces, true);
    if (pieces->count > 1 && json_is_object(best))
        return merge_fields(merger, pieces, merge_deep);
    if (pieces->count > 1 && json_is_array(best))
        return merge_lists(merger, pieces);
    return json_incref(best);
}

static json_t *take_surest(struct merger *merger UNUSED, const piece_list *pieces)
{
    return json_incref(surest(pieces, false));
}

static json_t *merge_shallow(struct merger *merger, const piece_list *pieces)
{
    json_t *best = surest(pieces, true);
    return json_is_object(best) ? merge_fields(merger, pieces, take_surest) : json_incref(best);
}

static json_t *concatenate(struct merger *merger UNUSED, const piece_list *pieces)
{
    json_t *joined = json_array();
    VECTOR_EACH(piece, pieces)
        for (size_t i = 0; i < item_count(piece->value); i++)
            json_array_append(joined, item_at(piece->value, i));
    return joined;
}

// The distinct items, in the order of their tallies.
static json_t *distinct_items(struct merger *merger, struct tallies *tallies, const piece_list *pieces)
{
    json_t *distinct = json_array();
    VECTOR_EACH(piece, pieces) {
        for (size_t i = 0; i < item_count(piece->value); i++) {
            json_t *item = item_at(piece->value, i);
            if (!count_item(merger, tallies, piece, item)->taken++)
                json_array_append(distinct, item);
        }
    }
    return distinct;
}

static json_t *unite(struct merger *merger, const piece_list *pieces)
{
    AUTO(tallies) struct tallies tallies = tallies_start(pieces);
    return distinct_items(merger, &tallies, pieces);
}

static json_t *intersect(struct merger *merger, const piece_list *pieces)
{
    AUTO(tallies) struct tallies tallies = tallies_start(pieces);
    AUTO(json) json_t *distinct = distinct_items(merger, &tallies, pieces);
    json_t *common = json_array();
    for (size_t i = 0; i < json_array_size(distinct); i++)
        if (tallies.items[i].holders == merger->answers)
            json_array_append(common, json_array_get(distinct, i));
    return common;
}

static const struct method {
    merge_function *merge;
    bool by_field; // where every answer is an object
} methods[] = {
    [METHOD_DEEP] = {merge_deep, false},       [METHOD_SHALLOW] = {merge_shallow, false},
    [METHOD_CONCAT] = {concatenate, true},     [METHOD_UNION] = {unite, true},
    [METHOD_INTERSECTION] = {intersect, true},
};

// A new reference to the answer with only the listed fields.
static json_t *narrow(json_t *answer, const json_t *fields)
{
    if (!fields || !json_is_object(answer))
        return json_incref(answer);
    json_t *kept = json_object();
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const char *name = json_string_value(json_array_get(fields, i));
        json_object_set(kept, name, json_object_get(answer, name));
    }
    return kept;
}

bool merge_outcome(struct poll *poll, const struct poll_extras *extras UNUSED, struct outcome *outcome,
                   struct error *err UNUSED)
{
    const struct method *method = &methods[poll->rule->method];
    struct merger merger = {.rule = poll->rule, .answers = poll->all.count};
    piece_list pieces = {0};
    bool by_field = method->by_field;
    for (const struct seat *seat = poll->seats; seat < poll->seats + poll->seat_count; seat++) {
        if (!seat->vote)
            continue;
        VECTOR_PUSH(&pieces, (struct piece){narrow(seat->vote, poll->rule->fields), seat});
        by_field &= json_is_object(seat->vote);
    }
    outcome->result =
        by_field ? merge_fields(&merger, &pieces, method->merge) : method->merge(&merger, &pieces);
    outcome->confidence = group_mean_confidence(&poll->all);
    VECTOR_EACH(piece, &pieces)
        json_decref(piece->value);
    VECTOR_FREE(&pieces);
    buffer_cleanup(&merger.identity);
    return true;
}
