// The grammar of expressions, by recursive descent.
#include "expr/parser.h"

#include "expr/function.h"

// Bounds the recursion of the parser and, as the height of a tree, that of the evaluator.
enum { MAX_NESTING = 200 };

// A sign comes before any shorter one that it starts with.
static const struct infix {
    const char *sign;
    int strength;
    enum term_kind kind;
} infixes[] = {
    {"||", 1, TERM_OR},      {"&&", 2, TERM_AND},  {"==", 3, TERM_CALL}, {"!=", 3, TERM_CALL},
    {"<=", 4, TERM_CALL},    {">=", 4, TERM_CALL}, {"<", 4, TERM_CALL},  {">", 4, TERM_CALL},
    {"??", 5, TERM_DEFAULT}, {"+", 6, TERM_CALL},  {"-", 6, TERM_CALL},  {"*", 7, TERM_CALL},
    {"/", 7, TERM_CALL},     {"%", 7, TERM_CALL},
};

static bool accept(struct parser *parser, const char *sign)
{
    return scanner_accept(&parser->scanner, sign);
}

static bool expect(struct parser *parser, const char *sign)
{
    return scanner_expect(&parser->scanner, sign);
}

static void complain(struct parser *parser, char *message)
{
    if (message)
        VECTOR_PUSH(&parser->complaints, message);
}

static struct term *too_deep(struct parser *parser)
{
    return scanner_fail(&parser->scanner, "the expression nests or chains more than %d operations",
                        MAX_NESTING);
}

static struct term *constant(json_t *value)
{
    return value ? term_new(TERM_CONSTANT, value) : NULL;
}

// Takes a term that has all its operands.
static struct term *finish(struct parser *parser, struct term *complete)
{
    AUTO(term) struct term *term = complete;
    if (term->height > MAX_NESTING)
        return too_deep(parser);
    term_fold(term, &parser->fold_allowance);
    return STEAL(term);
}

static struct term *parse_nested(struct parser *parser, struct term *(*parse)(struct parser *))
{
    if (parser->depth == MAX_NESTING)
        return too_deep(parser);
    parser->depth++;
    struct term *term = parse(parser);
    parser->depth--;
    return term;
}

// Parses what `parse_item` does, with commas between, up to the closing sign. A last comma is allowed.
static bool parse_items(struct parser *parser, struct term *term, const char *closing,
                        struct term *(*parse_item)(struct parser *, struct term *))
{
    do {
        if (accept(parser, closing))
            return true;
        if (!term_add(term, parse_item(parser, term)))
            return false;
    } while (accept(parser, ","));
    return expect(parser, closing);
}

static struct term *parse_list_item(struct parser *parser, UNUSED struct term *list)
{
    return parse_expression(parser);
}

static struct term *parse_field(struct parser *parser, struct term *object)
{
    struct scanner *scanner = &parser->scanner;
    json_t *key =
        *scanner->at == '\'' || *scanner->at == '"' ? scanner_quoted(scanner) : scanner_name(scanner);
    return append_item(object->value, key) && expect(parser, ":") ? parse_expression(parser) : NULL;
}

static struct term *parse_object(struct parser *parser)
{
    AUTO(term) struct term *term = term_new(TERM_OBJECT, json_array());
    if (!parse_items(parser, term, "}", parse_field))
        return NULL;
    AUTO(json) json_t *seen = json_object();
    for (size_t i = 0; i < term->operands.count; i++) {
        const char *key = json_string_value(json_array_get(term->value, i));
        if (strlen(key) != json_string_length(json_array_get(term->value, i)))
            return scanner_fail(&parser->scanner, "a key cannot hold \\u0000");
        if (json_object_get(seen, key))
            return scanner_fail(&parser->scanner, "the key \"%s\" appears twice in an object", key);
        json_object_set_new_nocheck(seen, key, json_null());
    }
    return finish(parser, STEAL(term));
}

static struct term *parse_argument(struct parser *parser, struct term *call)
{
    enum argument_type type = function_takes(call->function, call->operands.count);
    parser->open_bodies += type == TAKES_BODY;
    struct term *argument = parse_expression(parser);
    parser->open_bodies -= type == TAKES_BODY;
    if (type == TAKES_REGEX && argument && argument->kind == TERM_CONSTANT &&
        json_is_string(argument->value)) {
        AUTO(error) struct error err = {0};
        call->regex =
            regex_compile(json_string_value(argument->value), json_string_length(argument->value), &err);
        complain(parser, STEAL(err.message));
    }
    return argument;
}

static struct term *wrong_count(struct parser *parser, const struct function *function, size_t count)
{
    const char *bound = function->fewest == function->most ? ""
                        : count < function->fewest         ? "at least "
                                                           : "at most ";
    size_t wanted = count < function->fewest ? function->fewest : function->most;
    return scanner_fail(&parser->scanner, "%s() takes %s%zu argument%s, not %zu", function->name, bound,
                        wanted, wanted == 1 ? "" : "s", count);
}

static struct term *parse_call(struct parser *parser, const char *name)
{
    const struct function *function = function_find(name, strlen(name));
    if (!function) {
        const char *close = function_suggest(name);
        return close
                   ? scanner_fail(&parser->scanner, "unknown function %s(); did you mean %s()?", name, close)
                   : scanner_fail(&parser->scanner, "unknown function %s()", name);
    }
    AUTO(term) struct term *call = term_new(TERM_CALL, NULL);
    call->function = function;
    if (!parse_items(parser, call, ")", parse_argument))
        return NULL;
    if (call->operands.count < function->fewest || call->operands.count > function->most)
        return wrong_count(parser, function, call->operands.count);
    return finish(parser, STEAL(call));
}

static struct term *parse_word(struct parser *parser)
{
    AUTO(json) json_t *name = scanner_name(&parser->scanner);
    const char *word = json_string_value(name);
    if (text_equal(word, "true") || text_equal(word, "false"))
        return constant(json_boolean(*word == 't'));
    if (text_equal(word, "null"))
        return constant(json_null());
    if (accept(parser, "("))
        return parse_call(parser, word);
    return scanner_fail(&parser->scanner, "unknown word %s; write $%s for a variable or '%s' for text", word,
                        word, word);
}

static struct term *parse_variable(struct parser *parser)
{
    json_t *name = scanner_name(&parser->scanner);
    if (!name)
        return NULL;
    bool bound = parser->open_bodies && text_equal(json_string_value(name), "item");
    return term_new(bound ? TERM_ITEM : TERM_VARIABLE, name);
}

// A minus sign belongs to the number, because the lowest integer has no positive twin to negate.
static bool at_number(struct scanner *scanner)
{
    scanner_skip_space(scanner);
    char first = scanner->at[*scanner->at == '-'];
    return first >= '0' && first <= '9';
}

static struct term *parse_primary(struct parser *parser)
{
    struct scanner *scanner = &parser->scanner;
    if (accept(parser, "$"))
        return parse_variable(parser);
    if (at_number(scanner))
        return constant(scanner_number(scanner));
    if (*scanner->at == '\'' || *scanner->at == '"')
        return constant(scanner_quoted(scanner));
    if (accept(parser, "{"))
        return parse_object(parser);
    if (accept(parser, "[")) {
        AUTO(term) struct term *list = term_new(TERM_LIST, NULL);
        return parse_items(parser, list, "]", parse_list_item) ? finish(parser, STEAL(list)) : NULL;
    }
    if (accept(parser, "(")) {
        AUTO(term) struct term *inner = parse_expression(parser);
        return inner && expect(parser, ")") ? STEAL(inner) : NULL;
    }
    return name_size(scanner->at) ? parse_word(parser) : scanner_expected(scanner, "a value");
}

static struct term *parse_dotted(struct parser *parser)
{
    if (accept(parser, "*"))
        return term_new(TERM_EACH, NULL);
    json_t *key = scanner_name(&parser->scanner);
    const char *name = json_string_value(key);
    // It would be a missing field, and so quietly null.
    const char *rest = name && text_starts_with(name, "length-") ? name + strlen("length-") : "";
    if (*rest >= '0' && *rest <= '9')
        complain(parser,
                 text_format("subtraction needs spaces: write .length - %s, or ['%s'] for such a field", rest,
                             name));
    return constant(key);
}

static bool parse_selectors(struct parser *parser, struct term *path)
{
    for (;;) {
        if (accept(parser, ".")) {
            if (!term_add(path, parse_dotted(parser)))
                return false;
        } else if (!accept(parser, "[")) {
            return true;
        } else if (!term_add(path, parse_expression(parser)) || !expect(parser, "]")) {
            return false;
        }
    }
}

static struct term *parse_path(struct parser *parser)
{
    bool named = text_starts_with(parser->scanner.at, "$");
    AUTO(term) struct term *path = term_new(TERM_PATH, NULL);
    if (!term_add(path, parse_primary(parser)) || !parse_selectors(parser, path))
        return NULL;
    struct term *base = path->operands.items[0];
    bool bare = path->operands.count == 1;
    // A variable in parentheses was checked inside them.
    if (named && base->kind == TERM_VARIABLE && parser->check)
        complain(parser, parser->check(parser->context, json_string_value(base->value),
                                       bare ? NULL : term_key(path->operands.items[1])));
    return bare ? STEAL(path->operands.items[0]) : finish(parser, STEAL(path));
}

static struct term *parse_unary(struct parser *parser)
{
    const char *sign = accept(parser, "!")                                   ? "!"
                       : !at_number(&parser->scanner) && accept(parser, "-") ? "-"
                                                                             : NULL;
    if (!sign)
        return parse_path(parser);
    AUTO(term) struct term *term = term_new(TERM_CALL, NULL);
    term->function = function_for_sign(sign, true);
    return term_add(term, parse_nested(parser, parse_unary)) ? finish(parser, STEAL(term)) : NULL;
}

static const struct infix *accept_infix(struct parser *parser, int weakest)
{
    for (size_t i = 0; i < COUNT(infixes); i++)
        if (infixes[i].strength >= weakest && accept(parser, infixes[i].sign))
            return &infixes[i];
    return NULL;
}

static struct term *parse_infix(struct parser *parser, int weakest)
{
    struct term *left = parse_unary(parser);
    for (const struct infix *infix = NULL; left && (infix = accept_infix(parser, weakest));) {
        AUTO(term) struct term *term = term_new(infix->kind, NULL);
        term->function = function_for_sign(infix->sign, false);
        term_add(term, left);
        left = term_add(term, parse_infix(parser, infix->strength + 1)) ? finish(parser, STEAL(term)) : NULL;
    }
    return left;
}

static struct term *parse_choice(struct parser *parser)
{
    struct term *condition = parse_infix(parser, 0);
    if (!condition || !accept(parser, "?"))
        return condition;
    AUTO(term) struct term *term = term_new(TERM_CHOICE, NULL);
    term_add(term, condition);
    if (!term_add(term, parse_expression(parser)) || !expect(parser, ":") ||
        !term_add(term, parse_expression(parser)))
        return NULL;
    return finish(parser, STEAL(term));
}

struct term *parse_expression(struct parser *parser)
{
    return parse_nested(parser, parse_choice);
}
