// Keeps the write-ahead log short, by checkpoints that do most of their copying on a thread of their own.
//
// SQLite starts the log over only when a write finds all of it copied, which steady writes never allow. So
// the other thread copies nearly all, and the writer copies the little that came in meanwhile.
#include "store/sqlite/wal.h"

#include "base/text.h"
#include "os/workers.h"
#include "store/sqlite/format.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    CHECKPOINT_PAGES = 2400,
    // Large values never write a page twice, so copying them later saves nothing and stalls commits longer.
    BULK_CHECKPOINT_PAGES = 600,
    LIMIT_PAGES = 6000, // here the writer waits for the copying, and for this process's readers
    COPY_ROUNDS = 2,
};

enum phase { PHASE_IDLE, PHASE_DUE, PHASE_COPYING, PHASE_COPIED };

struct wal {
    struct sql *writer;
    // The writer's thread alone
    int pages, checkpoint_at, limit;
    bool bulk;
    _Atomic enum phase phase;
    // Transactions, by count: the last begun, the last that added to the log, and the last that a
    // checkpoint may have seen
    _Atomic uint64_t begun, logged, seen;
    struct workers *thread;
    struct sql copier;
    pthread_mutex_t copying;
    pthread_rwlock_t reads;
};

static int on_commit(void *context, UNUSED sqlite3 *db, UNUSED const char *name, int pages)
{
    struct wal *wal = context;
    if (pages <= wal->pages) {
        wal->checkpoint_at = CHECKPOINT_PAGES;
        wal->limit = LIMIT_PAGES;
    }
    wal->pages = pages;
    wal->logged = wal->begun;
    int sooner = wal->bulk ? CHECKPOINT_PAGES - BULK_CHECKPOINT_PAGES : 0;
    wal->bulk = false;
    if (pages + sooner >= wal->checkpoint_at && wal->phase == PHASE_IDLE) {
        wal->checkpoint_at =
            pages + sooner + CHECKPOINT_PAGES / 2; // should a reader keep the log from starting over
        wal->phase = PHASE_DUE;
    }
    return SQLITE_OK;
}

// A checkpoint that fails loses nothing, and the writes that follow report its cause.
static bool checkpoint(struct wal *wal, struct sql *sql, int mode)
{
    int code = sqlite3_wal_checkpoint_v2(sql->db, "main", mode, NULL, NULL);
    wal->seen = wal->begun;
    return code == SQLITE_OK;
}

// Before SQLite 3.51.3, a checkpoint that begins just as a write starts the log over can mark new pages as
// copied, and so corrupt the database (its "WAL-reset bug"). The log can't start over while it holds a
// transaction that no checkpoint has seen, so only then may one begin beside the writer.
static bool may_copy(const struct wal *wal)
{
    return wal->logged > wal->seen;
}

static void copy_work(void *context, UNUSED size_t thread)
{
    struct wal *wal = context;
    sqlite3_file *file = NULL;
    sqlite3_file_control(wal->copier.db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    pthread_mutex_lock(&wal->copying);
    for (int i = 0; i < COPY_ROUNDS && may_copy(wal); i++) {
        checkpoint(wal, &wal->copier, SQLITE_CHECKPOINT_PASSIVE);
        // SQLite syncs only a checkpoint that reaches the end, which would leave all the waiting to the
        // writer.
        file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
    }
    pthread_mutex_unlock(&wal->copying);
    wal->phase = PHASE_COPIED;
}

static void copy_done(UNUSED void *context)
{
}

void wal_poll(struct wal *wal)
{
    if (wal->phase != PHASE_DUE)
        return;
    wal->phase = PHASE_COPYING;
    workers_run(wal->thread, copy_work, copy_done, wal);
}

// Other processes' readers are not waited for: a backup would hold up every run until it ends.
static bool checkpoint_fully(struct wal *wal, int mode)
{
    pthread_mutex_lock(&wal->copying);
    checkpoint(wal, wal->writer, SQLITE_CHECKPOINT_PASSIVE);
    pthread_rwlock_wrlock(&wal->reads);
    sqlite3_busy_timeout(wal->writer->db, 0);
    bool done = checkpoint(wal, wal->writer, mode);
    sqlite3_busy_timeout(wal->writer->db, SQL_BUSY_TIMEOUT_MS);
    pthread_rwlock_unlock(&wal->reads);
    pthread_mutex_unlock(&wal->copying);
    return done;
}

void wal_prepare(struct wal *wal)
{
    if (wal->pages >= wal->limit) {
        checkpoint_fully(wal, SQLITE_CHECKPOINT_RESTART);
        wal->limit = wal->pages + CHECKPOINT_PAGES;
    }
    if (wal->phase == PHASE_COPIED) {
        checkpoint(wal, wal->writer, SQLITE_CHECKPOINT_PASSIVE);
        wal->phase = PHASE_IDLE;
    }
    wal->begun++;
}

void wal_note_bulk(struct wal *wal)
{
    wal->bulk = true;
}

bool wal_empty(struct wal *wal)
{
    if (!checkpoint_fully(wal, SQLITE_CHECKPOINT_TRUNCATE))
        return false;
    // Cached pages still have the leftovers that were cleared on their way to the file.
    sqlite3_db_release_memory(wal->writer->db);
    return true;
}

void wal_read_begin(struct wal *wal)
{
    pthread_rwlock_rdlock(&wal->reads);
}

void wal_read_end(struct wal *wal)
{
    pthread_rwlock_unlock(&wal->reads);
}

struct wal *wal_start(struct ev_loop *loop, struct sql *writer, const char *vfs, struct error *err)
{
    AUTO(sql) struct sql copier = {0};
    sql_open(&copier, sqlite3_db_filename(writer->db, "main"), vfs);
    sql_script(&copier, "PRAGMA synchronous = FULL; SELECT 1 FROM settings");
    AUTO(text)
    char *size_limit =
        text_format("PRAGMA journal_size_limit = %d", (LIMIT_PAGES + CHECKPOINT_PAGES) * FORMAT_PAGE_SIZE);
    sql_script(writer, size_limit);
    if (!sql_check(&copier, "open the database", err))
        return NULL;

    struct wal *wal =
        NEW(struct wal, .writer = writer, .checkpoint_at = CHECKPOINT_PAGES, .limit = LIMIT_PAGES,
            .copier = copier, .thread = workers_start(loop, 1, "store-copy"),
            .copying = PTHREAD_MUTEX_INITIALIZER, .reads = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP);
    copier = (struct sql){0};
    sqlite3_wal_hook(writer->db, on_commit, wal);
    return wal;
}

void wal_stop(struct wal *wal)
{
    if (!wal)
        return;
    workers_stop(wal->thread);
    sqlite3_wal_hook(wal->writer->db, NULL, NULL);
    sql_cleanup(&wal->copier);
    free(wal);
}
