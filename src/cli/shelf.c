// Pattern files with their sub-patterns, for the commands that need no daemon.
#include "cli/shelf.h"

#include "base/text.h"
#include "catalog/versions.h"
#include "catalog/walk.h"
#include "os/file.h"

struct stock {
    struct versions versions;
    char *trouble; // the first file or folder that could not be used, and why
};

static struct pattern *load_file(const char *path, struct error *err)
{
    AUTO(buffer) struct buffer text = {0};
    return file_read(path, PATTERN_MAX_BYTES, &text, err) ? pattern_load(buffer_text(&text), text.size, err)
                                                          : NULL;
}

static void on_file(void *context, const char *path)
{
    struct stock *stock = context;
    AUTO(error) struct error err = {0};
    AUTO(pattern) struct pattern *pattern = load_file(path, &err);
    if (pattern && !versions_get(&stock->versions, pattern->name, pattern->version))
        versions_add(&stock->versions, SOURCE_FILE, pattern);
    if (!pattern && !stock->trouble)
        stock->trouble = text_format("%s does not load as a pattern", path);
}

static void on_failure(void *context, const char *path, int cause)
{
    struct stock *stock = context;
    if (!stock->trouble)
        stock->trouble = text_format("%s: %s", path, strerror(cause));
}

static struct stock *stock_of(struct shelf *shelf, const char *folder)
{
    VECTOR(const char *) folders = {0};
    VECTOR_EACH(given, &shelf->arguments->options)
        if (text_equal(given->name, "patterns"))
            VECTOR_PUSH(&folders, given->value);
    if (!folders.count)
        VECTOR_PUSH(&folders, folder);
    struct stock *stock = map_get(&shelf->folders, folders.items[0]);
    if (!stock) {
        stock = NEW(struct stock, 0);
        map_put(&shelf->folders, folders.items[0], stock);
        walk_patterns(folders.items, folders.count,
                      &(struct walk_visitor){.context = stock, .file = on_file, .failure = on_failure});
    }
    VECTOR_FREE(&folders);
    return stock;
}

static struct pattern *find_used(void *context, const char *name, const char *range, struct error *err)
{
    const struct stock *stock = context;
    struct pattern *pattern = versions_find(&stock->versions, name, range, err);
    if (!pattern && stock->trouble)
        error_set(err, err->code, "%s (%s)", err->message, stock->trouble);
    return pattern;
}

struct plan *shelf_plan(struct shelf *shelf, const char *path, const char *folder, FILE *out)
{
    AUTO(error) struct error err = {0};
    AUTO(pattern) struct pattern *pattern = load_file(path, &err);
    if (!pattern) {
        cli_print_problems(out, path, &err);
        return NULL;
    }
    AUTO(text) char *own_folder = file_beside(path, ".");
    struct stock *stock = pattern->uses.count ? stock_of(shelf, folder ? folder : own_folder) : NULL;
    struct plan *plan = plan_new(pattern, find_used, stock, &err);
    if (!plan)
        (void)fprintf(out, "%s: %s\n", path, err.message);
    return plan;
}

void shelf_cleanup(struct shelf *shelf)
{
    MAP_EACH(entry, &shelf->folders) {
        struct stock *stock = entry->value;
        versions_cleanup(&stock->versions);
        free(stock->trouble);
    }
    map_free_values(&shelf->folders);
}
