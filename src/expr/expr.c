// Finds the expressions and templates in a JSON value, compiles them and evaluates the whole.
#include "expr/expr.h"

#include "expr/function.h"
#include "expr/parser.h"

// Folding may cost this much for each byte of source, which keeps loading linear in the size of a pattern.
enum { FOLD_COST_PER_BYTE = 512 };

struct expr {
    struct term *root;
};

struct compiler {
    expr_checker *check;
    void *context;
    struct buffer path;
    bool failed;
    struct error *err;
};

static void report(struct compiler *compiler, const char *message)
{
    compiler->failed = true;
    error_add_problem(compiler->err, buffer_text(&compiler->path), 0, 0, "%s", message);
}

static struct term *parse_with_source(struct parser *parser)
{
    const char *source = parser->scanner.at;
    struct term *term = parse_expression(parser);
    size_t size = (size_t)(parser->scanner.at - source);
    text_trim(&source, &size);
    if (term)
        term->source = text_copy_sized(source, size);
    return term;
}

static struct term *parse_whole(struct parser *parser)
{
    AUTO(term) struct term *term = parse_with_source(parser);
    if (term && parser->scanner.at != parser->scanner.end)
        return scanner_expected(&parser->scanner, "an operator or the end of the expression");
    return STEAL(term);
}

static const char *find_hole(const char *from, const char *end)
{
    return memmem(from, (size_t)(end - from), "{{", 2);
}

static struct term *parse_template(struct parser *parser)
{
    struct scanner *scanner = &parser->scanner;
    AUTO(term) struct term *template = term_new(TERM_TEMPLATE, NULL);
    while (scanner->at < scanner->end) {
        const char *hole = find_hole(scanner->at, scanner->end);
        size_t size = (size_t)((hole ? hole : scanner->end) - scanner->at);
        if (size)
            term_add(template, term_new(TERM_CONSTANT, json_stringn_nocheck(scanner->at, size)));
        scanner->at = hole ? hole + 2 : scanner->end;
        if (hole && (!term_add(template, parse_with_source(parser)) || !scanner_expect(scanner, "}}")))
            return NULL;
    }
    if (template->operands.count == 1)
        return STEAL(template->operands.items[0]);
    term_fold(template, &parser->fold_allowance);
    return STEAL(template);
}

static bool is_expression(const char *text)
{
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyz");
    return *text == '$' ? starts_with_letter(text + 1) : text[size] == '(' && function_find(text, size);
}

// Like the other compile_ functions, it returns NULL for a value that stands for itself, and after a fault.
static struct term *compile_string(struct compiler *compiler, const json_t *source, enum expr_mode mode)
{
    const char *text = json_string_value(source);
    size_t size = json_string_length(source);
    bool whole = mode == EXPR_CONDITION ? !text_starts_with(text, "{{") : is_expression(text);
    bool escaped = !whole && text_starts_with(text, "$$");
    if (!whole && !escaped && !find_hole(text, text + size))
        return NULL;
    struct parser parser = {
        .scanner = {.at = text + escaped, .end = text + size},
        .check = compiler->check,
        .context = compiler->context,
        .fold_allowance = size * FOLD_COST_PER_BYTE,
    };
    struct term *term = whole ? parse_whole(&parser) : parse_template(&parser);
    if (!term)
        VECTOR_PUSH(&parser.complaints, parser.scanner.fault);
    VECTOR_EACH(complaint, &parser.complaints) {
        report(compiler, *complaint);
        free(*complaint);
    }
    VECTOR_FREE(&parser.complaints);
    return term;
}

static struct term *compile_value(struct compiler *compiler, json_t *source);

// Compiles an item whose key or index ends the compiler's path, and shortens that to `path_size` again.
static bool compile_item(struct compiler *compiler, struct term *container, json_t *item, size_t path_size)
{
    struct term *term = compile_value(compiler, item);
    buffer_truncate(&compiler->path, path_size);
    term_add(container, term ? term : term_new(TERM_CONSTANT, json_incref(item)));
    return term != NULL;
}

static struct term *compile_container(struct compiler *compiler, json_t *source)
{
    AUTO(term)
    struct term *term =
        json_is_array(source) ? term_new(TERM_LIST, NULL) : term_new(TERM_OBJECT, json_array());
    size_t path_size = compiler->path.size;
    bool differs = false;
    size_t index = 0;
    const char *key = NULL;
    json_t *item = NULL;
    json_array_foreach(source, index, item) {
        json_pointer_add_index(&compiler->path, index);
        differs |= compile_item(compiler, term, item, path_size);
    }
    json_object_foreach(source, key, item) {
        json_array_append_new(term->value, json_string_nocheck(key));
        json_pointer_add(&compiler->path, key);
        differs |= compile_item(compiler, term, item, path_size);
    }
    if (!differs)
        return NULL;
    term_fold(term, &(size_t){COST_ALLOWANCE});
    return STEAL(term);
}

static struct term *compile_value(struct compiler *compiler, json_t *source)
{
    if (json_is_string(source))
        return compile_string(compiler, source, EXPR_VALUE);
    return json_is_array(source) || json_is_object(source) ? compile_container(compiler, source) : NULL;
}

static bool might_be_boolean(const struct term *term)
{
    if (term->kind == TERM_CONSTANT)
        return json_is_boolean(term->value);
    return term->kind != TERM_TEMPLATE && term->kind != TERM_LIST && term->kind != TERM_OBJECT;
}

struct expr *expr_compile(json_t *source, enum expr_mode mode, expr_checker *check, void *context,
                          struct error *err)
{
    struct compiler compiler = {.check = check, .context = context, .err = err};
    AUTO(term)
    struct term *root =
        json_is_string(source) ? compile_string(&compiler, source, mode) : compile_value(&compiler, source);
    if (!root)
        root = term_new(TERM_CONSTANT, json_or_null(source));
    if (mode == EXPR_CONDITION && !compiler.failed && !might_be_boolean(root))
        report(&compiler, "a condition must give true or false");
    buffer_cleanup(&compiler.path);
    return compiler.failed ? NULL : NEW(struct expr, STEAL(root));
}

void expr_free(struct expr *expr)
{
    if (expr)
        term_free(expr->root);
    free(expr);
}

json_t *expr_constant(const struct expr *expr)
{
    return expr->root->kind == TERM_CONSTANT ? expr->root->value : NULL;
}

json_t *expr_evaluate(const struct expr *expr, expr_lookup *lookup, void *context, struct error *err)
{
    struct evaluation evaluation = {
        .lookup = lookup, .context = context, .allowance = COST_ALLOWANCE, .err = err};
    return evaluate_root(&evaluation, expr->root);
}

bool expr_test(const struct expr *expr, expr_lookup *lookup, void *context, bool *holds, struct error *err)
{
    struct evaluation evaluation = {
        .lookup = lookup, .context = context, .allowance = COST_ALLOWANCE, .err = err};
    return evaluate_boolean(&evaluation, expr->root, "a condition", holds);
}
