// Facts as bytes. A run's journal is a series of rows, one for each commit, and of blobs: the large values,
// each stored once however often it occurs.
#pragma once

#include "base/map.h"
#include "journal/fact.h"

enum { JOURNAL_FORMAT = 1, JOURNAL_LARGE_VALUE = 4096, JOURNAL_RECENT = 16, JOURNAL_VALUE_FIELDS = 5 };

struct journal_blob {
    int64_t number; // from 1
    struct buffer bytes;
};

// What one commit adds.
struct journal_row {
    int64_t first_seq; // of the first event from here on
    int64_t part;      // the number of rows before it
    struct buffer facts;
    VECTOR(struct journal_blob) blobs;
    size_t blob_bytes;
};

void journal_row_cleanup(struct journal_row *row);

// The end of one run's journal. A zeroed one is empty.
struct journal {
    struct journal_row row; // not yet taken
    int64_t seq, rows, at;
    int64_t blob_count;
    struct map blobs; // digest → number
    // The latest large values, which are known by their address and need no digest.
    struct journal_recent {
        json_t *value;
        int64_t number;
    } * recent;
    size_t recent_count;
};

void journal_write(struct journal *journal, const struct fact *fact);
// Moves out what was written since the last time; false if there is nothing.
bool journal_take(struct journal *journal, struct journal_row *row);
void journal_cleanup(struct journal *journal);

// Appends a blob's bytes, and returns whether it exists.
typedef bool blob_source(void *context, int64_t number, struct buffer *out);

// Set the first fields and leave the others zeroed.
struct journal_reader {
    blob_source *source;
    void *context;
    struct journal *resumes; // NULL, or one to bring to where these rows end; every value must then be read

    const char *at, *end;
    const char *spans[JOURNAL_VALUE_FIELDS];
    struct fact fact;
    struct map blobs; // number → value
    struct map parts; // bytes → value, once there are very many values
    size_t values, largest_blob;
    size_t kept_bytes; // in both maps, since they were last swept
    bool damaged;      // or written by a later release
};

// Starts on a row, which must outlive the reading of its facts.
void journal_read_row(struct journal_reader *reader, const char *bytes, size_t size);
// The next fact, without its values; good until the next call. NULL at the row's end, and when damaged.
const struct fact *journal_read_fact(struct journal_reader *reader);
// Fills in that fact's values. False when damaged.
bool journal_read_values(struct journal_reader *reader);
void journal_reader_cleanup(struct journal_reader *reader);

// The hash of the plan that a journal's first row names, inside those bytes. NULL if it can't be read.
const char *journal_plan_hash(const char *bytes, size_t size);
