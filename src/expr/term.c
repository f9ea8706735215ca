// Building, folding and releasing terms.
#include "expr/term.h"

#include "expr/evaluate.h"

struct term *term_new(enum term_kind kind, json_t *value)
{
    return NEW(struct term, .kind = kind, .value = value);
}

bool term_add(struct term *term, struct term *operand)
{
    if (!operand)
        return false;
    VECTOR_PUSH(&term->operands, operand);
    term->height = MAX(term->height, operand->height + 1);
    return true;
}

const char *term_key(const struct term *term)
{
    const char *text = term->kind == TERM_CONSTANT ? json_string_value(term->value) : NULL;
    return text && strlen(text) == json_string_length(term->value) ? text : NULL;
}

static void release_parts(struct term *term)
{
    VECTOR_EACH(operand, &term->operands)
        term_free(*operand);
    VECTOR_FREE(&term->operands);
    json_decref(term->value);
    regex_free(term->regex);
    free(term->source);
}

void term_fold(struct term *term, size_t *allowance)
{
    VECTOR_EACH(operand, &term->operands)
        if ((*operand)->kind != TERM_CONSTANT && (*operand)->kind != TERM_EACH)
            return;
    AUTO(error) struct error ignored = {0};
    struct evaluation evaluation = {.allowance = *allowance, .err = &ignored};
    json_t *value = evaluate_root(&evaluation, term);
    *allowance = evaluation.allowance;
    if (!value)
        return;
    release_parts(term);
    *term = (struct term){.kind = TERM_CONSTANT, .value = value};
}

void term_free(struct term *term)
{
    if (term)
        release_parts(term);
    free(term);
}
