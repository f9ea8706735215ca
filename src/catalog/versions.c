// The patterns by name and version, and their plans.
#include "catalog/versions.h"

#include "base/text.h"
#include "semver/semver.h"

enum { LISTED_VERSIONS = 50, QUOTED_BYTES = 200 };

// The versions of one name, lowest first. It is never empty.
struct family {
    VECTOR(struct version) versions;
};

char *version_key(const char *name, const char *version)
{
    return text_format("%s@%.*s", name, (int)strcspn(version, "+"), version);
}

static struct pattern *pattern_at(const struct family *family, size_t index)
{
    return version_pattern(&family->versions.items[index]);
}

// Whether the version is there; `*index` is its place either way.
static bool locate(const struct family *family, const char *version, size_t *index)
{
    size_t low = 0;
    for (size_t high = family->versions.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (semver_compare(pattern_at(family, middle)->version, version) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return low < family->versions.count && semver_compare(pattern_at(family, low)->version, version) == 0;
}

static void forget_plans(struct versions *versions)
{
    MAP_EACH(entry, &versions->plans)
        plan_release(entry->value);
    map_cleanup(&versions->plans);
}

void versions_add(struct versions *versions, enum source source, struct pattern *pattern)
{
    forget_plans(versions);
    struct family *family = map_get(&versions->names, pattern->name);
    if (!family) {
        family = memory_zeroed(1, sizeof *family);
        map_put(&versions->names, pattern->name, family);
    }
    size_t index = 0;
    if (!locate(family, pattern->version, &index)) {
        VECTOR_PUSH(&family->versions, (struct version){0});
        struct version *place = &family->versions.items[index];
        memmove(place + 1, place, (family->versions.count - index - 1) * sizeof *place);
        *place = (struct version){0};
    }
    AUTO(pattern) UNUSED struct pattern *replaced = family->versions.items[index].from[source];
    family->versions.items[index].from[source] = pattern_hold(pattern);
}

void versions_remove(struct versions *versions, enum source source, const struct pattern *pattern)
{
    forget_plans(versions);
    struct family *family = map_get(&versions->names, pattern->name);
    size_t index = 0;
    locate(family, pattern->version, &index);
    struct version *place = &family->versions.items[index];
    AUTO(pattern) struct pattern *removed = STEAL(place->from[source]);
    if (!version_pattern(place))
        memmove(place, place + 1, (--family->versions.count - index) * sizeof *place);
    if (family->versions.count)
        return;
    map_put(&versions->names, removed->name, NULL);
    VECTOR_FREE(&family->versions);
    free(family);
}

const struct version *versions_get(const struct versions *versions, const char *name, const char *version)
{
    const struct family *family = map_get(&versions->names, name);
    size_t index = 0;
    return family && locate(family, version, &index) ? &family->versions.items[index] : NULL;
}

// Names and ranges come from URLs, so they may hold any bytes.
static void add_quoted(struct buffer *message, const char *before, const char *text)
{
    buffer_printf(message, "%s\"", before);
    text_excerpt(message, text, strlen(text), QUOTED_BYTES);
    buffer_add_char(message, '"');
}

bool versions_not_found(const struct versions *versions, const char *name, const char *wanted,
                        struct error *err)
{
    const struct family *family = map_get(&versions->names, name);
    AUTO(buffer) struct buffer message = {0};
    add_quoted(&message, family ? "pattern " : "there is no pattern ", name);
    if (family) {
        add_quoted(&message, " has no version ", wanted);
        size_t first = family->versions.count - MIN(family->versions.count, LISTED_VERSIONS);
        for (size_t i = first; i < family->versions.count; i++)
            buffer_printf(&message, "%s%s", i == first ? "; it has " : ", ", pattern_at(family, i)->version);
        if (first)
            buffer_printf(&message, " and %zu lower ones", first);
    }
    return error_set(err, ERR_NOT_FOUND, "%s", message.data);
}

static const struct version *highest_in(const struct family *family, const char *range)
{
    for (size_t i = family ? family->versions.count : 0; i--;)
        if (semver_satisfies(pattern_at(family, i)->version, range))
            return &family->versions.items[i];
    return NULL;
}

struct pattern *versions_find(const struct versions *versions, const char *name, const char *range,
                              struct error *err)
{
    range = range ? range : "latest";
    const struct version *version = highest_in(map_get(&versions->names, name), range);
    if (version)
        return version_pattern(version);
    if (semver_range_valid(range)) {
        versions_not_found(versions, name, range, err);
        return NULL;
    }
    AUTO(buffer) struct buffer quoted = {0};
    add_quoted(&quoted, "", range);
    error_set(err, ERR_BAD_REQUEST, "%s is not a version range, such as 2.1.0, 2.x or ^2.1.0", quoted.data);
    return NULL;
}

struct search {
    const struct versions *versions;
    const json_t *visible;
    bool met_hidden;
};

static struct pattern *find_used(void *context, const char *name, const char *range, struct error *err)
{
    struct search *search = context;
    search->met_hidden |= !pattern_is_visible(search->visible, name);
    return versions_find(search->versions, name, range, err);
}

struct plan *versions_plan(struct versions *versions, const char *name, const char *range,
                           const json_t *visible, struct error *err)
{
    struct pattern *top = versions_find(versions, name, range, err);
    if (!top)
        return NULL;
    struct plan *plan = map_get_number(&versions->plans, (intptr_t)top);
    struct search search = {versions, .visible = visible};
    if (!plan && (plan = plan_new(top, find_used, &search, err)))
        map_put_number(&versions->plans, (intptr_t)top, plan);
    if (!plan && search.met_hidden)
        error_set(err, ERR_INVALID_PATTERN,
                  "the sub-patterns of %s@%s can't be put together; a token that sees them all is told why",
                  top->name, top->version);
    return plan ? plan_hold(plan) : NULL;
}

static json_t *describe(const struct family *family)
{
    json_t *numbers = json_array();
    VECTOR_EACH(version, &family->versions)
        json_array_append_new(numbers, json_string(version_pattern(version)->version));
    const struct version *release = highest_in(family, "latest");
    const struct version *shown = release ? release : &family->versions.items[family->versions.count - 1];
    const struct pattern *pattern = version_pattern(shown);
    return json_pack("{s:s,s:s,s:o,s:s?,s:s}", "name", pattern->name, "version", pattern->version, "versions",
                     numbers, "description", pattern->description, "source", version_source(shown));
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(pattern_at(*(struct family *const *)left, 0)->name,
                  pattern_at(*(struct family *const *)right, 0)->name);
}

json_t *versions_list(const struct versions *versions)
{
    size_t count = 0;
    AUTO(memory) struct family **families = memory_zeroed(versions->names.count, sizeof(struct family *));
    MAP_EACH(entry, &versions->names)
        families[count++] = entry->value;
    qsort(families, count, sizeof(struct family *), compare_names);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, describe(families[i]));
    return list;
}

void versions_cleanup(struct versions *versions)
{
    forget_plans(versions);
    MAP_EACH(entry, &versions->names) {
        struct family *family = entry->value;
        VECTOR_EACH(version, &family->versions)
            for (enum source source = 0; source < SOURCES; source++)
                pattern_release(version->from[source]);
        VECTOR_FREE(&family->versions);
    }
    map_free_values(&versions->names);
}
