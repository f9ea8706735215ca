// Scans the pattern folders again when they change, and applies the difference.
#include "catalog/folders.h"

#include "catalog/faults.h"
#include "catalog/scan.h"
#include "os/log.h"

#include <errno.h>
#include <unistd.h>

// In seconds. A scan waits for a pause in the changes, since saving a file or a checkout takes several steps.
static const ev_tstamp pause_awaited = 0.1;
static const ev_tstamp longest_wait = 2;

struct folders {
    struct ev_loop *loop;
    struct workers *workers;
    struct versions *versions;
    json_t *paths;
    struct scan *current;
    ev_io events;
    ev_timer pause;
    ev_tstamp first_change;
    bool stale; // something changed during the scan under way

    // A worker has these while `scanned_paths` is not NULL.
    json_t *scanned_paths;
    struct scan *next;
};

static void warn_unwatched(int cause)
{
    log_message(LOG_WARNING,
                "cannot watch the pattern folders (inotify: %s); raise the fs.inotify limits, or send SIGHUP "
                "after each change",
                strerror(cause));
}

static void apply(struct folders *folders, struct scan *scan)
{
    struct scan *old = folders->current;
    MAP_EACH(entry, &old->by_version)
        if (!map_get(&scan->by_version, map_key(entry)))
            versions_remove(folders->versions, SOURCE_FILE, ((struct pattern_file *)entry->value)->served);
    MAP_EACH(entry, &scan->by_version) {
        const struct pattern_file *file = entry->value;
        const struct pattern_file *before = map_get(&old->by_version, map_key(entry));
        if (!before || before->served != file->served)
            versions_add(folders->versions, SOURCE_FILE, file->served);
    }
    faults_log(scan->absent, old->absent);
    faults_log(scan->faults, old->faults);
    if (scan->watches.failure && !old->watches.failure)
        warn_unwatched(scan->watches.failure);
    watches_retire(&old->watches, &scan->watches);
    scan_free(old);
    folders->current = scan;
}

static void await_pause(struct folders *folders)
{
    ev_tstamp now = ev_now(folders->loop);
    if (!ev_is_active(&folders->pause))
        folders->first_change = now;
    if (now - folders->first_change < longest_wait)
        ev_timer_again(folders->loop, &folders->pause);
}

static void run_scan(void *context, UNUSED size_t thread)
{
    struct folders *folders = context;
    folders->next = scan_folders(folders->scanned_paths, folders->current, folders->current->watches.inotify);
}

static void on_scanned(void *context)
{
    struct folders *folders = context;
    json_assign(&folders->scanned_paths, NULL);
    apply(folders, STEAL(folders->next));
    if (folders->stale)
        await_pause(folders);
}

static void start_scan(struct folders *folders)
{
    ev_timer_stop(folders->loop, &folders->pause);
    folders->stale = folders->scanned_paths != NULL;
    if (folders->stale)
        return;
    folders->scanned_paths = json_incref(folders->paths);
    workers_run(folders->workers, run_scan, on_scanned, folders);
}

static void on_pause(UNUSED struct ev_loop *loop, ev_timer *pause, UNUSED int events)
{
    start_scan(CONTAINER_OF(pause, struct folders, pause));
}

static void on_events(UNUSED struct ev_loop *loop, ev_io *io, UNUSED int events)
{
    struct folders *folders = CONTAINER_OF(io, struct folders, events);
    _Alignas(struct inotify_event) char bytes[8192];
    ssize_t size = read(io->fd, bytes, sizeof bytes);
    // A scan under way has watches that are not known here yet.
    bool changed = folders->scanned_paths != NULL;
    for (ssize_t at = 0; !changed && at < size;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        changed = watches_want(&folders->current->watches, event);
        at += (ssize_t)(sizeof *event + event->len);
    }
    if (changed)
        await_pause(folders);
}

struct folders *folders_open(struct ev_loop *loop, struct workers *workers, struct versions *versions,
                             const json_t *paths)
{
    struct folders *folders =
        NEW(struct folders, .loop = loop, .workers = workers, .versions = versions,
            .paths = json_deep_copy(paths), .current = memory_zeroed(1, sizeof(struct scan)));
    int inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    ev_timer_init(&folders->pause, on_pause, 0, pause_awaited);
    ev_io_init(&folders->events, on_events, inotify, EV_READ);
    if (inotify >= 0)
        ev_io_start(loop, &folders->events);
    else
        warn_unwatched(errno);
    apply(folders, scan_folders(paths, folders->current, inotify));
    return folders;
}

void folders_close(struct folders *folders)
{
    ev_timer_stop(folders->loop, &folders->pause);
    if (folders->events.fd >= 0) {
        ev_io_stop(folders->loop, &folders->events);
        close(folders->events.fd);
    }
    scan_free(folders->current);
    json_decref(folders->paths);
    free(folders);
}

void folders_reload(struct folders *folders, const json_t *paths)
{
    AUTO(json) json_t *copy = json_deep_copy(paths);
    json_assign(&folders->paths, copy);
    start_scan(folders);
}

json_t *folders_faults(const struct folders *folders)
{
    return folders->current->faults;
}
