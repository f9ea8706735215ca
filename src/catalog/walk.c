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

enum file_role walk_file_role(const char *path)
{
    const char *dot = strrchr(path, '.');
    if (!dot ||
        (strcasecmp(dot, ".yaml") != 0 && strcasecmp(dot, ".yml") != 0 && strcasecmp(dot, ".json") != 0))
        return ROLE_NONE;
    size_t size = strlen(".test");
    return (size_t)(dot - path) >= size && strncasecmp(dot - size, ".test", size) == 0 ? ROLE_TEST
                                                                                       : ROLE_PATTERN;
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
    enum file_role role = dangles || S_ISREG(status.st_mode) ? walk_file_role(name) : ROLE_NONE;
    void (*visit)(void *, const char *) = role == ROLE_PATTERN ? visitor->file : visitor->test;
    if (visitor->link && is_link && (is_folder || role == ROLE_PATTERN))
        visitor->link(visitor->context, path);
    if (is_folder && is_new(walk, &status))
        walk_folder(walk, path);
    else if (role != ROLE_NONE && visit && (dangles || is_new(walk, &status)))
        visit(visitor->context, path);
}

static void walk_folder(struct walk *walk, const char *path)
{
    if (walk->visitor->folder)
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
