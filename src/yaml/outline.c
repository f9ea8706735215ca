// Turns libyaml's events into an outline, within limits.
#include "yaml/outline.h"

#include "base/map.h"
#include "base/text.h"
#include "json/value.h"

#include <yaml.h>

struct reader {
    yaml_parser_t parser;
    struct outline *outline;
    struct error *err;
    struct map anchors; // name → size_t, the index of its part
    size_t open[JSON_MAX_DEPTH], depth;
    struct extent total;
    size_t documents;
};

static void reader_cleanup(struct reader *reader)
{
    yaml_parser_delete(&reader->parser);
    map_free_values(&reader->anchors);
}

static void event_cleanup(yaml_event_t *event)
{
    yaml_event_delete(event);
}

#define FAULT(reader, mark, ...)                                                                             \
    error_add_problem((reader)->err, "", (mark).line + 1, (mark).column + 1, __VA_ARGS__)

static bool report_bad_byte(struct reader *reader, const char *text, size_t size)
{
    yaml_mark_t mark = {0};
    for (size_t at = 0; at < MIN(reader->parser.problem_offset, size); at++) {
        mark.line += text[at] == '\n';
        mark.column = text[at] == '\n' ? 0 : mark.column + ((text[at] & 0xc0) != 0x80);
    }
    return FAULT(reader, mark, "the text must be UTF-8: %s", reader->parser.problem);
}

static bool report_syntax(struct reader *reader, const char *text, size_t size)
{
    const yaml_parser_t *parser = &reader->parser;
    memory_check((void *)parser->problem);
    if (parser->error == YAML_READER_ERROR)
        return report_bad_byte(reader, text, size);
    size_t at = text_offset(text, size, parser->problem_mark.index);
    if (at < size && text[at] == '\t')
        return FAULT(reader, parser->problem_mark, "invalid YAML: indent with spaces, not tabs");
    if (!parser->context)
        return FAULT(reader, parser->problem_mark, "invalid YAML: %s%s", parser->problem,
                     at < size && text[at] == ':' ? "; check the indentation, and quote text that holds ': '"
                                                  : "");
    return FAULT(reader, parser->problem_mark, "invalid YAML: %s %s that starts at line %zu", parser->problem,
                 parser->context, parser->context_mark.line + 1);
}

static bool read_tag(struct reader *reader, const yaml_event_t *event, const char *tag, struct part *part)
{
    static const struct {
        const char *tag;
        enum part_kind kind;
        enum scalar_type type;
    } tags[] = {
        {YAML_STR_TAG, PART_SCALAR, SCALAR_TEXT},       {YAML_INT_TAG, PART_SCALAR, SCALAR_INTEGER},
        {YAML_FLOAT_TAG, PART_SCALAR, SCALAR_FRACTION}, {YAML_BOOL_TAG, PART_SCALAR, SCALAR_BOOLEAN},
        {YAML_NULL_TAG, PART_SCALAR, SCALAR_NULL},      {YAML_SEQ_TAG, PART_LIST, SCALAR_PLAIN},
        {YAML_MAP_TAG, PART_MAPPING, SCALAR_PLAIN},
    };
    for (size_t i = 0; i < COUNT(tags); i++) {
        if (tags[i].kind == part->kind && text_equal(tags[i].tag, tag)) {
            part->type = tags[i].type;
            return true;
        }
    }
    // This includes a bare `!`, which would silently drop the negation in `if: ! $done`.
    AUTO(buffer) struct buffer shown = {0};
    text_excerpt(&shown, tag, strlen(tag), 60);
    return FAULT(reader, event->start_mark, "the tag '%s' is not supported; quote text that starts with '!'",
                 shown.data);
}

// Ends a part, and counts it towards the one that holds it.
static void close_part(struct reader *reader, size_t index)
{
    struct part *part = &reader->outline->parts.items[index];
    part->end = reader->outline->parts.count;
    if (!reader->depth)
        return;
    struct extent *outer = &reader->outline->parts.items[reader->open[reader->depth - 1]].extent;
    outer->values += part->extent.values;
    outer->bytes += part->extent.bytes;
    outer->depth = MAX(outer->depth, part->extent.depth + 1);
}

static bool add_part(struct reader *reader, const yaml_event_t *event, struct part part,
                     const yaml_char_t *anchor, const yaml_char_t *tag)
{
    if (tag && !read_tag(reader, event, (const char *)tag, &part))
        return false;
    reader->total.values += part.extent.values;
    reader->total.bytes += part.extent.bytes;
    if (reader->total.values > OUTLINE_MAX_VALUES || reader->total.bytes > OUTLINE_MAX_BYTES)
        return FAULT(reader, event->start_mark,
                     "with its aliases expanded, the document holds over %d values or %d MiB of text",
                     OUTLINE_MAX_VALUES, OUTLINE_MAX_BYTES >> 20);
    if (reader->depth + part.extent.depth > JSON_MAX_DEPTH)
        return FAULT(reader, event->start_mark, "the document is nested more than %d deep", JSON_MAX_DEPTH);
    size_t index = reader->outline->parts.count;
    part.line = event->start_mark.line + 1;
    part.column = event->start_mark.column + 1;
    VECTOR_PUSH(&reader->outline->parts, part);
    if (anchor)
        free(map_put(&reader->anchors, (const char *)anchor, memory_copy(&index, sizeof index)));
    if (part.kind == PART_LIST || part.kind == PART_MAPPING)
        reader->open[reader->depth++] = index;
    else
        close_part(reader, index);
    return true;
}

static bool add_scalar(struct reader *reader, const yaml_event_t *event)
{
    struct buffer *texts = &reader->outline->texts;
    struct part part = {
        .kind = PART_SCALAR,
        .type = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? SCALAR_PLAIN : SCALAR_TEXT,
        .text = texts->size,
        .size = event->data.scalar.length,
        .extent = {1, event->data.scalar.length, 0},
    };
    buffer_add(texts, event->data.scalar.value, part.size + 1);
    return add_part(reader, event, part, event->data.scalar.anchor, event->data.scalar.tag);
}

static bool add_alias(struct reader *reader, const yaml_event_t *event)
{
    const char *name = (const char *)event->data.alias.anchor;
    const size_t *index = map_get(&reader->anchors, name);
    if (!index)
        return FAULT(reader, event->start_mark, "the alias *%.60s has no anchor before it", name);
    const struct part *target = &reader->outline->parts.items[*index];
    if (!target->end)
        return FAULT(reader, event->start_mark, "the alias *%.60s is inside its own anchor", name);
    struct part part = {.kind = PART_ALIAS, .target = *index, .extent = target->extent};
    return add_part(reader, event, part, NULL, NULL);
}

static bool take_event(struct reader *reader, const yaml_event_t *event)
{
    if (event->type == YAML_DOCUMENT_START_EVENT || event->type == YAML_DOCUMENT_END_EVENT ||
        event->type == YAML_STREAM_START_EVENT)
        return true;
    // A stray `---` before or after the text makes an empty document, which is harmless.
    if (!reader->depth && event->type == YAML_SCALAR_EVENT && !event->data.scalar.length &&
        event->data.scalar.plain_implicit)
        return true;
    if (!reader->depth && reader->documents++)
        return FAULT(reader, event->start_mark, "a second document starts here; a file holds only one");
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return add_scalar(reader, event);
    case YAML_ALIAS_EVENT:
        return add_alias(reader, event);
    case YAML_SEQUENCE_START_EVENT:
        return add_part(reader, event, (struct part){.kind = PART_LIST, .extent = {1, 0, 1}},
                        event->data.sequence_start.anchor, event->data.sequence_start.tag);
    case YAML_MAPPING_START_EVENT:
        return add_part(reader, event, (struct part){.kind = PART_MAPPING, .extent = {1, 0, 1}},
                        event->data.mapping_start.anchor, event->data.mapping_start.tag);
    default:
        if (reader->depth)
            close_part(reader, reader->open[--reader->depth]);
        return true;
    }
}

bool outline_read(struct outline *outline, const char *text, size_t size, struct error *err)
{
    AUTO(reader) struct reader reader = {.outline = outline, .err = err};
    memory_check(yaml_parser_initialize(&reader.parser) ? &reader : NULL);
    yaml_parser_set_encoding(&reader.parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)(size ? text : ""), size);
    for (;;) {
        AUTO(event) yaml_event_t event = {0};
        if (!yaml_parser_parse(&reader.parser, &event))
            return report_syntax(&reader, text, size);
        if (event.type == YAML_STREAM_END_EVENT)
            return true;
        if (!take_event(&reader, &event))
            return false;
    }
}

void outline_cleanup(struct outline *outline)
{
    VECTOR_FREE(&outline->parts);
    buffer_cleanup(&outline->texts);
}
