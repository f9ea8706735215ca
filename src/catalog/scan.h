// What the pattern folders held at one moment. Private to src/catalog.
#pragma once

#include "catalog/watches.h"
#include "pattern/pattern.h"

struct pattern_file {
    char *path;
    struct pattern *parsed; // what it holds now, or NULL if that is broken
    struct pattern *served; // what runs get from it: that, its last good version, or NULL
    json_t *faults;         // why it is broken, or NULL
    char *broken_text;      // kept to tell whether it changes
    size_t broken_size;
};

// Immutable once scan_folders() has returned it.
struct scan {
    VECTOR(struct pattern_file *) files;
    struct map by_path;
    struct map by_version; // version_key() → the file that serves it
    json_t *faults;
    json_t *absent; // faults of folders that do not exist
    struct watches watches;
};

// Reads and watches a list of paths, parsing only the files that differ from `previous`, which is a zeroed
// scan the first time. Any thread.
struct scan *scan_folders(const json_t *folders, const struct scan *previous, int inotify);
void scan_free(struct scan *scan);
