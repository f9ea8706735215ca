// A YAML or JSON document as a jansson value, with the place of each part in its text.
#include "yaml/document.h"

#include "base/text.h"
#include "yaml/values.h"
#include "json/parse.h"

struct document {
    json_t *value;
    struct outline outline;
    bool is_json;
    char *unread; // JSON text, until a place is first needed
};

static bool looks_like_json(const char *text, size_t size)
{
    size_t at = 0;
    while (at < size && text[at] && strchr(" \t\r\n", text[at]))
        at++;
    return at < size && (text[at] == '{' || text[at] == '[');
}

// Where neither reader accepts a text, the one that got further has found the real fault.
static void prefer_json_fault(const char *text, size_t size, struct problem *problem)
{
    json_error_t fault;
    AUTO(json) json_t *value = json_loadb(text, size, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
    size_t line = (size_t)MAX(fault.line, 1);
    size_t column = (size_t)MAX(fault.column, 1);
    if (value || line < problem->line || (line == problem->line && column < problem->column))
        return;
    struct buffer message = {0};
    buffer_add_text(&message, "invalid JSON: ");
    text_excerpt(&message, fault.text, strlen(fault.text), sizeof fault.text);
    free(problem->message);
    *problem = (struct problem){problem->path, buffer_take(&message), line, column, false};
}

static json_t *read_value(struct document *document, const char *text, size_t size, struct error *err)
{
    AUTO(error) struct error as_json = {0};
    json_t *value = looks_like_json(text, size) ? json_parse(text, size, OUTLINE_MAX_VALUES, &as_json) : NULL;
    if (value) {
        document->is_json = true;
        document->unread = text_copy_sized(text, size);
        return value;
    }
    size_t known = err ? err->problems.count : 0;
    if (outline_read(&document->outline, text, size, err))
        return values_build(&document->outline, err);
    if (as_json.code == ERR_BAD_REQUEST && err && err->problems.count > known &&
        text_starts_with(err->problems.items[known].message, "invalid YAML"))
        prefer_json_fault(text, size, &err->problems.items[known]);
    return NULL;
}

struct document *document_parse(const char *text, size_t size, struct error *err)
{
    size_t mark = size >= 3 && memcmp(text, "\ufeff", 3) == 0 ? 3 : 0;
    AUTO(document) struct document *document = memory_zeroed(1, sizeof *document);
    document->value = read_value(document, size ? text + mark : "", size - mark, err);
    if (document->value)
        return STEAL(document);
    error_summarize(err, ERR_INVALID_PATTERN, "the document can't be read");
    return NULL;
}

void document_cleanup(struct document **document)
{
    if (!*document)
        return;
    json_decref((*document)->value);
    outline_cleanup(&(*document)->outline);
    free((*document)->unread);
    free(STEAL(*document));
}

// libyaml refuses or misreads some JSON, so it is given the same shape without tabs and with blank strings.
static void outline_json(struct document *document)
{
    AUTO(text) char *text = STEAL(document->unread);
    size_t size = 0;
    bool quoted = false;
    bool escaped = false;
    for (const char *at = text; *at; at++) {
        char byte = *at;
        bool delimits = byte == '"' && !escaped;
        quoted ^= delimits;
        escaped = !escaped && byte == '\\';
        if ((byte & 0xc0) != 0x80)
            text[size++] = (char)(byte == '\t' || (quoted && !delimits) ? ' ' : byte);
    }
    if (!outline_read(&document->outline, text, size, NULL))
        outline_cleanup(&document->outline);
}

// The index of a mapping's key, or 0. Its own keys win over merged ones.
static size_t find_key(const struct outline *outline, const struct part *mapping, const char *name)
{
    const struct part *merged = NULL;
    for (size_t at = outline_first_child(outline, mapping); at < mapping->end;
         at = outline_next(outline, outline_next(outline, at))) {
        const struct part *key = outline_part(outline, at);
        if (outline_is_merge_key(outline, key))
            merged = outline_part(outline, outline_next(outline, at));
        else if (text_equal(outline_text(outline, key), name))
            return at;
    }
    if (!merged || merged->kind == PART_MAPPING)
        return merged ? find_key(outline, merged, name) : 0;
    size_t found = 0;
    for (size_t at = outline_first_child(outline, merged); at < merged->end && !found;
         at = outline_next(outline, at))
        found = find_key(outline, outline_part(outline, at), name);
    return found;
}

// The index of a part's child, or 0.
static size_t find_child(const struct outline *outline, const struct part *part, size_t ordinal)
{
    size_t at = outline_first_child(outline, part);
    for (; ordinal && at < part->end; ordinal--)
        at = outline_next(outline, at);
    return at < part->end ? at : 0;
}

// jansson keeps keys in the order of the text.
static size_t key_ordinal(json_t *object, const char *name)
{
    size_t ordinal = 0;
    for (void *at = json_object_iter(object); at && !text_equal(json_object_iter_key(at), name);
         at = json_object_iter_next(object, at))
        ordinal++;
    return ordinal;
}

// Indexes in the outline. For a node that is not in the text, those of the nearest one above it that is.
struct place {
    size_t key, value;
    bool exact;
};

static struct place find_place(const struct node *node)
{
    if (!node->parent)
        return (struct place){.exact = true};
    const struct outline *outline = &node->document->outline;
    struct place above = find_place(node->parent);
    const struct part *holder = outline_part(outline, above.value);
    size_t found = 0;
    if (above.exact && !node->key && holder->kind == PART_LIST)
        found = find_child(outline, holder, node->index);
    else if (above.exact && node->key && holder->kind == PART_MAPPING)
        found = node->document->is_json
                    ? find_child(outline, holder, 2 * key_ordinal(node->parent->value, node->key))
                    : find_key(outline, holder, node->key);
    if (!found)
        return (struct place){above.key, above.value, false};
    return (struct place){found, node->key ? outline_next(outline, found) : found, true};
}

static bool has_places(struct document *document)
{
    if (document && document->unread)
        outline_json(document);
    return document && document->outline.parts.count;
}

struct node document_root(struct document *document, struct error *err)
{
    return (struct node){.value = document->value, .err = err, .document = document};
}

struct node node_member(const struct node *node, const char *key)
{
    return (struct node){json_object_get(node->value, key), node->err, node->document, node, key, 0};
}

struct node node_item(const struct node *node, size_t index)
{
    return (struct node){json_array_get(node->value, index), node->err, node->document, node, NULL, index};
}

void node_pointer(const struct node *node, struct buffer *out)
{
    if (!node->parent)
        return;
    node_pointer(node->parent, out);
    if (node->key)
        json_pointer_add(out, node->key);
    else
        json_pointer_add_index(out, node->index);
}

const char *node_spelling(const struct node *node)
{
    if (!json_is_number(node->value) || !has_places(node->document))
        return NULL;
    const struct outline *outline = &node->document->outline;
    struct place place = find_place(node);
    return place.exact ? outline_text(outline, outline_part(outline, place.value)) : NULL;
}

static bool add_problem(const struct node *node, bool at_key, const char *message)
{
    if (!node->err || node->err->problems.count >= ERROR_MAX_PROBLEMS)
        return false;
    size_t line = node->document ? 1 : 0;
    size_t column = line;
    if (has_places(node->document)) {
        struct place place = find_place(node);
        const struct part *part =
            &node->document->outline.parts.items[at_key && place.exact ? place.key : place.value];
        line = part->line;
        column = part->column;
    }
    AUTO(buffer) struct buffer path = {0};
    node_pointer(node, &path);
    size_t known = node->err->problems.count;
    error_add_problem(node->err, buffer_text(&path), line, column, "%s", message);
    if (node->err->problems.count > known)
        node->err->problems.items[known].at_key = at_key;
    return false;
}

bool node_problem(const struct node *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(text) char *message = text_vformat(format, arguments);
    va_end(arguments);
    return add_problem(node, false, message);
}

bool node_key_problem(const struct node *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(text) char *message = text_vformat(format, arguments);
    va_end(arguments);
    return add_problem(node, true, message);
}

// `rest` is what remains of the problem's path below `node`.
static bool adopt_problem(const struct node *node, const char *rest, const struct problem *problem)
{
    if (*rest != '/')
        return add_problem(node, problem->at_key, problem->message);
    AUTO(buffer) struct buffer key = {0};
    for (rest++; *rest && *rest != '/'; rest++) {
        if (*rest == '~' && rest[1])
            buffer_add_char(&key, *++rest == '1' ? '/' : '~');
        else
            buffer_add_char(&key, *rest);
    }
    struct node child = json_is_array(node->value) ? node_item(node, strtoul(buffer_text(&key), NULL, 10))
                                                   : node_member(node, buffer_text(&key));
    return adopt_problem(&child, rest, problem);
}

bool node_adopt_problems(const struct node *node, const struct error *found)
{
    VECTOR_EACH(problem, &found->problems)
        adopt_problem(node, problem->path, problem);
    if (!found->problems.count && found->message)
        add_problem(node, false, found->message);
    return false;
}

static int compare_problems(const void *left, const void *right)
{
    const struct problem *a = left;
    const struct problem *b = right;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    if (a->column != b->column)
        return a->column < b->column ? -1 : 1;
    return strcmp(a->path, b->path);
}

void document_sort_problems(struct error *err)
{
    if (err && err->problems.count)
        qsort(err->problems.items, err->problems.count, sizeof *err->problems.items, compare_problems);
}
