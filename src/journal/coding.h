// The journal's format, as its writer and its reader share it.
//
// A row is JOURNAL_FORMAT and then facts. A fact is its kind, its fields and a 0. A field is its number in
// the table below, from 1, and its content: a zigzag varint, the 8 little-endian bytes of a double, text with
// its NUL, or a value after its 2-byte size. `at` is the change from the fact before it in the row.
#pragma once

#include "journal/journal.h"

enum field_type { FIELD_INTEGER, FIELD_REAL, FIELD_TEXT, FIELD_VALUE };

struct fact_field {
    enum field_type type;
    size_t offset;
};

#define FACT_FIELD(type, name)                                                                               \
    {                                                                                                        \
        type, offsetof(struct fact, name)                                                                    \
    }

// The values come first. New fields go at the end.
static const struct fact_field fact_fields[] = {
    FACT_FIELD(FIELD_VALUE, value),
    FACT_FIELD(FIELD_VALUE, error),
    FACT_FIELD(FIELD_VALUE, detail),
    FACT_FIELD(FIELD_VALUE, prompt),
    FACT_FIELD(FIELD_VALUE, extra),
    FACT_FIELD(FIELD_INTEGER, at),
    FACT_FIELD(FIELD_INTEGER, flags),
    FACT_FIELD(FIELD_INTEGER, status),
    FACT_FIELD(FIELD_INTEGER, deadline),
    FACT_FIELD(FIELD_INTEGER, frame),
    FACT_FIELD(FIELD_INTEGER, parent),
    FACT_FIELD(FIELD_INTEGER, position),
    FACT_FIELD(FIELD_INTEGER, holder),
    FACT_FIELD(FIELD_INTEGER, item),
    FACT_FIELD(FIELD_INTEGER, iteration),
    FACT_FIELD(FIELD_INTEGER, task),
    FACT_FIELD(FIELD_INTEGER, seat),
    FACT_FIELD(FIELD_INTEGER, attempt),
    FACT_FIELD(FIELD_INTEGER, duration),
    FACT_FIELD(FIELD_INTEGER, fingerprint),
    FACT_FIELD(FIELD_INTEGER, input_tokens),
    FACT_FIELD(FIELD_INTEGER, output_tokens),
    FACT_FIELD(FIELD_INTEGER, right),
    FACT_FIELD(FIELD_INTEGER, judged),
    FACT_FIELD(FIELD_REAL, confidence),
    FACT_FIELD(FIELD_REAL, weight),
    FACT_FIELD(FIELD_REAL, cost),
    FACT_FIELD(FIELD_TEXT, step),
    FACT_FIELD(FIELD_TEXT, name),
    FACT_FIELD(FIELD_TEXT, version),
    FACT_FIELD(FIELD_TEXT, key),
    FACT_FIELD(FIELD_TEXT, agent),
    FACT_FIELD(FIELD_TEXT, channel),
    FACT_FIELD(FIELD_TEXT, party),
};

// A value is one of these and its content. Text has its size and bytes; a list its count and items; an
// object its count and, for each member, the key's size and bytes and the value; a blob its number. A blob's
// bytes are one value.
enum value_tag {
    TAG_NULL = 1,
    TAG_FALSE,
    TAG_TRUE,
    TAG_INTEGER,
    TAG_REAL,
    TAG_TEXT,
    TAG_LIST,
    TAG_OBJECT,
    TAG_BLOB,
};

// Gives the blob with these bytes that number, unless it has one. Returns its number.
int64_t journal_number_blob(struct journal *journal, const char *bytes, size_t size, int64_t number);
