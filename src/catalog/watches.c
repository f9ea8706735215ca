// A set of inotify watches, and which of their events matter.
#include "catalog/watches.h"

#include "base/text.h"

#include <errno.h>
#include <sys/stat.h>

// Not IN_MODIFY: a file is of interest once it is closed, and a database beside it is written all the time.
enum {
    EVENTS = IN_CREATE | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE | IN_DELETE | IN_MOVE_SELF | IN_DELETE_SELF
};

static void add(struct watches *watches, const char *folder, const char *name)
{
    int number = inotify_add_watch(watches->inotify, folder, EVENTS | IN_ONLYDIR);
    if (number < 0) {
        if (errno == ENOSPC || errno == ENOMEM)
            watches->failure = errno;
        return;
    }
    AUTO(text) char *key = text_format("%d/%s", number, name);
    map_put_number(&watches->numbers, number, watches);
    map_put(&watches->wanted, key, watches);
}

void watches_add_folder(struct watches *watches, const char *path)
{
    add(watches, path, "");
}

void watches_add_path(struct watches *watches, const char *path)
{
    for (size_t start = strspn(path, "/"), next = 0; path[start]; start = next) {
        size_t end = start + strcspn(path + start, "/");
        next = end + strspn(path + end, "/");
        AUTO(text) char *so_far = text_copy_sized(path, end);
        struct stat status;
        bool missing = lstat(so_far, &status) != 0;
        if (!missing && !S_ISLNK(status.st_mode) && path[next])
            continue;
        AUTO(text) char *parent = text_copy_sized(path, start);
        add(watches, start ? parent : ".", so_far + start);
        // It may have appeared just before the watch began.
        if (missing && lstat(so_far, &status) != 0)
            return;
    }
}

bool watches_want(const struct watches *watches, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW)
        return true;
    if (!event->len)
        return map_get_number(&watches->numbers, event->wd);
    AUTO(text) char *key = text_format("%d/%s", event->wd, event->name);
    return map_get(&watches->wanted, key) || map_get_bytes(&watches->wanted, key, strcspn(key, "/") + 1);
}

void watches_retire(const struct watches *watches, const struct watches *successor)
{
    MAP_EACH(entry, &watches->wanted) {
        int number = (int)strtol(map_key(entry), NULL, 10);
        if (!map_get_number(&successor->numbers, number))
            inotify_rm_watch(watches->inotify, number);
    }
}

void watches_cleanup(struct watches *watches)
{
    map_cleanup(&watches->numbers);
    map_cleanup(&watches->wanted);
}
