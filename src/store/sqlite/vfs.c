// A layer between SQLite and its files, for syncs, joined writes and leftovers in pages.
#include "store/sqlite/vfs.h"

#include "base/text.h"
#include "os/log.h"
#include "store/sqlite/format.h"

#include <errno.h>
#include <unistd.h>

enum { JOINED_LIMIT = 124 * 1024 }; // SQLite's Unix layer takes less than 128 KiB at once

struct layer {
    sqlite3_vfs vfs;
    sqlite3_vfs *lower;
};

// It follows the lower VFS's file in memory, so the methods that are not replaced need no forwarding.
struct layer_file {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *lower;
    struct buffer joined;
    sqlite3_int64 joined_at;
};

static struct layer_file *layer_of(sqlite3_file *file)
{
    return CONTAINER_OF(file->pMethods, struct layer_file, methods);
}

static int flush(sqlite3_file *file)
{
    struct layer_file *own = layer_of(file);
    int size = (int)own->joined.size;
    own->joined.size = 0;
    return size ? own->lower->xWrite(file, own->joined.data, size, own->joined_at) : SQLITE_OK;
}

// After a failed sync the kernel may have dropped the pages and call a second sync a success. Only
// recovery from the log tells what is on the disk.
static int file_sync(sqlite3_file *file, int flags)
{
    int code = flush(file);
    if (code == SQLITE_OK && layer_of(file)->lower->xSync(file, flags) != SQLITE_OK) {
        log_message(LOG_ERR, "stopping, because the database could not be synced to disk: %s",
                    strerror(errno));
        _exit(EXIT_FAILURE);
    }
    return code;
}

// What is still held belongs to a transaction that was never committed.
static int file_close(sqlite3_file *file)
{
    struct layer_file *own = layer_of(file);
    buffer_cleanup(&own->joined);
    return own->lower->xClose(file);
}

static int log_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    struct layer_file *own = layer_of(file);
    if (offset != own->joined_at + (sqlite3_int64)own->joined.size ||
        own->joined.size + (size_t)size > JOINED_LIMIT) {
        int code = flush(file);
        if (code != SQLITE_OK)
            return code;
        own->joined_at = offset;
    }
    buffer_add(&own->joined, bytes, (size_t)size);
    return SQLITE_OK;
}

static int log_read(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    struct layer_file *own = layer_of(file);
    // Reads of committed pages come before what is held, and must not fail for want of room.
    int code = offset + size > own->joined_at ? flush(file) : SQLITE_OK;
    return code == SQLITE_OK ? own->lower->xRead(file, bytes, size, offset) : code;
}

static int log_size(sqlite3_file *file, sqlite3_int64 *size)
{
    int code = flush(file);
    return code == SQLITE_OK ? layer_of(file)->lower->xFileSize(file, size) : code;
}

// SQLite truncates the log only between transactions, when anything held is from one that failed. The sync
// keeps a power cut from bringing erased pages back.
static int log_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    struct layer_file *own = layer_of(file);
    own->joined.size = 0;
    int code = own->lower->xTruncate(file, size);
    return code == SQLITE_OK ? file_sync(file, SQLITE_SYNC_NORMAL) : code;
}

// secure_delete clears a row where it is. But when SQLite moves rows between pages, it can leave copies in
// the gap between a leaf's cell pointers and its cells ("B-tree Pages" in its file format), and these would
// outlive an erased run. No other page starts like a leaf: the rest start with a smaller code, the file's
// header or a page number, which FORMAT_MAX_PAGES keeps small enough.
static int database_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    enum { INDEX_LEAF = 0x0a, TABLE_LEAF = 0x0d, LEAF_HEADER_SIZE = 8 };
    const unsigned char *page = bytes;
    unsigned char cleared[FORMAT_PAGE_SIZE];
    if (size == FORMAT_PAGE_SIZE && (page[0] == INDEX_LEAF || page[0] == TABLE_LEAF)) {
        int gap = LEAF_HEADER_SIZE + 2 * (page[3] << 8 | page[4]);
        int cells = page[5] << 8 | page[6];
        if (gap < cells && cells <= size) {
            page = memcpy(cleared, page, sizeof cleared);
            memset(cleared + gap, 0, (size_t)(cells - gap));
        }
    }
    return layer_of(file)->lower->xWrite(file, page, size, offset);
}

static int layer_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *granted)
{
    sqlite3_vfs *lower = CONTAINER_OF(vfs, struct layer, vfs)->lower;
    int code = lower->xOpen(lower, name, file, flags, granted);
    if (code != SQLITE_OK)
        return code;
    struct layer_file *own = (void *)((char *)file + vfs->szOsFile - sizeof *own);
    *own = (struct layer_file){.methods = *file->pMethods, .lower = file->pMethods};
    file->pMethods = &own->methods;
    own->methods.xSync = file_sync;
    own->methods.xClose = file_close;
    if (flags & SQLITE_OPEN_MAIN_DB)
        own->methods.xWrite = database_write;
    if (flags & SQLITE_OPEN_WAL) {
        own->methods.xWrite = log_write;
        own->methods.xRead = log_read;
        own->methods.xFileSize = log_size;
        own->methods.xTruncate = log_truncate;
    }
    return SQLITE_OK;
}

sqlite3_vfs *vfs_new(void)
{
    sqlite3_vfs *lower = memory_check(sqlite3_vfs_find(NULL));
    struct layer *layer = NEW(struct layer, .vfs = *lower, .lower = lower);
    layer->vfs.zName = text_format("convene-%p", (void *)layer);
    layer->vfs.szOsFile = (lower->szOsFile + 7) / 8 * 8 + (int)sizeof(struct layer_file);
    layer->vfs.xOpen = layer_open;
    sqlite3_vfs_register(&layer->vfs, false);
    return &layer->vfs;
}

void vfs_free(sqlite3_vfs *vfs)
{
    sqlite3_vfs_unregister(vfs);
    free((void *)vfs->zName);
    free(CONTAINER_OF(vfs, struct layer, vfs));
}
