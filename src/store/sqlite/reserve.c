// A file that holds disk space back, so that runs can be erased when the rest is gone.
#include "store/sqlite/reserve.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

// Erasing first moves the log into the database file, and then logs a cleared copy of each page of the run.
enum { LARGEST_RESERVE = 64 << 20, SHARE_OF_DISK = 4, STEPS = 16 };

void reserve_init(struct reserve *reserve, const char *database)
{
    *reserve = (struct reserve){.path = text_format("%s-reserve", database), .size = LARGEST_RESERVE};
    struct statvfs disk;
    if (statvfs(database, &disk) == 0 && disk.f_blocks)
        reserve->size = MIN(reserve->size, (int64_t)(disk.f_blocks * disk.f_frsize / SHARE_OF_DISK));
}

bool reserve_fill(struct reserve *reserve, struct error *err)
{
    if (reserve->whole)
        return true;
    int file = open(reserve->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    int cause = file < 0 ? errno : 0;
    int64_t step = reserve->size / STEPS;
    for (int i = 0; i < STEPS && !cause; i++)
        cause = posix_fallocate(file, i * step, step);
    if (file >= 0)
        close(file);
    // Only a lack of room is a reason to refuse writes; a limit on file sizes or descriptors is not.
    reserve->whole = !cause || cause == EFBIG;
    return (cause != ENOSPC && cause != EDQUOT) ||
           error_set(err, ERR_UNAVAILABLE, "cannot write to the database: the disk is full");
}

void reserve_release(struct reserve *reserve)
{
    unlink(reserve->path);
    reserve->whole = false;
}

void reserve_cleanup(struct reserve *reserve)
{
    if (reserve->path)
        reserve_release(reserve);
    free(STEAL(reserve->path));
}
