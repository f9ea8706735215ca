// One run's journal, kept in memory in place of a store.
#include "sim/tape.h"

#include "json/parse.h"

void tape_add(struct tape *tape, struct journal_row *row)
{
    VECTOR_EACH(blob, &row->blobs)
        map_put_number(&tape->blobs, blob->number, &blob->bytes);
    VECTOR_PUSH(&tape->rows, *row);
    *row = (struct journal_row){0};
}

static bool read_blob(void *context, int64_t number, struct buffer *out)
{
    const struct buffer *blob = map_get_number(&((struct tape *)context)->blobs, number);
    if (blob)
        buffer_add(out, blob->data, blob->size);
    return blob;
}

bool tape_replay(struct tape *tape, struct run *run)
{
    AUTO(journal_reader) struct journal_reader reader = {.source = read_blob, .context = tape};
    VECTOR_EACH(row, &tape->rows)
        if (!run_replay(run, &reader, row->facts.data, row->facts.size))
            return false;
    return true;
}

json_t *tape_events(struct tape *tape, const char *run_id)
{
    AUTO(journal_reader) struct journal_reader reader = {.source = read_blob, .context = tape};
    json_t *events = json_array();
    VECTOR_EACH(row, &tape->rows) {
        journal_read_row(&reader, row->facts.data, row->facts.size);
        int64_t seq = row->first_seq;
        for (const struct fact *fact = NULL; (fact = journal_read_fact(&reader));) {
            if (!fact_event_type(fact) || !journal_read_values(&reader))
                continue;
            AUTO(buffer) struct buffer text = {0};
            fact_print_event(&text, fact, run_id, seq++);
            json_array_append_new(events, json_parse(text.data, text.size, SIZE_MAX, NULL));
        }
    }
    return events;
}

void tape_cleanup(struct tape *tape)
{
    VECTOR_EACH(row, &tape->rows)
        journal_row_cleanup(row);
    VECTOR_FREE(&tape->rows);
    map_cleanup(&tape->blobs);
}
