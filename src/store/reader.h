// Reads from the store. They run on threads of their own, each job on one snapshot of what is committed.
#pragma once

#include "store/store.h"

struct reader;

// `work` runs on a reader's thread and then `done` on the loop. If a read failed, `err` is ERR_UNAVAILABLE
// and that read and the later ones found nothing.
typedef void reader_work(void *context, struct reader *reader);
void store_read(struct store *store, reader_work *work, store_done *done, void *context);
// The same on the calling thread, for start-up.
bool store_read_now(struct store *store, reader_work *work, void *context, struct error *err);

// Each visitor returns whether to go on. What it is given is good until it returns. It may start reads of
// another function, but not of the same one. Bytes are not followed by a NUL. To ask only
// whether a run or record exists, pass no visitor.

struct stored_run {
    int64_t number;
    const char *pattern;
    enum run_status status;
    int64_t wake_at;
    const char *summary;
    size_t summary_size;
};
typedef bool run_visitor(void *context, const struct stored_run *run);

// Whether the run exists.
bool reader_run(struct reader *reader, int64_t number, run_visitor *visit, void *context);

struct run_filter {
    int64_t from, below;         // numbers
    const char *const *patterns; // any of these; NULL: all
    size_t pattern_count;
    int status; // negative: any
    size_t limit;
};
// Highest number first. Its cost depends on `limit`, not on how many runs are stored.
void reader_runs(struct reader *reader, const struct run_filter *filter, run_visitor *visit, void *context);
// The highest number stored, or 0.
int64_t reader_last_run(struct reader *reader);

// The runs whose wake_at is from `from` on and not NEVER, by wake_at and then number. A `from` of 0 looks
// at every unfinished run, so it is for start-up; from 1 on, only the runs visited cost anything.
typedef bool due_visitor(void *context, int64_t number, int64_t wake_at);
void reader_due(struct reader *reader, int64_t from, due_visitor *visit, void *context);

// A run's journal in order, starting with the last row whose first_seq is at most `from_seq`; 0: with the
// first.
typedef bool row_visitor(void *context, int64_t first_seq, int64_t part, const char *facts, size_t size);
void reader_journal(struct reader *reader, int64_t run, int64_t from_seq, row_visitor *visit, void *context);
// Appends a blob, and returns whether it exists.
bool reader_blob(struct reader *reader, int64_t run, int64_t number, struct buffer *out);

struct stored_record {
    const char *key;
    int64_t run, number;
    const char *value;
    size_t size;
};
typedef bool record_visitor(void *context, const struct stored_record *record);

// Copies the run, the number and the value into the `struct record_change` that is its context.
bool record_note(void *context, const struct stored_record *record);

// Whether the record exists. For a RECORD_IDEMPOTENCY, this must be the job's first read.
bool reader_record(struct reader *reader, enum record_kind kind, const char *key, record_visitor *visit,
                   void *context);
// The records of a kind in byte order of their keys: all of them or, where `run` is not 0, that run's.
// Those of RECORD_IDEMPOTENCY can't be listed.
void reader_records(struct reader *reader, enum record_kind kind, int64_t run, record_visitor *visit,
                    void *context);
// The records of RECORD_ESCALATION whose keys follow `after`, in order. Only those visited cost anything.
void reader_escalations(struct reader *reader, const char *after, record_visitor *visit, void *context);
