// Releases what changes own.
#include "store/store.h"

void record_change_cleanup(struct record_change *record)
{
    free(record->key);
    buffer_cleanup(&record->value);
    *record = (struct record_change){0};
}

void store_change_cleanup(struct store_change *change)
{
    free(change->pattern);
    buffer_cleanup(&change->summary);
    buffer_cleanup(&change->facts);
    VECTOR_EACH(blob, &change->blobs)
        buffer_cleanup(&blob->bytes);
    VECTOR_FREE(&change->blobs);
    VECTOR_EACH(record, &change->records)
        record_change_cleanup(record);
    VECTOR_FREE(&change->records);
    record_change_cleanup(&change->existing);
    *change = (struct store_change){0};
}

void store_batch_cleanup(struct store_batch *batch)
{
    VECTOR_EACH(change, &batch->changes)
        store_change_cleanup(change);
    VECTOR_FREE(&batch->changes);
}
