// Preloaded into the daemon, it keeps in $POWER_DISK what a disk is sure to hold of each database file: the
// writes that have been synced. A test kills the daemon and starts it again on those copies.
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

// A sync takes a while, so that cuts fall inside it.
enum { SECTOR = 512, MOST_SECTORS = 1 << 22, SYNC_MICROSECONDS = 1000 };

static struct file {
    const char *name;
    size_t first, end; // the dirty sectors are among these
    char *dirty;
} files[] = {{.name = "convene.db"}, {.name = "convene.db-wal"}, {.name = "convene.db-journal"}};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct file *file_named(const char *path)
{
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; slash && i < sizeof files / sizeof *files; i++)
        if (strcmp(slash + 1, files[i].name) == 0)
            return &files[i];
    return NULL;
}

static struct file *file_of(int descriptor)
{
    char link[64];
    char path[PATH_MAX] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 ? file_named(path) : NULL;
}

static const char *on_disk(const struct file *file, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%s", getenv("POWER_DISK"), file->name);
    return path;
}

static void mark(struct file *file, size_t from, size_t to)
{
    size_t end = (to + SECTOR - 1) / SECTOR;
    if (!(file->dirty = file->dirty ?: calloc(MOST_SECTORS, 1)) || end > MOST_SECTORS)
        abort();
    memset(file->dirty + from / SECTOR, 1, end - from / SECTOR);
    file->first = file->end && file->first < from / SECTOR ? file->first : from / SECTOR;
    file->end = file->end > end ? file->end : end;
}

// The parameters have the names that glibc declares.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc uses reserved names
ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    struct file *file = file_of(fd);
    pthread_mutex_lock(&lock);
    if (file)
        mark(file, (size_t)offset, (size_t)offset + n);
    ssize_t written = REAL(pwrite64)(fd, buf, n, offset);
    pthread_mutex_unlock(&lock);
    return written;
}

static void copy_dirty_sectors(struct file *file, int from, int to)
{
    char bytes[128 * SECTOR];
    for (size_t first = file->first, count = 0; first < file->end; first += count ?: 1) {
        for (count = 0; count < sizeof bytes / SECTOR && file->dirty[first + count]; count++)
            file->dirty[first + count] = 0;
        off_t offset = (off_t)(first * SECTOR);
        ssize_t size = count ? pread(from, bytes, count * SECTOR, offset) : 0;
        if (size && REAL(pwrite64)(to, bytes, (size_t)size, offset) != size)
            abort();
    }
    file->end = 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc uses reserved names
int fsync(int fd)
{
    struct file *file = file_of(fd);
    if (!file)
        return 0;
    usleep(SYNC_MICROSECONDS);
    char path[PATH_MAX];
    struct stat status;
    pthread_mutex_lock(&lock);
    int copy = open(on_disk(file, path), O_WRONLY | O_CREAT, 0600);
    copy_dirty_sectors(file, fd, copy);
    if (fstat(fd, &status) != 0 || ftruncate(copy, status.st_size) != 0)
        abort();
    close(copy);
    pthread_mutex_unlock(&lock);
    return 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc uses reserved names
int fdatasync(int fildes)
{
    return fsync(fildes);
}

int unlink(const char *name)
{
    char path[PATH_MAX];
    if (file_named(name))
        REAL(unlink)(on_disk(file_named(name), path));
    return REAL(unlink)(name);
}
