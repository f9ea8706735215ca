// Passes each read to its back end.
#include "store/backend.h"

bool reader_run(struct reader *reader, int64_t number, run_visitor *visit, void *context)
{
    return reader->operations->run(reader, number, visit, context);
}

void reader_runs(struct reader *reader, const struct run_filter *filter, run_visitor *visit, void *context)
{
    reader->operations->runs(reader, filter, visit, context);
}

int64_t reader_last_run(struct reader *reader)
{
    return reader->operations->last_run(reader);
}

void reader_due(struct reader *reader, int64_t from, due_visitor *visit, void *context)
{
    reader->operations->due(reader, from, visit, context);
}

void reader_journal(struct reader *reader, int64_t run, int64_t from_seq, row_visitor *visit, void *context)
{
    reader->operations->journal(reader, run, from_seq, visit, context);
}

bool reader_blob(struct reader *reader, int64_t run, int64_t number, struct buffer *out)
{
    return reader->operations->blob(reader, run, number, out);
}

bool reader_record(struct reader *reader, enum record_kind kind, const char *key, record_visitor *visit,
                   void *context)
{
    return reader->operations->record(reader, kind, key, visit, context);
}

void reader_records(struct reader *reader, enum record_kind kind, int64_t run, record_visitor *visit,
                    void *context)
{
    reader->operations->records(reader, kind, run, visit, context);
}

void reader_escalations(struct reader *reader, const char *after, record_visitor *visit, void *context)
{
    reader->operations->escalations(reader, after, visit, context);
}

bool record_note(void *context, const struct stored_record *record)
{
    struct record_change *existing = context;
    existing->run = record->run;
    existing->number = record->number;
    buffer_add(&existing->value, record->value, record->size);
    return false;
}
