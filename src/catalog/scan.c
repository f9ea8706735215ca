// Reads the pattern folders and decides which file serves each name and version.
#include "catalog/scan.h"

#include "base/text.h"
#include "catalog/faults.h"
#include "catalog/versions.h"
#include "catalog/walk.h"
#include "os/file.h"

#include <errno.h>

struct scanning {
    struct scan *scan;
    const struct scan *previous;
};

static struct pattern_file *add_file(struct scan *scan, const char *path)
{
    struct pattern_file *file = NEW(struct pattern_file, .path = text_copy(path));
    VECTOR_PUSH(&scan->files, file);
    map_put(&scan->by_path, path, file);
    return file;
}

// Contents are compared, because two writes in one tick of the clock leave the same timestamps.
static bool is_unchanged(const struct pattern_file *before, const struct buffer *text)
{
    const char *bytes = before->parsed ? before->parsed->text : before->broken_text;
    size_t size = before->parsed ? before->parsed->size : before->broken_size;
    return bytes && size == text->size && memcmp(bytes, buffer_text(text), size) == 0;
}

static void on_file(void *context, const char *path)
{
    struct scanning *scanning = context;
    const struct pattern_file *before = map_get(&scanning->previous->by_path, path);
    struct pattern_file *file = add_file(scanning->scan, path);
    AUTO(buffer) struct buffer text = {0};
    AUTO(error) struct error err = {0};
    bool read = file_read(path, PATTERN_MAX_BYTES, &text, &err);
    if (read && before && is_unchanged(before, &text)) {
        file->parsed = before->parsed ? pattern_hold(before->parsed) : NULL;
        file->faults = json_incref(before->faults);
    } else if (!read || !(file->parsed = pattern_load(buffer_text(&text), text.size, &err))) {
        file->faults = json_array();
        faults_add(file->faults, path, &err);
    }
    if (file->faults)
        json_array_extend(scanning->scan->faults, file->faults);
    if (read && !file->parsed) {
        file->broken_size = text.size;
        file->broken_text = buffer_take(&text);
    }
}

static void on_folder(void *context, const char *path)
{
    watches_add_folder(&((struct scanning *)context)->scan->watches, path);
}

static void on_link(void *context, const char *path)
{
    AUTO(text) char *target = realpath(path, NULL);
    if (target)
        watches_add_path(&((struct scanning *)context)->scan->watches, target);
}

static bool is_within(const char *path, const char *folder)
{
    size_t size = strlen(folder);
    return size && text_starts_with(path, folder) &&
           (!path[size] || path[size] == '/' || folder[size - 1] == '/');
}

// What cannot be read is not gone, so its files keep their last good versions.
static void on_failure(void *context, const char *path, int cause)
{
    struct scanning *scanning = context;
    AUTO(error) struct error err = {0};
    error_set(&err, ERR_NOT_FOUND, "cannot look for patterns there: %s", strerror(cause));
    faults_add(cause == ENOENT ? scanning->scan->absent : scanning->scan->faults, path, &err);
    if (cause == ENOENT)
        return;
    VECTOR_EACH(file, &scanning->previous->files)
        if (is_within((*file)->path, path) && !map_get(&scanning->scan->by_path, (*file)->path))
            add_file(scanning->scan, (*file)->path);
}

// Makes the file serve a pattern, unless another file has that name and version: then it returns that one.
static struct pattern_file *claim(struct scan *scan, struct pattern_file *file, struct pattern *pattern)
{
    AUTO(text) char *key = version_key(pattern->name, pattern->version);
    struct pattern_file *rival = map_get(&scan->by_version, key);
    if (!rival) {
        file->served = pattern_hold(pattern);
        map_put(&scan->by_version, key, file);
    }
    return rival;
}

static bool served_its_version(const struct scan *previous, const struct pattern_file *file)
{
    AUTO(text) char *key = version_key(file->parsed->name, file->parsed->version);
    const struct pattern_file *holder = map_get(&previous->by_version, key);
    return holder && text_equal(holder->path, file->path);
}

static void claim_or_report(struct scan *scan, struct pattern_file *file)
{
    const struct pattern_file *rival = claim(scan, file, file->parsed);
    if (!rival)
        return;
    AUTO(error) struct error err = {0};
    error_add_problem(&err, "/version", 0, 0,
                      "%s %s is already defined by %s; change the name or the version", file->parsed->name,
                      file->parsed->version, rival->path);
    faults_add(scan->faults, file->path, &err);
}

static void keep_last_good(struct scan *scan, const struct scan *previous, struct pattern_file *file)
{
    const struct pattern_file *before = map_get(&previous->by_path, file->path);
    if (before && before->served)
        claim(scan, file, before->served);
}

// A version stays with the file that had it, so that a copy of a file never displaces the original.
static void assign_versions(struct scan *scan, const struct scan *previous)
{
    VECTOR_EACH(file, &scan->files) {
        if (!(*file)->parsed)
            keep_last_good(scan, previous, *file);
        else if (served_its_version(previous, *file))
            claim(scan, *file, (*file)->parsed);
    }
    VECTOR_EACH(file, &scan->files)
        if ((*file)->parsed && !(*file)->served)
            claim_or_report(scan, *file);
    VECTOR_EACH(file, &scan->files)
        if (!(*file)->served)
            keep_last_good(scan, previous, *file);
}

struct scan *scan_folders(const json_t *folders, const struct scan *previous, int inotify)
{
    struct scan *scan =
        NEW(struct scan, .faults = json_array(), .absent = json_array(), .watches.inotify = inotify);
    size_t count = json_array_size(folders);
    AUTO(memory) const char **paths = memory_zeroed(count, sizeof(char *));
    for (size_t i = 0; i < count; i++) {
        paths[i] = json_string_value(json_array_get(folders, i));
        watches_add_path(&scan->watches, paths[i]);
    }
    struct scanning scanning = {scan, previous};
    walk_patterns(paths, count,
                  &(struct walk_visitor){&scanning, on_file, on_folder, on_link, on_failure, NULL});
    assign_versions(scan, previous);
    return scan;
}

void scan_free(struct scan *scan)
{
    VECTOR_EACH(item, &scan->files) {
        struct pattern_file *file = *item;
        pattern_release(file->parsed);
        pattern_release(file->served);
        json_decref(file->faults);
        free(file->broken_text);
        free(file->path);
        free(file);
    }
    VECTOR_FREE(&scan->files);
    map_cleanup(&scan->by_path);
    map_cleanup(&scan->by_version);
    json_decref(scan->faults);
    json_decref(scan->absent);
    watches_cleanup(&scan->watches);
    free(scan);
}
