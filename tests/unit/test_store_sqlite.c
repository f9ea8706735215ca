// The SQLite back end's files: what it accepts, what it leaves in them, and how large they get.
#include "store_fixture.h"

#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static struct stat status_of(const struct fixture *fixture, const char *suffix)
{
    AUTO(text) char *path = text_format("%s%s", fixture->database, suffix);
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return status;
}

static void run_sql(const char *path, const char *text)
{
    sqlite3 *db = NULL;
    sqlite3_open(path, &db);
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    ck_assert_int_eq(sqlite3_exec(db, text, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

// The database and its log, one after the other.
static struct buffer contents(const struct fixture *fixture)
{
    struct buffer bytes = {0};
    AUTO(text) char *log = text_format("%s-wal", fixture->database);
    ck_assert(file_read(fixture->database, 256 * MIB, &bytes, NULL));
    file_read(log, 256 * MIB, &bytes, NULL);
    return bytes;
}

static void assert_refused_untouched(struct fixture *fixture, const char *why)
{
    chmod(fixture->database, 0644);
    AUTO(buffer) struct buffer before = contents(fixture);
    AUTO(error) struct error err = {0};
    ck_assert_ptr_null(store_open(fixture->loop, fixture->database, &err));
    assert_contains(err.message, why);
    AUTO(buffer) struct buffer after = contents(fixture);
    ck_assert(before.size == after.size && memcmp(before.data, after.data, before.size) == 0);
    ck_assert_uint_eq(status_of(fixture, "").st_mode & 0777, 0644);
}

static bool try_add_runs(struct fixture *fixture, int64_t first, int count, size_t blob_size)
{
    AUTO(store_batch) struct store_batch batch = {0};
    for (int64_t run = first; run < first + count; run++) {
        struct store_change *change =
            VECTOR_PUSH(&batch.changes, run_change(run, "p", RUN_COMPLETED, 1, "s"));
        VECTOR_PUSH(&change->blobs, (struct blob){1, bytes_repeated("sixteen letters ", blob_size)});
    }
    return fixture_try(fixture, &batch);
}

static void erase(struct fixture *fixture, int64_t run)
{
    ck_assert_int_eq(fixture_apply(fixture, (struct store_change){.run = run, .erase = true}), STORE_OK);
}

START_TEST(a_foreign_file_is_refused_untouched)
{
    AUTO(fixture) struct fixture fixture = fixture_new();
    run_sql(fixture.database, "PRAGMA journal_mode = WAL; CREATE TABLE runs (x)");
    assert_refused_untouched(&fixture, "not a convene database");

    AUTO(fixture) struct fixture text = fixture_new();
    FILE *file = fopen(text.database, "w");
    fputs("listen: 127.0.0.1:7420\n", file);
    fclose(file);
    assert_refused_untouched(&text, "not a convene database");
}

START_TEST(a_newer_database_is_refused_untouched)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    fixture_close(&fixture);
    run_sql(fixture.database, "PRAGMA user_version = 999"); // only the log has it
    assert_refused_untouched(&fixture, "newer convene: its format is version 999");
    run_sql(fixture.database, "PRAGMA wal_checkpoint(TRUNCATE)");
    assert_refused_untouched(&fixture, "newer convene: its format is version 999");
}

START_TEST(what_cannot_be_opened_is_named)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    AUTO(text) char *nowhere = text_format("%s/absent/convene.db", fixture.folder);
    const char *cases[][2] = {{fixture.database, "in use by another"},
                              {nowhere, "absent/convene.db: No such file"},
                              {fixture.folder, "Is a directory"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(error) struct error err = {0};
        ck_assert_ptr_null(store_open(fixture.loop, cases[i][0], &err));
        assert_contains(err.message, cases[i][1]);
    }
}

START_TEST(the_files_are_private)
{
    umask(0);
    AUTO(fixture) struct fixture fixture = fixture_new();
    for (int round = 0; round < 2; round++) {
        fixture_open(&fixture);
        ck_assert(try_add_runs(&fixture, round + 1, 1, 0));
        const char *suffixes[] = {"", "-wal", "-shm", "-reserve"};
        for (size_t i = 0; i < COUNT(suffixes); i++)
            ck_assert_uint_eq(status_of(&fixture, suffixes[i]).st_mode & 0777, 0600);
        fixture_close(&fixture);
        chmod(fixture.database, 0666);
    }
}

enum { MARKED_RUNS = 1500 };

static void write_marked_runs(struct fixture *fixture, uint64_t *seed)
{
    struct store_batch batch = {0};
    for (int seq = 1; seq <= 4; seq++) {
        for (int run = 1; run <= MARKED_RUNS; run++) {
            AUTO(text) char *mark = text_format("<mark %d>", run);
            AUTO(buffer)
            struct buffer text = bytes_repeated(mark, 1 + unit_random(seed, run % 50 ? 700 : 9000));
            struct store_change *change =
                VECTOR_PUSH(&batch.changes, run_change(run, seq > 1 ? NULL : "p",
                                                       seq < 4 ? RUN_RUNNING : RUN_FAILED, seq, text.data));
            VECTOR_PUSH(&change->blobs, (struct blob){seq, bytes_of(mark)});
            AUTO(text) char *key = text_format("%d", run);
            add_record(change, seq == 3 ? RECORD_DELETE : RECORD_PUT, RECORD_ESCALATION, key, 0, text.data);
        }
        fixture_commit(fixture, &batch);
    }
}

static void assert_marks(const struct fixture *fixture, const bool *erased)
{
    AUTO(buffer) struct buffer bytes = contents(fixture);
    bool found[MARKED_RUNS + 1] = {0};
    const char *end = bytes.data + bytes.size;
    for (char *at = bytes.data; (at = memmem(at, (size_t)(end - at), "<mark ", 6));) {
        long run = strtol(at + 6, &at, 10);
        if (*at == '>' && run > 0 && run <= MARKED_RUNS)
            found[run] = true;
    }
    for (int run = 1; run <= MARKED_RUNS; run++)
        if (found[run] == erased[run])
            ck_abort_msg("run %d is %s", run, erased[run] ? "still in the files" : "lost");
}

// Rows that grow, shrink and move between pages are the ones that leave copies behind.
START_TEST(erased_runs_leave_no_trace)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    uint64_t seed = 7;
    write_marked_runs(&fixture, &seed);
    bool erased[MARKED_RUNS + 1] = {0};
    for (int round = 0; round < 6; round++) {
        struct store_batch batch = {0};
        for (int run = 1; run <= MARKED_RUNS; run++) {
            if (!erased[run] && (erased[run] = !unit_random(&seed, 4)))
                VECTOR_PUSH(&batch.changes, (struct store_change){.run = run, .erase = true});
        }
        fixture_commit(&fixture, &batch);
        assert_marks(&fixture, erased);
    }
}

START_TEST(erasing_and_retention_shrink_the_file)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    ck_assert(try_add_runs(&fixture, 1, 1, 4 * MIB) && try_add_runs(&fixture, 2, 2000, 2000));
    fixture_open(&fixture);
    off_t size = status_of(&fixture, "").st_size;
    erase(&fixture, 1);
    FIXTURE_AWAIT(&fixture, status_of(&fixture, "").st_size < size - 3 * MIB);
    store_set_retention(fixture.store, 1);
    FIXTURE_AWAIT(&fixture, status_of(&fixture, "").st_size + status_of(&fixture, "-wal").st_size < MIB / 8);
}

// Two chains of reads that overlap, so that some snapshot is always in use.
struct reading {
    struct store *store;
    bool stop;
};

static void read_slowly(UNUSED void *context, struct reader *reader)
{
    reader_last_run(reader);
    usleep(150000);
}

static void read_again(void *context, const struct error *err)
{
    struct reading *reading = context;
    ck_assert_ptr_null(err);
    if (!reading->stop)
        store_read(reading->store, read_slowly, read_again, reading);
}

START_TEST(the_log_stays_bounded_beside_long_reads)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    struct reading reading = {.store = fixture.store};
    for (int i = 0; i < 120; i++) {
        if (i == 0 || i == 5)
            read_again(&reading, NULL);
        ck_assert(try_add_runs(&fixture, 1 + 10 * i, 10, MIB / 16));
        ck_assert_int_lt(status_of(&fixture, "-wal").st_size, 26 * MIB);
    }
    reading.stop = true;
    fixture_close(&fixture);
}

START_TEST(another_reader_delays_only_the_removal_of_traces)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    ck_assert_int_eq(fixture_apply(&fixture, run_change(1, "p", RUN_FAILED, 1, "<mark>")), STORE_OK);
    sqlite3 *other = NULL;
    sqlite3_open(fixture.database, &other);
    ck_assert_int_eq(sqlite3_exec(other, "BEGIN; SELECT * FROM runs", NULL, NULL, NULL), SQLITE_OK);
    erase(&fixture, 1);
    ck_assert(!fixture_has_run(&fixture, 1) && try_add_runs(&fixture, 2, 1, 0));
    sqlite3_close(other);
    FIXTURE_AWAIT(&fixture, status_of(&fixture, "-wal").st_size == 0);
    AUTO(buffer) struct buffer bytes = contents(&fixture);
    ck_assert_ptr_null(memmem(bytes.data, bytes.size, "<mark>", 6));
}

START_TEST(commits_work_again_once_a_size_limit_is_lifted)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, before.rlim_max});
    int64_t run = 1;
    while (try_add_runs(&fixture, run, 2, 30000))
        run += 2;
    ck_assert(fixture_has_run(&fixture, run - 1) && !fixture_has_run(&fixture, run));
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert(try_add_runs(&fixture, run, 2, 30000));
    fixture_open(&fixture);
    ck_assert(fixture_has_run(&fixture, run + 1));
}

static bool write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    return file && (fputs(text, file), fclose(file) == 0);
}

static bool mount_small_disk(const char *folder)
{
    AUTO(text) char *user = text_format("0 %u 1", getuid());
    AUTO(text) char *group = text_format("0 %u 1", getgid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_text("/proc/self/setgroups", "deny") &&
           write_text("/proc/self/uid_map", user) && write_text("/proc/self/gid_map", group) &&
           mount("tmpfs", folder, "tmpfs", 0, "size=24m") == 0;
}

static void fill_disk(const char *path)
{
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    static const char page[4096];
    while (write(file, page, sizeof page) > 0)
        continue;
    close(file);
}

START_TEST(a_full_disk_can_be_read_erased_from_and_used_again)
{
    AUTO(fixture) struct fixture fixture = fixture_new();
    if (!mount_small_disk(fixture.folder)) {
        puts("skipped the full disk: this system allows no private mount");
        return;
    }
    AUTO(text) char *filler = text_format("%s/filler", fixture.folder);
    fixture_open(&fixture);
    ck_assert(try_add_runs(&fixture, 1, 12, MIB / 4));
    fill_disk(filler);
    ck_assert(!try_add_runs(&fixture, 20, 1, 4 * MIB)); // more than the log has room for, once it starts over
    ck_assert(fixture_has_run(&fixture, 12) && !fixture_has_run(&fixture, 20));
    for (int64_t run = 1; run <= 3; run++) {
        fill_disk(filler);
        erase(&fixture, run);
        ck_assert(!fixture_has_run(&fixture, run));
    }
    fill_disk(filler);
    fixture_open(&fixture);
    ck_assert(fixture_has_run(&fixture, 12) && !try_add_runs(&fixture, 20, 1, 4 * MIB));
    unlink(filler);
    ck_assert(try_add_runs(&fixture, 20, 1, MIB));

    // Now the database itself fills the disk, and erasing alone must make room.
    int64_t run = 21;
    while (try_add_runs(&fixture, run, 1, MIB / 4))
        run++;
    for (int64_t old = 21; old < 29; old++)
        erase(&fixture, old);
    FIXTURE_AWAIT(&fixture, try_add_runs(&fixture, run, 1, MIB / 4));
    fixture_close(&fixture);
    umount(fixture.folder);
}

static void read_last_run(void *context, struct reader *reader)
{
    *(int64_t *)context = reader_last_run(reader);
}

START_TEST(a_backup_under_load_is_whole_and_can_be_restored)
{
    AUTO(fixture) struct fixture fixture = fixture_new();
    AUTO(fixture) struct fixture restored = fixture_new();
    int go[2];
    ck_assert_int_eq(pipe(go), 0);
    pid_t child = fork();
    if (!child)
        _exit(read(go[0], &(char){0}, 1) != 1 || !store_backup(fixture.database, restored.database, NULL));
    fixture_open(&fixture);
    int status = 0;
    for (int64_t run = 1; !waitpid(child, &status, WNOHANG); run += 10) {
        ck_assert(try_add_runs(&fixture, run, 10, 5000));
        if (run == 501)
            ck_assert_int_eq(write(go[1], "", 1), 1);
    }
    ck_assert_int_eq(status, 0);
    ck_assert_uint_eq(status_of(&restored, "").st_mode & 0777, 0600);

    fixture_open(&restored);
    ck_assert_mem_eq(store_key(restored.store), store_key(fixture.store), STORE_KEY_SIZE);
    int64_t last = 0;
    fixture_read(&restored, read_last_run, &last);
    ck_assert(last >= 510 && last % 10 == 0);
    for (int64_t run = 1; run <= last; run++)
        ck_assert(fixture_has_run(&restored, run));
    store_set_retention(restored.store, 1);
    FIXTURE_AWAIT(&restored, status_of(&restored, "").st_size < MIB / 8);
}

START_TEST(a_backup_restored_beside_an_old_log_is_refused)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    AUTO(text) char *copy = text_format("%s/copy", fixture.folder);
    AUTO(text) char *log = text_format("%s-wal", fixture.database);
    ck_assert(try_add_runs(&fixture, 1, 1, 0));
    fixture_close(&fixture);
    ck_assert(store_backup(fixture.database, copy, NULL));
    run_sql(fixture.database, "DELETE FROM runs");
    ck_assert_int_eq(rename(copy, fixture.database), 0);
    assert_refused_untouched(&fixture, "move that log away");
    unlink(log);
    fixture_open(&fixture);
    ck_assert(fixture_has_run(&fixture, 1));
}

START_TEST(a_refused_backup_leaves_no_file)
{
    AUTO(fixture) struct fixture fixture = fixture_start();
    fixture_close(&fixture);
    AUTO(text) char *copy = text_format("%s/copy", fixture.folder);
    AUTO(text) char *foreign = text_format("%s/foreign", fixture.folder);
    AUTO(text) char *absent = text_format("%s/absent/file", fixture.folder);
    run_sql(foreign, "CREATE TABLE notes (x)");
    const char *cases[][3] = {{fixture.database, foreign, "exists already"},
                              {fixture.database, absent, "cannot write"},
                              {foreign, copy, "not a convene database"},
                              {absent, copy, "No such file"},
                              {"postgresql://db", copy, "pg_dump"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(error) struct error err = {0};
        ck_assert(!store_backup(cases[i][0], cases[i][1], &err));
        assert_contains(err.message, cases[i][2]);
    }
    ck_assert(store_backup(fixture.database, copy, NULL));
    AUTO(text) char *everything = text_format("%s/*", fixture.folder);
    glob_t files;
    ck_assert_int_eq(glob(everything, 0, NULL, &files), 0);
    ck_assert_uint_eq(files.gl_pathc, 4); // the database, its reserve, the foreign one and the copy
    globfree(&files);
}

UNIT_MAIN("store on SQLite", a_foreign_file_is_refused_untouched, a_newer_database_is_refused_untouched,
          what_cannot_be_opened_is_named, the_files_are_private, erased_runs_leave_no_trace,
          erasing_and_retention_shrink_the_file, the_log_stays_bounded_beside_long_reads,
          another_reader_delays_only_the_removal_of_traces, commits_work_again_once_a_size_limit_is_lifted,
          a_full_disk_can_be_read_erased_from_and_used_again,
          a_backup_under_load_is_whole_and_can_be_restored, a_backup_restored_beside_an_old_log_is_refused,
          a_refused_backup_leaves_no_file)
