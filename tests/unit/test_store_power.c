// Power cuts and failed syncs, through a VFS that knows which writes have been synced.
//
// It passes everything on to the real files and keeps a model of each: its synced bytes, and the writes
// since. At a cut it saves what a disk might then hold, which is opened as after a reboot.
#include "store_fixture.h"

#include "base/text.h"

#include <errno.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SECTOR = 512, RUNS_PER_BATCH = 5, BLOB_SIZE = 20000, BATCHES = 130 };

static const char *const suffixes[] = {"", "-wal", "-journal"};

struct unsynced {
    size_t offset;
    struct buffer bytes; // empty: the file was truncated at the offset
};

struct model {
    struct buffer synced;
    VECTOR(struct unsynced) since;
};

struct cut {
    struct fixture fixture;
    int64_t acknowledged; // batches
};

struct disk {
    sqlite3_vfs vfs, *real;
    pthread_mutex_t lock;
    struct model models[COUNT(suffixes)];
    uint64_t seed;
    size_t syncs;
    bool lying; // after the first batch, it only says that it has synced
    atomic_bool failing;
    _Atomic int64_t acknowledged;
    VECTOR(struct cut) cuts;
};

struct watched_file {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real;
    struct disk *disk;
    struct model *model;
};

static void put_bytes(struct buffer *image, size_t offset, const char *bytes, size_t size)
{
    if (offset + size > image->size) {
        buffer_reserve(image, offset + size - image->size);
        memset(image->data + image->size, 0, offset + size - image->size);
        image->size = offset + size;
    }
    memcpy(image->data + offset, bytes, size);
}

// Each sector of each unsynced write reaches the image with the given chance.
static void replay(const struct model *model, struct buffer *image, uint64_t percent, uint64_t *seed)
{
    VECTOR_EACH(write, &model->since) {
        if (!write->bytes.size && unit_random(seed, 100) < percent)
            image->size = MIN(image->size, write->offset);
        for (size_t done = 0, size = 0; done < write->bytes.size; done += size) {
            size = MIN(SECTOR - (write->offset + done) % SECTOR, write->bytes.size - done);
            if (unit_random(seed, 100) < percent)
                put_bytes(image, write->offset + done, write->bytes.data + done, size);
        }
    }
}

static void forget_unsynced(struct model *model)
{
    VECTOR_EACH(write, &model->since)
        buffer_cleanup(&write->bytes);
    VECTOR_FREE(&model->since);
}

static void cut_power(struct disk *disk)
{
    static const uint64_t percents[] = {0, 50, 99};
    struct cut *cut = VECTOR_PUSH(&disk->cuts, (struct cut){fixture_new(), disk->acknowledged});
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        AUTO(buffer) struct buffer image = {0};
        buffer_add(&image, disk->models[i].synced.data, disk->models[i].synced.size);
        replay(&disk->models[i], &image,
               disk->lying ? 0 : percents[unit_random(&disk->seed, COUNT(percents))], &disk->seed);
        AUTO(text) char *path = text_format("%s%s", cut->fixture.database, suffixes[i]);
        FILE *file = fopen(path, "w");
        ck_assert(fwrite(image.data, 1, image.size, file) == image.size && fclose(file) == 0);
    }
}

// The store's own layer copies the methods, so the rest is found by its place behind the real file.
static struct watched_file *watched(sqlite3_file *file)
{
    return (void *)((char *)file + sqlite3_vfs_find("unix")->szOsFile);
}

static struct watched_file *note(sqlite3_file *file, sqlite3_int64 offset, const void *bytes, int size)
{
    struct watched_file *own = watched(file);
    pthread_mutex_lock(&own->disk->lock);
    buffer_add(&VECTOR_PUSH(&own->model->since, (struct unsynced){.offset = (size_t)offset})->bytes, bytes,
               (size_t)size);
    pthread_mutex_unlock(&own->disk->lock);
    return own;
}

static int on_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    return note(file, offset, bytes, size)->real->xWrite(file, bytes, size, offset);
}

static int on_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    return note(file, size, "", 0)->real->xTruncate(file, size);
}

// The power goes just before a sync, when most is at stake: before each one while the database is made,
// before each one of the database file, and before some of the log's.
static int on_sync(sqlite3_file *file, UNUSED int flags)
{
    struct disk *disk = watched(file)->disk;
    struct model *model = watched(file)->model;
    bool of_log = model == &disk->models[1];
    if (disk->failing) {
        errno = EIO;
        return SQLITE_IOERR_FSYNC;
    }
    pthread_mutex_lock(&disk->lock);
    if (disk->seed && (++disk->syncs < 12 || !of_log || !unit_random(&disk->seed, 12)))
        cut_power(disk);
    if (!disk->lying || !disk->acknowledged) {
        replay(model, &model->synced, 100, &(uint64_t){0});
        forget_unsynced(model);
    }
    pthread_mutex_unlock(&disk->lock);
    return SQLITE_OK;
}

static struct model *model_of(struct disk *disk, const char *name)
{
    size_t i = COUNT(suffixes) - 1;
    while (i && !text_equal(strrchr(name, '-'), suffixes[i]))
        i--;
    return &disk->models[i];
}

static int on_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *granted)
{
    struct disk *disk = CONTAINER_OF(vfs, struct disk, vfs);
    int code = disk->real->xOpen(disk->real, name, file, flags, granted);
    if (code != SQLITE_OK)
        return code;
    struct watched_file *own = watched(file);
    *own = (struct watched_file){*file->pMethods, file->pMethods, disk, model_of(disk, name)};
    own->methods.xWrite = on_write;
    own->methods.xTruncate = on_truncate;
    own->methods.xSync = on_sync;
    file->pMethods = &own->methods;
    return SQLITE_OK;
}

static int on_delete(UNUSED sqlite3_vfs *vfs, const char *name, int sync_folder)
{
    struct disk *disk = CONTAINER_OF(sqlite3_vfs_find("watched"), struct disk, vfs);
    pthread_mutex_lock(&disk->lock);
    forget_unsynced(model_of(disk, name));
    model_of(disk, name)->synced.size = 0;
    pthread_mutex_unlock(&disk->lock);
    return disk->real->xDelete(disk->real, name, sync_folder);
}

static void disk_attach(struct disk *disk)
{
    disk->real = sqlite3_vfs_find("unix");
    disk->vfs = *disk->real;
    disk->vfs.zName = "watched";
    disk->vfs.szOsFile += (int)sizeof(struct watched_file);
    disk->vfs.xOpen = on_open;
    disk->vfs.xDelete = on_delete;
    pthread_mutex_init(&disk->lock, NULL);
    sqlite3_vfs_register(&disk->vfs, true);
}

static void disk_detach(struct disk *disk)
{
    sqlite3_vfs_unregister(&disk->vfs);
    sqlite3_vfs_register(disk->real, true);
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        forget_unsynced(&disk->models[i]);
        buffer_cleanup(&disk->models[i].synced);
    }
}

static struct buffer blob_of(int64_t run)
{
    AUTO(text) char *text = text_format("the input of run %lld;", (long long)run);
    return bytes_repeated(text, BLOB_SIZE);
}

// Batch N, from 1, starts some runs, finishes those of the batch before, and counts itself.
static void commit_batch(struct fixture *fixture, int64_t number)
{
    struct store_batch batch = {0};
    for (int64_t run = number * RUNS_PER_BATCH; run < (number + 1) * RUNS_PER_BATCH; run++) {
        struct store_change *change =
            VECTOR_PUSH(&batch.changes, run_change(run, "p", RUN_RUNNING, 1, "begun"));
        VECTOR_PUSH(&change->blobs, (struct blob){1, blob_of(run)});
        if (number > 1)
            VECTOR_PUSH(&batch.changes, run_change(run - RUNS_PER_BATCH, NULL, RUN_COMPLETED, 2, "done"));
    }
    add_record(VECTOR_PUSH(&batch.changes, (struct store_change){0}), RECORD_ADD, RECORD_TALLY, "batches", 1,
               "");
    fixture_commit(fixture, &batch);
}

static bool keep_number(void *context, const struct stored_record *record)
{
    *(int64_t *)context = record->number;
    return true;
}

static bool keep_status(void *context, const struct stored_run *run)
{
    *(int *)context = (int)run->status;
    return true;
}

// Finds how many batches there are, and checks that each is whole. The first run may have been erased.
static void check_batches(void *context, struct reader *reader)
{
    int64_t *count = context;
    reader_record(reader, RECORD_TALLY, "batches", keep_number, count);
    int64_t end = (*count + 1) * RUNS_PER_BATCH;
    ck_assert_int_eq(reader_last_run(reader), *count ? end - 1 : 0);
    for (int64_t run = RUNS_PER_BATCH + 1; run < end; run++) {
        int status = -1;
        AUTO(buffer) struct buffer found = {0};
        AUTO(buffer) struct buffer expected = blob_of(run);
        reader_run(reader, run, keep_status, &status);
        reader_blob(reader, run, 1, &found);
        if (status != (run < end - RUNS_PER_BATCH ? RUN_COMPLETED : RUN_RUNNING) ||
            !text_equal(found.data, expected.data))
            ck_abort_msg("run %lld is damaged", (long long)run);
    }
}

static void assert_intact(const char *path)
{
    sqlite3 *db = NULL;
    sqlite3_stmt *rows = NULL;
    sqlite3_open(path, &db);
    sqlite3_prepare_v2(db, "PRAGMA integrity_check", -1, &rows, NULL);
    ck_assert_int_eq(sqlite3_step(rows), SQLITE_ROW);
    ck_assert_str_eq((const char *)sqlite3_column_text(rows, 0), "ok");
    sqlite3_finalize(rows);
    sqlite3_close(db);
}

// Returns how many of the cuts lost an acknowledged batch.
static size_t cut_while_writing(struct disk *disk, int64_t batches)
{
    disk_attach(disk);
    AUTO(fixture) struct fixture fixture = fixture_start();
    while (disk->acknowledged < batches) {
        commit_batch(&fixture, disk->acknowledged + 1);
        if (++disk->acknowledged == 20)
            fixture_apply(&fixture, (struct store_change){.run = RUNS_PER_BATCH, .erase = true});
    }
    fixture_close(&fixture);
    disk_detach(disk);

    size_t losses = 0;
    ck_assert_uint_gt(disk->cuts.count, 10);
    VECTOR_EACH(cut, &disk->cuts) {
        int64_t found = 0;
        fixture_open(&cut->fixture);
        fixture_read(&cut->fixture, check_batches, &found);
        losses += found < cut->acknowledged;
        fixture_close(&cut->fixture);
        assert_intact(cut->fixture.database);
        fixture_cleanup(&cut->fixture);
    }
    VECTOR_FREE(&disk->cuts);
    return losses;
}

START_TEST(every_acknowledged_batch_survives_a_power_cut)
{
    ck_assert_uint_eq(cut_while_writing(&(struct disk){.seed = 1}, BATCHES), 0);
}

START_TEST(the_model_notices_writes_that_are_not_synced)
{
    ck_assert_uint_gt(cut_while_writing(&(struct disk){.seed = 1, .lying = true}, 30), 0);
}

START_TEST(a_failed_sync_ends_the_process)
{
    AUTO(fixture) struct fixture fixture = fixture_new();
    pid_t child = fork();
    if (!child) {
        struct disk disk = {0};
        disk_attach(&disk);
        ev_loop_fork(fixture.loop);
        fixture_open(&fixture);
        commit_batch(&fixture, 1);
        disk.failing = true;
        struct store_batch batch = {0};
        VECTOR_PUSH(&batch.changes, run_change(100, "p", RUN_RUNNING, 1, "never acknowledged"));
        fixture_try(&fixture, &batch);
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    waitpid(child, &status, 0);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) == EXIT_FAILURE);
    fixture_open(&fixture);
    ck_assert(fixture_has_run(&fixture, RUNS_PER_BATCH));
}

UNIT_MAIN("store and power", every_acknowledged_batch_survives_a_power_cut,
          the_model_notices_writes_that_are_not_synced, a_failed_sync_ends_the_process)
