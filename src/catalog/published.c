// Publishes and deletes patterns. Requests about one version take turns, so each is judged against what is
// durable.
#include "catalog/published.h"

#include "base/list.h"
#include "base/text.h"
#include "catalog/faults.h"
#include "semver/semver.h"
#include "store/nodes.h"

struct request {
    struct link link;
    struct published *published;
    char *name, *version, *key;
    struct pattern *pattern; // NULL: delete
    catalog_done *done;
    void *context;
};

static bool load_record(void *context, const struct stored_record *record)
{
    struct published *published = context;
    AUTO(error) struct error err = {0};
    AUTO(text) char *text = text_copy_sized(record->value, record->size);
    AUTO(pattern) struct pattern *pattern = pattern_load(text, record->size, &err);
    if (pattern) {
        versions_add(published->versions, SOURCE_API, pattern);
        return true;
    }
    json_t *faults = json_array();
    faults_add(faults, record->key, &err);
    faults_log(faults, NULL);
    json_object_set_new(published->unloadable, record->key, faults);
    return true;
}

static void load_records(void *published, struct reader *reader)
{
    reader_records(reader, RECORD_PATTERN, 0, load_record, published);
}

static void forget(struct published *published, const char *key)
{
    const char *at = strchrnul(key, '@');
    AUTO(text) char *name = text_copy_sized(key, (size_t)(at - key));
    const struct version *known = *at ? versions_get(published->versions, name, at + 1) : NULL;
    json_object_del(published->unloadable, key);
    if (known && known->from[SOURCE_API])
        versions_remove(published->versions, SOURCE_API, known->from[SOURCE_API]);
}

static void on_notice(void *published, const struct stored_record *record)
{
    forget(published, record->key);
    if (record->value)
        load_record(published, record);
}

bool published_load(struct published *published, struct error *err)
{
    store_follow(published->store, RECORD_PATTERN, on_notice, published);
    published->unloadable = json_object();
    return store_read_now(published->store, load_records, published, err);
}

void published_cleanup(struct published *published)
{
    map_cleanup(&published->queues);
    json_decref(published->unloadable);
}

// Both return whether the store must change. If not, an unset error means that it is as wanted already.

static bool judge_publishing(const struct request *request, const struct version *known, struct error *err)
{
    if (json_object_get(request->published->unloadable, request->key))
        return error_set(
            err, ERR_CONFLICT,
            "%s is stored with a definition that no longer loads; delete it or use a new version",
            request->key);
    if (!known || json_same(version_pattern(known)->definition, request->pattern->definition))
        return !known;
    return error_set(err, ERR_CONFLICT, "%s %s with another definition; use a new version", request->key,
                     known->from[SOURCE_FILE] ? "comes from a file" : "is already published");
}

static bool judge_deleting(const struct request *request, const struct version *known, struct error *err)
{
    if (json_object_get(request->published->unloadable, request->key))
        return true;
    if (!known)
        return versions_not_found(request->published->versions, request->name, request->version, err);
    return !known->from[SOURCE_FILE] ||
           error_set(err, ERR_CONFLICT, "%s comes from a file; remove the file instead", request->key);
}

// The request leaves its queue only after `done`, which may add to that queue.
static void answer(struct list *queue, const struct error *err, bool changed)
{
    struct request *request = LIST_HEAD_ITEM(queue, struct request, link);
    request->done(request->context, err, changed);
    list_remove(queue, &request->link);
    pattern_release(request->pattern);
    free(request->name);
    free(request->version);
    free(request->key);
    free(request);
}

static void advance(struct published *published, struct list *queue, const char *key);

static void on_committed(void *context, const struct error *err, enum store_outcome outcome,
                         const struct record_change *existing)
{
    struct request *request = context;
    struct published *published = request->published;
    AUTO(text) char *key = text_copy(request->key);
    struct list *queue = map_get(&published->queues, key);
    if (!err && outcome == STORE_DUPLICATE) { // another node was first, so it is judged again
        load_record(published, &(struct stored_record){.key = key,
                                                       .value = buffer_text(&existing->value),
                                                       .size = existing->value.size});
        advance(published, queue, key);
        return;
    }
    if (!err && request->pattern)
        versions_add(published->versions, SOURCE_API, request->pattern);
    else if (!err)
        forget(published, key);
    answer(queue, err, !err);
    advance(published, queue, key);
}

static void commit(struct request *request)
{
    struct record_change record = {
        .action = request->pattern ? RECORD_INSERT : RECORD_DELETE,
        .kind = RECORD_PATTERN,
        .key = text_copy(request->key),
        .number = PATTERN_LANGUAGE,
    };
    if (request->pattern)
        buffer_add(&record.value, request->pattern->text, request->pattern->size);
    store_commit_record(request->published->store, &record, on_committed, request);
}

// Answers requests until one needs a commit or none is left.
static void advance(struct published *published, struct list *queue, const char *key)
{
    for (struct request *request = NULL; (request = LIST_HEAD_ITEM(queue, struct request, link));) {
        AUTO(error) struct error err = {0};
        const struct version *known = versions_get(published->versions, request->name, request->version);
        if (request->pattern ? judge_publishing(request, known, &err)
                             : judge_deleting(request, known, &err)) {
            commit(request);
            return;
        }
        answer(queue, err.code ? &err : NULL, false);
    }
    free(map_put(&published->queues, key, NULL));
}

static void enqueue(struct request *request, const char *name, const char *version)
{
    struct published *published = request->published;
    AUTO(text) char *key = version_key(name, version);
    request->name = text_copy(name);
    request->version = text_copy(version);
    request->key = text_copy(key);
    struct list *queue = map_get(&published->queues, key);
    if (!queue) {
        queue = memory_zeroed(1, sizeof *queue);
        map_put(&published->queues, key, queue);
    }
    list_append(queue, &request->link);
    if (queue->count == 1)
        advance(published, queue, key);
}

void published_add(struct published *published, struct pattern *pattern, catalog_done *done, void *context)
{
    enqueue(NEW(struct request, .published = published, .pattern = pattern_hold(pattern), .done = done,
                .context = context),
            pattern->name, pattern->version);
}

void published_delete(struct published *published, const char *name, const char *version, catalog_done *done,
                      void *context)
{
    AUTO(text) char *complete = semver_complete(version);
    if (complete) {
        enqueue(NEW(struct request, .published = published, .done = done, .context = context), name,
                complete);
        return;
    }
    AUTO(error) struct error err = {0};
    versions_not_found(published->versions, name, version, &err);
    done(context, &err, false);
}
