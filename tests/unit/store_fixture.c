// A store in a scratch folder, and calls that wait for it.
#include "store_fixture.h"

#include "base/text.h"

#include <ftw.h>
#include <libpq-fe.h>
#include <stdio.h>

struct fixture fixture_new(void)
{
    const char *scratch = getenv("TMPDIR");
    char *folder = text_format("%s/convene-store-XXXXXX", scratch ? scratch : "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    return (struct fixture){
        .loop = ev_loop_new(EVFLAG_AUTO), .folder = folder, .database = text_format("%s/convene.db", folder)};
}

struct fixture fixture_start(void)
{
    struct fixture fixture = fixture_new();
    fixture_open(&fixture);
    return fixture;
}

int64_t fixture_sql(const char *url, const char *text)
{
    PGconn *connection = PQconnectdb(url);
    PGresult *rows = PQexec(connection, text);
    ck_assert_msg(PQresultStatus(rows) != PGRES_FATAL_ERROR, "%s", PQerrorMessage(connection));
    int64_t number = PQntuples(rows) ? strtoll(PQgetvalue(rows, 0, 0), NULL, 10) : 0;
    PQclear(rows);
    PQfinish(connection);
    return number;
}

void fixture_use_postgres(struct fixture *fixture)
{
    const char *server = getenv("CONVENE_POSTGRES");
    const char *name = strrchr(fixture->folder, '/') + 1;
    AUTO(text) char *first = text_format("%s/postgres", server);
    AUTO(text) char *create = text_format("CREATE DATABASE \"%s\"", name);
    fixture_sql(first, create);
    free(fixture->database);
    fixture->database = text_format("%s/%s", server, name);
}

static void refuse_lapse(UNUSED void *context)
{
    ck_abort_msg("the lease has lapsed");
}

static void ignore_renewal(UNUSED void *context, UNUSED int64_t wake_at)
{
}

static bool join(struct fixture *fixture, struct error *err)
{
    static const struct membership_handlers alone = {.lapsed = refuse_lapse, .renewed = ignore_renewal};
    struct membership_options options = fixture->member;
    options.name = options.name ? options.name : fixture->folder;
    options.lease_timeout = options.lease_timeout ? options.lease_timeout : MINUTE;
    options.handlers = options.handlers ? options.handlers : &alone;
    return !store_membership(fixture->store) ||
           membership_join(store_membership(fixture->store), &options, err);
}

void fixture_open(struct fixture *fixture)
{
    fixture_close(fixture);
    AUTO(error) struct error err = {0};
    fixture->store = store_open(fixture->loop, fixture->database, &err);
    ck_assert_msg(fixture->store && join(fixture, &err), "%s", err.message);
}

void fixture_close(struct fixture *fixture)
{
    store_close(fixture->store);
    fixture->store = NULL;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *place)
{
    remove(path);
    return 0;
}

void fixture_cleanup(struct fixture *fixture)
{
    fixture_close(fixture);
    ev_loop_destroy(fixture->loop);
    nftw(fixture->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(fixture->folder);
    free(fixture->database);
}

static void on_pause_over(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
}

void fixture_turn(struct fixture *fixture)
{
    ev_timer pause;
    ev_timer_init(&pause, on_pause_over, 0.005, 0);
    ev_timer_start(fixture->loop, &pause);
    ev_run(fixture->loop, EVRUN_ONCE);
    ev_timer_stop(fixture->loop, &pause);
}

struct wait {
    bool over;
    enum error_code code;
};

static void on_done(void *context, const struct error *err)
{
    *(struct wait *)context = (struct wait){true, err ? err->code : ERR_NONE};
}

bool fixture_try(struct fixture *fixture, struct store_batch *batch)
{
    struct wait wait = {0};
    store_commit(fixture->store, batch, on_done, &wait);
    ck_assert(!wait.over);
    FIXTURE_AWAIT(fixture, wait.over);
    ck_assert(wait.code == ERR_NONE || wait.code == ERR_UNAVAILABLE);
    return wait.code == ERR_NONE;
}

void fixture_commit(struct fixture *fixture, struct store_batch *batch)
{
    ck_assert(fixture_try(fixture, batch));
    VECTOR_EACH(change, &batch->changes)
        if (change->outcome != STORE_OK)
            ck_abort_msg("the outcome for run %lld is %d", (long long)change->run, change->outcome);
    store_batch_cleanup(batch);
}

enum store_outcome fixture_apply(struct fixture *fixture, struct store_change change)
{
    AUTO(store_batch) struct store_batch batch = {0};
    struct store_change *applied = VECTOR_PUSH(&batch.changes, change);
    ck_assert(fixture_try(fixture, &batch));
    return applied->outcome;
}

void fixture_read(struct fixture *fixture, reader_work *work, void *context)
{
    AUTO(error) struct error err = {0};
    bool done = store_read_now(fixture->store, work, context, &err);
    ck_assert_msg(done, "%s", err.message);
}

static void find_run(void *context, struct reader *reader)
{
    int64_t *run = context;
    *run = reader_run(reader, *run, NULL, NULL);
}

bool fixture_has_run(struct fixture *fixture, int64_t run)
{
    fixture_read(fixture, find_run, &run);
    return run;
}

struct census {
    enum record_kind kind;
    size_t count;
};

static bool count_record(void *context, UNUSED const struct stored_record *record)
{
    ((struct census *)context)->count++;
    return true;
}

static void count_records(void *context, struct reader *reader)
{
    reader_records(reader, ((struct census *)context)->kind, 0, count_record, context);
}

size_t fixture_count_records(struct fixture *fixture, enum record_kind kind)
{
    struct census census = {.kind = kind};
    fixture_read(fixture, count_records, &census);
    return census.count;
}

static void find_key(void *context, struct reader *reader)
{
    struct record_change *record = context;
    reader_record(reader, RECORD_IDEMPOTENCY, record->key, record_note, record);
}

int64_t fixture_key_run(struct fixture *fixture, const char *key)
{
    AUTO(record_change) struct record_change record = {.key = text_copy(key)};
    fixture_read(fixture, find_key, &record);
    return record.run;
}

struct buffer bytes_of(const char *text)
{
    return bytes_repeated(text, strlen(text));
}

struct buffer bytes_repeated(const char *text, size_t size)
{
    struct buffer bytes = {0};
    while (bytes.size < size)
        buffer_add_text(&bytes, text);
    return bytes;
}

struct store_change run_change(int64_t run, const char *pattern, enum run_status status, int64_t seq,
                               const char *text)
{
    return (struct store_change){.run = run,
                                 .pattern = text_copy(pattern),
                                 .status = status,
                                 .summary = bytes_of(text),
                                 .first_seq = seq,
                                 .facts = bytes_of(text)};
}

void add_record(struct store_change *change, enum record_action action, enum record_kind kind,
                const char *key, int64_t number, const char *value)
{
    VECTOR_PUSH(&change->records,
                (struct record_change){action, kind, text_copy(key), change->run, number, bytes_of(value)});
}
