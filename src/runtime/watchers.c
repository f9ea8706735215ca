// Those who wait to hear of a run's commits.
#include "runtime/cluster.h"

void runtime_watch(struct runtime *runtime, struct watcher *watcher)
{
    struct list *list = map_get_number(&runtime->watchers, watcher->run);
    if (!list) {
        list = NEW(struct list, 0);
        map_put_number(&runtime->watchers, watcher->run, list);
        if (runtime->cluster)
            cluster_review_watch(runtime->cluster, watcher->run);
    }
    list_append(list, &watcher->link);
}

void runtime_unwatch(struct runtime *runtime, struct watcher *watcher)
{
    struct list *list = map_get_number(&runtime->watchers, watcher->run);
    if (!list)
        return;
    list_remove(list, &watcher->link);
    if (list->count)
        return;
    free(map_put_number(&runtime->watchers, watcher->run, NULL));
    if (runtime->cluster)
        cluster_review_watch(runtime->cluster, watcher->run);
}

void watchers_tell(struct runtime *runtime, const struct run_news *news)
{
    const struct list *list = map_get_number(&runtime->watchers, news->run);
    if (list)
        LIST_EACH(watcher, list, struct watcher, link)
            watcher->changed(watcher, news);
}
