// Finds the pattern files under folders.
#include "catalog/walk.h"

#include "base/map.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

struct walk {
    const struct walk_visitor *visitor;
    struct map seen; // by device and inode
};

bool walk_is_test(const char *name)
{
    const char *dot = strrchr(name, '.');
    size_t size = strlen(".test");
    return dot && (size_t)(dot - name) >= size && strncasecmp(dot - size, ".test", size) == 0;
}

static bool is_pattern_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && !walk_is_test(name) &&
           (strcasecmp(dot, ".yaml") == 0 || strcasecmp(dot, ".yml") == 0 || strcasecmp(dot, ".json") == 0);
}

static bool is_new(struct walk *walk, const struct stat *status)
{
    uint64_t identity[] = {status->st_dev, status->st_ino};
    return !map_put_bytes(&walk->seen, identity, sizeof identity, walk);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int compare_entries(const struct dirent **left, const struct dirent **right)
{
    return strcmp((*left)->d_name, (*right)->d_name);
}

static void walk_folder(struct walk *walk, const char *path);

static void walk_entry(struct walk *walk, const char *folder, const char *name)
{
    const struct walk_visitor *visitor = walk->visitor;
    AUTO(text) char *path = text_format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
    struct stat status;
    if (lstat(path, &status) != 0) {
        if (errno != ENOENT)
            visitor->failure(visitor->context, path, errno);
        return;
    }
    bool is_link = S_ISLNK(status.st_mode);
    bool dangles = is_link && stat(path, &status) != 0;
    bool is_folder = !dangles && S_ISDIR(status.st_mode);
    bool is_pattern = (dangles || S_ISREG(status.st_mode)) && is_pattern_name(name);
    if (is_link && (is_folder || is_pattern))
        visitor->link(visitor->context, path);
    if (is_folder && is_new(walk, &status))
        walk_folder(walk, path);
    else if (is_pattern && (dangles || is_new(walk, &status)))
        visitor->file(visitor->context, path);
}

static void walk_folder(struct walk *walk, const char *path)
{
    walk->visitor->folder(walk->visitor->context, path);
    AUTO(memory) struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, compare_entries);
    if (count < 0)
        walk->visitor->failure(walk->visitor->context, path, errno);
    for (int i = 0; i < count; i++) {
        walk_entry(walk, path, entries[i]->d_name);
        free(entries[i]);
    }
}

void walk_patterns(const char *const *folders, size_t count, const struct walk_visitor *visitor)
{
    struct walk walk = {.visitor = visitor};
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        if (stat(folders[i], &status) != 0 || is_new(&walk, &status))
            walk_folder(&walk, folders[i]);
    }
    map_cleanup(&walk.seen);
}
