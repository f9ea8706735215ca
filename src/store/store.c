// Gives a back end its threads: one that commits batches in groups and tidies up, and a few that read.
#include "store/backend.h"

#include "base/list.h"
#include "os/log.h"
#include "os/workers.h"

#include <errno.h>
#include <pthread.h>
#include <strings.h>
#include <unistd.h>

enum { READER_THREADS = 2, LOOP_READER = READER_THREADS };

struct store {
    struct ev_loop *loop;
    struct backend *backend;
    struct workers *writer, *reading;
    struct reader *readers[READER_THREADS + 1];
    size_t unfinished; // jobs whose callback has not run
    uint64_t era;      // counts the back end's own jobs
    bool closing, failing;

    pthread_mutex_t lock;
    struct list waiting; // commits that the writer has not taken, under `lock`

    int64_t retention;
    ev_timer tidy_timer;
    bool tidying, tidy_again;
};

struct commit {
    struct link link;
    struct store *store;
    struct store_batch *batch;
    store_done *done;
    void *context;
    bool erases;
    uint64_t era;
    struct error err;
};

struct tidying {
    struct store *store;
    int64_t retention, delay;
};

struct read {
    struct store *store;
    reader_work *work;
    store_done *done;
    void *context;
    struct error err;
};

static const struct backend_operations *choose_backend(const char *database)
{
    static const char *const schemes[] = {"postgresql://", "postgres://"};
    for (size_t i = 0; i < COUNT(schemes); i++)
        if (strncasecmp(database, schemes[i], strlen(schemes[i])) == 0)
            return &postgres_backend;
    return &sqlite_backend;
}

// Taken for a file's name, such a URL would be quoted in a message, password and all.
static bool check_scheme(const char *database, struct error *err)
{
    return !strstr(database, "://") || choose_backend(database) != &sqlite_backend ||
           error_set(
               err, ERR_BAD_REQUEST,
               "cannot open the database: it must be a SQLite file, or a URL that starts with postgresql://");
}

static void tidy_after(struct store *store, int64_t delay)
{
    ev_timer_stop(store->loop, &store->tidy_timer);
    if (store->tidying) {
        store->tidy_again = true;
    } else if (!store->closing && delay != NEVER) {
        ev_timer_set(&store->tidy_timer, (double)delay / SECOND, 0);
        ev_timer_start(store->loop, &store->tidy_timer);
    }
}

static void tidy_work(void *context, UNUSED size_t thread)
{
    struct tidying *job = context;
    job->delay = job->store->backend->operations->tidy(job->store->backend, job->retention);
}

static void tidy_done(void *context)
{
    AUTO(memory) struct tidying *job = context;
    struct store *store = job->store;
    store->backend->operations->written(store->backend);
    store->tidying = false;
    tidy_after(store, store->tidy_again ? 0 : job->delay);
}

static void on_tidy_timer(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct store *store = CONTAINER_OF(timer, struct store, tidy_timer);
    store->tidying = true;
    store->tidy_again = false;
    workers_run(store->writer, tidy_work, tidy_done,
                NEW(struct tidying, .store = store, .retention = store->retention));
}

void store_set_retention(struct store *store, int64_t retention)
{
    store->retention = retention;
    tidy_after(store, 0);
}

static void close_backend(struct store *store)
{
    for (size_t i = 0; i < COUNT(store->readers); i++)
        if (store->readers[i])
            store->readers[i]->operations->close(store->readers[i]);
    store->backend->operations->close(store->backend);
}

struct store *store_open(struct ev_loop *loop, const char *database, struct error *err)
{
    if (!check_scheme(database, err))
        return NULL;
    const struct backend_operations *operations = choose_backend(database);
    struct backend *backend = operations->open(loop, database, err);
    if (!backend)
        return NULL;
    AUTO(memory) struct store *store = NEW(struct store, .loop = loop, .backend = backend);
    backend->store = store;
    for (size_t i = 0; i < COUNT(store->readers); i++) {
        if (!(store->readers[i] = operations->open_reader(backend, err))) {
            close_backend(store);
            return NULL;
        }
    }
    pthread_mutex_init(&store->lock, NULL);
    store->writer = workers_start(loop, 1, "store-write");
    store->reading = workers_start(loop, READER_THREADS, "store-read");
    ev_init(&store->tidy_timer, on_tidy_timer);
    tidy_after(store, 0);
    return STEAL(store);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    store->closing = true;
    ev_timer_stop(store->loop, &store->tidy_timer);
    if (store->backend->operations->stop)
        store->backend->operations->stop(store->backend);
    // A commit's callback may read, and a read's may commit.
    do {
        workers_finish(store->reading);
        workers_finish(store->writer);
    } while (store->unfinished);
    workers_stop(store->writer);
    workers_stop(store->reading);
    close_backend(store);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

const unsigned char *store_key(const struct store *store)
{
    return store->backend->key;
}

struct membership *store_membership(const struct store *store)
{
    return store->backend->member;
}

void backend_run(struct backend *backend, void (*work)(void *context, size_t thread),
                 void (*done)(void *context), void *context)
{
    backend->store->era++;
    workers_run(backend->store->writer, work, done, context);
}

// Takes the commits that wait, as far as they are alike in erasing or not and no other job lies between them.
static struct list take_group(struct store *store)
{
    struct list group = {0};
    pthread_mutex_lock(&store->lock);
    LIST_EACH(commit, &store->waiting, struct commit, link) {
        const struct commit *first = LIST_HEAD_ITEM(&group, struct commit, link);
        if (first && (commit->erases != first->erases || commit->era != first->era))
            break;
        list_remove(&store->waiting, &commit->link);
        list_append(&group, &commit->link);
    }
    pthread_mutex_unlock(&store->lock);
    return group;
}

// Every commit has a job, in order, but the first job of a group does the work of them all.
static void commit_work(void *context, UNUSED size_t thread)
{
    struct commit *first = context;
    if (!first->batch)
        return;
    struct backend *backend = first->store->backend;
    struct list group = take_group(first->store);
    AUTO(memory) struct store_batch **batches = memory_zeroed(group.count, sizeof *batches);
    size_t count = 0;
    LIST_EACH(commit, &group, struct commit, link)
        batches[count++] = STEAL(commit->batch);
    AUTO(error) struct error err = {0};
    if (backend->operations->commit(backend, batches, count, first->erases, &err))
        return;
    LIST_EACH(commit, &group, struct commit, link)
        error_set(&commit->err, ERR_UNAVAILABLE, "%s", err.message);
}

static void log_change_of_health(struct store *store, const struct error *err)
{
    if (err && !store->failing)
        log_message(LOG_ERR, "%s", err->message);
    else if (!err && store->failing)
        log_message(LOG_INFO, "the database can be written again");
    store->failing = err != NULL;
}

static void commit_done(void *context)
{
    AUTO(memory) struct commit *commit = context;
    struct store *store = commit->store;
    const struct error *err = commit->err.code ? &commit->err : NULL;
    store->backend->operations->written(store->backend);
    if (commit->erases)
        tidy_after(store, 0);
    else
        log_change_of_health(store, err);
    if (store->backend->member)
        membership_check(store->backend->member);
    store->unfinished--;
    commit->done(commit->context, err);
    error_cleanup(&commit->err);
}

static void refuse_work(void *context, UNUSED size_t thread)
{
    error_set(&((struct commit *)context)->err, ERR_UNAVAILABLE,
              "cannot write to the database: it does not answer");
}

void store_commit(struct store *store, struct store_batch *batch, store_done *done, void *context)
{
    struct commit *commit = NEW(struct commit, .store = store, .batch = batch, .done = done,
                                .context = context, .era = store->era);
    VECTOR_EACH(change, &batch->changes)
        commit->erases |= change->erase;
    store->unfinished++;
    if (store->backend->stalled) {
        workers_run(store->reading, refuse_work, commit_done, commit);
        return;
    }
    pthread_mutex_lock(&store->lock);
    list_append(&store->waiting, &commit->link);
    pthread_mutex_unlock(&store->lock);
    workers_run(store->writer, commit_work, commit_done, commit);
}

struct record_commit {
    struct store_batch batch;
    store_record_done *done;
    void *context;
};

static void record_done(void *context, const struct error *err)
{
    AUTO(memory) struct record_commit *commit = context;
    const struct store_change *change = commit->batch.changes.items;
    if (commit->done)
        commit->done(commit->context, err, change->outcome, &change->existing);
    store_batch_cleanup(&commit->batch);
}

void store_commit_record(struct store *store, struct record_change *record, store_record_done *done,
                         void *context)
{
    struct record_commit *commit = NEW(struct record_commit, .done = done, .context = context);
    struct store_change *change = VECTOR_PUSH(&commit->batch.changes, (struct store_change){0});
    VECTOR_PUSH(&change->records, *record);
    *record = (struct record_change){0};
    store_commit(store, &commit->batch, record_done, commit);
}

static bool read_snapshot(struct reader *reader, reader_work *work, void *context, struct error *err)
{
    reader->operations->begin(reader);
    work(context, reader);
    return reader->operations->end(reader, err);
}

static void read_work(void *context, size_t thread)
{
    struct read *read = context;
    read_snapshot(read->store->readers[thread], read->work, read->context, &read->err);
}

static void read_done(void *context)
{
    AUTO(memory) struct read *read = context;
    read->store->unfinished--;
    read->done(read->context, read->err.code ? &read->err : NULL);
    error_cleanup(&read->err);
}

void store_read(struct store *store, reader_work *work, store_done *done, void *context)
{
    store->unfinished++;
    workers_run(store->reading, read_work, read_done,
                NEW(struct read, .store = store, .work = work, .done = done, .context = context));
}

bool store_read_now(struct store *store, reader_work *work, void *context, struct error *err)
{
    return read_snapshot(store->readers[LOOP_READER], work, context, err);
}

bool store_backup(const char *database, const char *file, struct error *err)
{
    return check_scheme(database, err) && choose_backend(database)->backup(database, file, err);
}

bool store_migrate(const char *file, const char *url, int64_t *runs, struct error *err)
{
    if (strstr(file, "://") || choose_backend(url) != &postgres_backend)
        return error_set(err, ERR_BAD_REQUEST, "a migration goes from a SQLite file to a postgresql:// URL");
    if (access(file, F_OK) != 0) // opening would create it
        return error_set(err, ERR_NOT_FOUND, "cannot open the database %s: %s", file, strerror(errno));
    struct ev_loop *loop = memory_check(ev_loop_new(EVFLAG_AUTO));
    struct backend *from = sqlite_backend.open(loop, file, err);
    bool done = from && postgres_import(from, url, runs, err);
    if (from)
        sqlite_backend.close(from);
    ev_loop_destroy(loop);
    return done;
}
