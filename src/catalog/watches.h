// A set of inotify watches, and which of their events matter. Private to src/catalog.
#pragma once

#include "base/map.h"

#include <sys/inotify.h>

// Starts zeroed but for `inotify`, which several sets share. It may be negative: then nothing is watched.
struct watches {
    int inotify;
    int failure;        // the errno of a watch that the system had no room for
    struct map numbers; // every watch descriptor
    struct map wanted;  // `DESCRIPTOR/NAME`, or `DESCRIPTOR/` for all of a folder
};

// Watches all that is directly in a folder.
void watches_add_folder(struct watches *watches, const char *path);
// Watches for a path to appear, change, or lead elsewhere through a symbolic link on its way.
void watches_add_path(struct watches *watches, const char *path);

bool watches_want(const struct watches *watches, const struct inotify_event *event);

// Ends the watches that `successor` does not have.
void watches_retire(const struct watches *watches, const struct watches *successor);
void watches_cleanup(struct watches *watches);
