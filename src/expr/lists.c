// Functions on lists, and on text as a list of code points.
#include "expr/function.h"

json_t *apply_length(const struct call *call)
{
    return evaluation_length(call->evaluation, call->arguments[0]);
}

static json_t *join_two_texts(struct evaluation *evaluation, const json_t *left, const json_t *right)
{
    AUTO(buffer) struct buffer text = {0};
    if (!evaluation_print(evaluation, &text, left) || !evaluation_print(evaluation, &text, right))
        return NULL;
    return evaluation_text(evaluation, text.data, text.size);
}

json_t *apply_concatenate(const struct call *call)
{
    json_t *left = call->arguments[0];
    json_t *right = call->arguments[1];
    if (json_is_string(left) && json_is_string(right))
        return join_two_texts(call->evaluation, left, right);
    if (!json_is_array(left) || !json_is_array(right))
        return evaluation_fail(call->evaluation, "+ needs two numbers, two texts or two lists, not %s and %s",
                               json_kind(left), json_kind(right));
    json_t *list = evaluation_list(call->evaluation, json_array_size(left) + json_array_size(right));
    if (list) {
        json_array_extend(list, left);
        json_array_extend(list, right);
    }
    return list;
}

// Positions in a sequence are indexes of a list and byte offsets of a text.

static size_t end_of(const json_t *sequence)
{
    return json_array_size(sequence) + json_string_length(sequence);
}

// The position `count` items or code points after `from`, at most the end.
static size_t advance(const json_t *sequence, size_t from, size_t count)
{
    size_t left = end_of(sequence) - from;
    if (json_is_array(sequence))
        return from + MIN(count, left);
    return from + text_offset(json_string_value(sequence) + from, left, count);
}

static json_t *part_of(struct evaluation *evaluation, const json_t *sequence, size_t from, size_t to)
{
    if (json_is_string(sequence))
        return evaluation_text(evaluation, json_string_value(sequence) + from, to - from);
    json_t *list = evaluation_list(evaluation, to - from);
    for (size_t i = from; list && i < to; i++)
        json_array_append(list, json_array_get(sequence, i));
    return list;
}

static bool locate(struct evaluation *evaluation, const json_t *sequence, const json_t *index,
                   size_t *position)
{
    int64_t count = 0;
    whole_number(index, &count);
    if (count < 0) {
        AUTO(json) json_t *length = evaluation_length(evaluation, sequence);
        if (!length)
            return false;
        count += json_integer_value(length);
    }
    *position = advance(sequence, 0, (size_t)MAX(count, 0));
    return json_is_array(sequence) || evaluation_spend(evaluation, *position / BYTES_READ_PER_COST);
}

json_t *apply_slice(const struct call *call)
{
    const json_t *sequence = call->arguments[0];
    size_t from = 0;
    size_t to = end_of(sequence);
    if (!locate(call->evaluation, sequence, call->arguments[1], &from) ||
        (call->arguments[2] && !locate(call->evaluation, sequence, call->arguments[2], &to)))
        return NULL;
    return part_of(call->evaluation, sequence, from, MAX(from, to));
}

json_t *chunks_of(struct evaluation *evaluation, const json_t *sequence, size_t size)
{
    AUTO(json) json_t *list = evaluation_list(evaluation, end_of(sequence) / size);
    for (size_t from = 0, to = 0; list && from < end_of(sequence); from = to) {
        to = advance(sequence, from, size);
        if (!append_item(list, part_of(evaluation, sequence, from, to)))
            return NULL;
    }
    return STEAL(list);
}

json_t *apply_chunk(const struct call *call)
{
    int64_t size = 0;
    whole_number(call->arguments[1], &size);
    if (size < 1)
        return evaluation_fail(call->evaluation, "the size of a chunk must be at least 1");
    return chunks_of(call->evaluation, call->arguments[0], (size_t)size);
}

json_t *apply_flatten(const struct call *call)
{
    AUTO(json) json_t *list = evaluation_list(call->evaluation, json_array_size(call->arguments[0]));
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(call->arguments[0], index, item) {
        if (!list || !evaluation_spend(call->evaluation, json_array_size(item) * COST_ITEM))
            return NULL;
        if (json_is_array(item))
            json_array_extend(list, item);
        else
            json_array_append(list, item);
    }
    return STEAL(list);
}

json_t *apply_keys(const struct call *call)
{
    AUTO(json) json_t *list = evaluation_list(call->evaluation, json_object_size(call->arguments[0]));
    const char *key = NULL;
    size_t size = 0;
    json_t *item = NULL;
    json_object_keylen_foreach(call->arguments[0], key, size, item)
        if (!list || !append_item(list, evaluation_text(call->evaluation, key, size)))
            return NULL;
    return STEAL(list);
}

// Adds to `list` what the call's body makes of the evaluation's $item.
typedef bool item_visitor(struct evaluation *evaluation, const struct term *body, json_t *list);

static json_t *visit_items(const struct call *call, item_visitor *visit)
{
    struct evaluation *evaluation = call->evaluation;
    size_t count = json_array_size(call->arguments[0]);
    AUTO(json) json_t *list = evaluation_list(evaluation, count);
    json_t *outer_item = evaluation->item;
    bool going = list != NULL;
    for (size_t i = 0; going && i < count; i++) {
        evaluation->item = json_array_get(call->arguments[0], i);
        going = visit(evaluation, call->term->operands.items[1], list);
    }
    evaluation->item = outer_item;
    return going ? STEAL(list) : NULL;
}

static bool keep_item(struct evaluation *evaluation, const struct term *body, json_t *list)
{
    bool keep = false;
    return evaluate_boolean(evaluation, body, "the condition of filter()", &keep) &&
           (!keep || append_item(list, json_incref(evaluation->item)));
}

static bool convert_item(struct evaluation *evaluation, const struct term *body, json_t *list)
{
    return append_item(list, evaluate(evaluation, body));
}

json_t *apply_filter(const struct call *call)
{
    return visit_items(call, keep_item);
}

json_t *apply_map(const struct call *call)
{
    return visit_items(call, convert_item);
}
