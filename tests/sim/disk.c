// Stands in for SQLite: a back end in memory that outlives the daemon, fills up, and crashes it on cue.
#include "world.h"

#include "store/backend.h"

static struct {
    VECTOR(struct disk_run) runs;
    VECTOR(struct record_change) records;
    int64_t full_until;
    bool spoils_read, read_failed;
} disk;

struct disk_run *disk_find(int64_t run)
{
    VECTOR_EACH(stored, &disk.runs)
        if (stored->number == run)
            return stored;
    return NULL;
}

static struct record_change *find_record(enum record_kind kind, const char *key)
{
    VECTOR_EACH(record, &disk.records)
        if (record->kind == kind && text_equal(record->key, key))
            return record;
    return NULL;
}

bool disk_has_record(enum record_kind kind, const char *key)
{
    return find_record(kind, key);
}

size_t disk_count_records(enum record_kind kind, int64_t run)
{
    size_t count = 0;
    VECTOR_EACH(record, &disk.records)
        count += record->kind == kind && record->run == run;
    return count;
}

void disk_fill(int64_t duration)
{
    world_trace("the disk is full");
    disk.full_until = world.elapsed + duration;
}

void disk_spoil_next_read(void)
{
    disk.spoils_read = true;
}

static struct buffer copy_of(const struct buffer *bytes)
{
    struct buffer copy = {0};
    buffer_add(&copy, bytes->data, bytes->size);
    return copy;
}

static struct record_change copy_record(const struct record_change *record)
{
    struct record_change copy = *record;
    copy.key = text_copy(record->key);
    copy.value = copy_of(&record->value);
    return copy;
}

static void remove_record(struct record_change *record)
{
    record_change_cleanup(record);
    *record = disk.records.items[--disk.records.count];
}

static void write_record(const struct record_change *change)
{
    struct record_change record = copy_record(change);
    struct record_change *old = find_record(change->kind, change->key);
    if (old && change->action == RECORD_ADD)
        record.number += old->number;
    if (old)
        remove_record(old);
    REQUIRE(record.number >= 0, "the tally %s is below zero", record.key);
    if (change->action == RECORD_DELETE || (change->action == RECORD_ADD && !record.number))
        record_change_cleanup(&record);
    else
        VECTOR_PUSH(&disk.records, record);
}

static void remove_run(struct disk_run *run)
{
    for (size_t i = disk.records.count; i--;)
        if (disk.records.items[i].run == run->number)
            remove_record(&disk.records.items[i]);
    VECTOR_EACH(row, &run->rows)
        buffer_cleanup(&row->facts);
    VECTOR_EACH(blob, &run->blobs)
        buffer_cleanup(&blob->bytes);
    VECTOR_FREE(&run->rows);
    VECTOR_FREE(&run->blobs);
    buffer_cleanup(&run->summary);
    *run = disk.runs.items[--disk.runs.count];
}

static enum store_outcome judge(struct store_change *change, const struct disk_run *run)
{
    record_change_cleanup(&change->existing);
    VECTOR_EACH(record, &change->records) {
        if (record->action == RECORD_INSERT && find_record(record->kind, record->key)) {
            change->existing = copy_record(find_record(record->kind, record->key));
            return STORE_DUPLICATE;
        }
    }
    if (change->pattern)
        return run ? STORE_DUPLICATE : STORE_OK;
    if (!run)
        return STORE_MISSING;
    return change->erase && !run_status_finished(run->status) ? STORE_UNFINISHED : STORE_OK;
}

static void apply(struct store_change *change)
{
    struct disk_run *run = disk_find(change->run);
    if ((change->outcome = judge(change, run)) != STORE_OK)
        return;
    book_commit(change);
    if (change->erase) {
        remove_run(run);
        return;
    }
    run = run ?: VECTOR_PUSH(&disk.runs, (struct disk_run){.number = change->run});
    if (change->summary.size) {
        buffer_cleanup(&run->summary);
        run->summary = copy_of(&change->summary);
        run->status = change->status;
        run->wake_at = run_status_finished(change->status) ? NEVER : change->wake_at;
    }
    if (change->facts.size)
        VECTOR_PUSH(&run->rows, (struct disk_row){change->first_seq, change->part, copy_of(&change->facts)});
    VECTOR_EACH(blob, &change->blobs)
        VECTOR_PUSH(&run->blobs, (struct blob){blob->number, copy_of(&blob->bytes)});
    VECTOR_EACH(record, &change->records)
        write_record(record);
}

static bool commit(UNUSED struct backend *backend, struct store_batch *const *batches, size_t count,
                   bool erasing, struct error *err)
{
    if (world.daemon != DAEMON_DOOMED && !erasing && world.elapsed < disk.full_until) {
        world_trace("a commit fails");
        world_note_trouble();
        world.totals.failed_commits++;
        return error_set(err, ERR_UNAVAILABLE, "the disk is full");
    }
    if (world.daemon != DAEMON_DOOMED && 2 * ++world.commits - 1 == world.schedule.point)
        daemon_crash();
    if (world.daemon == DAEMON_DOOMED)
        return error_set(err, ERR_UNAVAILABLE, "the daemon has crashed");
    world_trace("commit");
    world.totals.commits++;
    for (size_t i = 0; i < count; i++)
        VECTOR_EACH(change, &batches[i]->changes)
            apply(change);
    if (2 * world.commits == world.schedule.point)
        daemon_crash();
    return true;
}

static bool read_run(UNUSED struct reader *reader, int64_t number, run_visitor *visit, void *context)
{
    const struct disk_run *run = disk.read_failed ? NULL : disk_find(number);
    if (run && visit)
        visit(context, &(struct stored_run){number, "top", run->status, run->wake_at, run->summary.data,
                                            run->summary.size});
    return run;
}

static int by_wake_time(const void *a, const void *b)
{
    const struct disk_run *left = a;
    const struct disk_run *right = b;
    return (left->wake_at != right->wake_at ? left->wake_at < right->wake_at : left->number < right->number)
               ? -1
               : 1;
}

static void read_due(UNUSED struct reader *reader, int64_t from, due_visitor *visit, void *context)
{
    if (!disk.runs.count || disk.read_failed)
        return;
    qsort(disk.runs.items, disk.runs.count, sizeof *disk.runs.items, by_wake_time);
    VECTOR_EACH(run, &disk.runs)
        if (run->wake_at >= from && run->wake_at != NEVER && !visit(context, run->number, run->wake_at))
            break;
}

static void read_journal(UNUSED struct reader *reader, int64_t number, UNUSED int64_t from_seq,
                         row_visitor *visit, void *context)
{
    world.totals.loads++;
    VECTOR_EACH(row, &disk_find(number)->rows)
        if (!visit(context, row->first_seq, row->part, row->facts.data, row->facts.size))
            break;
}

static bool add_blob(const struct blob *blobs, size_t count, int64_t number, struct buffer *out)
{
    for (size_t i = 0; i < count; i++) {
        if (blobs[i].number == number) {
            buffer_add(out, blobs[i].bytes.data, blobs[i].bytes.size);
            return true;
        }
    }
    return false;
}

static bool read_blob(UNUSED struct reader *reader, int64_t run, int64_t number, struct buffer *out)
{
    const struct disk_run *stored = disk_find(run);
    return stored && add_blob(stored->blobs.items, stored->blobs.count, number, out);
}

bool disk_read_blob(void *context, int64_t number, struct buffer *out)
{
    const struct store_change *change = context;
    return add_blob(change->blobs.items, change->blobs.count, number, out) ||
           read_blob(NULL, change->run, number, out);
}

static bool visit_record(const struct record_change *record, record_visitor *visit, void *context)
{
    return visit(context, &(struct stored_record){record->key, record->run, record->number,
                                                  record->value.data, record->value.size});
}

static bool read_record(UNUSED struct reader *reader, enum record_kind kind, const char *key,
                        record_visitor *visit, void *context)
{
    const struct record_change *record = disk.read_failed ? NULL : find_record(kind, key);
    if (record && visit)
        visit_record(record, visit, context);
    return record;
}

// Only start-up lists records, and in no order that matters.
static void read_records(UNUSED struct reader *reader, enum record_kind kind, UNUSED int64_t run,
                         record_visitor *visit, void *context)
{
    VECTOR_EACH(record, &disk.records)
        if (record->kind == kind && !visit_record(record, visit, context))
            break;
}

static void begin_read(UNUSED struct reader *reader)
{
    disk.read_failed = disk.spoils_read && world.daemon != DAEMON_DOWN;
    disk.spoils_read &= !disk.read_failed;
}

static bool end_read(UNUSED struct reader *reader, struct error *err)
{
    if (!disk.read_failed)
        return true;
    world_trace("a read fails");
    world_note_trouble();
    return error_set(err, ERR_UNAVAILABLE, "the disk did not answer");
}

static void close_reader(struct reader *reader)
{
    free(reader);
}

static struct reader *open_reader(UNUSED struct backend *backend, UNUSED struct error *err)
{
    static const struct reader_operations operations = {begin_read,
                                                        end_read,
                                                        close_reader,
                                                        .run = read_run,
                                                        .due = read_due,
                                                        .journal = read_journal,
                                                        .blob = read_blob,
                                                        .record = read_record,
                                                        .records = read_records};
    return NEW(struct reader, &operations);
}

static struct backend *open_backend(UNUSED struct ev_loop *loop, UNUSED const char *database,
                                    UNUSED struct error *err)
{
    return NEW(struct backend, .operations = &sqlite_backend);
}

static void close_backend(struct backend *backend)
{
    free(backend);
}

static void written(UNUSED struct backend *backend)
{
}

static int64_t tidy(UNUSED struct backend *backend, UNUSED int64_t retention)
{
    return NEVER;
}

const struct backend_operations sqlite_backend = {.open = open_backend,
                                                  .open_reader = open_reader,
                                                  .close = close_backend,
                                                  .written = written,
                                                  .commit = commit,
                                                  .tidy = tidy};

void disk_clear(void)
{
    while (disk.runs.count)
        remove_run(disk.runs.items);
    while (disk.records.count)
        remove_record(disk.records.items);
    disk.full_until = 0;
    disk.spoils_read = false;
}
