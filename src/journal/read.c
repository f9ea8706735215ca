// Reads facts back from bytes, trusting none of them.
#include "journal/coding.h"

#include <endian.h>
#include <math.h>

// The engine wraps a value in a few levels of its own, and each level may be a blob.
enum { DEEPEST = 8 * JSON_MAX_DEPTH };

// Reading a journal must not take much more memory than the run that wrote it did. That run let go of old
// values, and may have held one small value in millions of places.
enum { SWEEP_BYTES = 16 << 20, UNSHARED_VALUES = 100000 };

struct cursor {
    const char *at, *end;
    bool bad;
};

static const char *take_bytes(struct cursor *cursor, size_t size)
{
    cursor->bad |= size > (size_t)(cursor->end - cursor->at);
    if (cursor->bad)
        return NULL;
    cursor->at += size;
    return cursor->at - size;
}

static unsigned take_byte(struct cursor *cursor)
{
    const char *byte = take_bytes(cursor, 1);
    return byte ? (unsigned char)*byte : 0;
}

static int64_t take_integer(struct cursor *cursor)
{
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        unsigned byte = take_byte(cursor);
        bits |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return (int64_t)(bits >> 1 ^ -(bits & 1));
    }
    cursor->bad = true;
    return 0;
}

static double take_real(struct cursor *cursor)
{
    uint64_t bits = 0;
    double number = 0;
    const char *bytes = take_bytes(cursor, sizeof bits);
    if (bytes)
        memcpy(&bits, bytes, sizeof bits);
    bits = le64toh(bits);
    memcpy(&number, &bits, sizeof number);
    cursor->bad |= !isfinite(number);
    return number;
}

static size_t take_size(struct cursor *cursor)
{
    size_t low = take_byte(cursor);
    return low | take_byte(cursor) << 8;
}

static json_t *take_value(struct journal_reader *reader, struct cursor *cursor, size_t depth);

static json_t *read_blob(struct journal_reader *reader, int64_t number, size_t depth)
{
    json_t *value = map_get_number(&reader->blobs, number);
    if (value)
        return json_incref(value);
    AUTO(buffer) struct buffer bytes = {0};
    if (!reader->source || !reader->source(reader->context, number, &bytes) || !bytes.size)
        return NULL;
    value = take_value(reader, &(struct cursor){bytes.data, bytes.data + bytes.size, false}, depth);
    reader->kept_bytes += bytes.size;
    reader->largest_blob = MAX(reader->largest_blob, bytes.size);
    if (value && reader->resumes)
        journal_number_blob(reader->resumes, bytes.data, bytes.size, number);
    if (value)
        map_put_number(&reader->blobs, number, json_incref(value));
    return value;
}

static json_t *take_container(struct journal_reader *reader, struct cursor *cursor, bool keyed, size_t depth)
{
    AUTO(json) json_t *container = keyed ? json_object() : json_array();
    for (int64_t count = take_integer(cursor); count > 0; count--) {
        size_t size = keyed ? (size_t)take_integer(cursor) : 0;
        const char *key = take_bytes(cursor, size);
        json_t *item = key ? take_value(reader, cursor, depth) : NULL;
        if (keyed ? json_object_setn_new(container, key, size, item) : json_array_append_new(container, item))
            return NULL;
    }
    return STEAL(container);
}

static json_t *take_tagged(struct journal_reader *reader, struct cursor *cursor, unsigned tag, size_t depth)
{
    switch (tag) {
    case TAG_NULL:
        return json_null();
    case TAG_FALSE:
    case TAG_TRUE:
        return json_boolean(tag == TAG_TRUE);
    case TAG_INTEGER:
        return json_integer(take_integer(cursor));
    case TAG_REAL:
        return json_real(take_real(cursor));
    case TAG_TEXT: {
        size_t size = (size_t)take_integer(cursor);
        return json_stringn(take_bytes(cursor, size), size);
    }
    case TAG_LIST:
    case TAG_OBJECT:
        return take_container(reader, cursor, tag == TAG_OBJECT, depth);
    case TAG_BLOB:
        return read_blob(reader, take_integer(cursor), depth);
    default:
        return NULL;
    }
}

static json_t *take_value(struct journal_reader *reader, struct cursor *cursor, size_t depth)
{
    const char *start = cursor->at;
    unsigned tag = take_byte(cursor);
    AUTO(json) json_t *value = depth < DEEPEST ? take_tagged(reader, cursor, tag, depth + 1) : NULL;
    size_t size = (size_t)(cursor->at - start);
    if (cursor->bad || !value)
        return NULL;
    if (++reader->values <= UNSHARED_VALUES || tag == TAG_BLOB || size > JOURNAL_LARGE_VALUE)
        return STEAL(value);
    json_t *equal = map_get_bytes(&reader->parts, start, size);
    if (equal)
        return json_incref(equal);
    map_put_bytes(&reader->parts, start, size, json_incref(value));
    reader->kept_bytes += size + sizeof(struct map_entry);
    return STEAL(value);
}

static void release_all(struct map *values)
{
    MAP_EACH(entry, values)
        json_decref(entry->value);
    map_cleanup(values);
}

// Forgets the blobs that nobody else holds; they can be read again.
static void sweep(struct journal_reader *reader)
{
    release_all(&reader->parts);
    struct map kept = {0};
    MAP_EACH(entry, &reader->blobs)
        if (json_is_shared(entry->value))
            map_put_bytes(&kept, map_key(entry), entry->size, json_incref(entry->value));
    release_all(&reader->blobs);
    reader->blobs = kept;
    reader->kept_bytes = 0;
}

static json_t **value_slot(struct journal_reader *reader, size_t field)
{
    return (json_t **)(void *)((char *)&reader->fact + fact_fields[field].offset);
}

static void forget_fact(struct journal_reader *reader)
{
    for (size_t i = 0; i < JOURNAL_VALUE_FIELDS; i++) {
        json_decref(*value_slot(reader, i));
        reader->spans[i] = NULL;
    }
    reader->fact = (struct fact){0};
}

static void take_field(struct journal_reader *reader, struct cursor *cursor, size_t field)
{
    void *slot = (char *)&reader->fact + fact_fields[field].offset;
    switch (fact_fields[field].type) {
    case FIELD_INTEGER:
        *(int64_t *)slot = take_integer(cursor);
        break;
    case FIELD_REAL:
        *(double *)slot = take_real(cursor);
        break;
    case FIELD_TEXT:
        *(const char **)slot =
            take_bytes(cursor, strnlen(cursor->at, (size_t)(cursor->end - cursor->at)) + 1);
        break;
    case FIELD_VALUE:
        reader->spans[field] = cursor->at;
        take_bytes(cursor, take_size(cursor));
        break;
    }
}

void journal_read_row(struct journal_reader *reader, const char *bytes, size_t size)
{
    forget_fact(reader);
    reader->damaged |= !size || *bytes != JOURNAL_FORMAT;
    reader->at = size ? bytes + 1 : NULL;
    reader->end = size ? bytes + size : NULL;
    if (reader->resumes)
        reader->resumes->rows++;
}

const struct fact *journal_read_fact(struct journal_reader *reader)
{
    if (reader->damaged || reader->at == reader->end)
        return NULL;
    int64_t before = reader->fact.at;
    forget_fact(reader);
    struct cursor cursor = {reader->at, reader->end, false};
    unsigned kind = take_byte(&cursor);
    unsigned field = 0;
    while ((field = take_byte(&cursor)) && field <= COUNT(fact_fields))
        take_field(reader, &cursor, field - 1);
    reader->at = cursor.at;
    reader->damaged = cursor.bad || field || !kind || kind >= FACT_KINDS ||
                      __builtin_add_overflow(reader->fact.at, before, &reader->fact.at);
    if (reader->damaged)
        return NULL;
    reader->fact.kind = kind;
    if (reader->resumes)
        reader->resumes->seq += fact_event_type(&reader->fact) != NULL;
    return &reader->fact;
}

bool journal_read_values(struct journal_reader *reader)
{
    if (reader->kept_bytes > MAX(SWEEP_BYTES, reader->largest_blob))
        sweep(reader);
    for (size_t i = 0; i < JOURNAL_VALUE_FIELDS && !reader->damaged; i++) {
        if (!reader->spans[i])
            continue;
        struct cursor cursor = {STEAL(reader->spans[i]), reader->end, false};
        size_t size = take_size(&cursor);
        cursor.end = cursor.at + size;
        *value_slot(reader, i) = take_value(reader, &cursor, 0);
        reader->damaged = !*value_slot(reader, i);
    }
    return !reader->damaged;
}

void journal_reader_cleanup(struct journal_reader *reader)
{
    forget_fact(reader);
    release_all(&reader->blobs);
    release_all(&reader->parts);
}

const char *journal_plan_hash(const char *bytes, size_t size)
{
    struct journal_reader reader = {0};
    journal_read_row(&reader, bytes, size);
    const struct fact *fact = journal_read_fact(&reader);
    return fact && fact->kind == FACT_RUN_STARTED ? fact->key : NULL;
}
