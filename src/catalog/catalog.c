// Joins the patterns from files and the published ones.
#include "catalog/catalog.h"

#include "catalog/folders.h"
#include "catalog/published.h"

struct catalog {
    struct versions versions;
    struct published published;
    struct folders *folders;
};

struct catalog *catalog_open(struct ev_loop *loop, struct store *store, struct workers *workers,
                             const json_t *folders, struct error *err)
{
    struct catalog *catalog = NEW(struct catalog, .published.store = store);
    catalog->published.versions = &catalog->versions;
    if (!published_load(&catalog->published, err)) {
        catalog_close(catalog);
        return NULL;
    }
    catalog->folders = folders_open(loop, workers, &catalog->versions, folders);
    return catalog;
}

void catalog_close(struct catalog *catalog)
{
    if (!catalog)
        return;
    if (catalog->folders)
        folders_close(catalog->folders);
    published_cleanup(&catalog->published);
    versions_cleanup(&catalog->versions);
    free(catalog);
}

void catalog_reload(struct catalog *catalog, const json_t *folders)
{
    folders_reload(catalog->folders, folders);
}

struct pattern *catalog_find(struct catalog *catalog, const char *name, const char *range, struct error *err)
{
    return versions_find(&catalog->versions, name, range, err);
}

struct plan *catalog_plan(struct catalog *catalog, const char *name, const char *range, const json_t *visible,
                          struct error *err)
{
    return versions_plan(&catalog->versions, name, range, visible, err);
}

const char *catalog_source(const struct catalog *catalog, const struct pattern *pattern)
{
    return version_source(versions_get(&catalog->versions, pattern->name, pattern->version));
}

json_t *catalog_list(struct catalog *catalog)
{
    return versions_list(&catalog->versions);
}

json_t *catalog_errors(const struct catalog *catalog)
{
    json_t *all = json_copy(folders_faults(catalog->folders));
    const char *key = NULL;
    json_t *faults = NULL;
    json_object_foreach(catalog->published.unloadable, key, faults)
        json_array_extend(all, faults);
    return all;
}

void catalog_publish(struct catalog *catalog, struct pattern *pattern, catalog_done *done, void *context)
{
    published_add(&catalog->published, pattern, done, context);
}

void catalog_delete(struct catalog *catalog, const char *name, const char *version, catalog_done *done,
                    void *context)
{
    published_delete(&catalog->published, name, version, done, context);
}
