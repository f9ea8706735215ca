// A file that holds disk space back, so that the daemon can start and erase runs when the rest is gone.
#include "store/sqlite/reserve.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { USUAL_SIZE = 64 << 20, SHARE_OF_SMALL_DISK = 4, USUAL_STEPS = 16, LOG_INDEX_SIZE = 32 << 10 };

void reserve_init(struct reserve *reserve, const char *database)
{
    int64_t size = USUAL_SIZE;
    struct statvfs disk;
    if (statvfs(database, &disk) == 0 && disk.f_blocks)
        size = MIN(size, (int64_t)(disk.f_blocks * disk.f_frsize / SHARE_OF_SMALL_DISK));
    *reserve =
        (struct reserve){.path = text_format("%s-reserve", database), .step = MAX(size / USUAL_STEPS, 1)};
}

// In steps, so that it keeps what it can get. Returns an errno.
static int resize(struct reserve *reserve, int64_t steps)
{
    int file = open(reserve->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (file < 0)
        return errno;
    int cause = 0;
    if (reserve->steps > steps && ftruncate(file, steps * reserve->step) == 0)
        reserve->steps = steps;
    while (reserve->steps < steps &&
           !(cause = posix_fallocate(file, reserve->steps * reserve->step, reserve->step)))
        reserve->steps++;
    close(file);
    return cause;
}

// Erasing first moves the log into the database file, and then logs a cleared copy of each page of the run.
// Half of the usual size is kept for the second part, however much the first needs.
bool reserve_fill(struct reserve *reserve, int64_t backlog)
{
    int64_t steps = MAX(USUAL_STEPS, backlog / reserve->step + 1 + USUAL_STEPS / 2);
    int cause = steps == reserve->steps ? 0 : resize(reserve, steps);
    // Only a lack of room is a reason to refuse writes; a limit on file sizes or descriptors is not.
    return cause != ENOSPC && cause != EDQUOT;
}

void reserve_release(struct reserve *reserve)
{
    unlink(reserve->path);
    reserve->steps = 0;
}

void reserve_leave(struct reserve *reserve)
{
    // Closing the database has just given back at least the room of the log's index.
    if (!reserve_fill(reserve, 0) && !reserve->steps) {
        reserve->step = LOG_INDEX_SIZE;
        resize(reserve, USUAL_STEPS);
    }
}

void reserve_cleanup(struct reserve *reserve)
{
    free(STEAL(reserve->path));
}
