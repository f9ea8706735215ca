// Writes facts as bytes, moving large values into blobs.
#include "journal/coding.h"

#include <endian.h>
#include <sodium.h>

enum { USUAL_ROW = 500, LONGEST_VARINT = 10, DIGEST_SIZE = 15 };

// A tag, unless it is 0, and a zigzag varint.
static void put_integer(struct buffer *out, size_t tag, int64_t number)
{
    buffer_reserve(out, 1 + LONGEST_VARINT);
    char *at = out->data + out->size;
    if (tag)
        *at++ = (char)tag;
    uint64_t bits = (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0);
    for (; bits >= 0x80; bits >>= 7)
        *at++ = (char)(bits | 0x80);
    *at++ = (char)bits;
    *at = '\0';
    out->size = (size_t)(at - out->data);
}

static void put_real(struct buffer *out, size_t tag, double number)
{
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    bits = htole64(bits);
    buffer_add_char(out, (char)tag);
    buffer_add(out, &bits, sizeof bits);
}

int64_t journal_number_blob(struct journal *journal, const char *bytes, size_t size, int64_t number)
{
    unsigned char digest[crypto_generichash_BYTES_MIN];
    crypto_generichash(digest, sizeof digest, (const unsigned char *)bytes, size, NULL, 0);
    int64_t *known = map_get_bytes(&journal->blobs, digest, DIGEST_SIZE);
    if (known)
        return *known;
    map_put_bytes(&journal->blobs, digest, DIGEST_SIZE, memory_copy(&number, sizeof number));
    journal->blob_count = MAX(journal->blob_count, number);
    return number;
}

static int64_t recall(const struct journal *journal, const json_t *value)
{
    for (size_t i = 0; i < MIN(journal->recent_count, JOURNAL_RECENT); i++)
        if (journal->recent[i].value == value)
            return journal->recent[i].number;
    return 0;
}

static void remember(struct journal *journal, json_t *value, int64_t number)
{
    if (!journal->recent)
        journal->recent = memory_zeroed(JOURNAL_RECENT, sizeof *journal->recent);
    // What nobody else holds can't come again, and may be very large.
    for (struct journal_recent *old = journal->recent; old < journal->recent + JOURNAL_RECENT; old++)
        if (old->value && !json_is_shared(old->value))
            json_assign(&old->value, NULL);
    struct journal_recent *slot = &journal->recent[journal->recent_count++ % JOURNAL_RECENT];
    json_assign(&slot->value, value);
    slot->number = number;
}

// Moves out what is from `start` on. The larger part keeps the memory, so that a large value is held once.
static struct buffer split_off(struct buffer *whole, size_t start)
{
    struct buffer copy = {0};
    size_t size = whole->size - start;
    if (size <= start) {
        buffer_add(&copy, whole->data + start, size);
        return copy;
    }
    struct buffer tail = *whole;
    buffer_add(&copy, tail.data, start);
    memmove(tail.data, tail.data + start, size);
    buffer_truncate(&tail, size);
    *whole = copy;
    return tail;
}

// Puts a blob's number in place of the value that the row ends with.
static void move_to_blob(struct journal *journal, json_t *value, size_t start)
{
    struct buffer *out = &journal->row.facts;
    int64_t next = journal->blob_count + 1;
    int64_t number = journal_number_blob(journal, out->data + start, out->size - start, next);
    if (number == next) {
        journal->row.blob_bytes += out->size - start;
        VECTOR_PUSH(&journal->row.blobs, (struct journal_blob){number, split_off(out, start)});
    }
    remember(journal, value, number);
    buffer_truncate(out, start);
    put_integer(out, TAG_BLOB, number);
}

static void put_value(struct journal *journal, json_t *value);

static void put_sized(struct journal *journal, json_t *value)
{
    struct buffer *out = &journal->row.facts;
    size_t size = 0;
    const char *key = NULL;
    json_t *item = NULL;
    if (json_is_string(value)) {
        put_integer(out, TAG_TEXT, (int64_t)json_string_length(value));
        buffer_add(out, json_string_value(value), json_string_length(value));
    } else if (json_is_array(value)) {
        put_integer(out, TAG_LIST, (int64_t)json_array_size(value));
        json_array_foreach(value, size, item)
            put_value(journal, item);
    } else {
        put_integer(out, TAG_OBJECT, (int64_t)json_object_size(value));
        json_object_keylen_foreach(value, key, size, item) {
            put_integer(out, 0, (int64_t)size);
            buffer_add(out, key, size);
            put_value(journal, item);
        }
    }
}

static void put_value(struct journal *journal, json_t *value)
{
    struct buffer *out = &journal->row.facts;
    size_t start = out->size;
    int64_t known = 0;
    if (json_is_integer(value)) {
        put_integer(out, TAG_INTEGER, json_integer_value(value));
    } else if (json_is_real(value)) {
        put_real(out, TAG_REAL, json_real_value(value));
    } else if (json_is_null(value) || json_is_boolean(value)) {
        buffer_add_char(out, (char)(json_is_null(value) ? TAG_NULL : TAG_FALSE + json_is_true(value)));
    } else if ((known = recall(journal, value))) {
        put_integer(out, TAG_BLOB, known);
    } else {
        put_sized(journal, value);
        if (out->size - start > JOURNAL_LARGE_VALUE)
            move_to_blob(journal, value, start);
    }
}

static void put_field(struct journal *journal, size_t number, const void *slot)
{
    struct buffer *out = &journal->row.facts;
    switch (fact_fields[number - 1].type) {
    case FIELD_INTEGER:
        put_integer(out, number, *(const int64_t *)slot);
        break;
    case FIELD_REAL:
        put_real(out, number, *(const double *)slot);
        break;
    case FIELD_TEXT:
        buffer_add_char(out, (char)number);
        buffer_add(out, *(const char *const *)slot, strlen(*(const char *const *)slot) + 1);
        break;
    case FIELD_VALUE:
        buffer_add(out, (char[]){(char)number, 0, 0}, 3);
        size_t start = out->size;
        put_value(journal, *(json_t *const *)slot);
        uint16_t size = htole16((uint16_t)(out->size - start));
        memcpy(out->data + start - sizeof size, &size, sizeof size);
        break;
    }
}

static bool is_set(const struct fact_field *field, const void *slot)
{
    if (field->type == FIELD_TEXT || field->type == FIELD_VALUE)
        return *(const void *const *)slot;
    return memcmp(slot, &(int64_t){0}, sizeof(int64_t)) != 0;
}

void journal_write(struct journal *journal, const struct fact *fact)
{
    struct buffer *out = &journal->row.facts;
    if (!out->size) {
        buffer_reserve(out, USUAL_ROW);
        buffer_add_char(out, JOURNAL_FORMAT);
        journal->row.first_seq = journal->seq + 1;
        journal->row.part = journal->rows++;
        journal->at = 0;
    }
    int64_t elapsed = fact->at - journal->at;
    journal->at = fact->at;
    journal->seq += fact_event_type(fact) != NULL;
    buffer_add_char(out, (char)fact->kind);
#pragma GCC unroll 64
    for (size_t i = 0; i < COUNT(fact_fields); i++) {
        size_t offset = fact_fields[i].offset;
        const void *slot =
            offset == offsetof(struct fact, at) ? (char *)&elapsed : (const char *)fact + offset;
        if (is_set(&fact_fields[i], slot))
            put_field(journal, i + 1, slot);
    }
    buffer_add_char(out, 0);
}

bool journal_take(struct journal *journal, struct journal_row *row)
{
    *row = journal->row;
    journal->row = (struct journal_row){0};
    return row->facts.size;
}

void journal_row_cleanup(struct journal_row *row)
{
    buffer_cleanup(&row->facts);
    VECTOR_EACH(blob, &row->blobs)
        buffer_cleanup(&blob->bytes);
    VECTOR_FREE(&row->blobs);
}

void journal_cleanup(struct journal *journal)
{
    journal_row_cleanup(&journal->row);
    map_free_values(&journal->blobs);
    for (size_t i = 0; i < MIN(journal->recent_count, JOURNAL_RECENT); i++)
        json_decref(journal->recent[i].value);
    free(journal->recent);
    *journal = (struct journal){0};
}
