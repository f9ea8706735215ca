// Finds the pattern files under folders. Any thread.
#pragma once

#include "base/memory.h"

// Each function is called with `context` and a path that is good until it returns. Any but `failure` may
// be NULL.
struct walk_visitor {
    void *context;
    // A file ending in .yaml, .yml or .json, in any letter case, that is not a pattern's test. It may be a
    // link that leads nowhere.
    void (*file)(void *context, const char *path);
    // Before a folder is read.
    void (*folder)(void *context, const char *path);
    // A symbolic link to such a file or to a folder.
    void (*link)(void *context, const char *path);
    // A folder or an entry that could not be read, with the errno.
    void (*failure)(void *context, const char *path, int cause);
    // A pattern's test: a file as above whose name has `.test` before its ending.
    void (*test)(void *context, const char *path);
};

enum file_role { ROLE_NONE, ROLE_PATTERN, ROLE_TEST };
// By the file's name alone.
enum file_role walk_file_role(const char *path);

// Visits in byte order of the names. It skips hidden files and folders, follows symbolic links, and visits
// what several paths lead to once.
void walk_patterns(const char *const *folders, size_t count, const struct walk_visitor *visitor);
