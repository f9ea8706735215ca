// Functions on text.
#include "expr/function.h"

#include <utf8proc.h>

enum { CAPITAL_SIGMA = 0x3a3, FINAL_SIGMA = 0x3c2, COST_SEARCH = 8 * COST_STEP, COST_SEARCH_STEP = 8 };

json_t *apply_matches(const struct call *call)
{
    struct evaluation *evaluation = call->evaluation;
    const json_t *text = call->arguments[0];
    const json_t *pattern = call->arguments[1];
    struct regex *regex = call->term->regex;
    if (!regex && evaluation_spend(evaluation, COST_SEARCH + json_string_length(pattern) * COST_STEP))
        regex = regex_compile(json_string_value(pattern), json_string_length(pattern), evaluation->err);
    bool found = false;
    size_t steps = 0;
    bool searched = regex && regex_search(regex, json_string_value(text), json_string_length(text), &found,
                                          &steps, evaluation->err);
    if (!call->term->regex)
        regex_free(regex);
    if (!searched || !evaluation_scan(evaluation, text) ||
        !evaluation_spend(evaluation, COST_SEARCH + steps * COST_SEARCH_STEP))
        return NULL;
    return json_boolean(found);
}

static void add_code_point(struct buffer *out, int32_t code_point)
{
    uint8_t bytes[4];
    buffer_add(out, bytes, (size_t)utf8proc_encode_char(code_point, bytes));
}

static bool has_case(int32_t code_point)
{
    utf8proc_category_t category = utf8proc_category(code_point);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

// A code point with its neighbours, which are 0 at the ends of the text.
struct window {
    int32_t before, here, after;
};

static void add_lower(struct buffer *out, struct window window)
{
    bool ends_word = window.here == CAPITAL_SIGMA && has_case(window.before) && !has_case(window.after);
    add_code_point(out, ends_word ? FINAL_SIGMA : utf8proc_tolower(window.here));
}

// A small letter that folds to several, such as ß or ﬁ, has those as its capitals.
static void add_upper(struct buffer *out, struct window window)
{
    int32_t folded[4];
    utf8proc_ssize_t count = 0;
    if (window.here >= 0x80 && utf8proc_category(window.here) == UTF8PROC_CATEGORY_LL)
        count = utf8proc_decompose_char(window.here, folded, COUNT(folded), UTF8PROC_CASEFOLD, NULL);
    if (count < 2 || count > (utf8proc_ssize_t)COUNT(folded)) {
        folded[0] = window.here;
        count = 1;
    }
    for (utf8proc_ssize_t i = 0; i < count; i++)
        add_code_point(out, utf8proc_toupper(folded[i]));
}

static json_t *change_case(const struct call *call, void (*add)(struct buffer *, struct window))
{
    const uint8_t *at = (const uint8_t *)json_string_value(call->arguments[0]);
    size_t size = json_string_length(call->arguments[0]);
    if (!evaluation_spend(call->evaluation, 4 * size))
        return NULL;
    AUTO(buffer) struct buffer text = {0};
    struct window window = {0};
    const uint8_t *end = at + size;
    // Reading one ahead ends on the NUL that follows the text.
    at += utf8proc_iterate(at, -1, &window.after);
    while (at <= end) {
        window = (struct window){.before = window.here, .here = window.after};
        at += utf8proc_iterate(at, -1, &window.after);
        add(&text, window);
    }
    return evaluation_text(call->evaluation, text.data, text.size);
}

json_t *apply_lower(const struct call *call)
{
    return change_case(call, add_lower);
}

json_t *apply_upper(const struct call *call)
{
    return change_case(call, add_upper);
}

json_t *apply_trim(const struct call *call)
{
    json_t *text = call->arguments[0];
    const char *bytes = json_string_value(text);
    size_t size = json_string_length(text);
    text_trim(&bytes, &size);
    if (size == json_string_length(text))
        return json_incref(text);
    return evaluation_scan(call->evaluation, text) ? evaluation_text(call->evaluation, bytes, size) : NULL;
}

json_t *apply_join(const struct call *call)
{
    AUTO(buffer) struct buffer text = {0};
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(call->arguments[0], index, item)
        if ((index && !evaluation_print(call->evaluation, &text, call->arguments[1])) ||
            !evaluation_print(call->evaluation, &text, item))
            return NULL;
    return evaluation_text(call->evaluation, text.data, text.size);
}

json_t *apply_split(const struct call *call)
{
    const char *at = json_string_value(call->arguments[0]);
    const char *end = at + json_string_length(call->arguments[0]);
    const char *separator = json_string_value(call->arguments[1]);
    size_t size = json_string_length(call->arguments[1]);
    if (!size)
        return chunks_of(call->evaluation, call->arguments[0], 1);
    AUTO(json) json_t *list = evaluation_list(call->evaluation, 0);
    if (!list || !evaluation_scan(call->evaluation, call->arguments[0]))
        return NULL;
    for (;;) {
        const char *found = memmem(at, (size_t)(end - at), separator, size);
        if (!append_item(list, evaluation_text(call->evaluation, at, (size_t)((found ? found : end) - at))))
            return NULL;
        if (!found)
            return STEAL(list);
        at = found + size;
    }
}
