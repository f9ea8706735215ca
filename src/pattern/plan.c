// Resolves a pattern's sub-patterns into a plan, and stores and restores plans.
#include "pattern/plan.h"

#include "base/text.h"
#include "json/parse.h"
#include "json/print.h"

#include <sodium.h>
#include <stdatomic.h>

// A pattern whose uses are being resolved, and the one that led to it.
struct visit {
    const struct pattern *pattern;
    const struct visit *from;
};

struct resolver {
    struct plan *plan;
    plan_finder *find;
    void *context;
    struct map finished; // pattern's address → itself
    struct error *err;
};

static void *map_get_address(const struct map *map, const void *address)
{
    return map_get_bytes(map, (const void *)&address, sizeof address);
}

static void map_put_address(struct map *map, const void *address, void *value)
{
    map_put_bytes(map, (const void *)&address, sizeof address, value);
}

static void print_path(struct buffer *out, const struct visit *visit, const struct visit *start)
{
    if (visit != start)
        print_path(out, visit->from, start);
    buffer_printf(out, "%s%s@%s", visit == start ? "" : " > ", visit->pattern->name, visit->pattern->version);
}

static bool check_no_cycle(const struct visit *visit, struct error *err)
{
    for (const struct visit *earlier = visit->from; earlier; earlier = earlier->from) {
        if (text_equal(earlier->pattern->name, visit->pattern->name) &&
            text_equal(earlier->pattern->version, visit->pattern->version)) {
            AUTO(buffer) struct buffer path = {0};
            print_path(&path, visit, earlier);
            return error_set(err, ERR_INVALID_PATTERN, "the sub-patterns form a cycle: %s", path.data);
        }
    }
    return true;
}

static struct pattern *find_use(struct resolver *resolver, const struct pattern *user, const char *use)
{
    struct pattern *found = map_get(&resolver->plan->uses, use);
    if (found)
        return found;
    size_t size = strcspn(use, "@");
    AUTO(text) char *name = text_copy_sized(use, size);
    AUTO(error) struct error cause = {0};
    found = resolver->find(resolver->context, name, use[size] ? use + size + 1 : "latest", &cause);
    if (found)
        map_put(&resolver->plan->uses, use, pattern_hold(found));
    else
        error_set(resolver->err, ERR_INVALID_PATTERN, "%s@%s uses the pattern %s: %s", user->name,
                  user->version, use, cause.message ? cause.message : "it was not found");
    return found;
}

static bool resolve(struct resolver *resolver, struct pattern *pattern, const struct visit *from)
{
    struct visit visit = {pattern, from};
    if (map_get_address(&resolver->finished, pattern))
        return true;
    if (!check_no_cycle(&visit, resolver->err))
        return false;
    resolver->plan->has_channels |= pattern->channels.count > 0;
    VECTOR_EACH(use, &pattern->uses) {
        struct pattern *used = find_use(resolver, pattern, *use);
        if (!used || !resolve(resolver, used, &visit))
            return false;
    }
    map_put_address(&resolver->finished, pattern, pattern);
    return true;
}

static void set_hash(struct plan *plan, const char *bytes, size_t size)
{
    unsigned char hash[PLAN_HASH_SIZE / 2];
    crypto_generichash(hash, sizeof hash, (const unsigned char *)bytes, size, NULL, 0);
    sodium_bin2hex(plan->hash, sizeof plan->hash, hash, sizeof hash);
}

struct plan *plan_new(struct pattern *top, plan_finder *find, void *context, struct error *err)
{
    AUTO(plan) struct plan *plan = NEW(struct plan, .references = 1, .top = pattern_hold(top));
    struct resolver resolver = {plan, find, context, .err = err};
    bool resolved = resolve(&resolver, top, NULL);
    map_cleanup(&resolver.finished);
    if (!resolved)
        return NULL;
    AUTO(buffer) struct buffer stored = {0};
    plan_print(&stored, plan);
    set_hash(plan, stored.data, stored.size);
    return STEAL(plan);
}

struct plan *plan_hold(struct plan *plan)
{
    atomic_fetch_add(&plan->references, 1);
    return plan;
}

void plan_release(struct plan *plan)
{
    if (!plan || atomic_fetch_sub(&plan->references, 1) > 1)
        return;
    MAP_EACH(entry, &plan->uses)
        pattern_release(entry->value);
    map_cleanup(&plan->uses);
    pattern_release(plan->top);
    free(plan);
}

// The form is {language, patterns: [text], uses: {use: index}}. The top pattern comes first and the others
// as they are first used, so that equal plans give equal bytes.
void plan_print(struct buffer *out, const struct plan *plan)
{
    VECTOR(const struct pattern *) patterns = {0};
    AUTO(json) json_t *texts = json_array();
    AUTO(json) json_t *uses = json_object();
    AUTO(map) struct map indexes = {0}; // pattern's address → its index, which `uses` owns
    VECTOR_PUSH(&patterns, plan->top);
    for (size_t i = 0; i < patterns.count; i++) {
        const struct pattern *pattern = patterns.items[i];
        json_array_append_new(texts, json_stringn_nocheck(pattern->text, pattern->size));
        VECTOR_EACH(use, &pattern->uses) {
            const struct pattern *used = map_get(&plan->uses, *use);
            json_t *index = json_incref(map_get_address(&indexes, used));
            if (!index) {
                index = json_integer((json_int_t)patterns.count);
                map_put_address(&indexes, used, index);
                VECTOR_PUSH(&patterns, used);
            }
            json_object_set_new(uses, *use, index);
        }
    }
    VECTOR_FREE(&patterns);
    AUTO(json)
    json_t *stored =
        json_pack("{s:i,s:O,s:O}", "language", PATTERN_LANGUAGE, "patterns", texts, "uses", uses);
    json_print(out, stored);
}

static bool damaged(struct error *err)
{
    return error_set(err, ERR_INVALID_PATTERN, "the stored definition is damaged");
}

// `patterns` has room for one for each text.
static bool restore(struct plan *plan, json_t *texts, json_t *uses, struct pattern **patterns,
                    struct error *err)
{
    size_t count = json_array_size(texts);
    for (size_t i = 0; i < count; i++) {
        json_t *text = json_array_get(texts, i);
        patterns[i] = pattern_load(json_string_value(text), json_string_length(text), err);
        if (!patterns[i])
            return false;
        plan->has_channels |= patterns[i]->channels.count > 0;
    }
    if (!count)
        return damaged(err);
    plan->top = pattern_hold(patterns[0]);
    for (size_t i = 0; i < count; i++) {
        VECTOR_EACH(use, &patterns[i]->uses) {
            json_int_t index = json_integer_value(json_object_get(uses, *use));
            if (index < 1 || (size_t)index >= count)
                return damaged(err);
            pattern_release(map_put(&plan->uses, *use, pattern_hold(patterns[index])));
        }
    }
    return true;
}

struct plan *plan_load(const char *bytes, size_t size, struct error *err)
{
    AUTO(json) json_t *stored = json_parse(bytes, size, SIZE_MAX, NULL);
    json_int_t language = json_integer_value(json_object_get(stored, "language"));
    if (!language) {
        damaged(err);
        return NULL;
    }
    if (language != PATTERN_LANGUAGE) {
        error_set(err, ERR_INVALID_PATTERN,
                  "the stored definition is in version %lld of the pattern language; this build reads %d",
                  language, PATTERN_LANGUAGE);
        return NULL;
    }
    json_t *texts = json_object_get(stored, "patterns");
    AUTO(plan) struct plan *plan = NEW(struct plan, .references = 1);
    AUTO(memory) struct pattern **patterns = memory_zeroed(json_array_size(texts) + 1, sizeof *patterns);
    bool restored = restore(plan, texts, json_object_get(stored, "uses"), patterns, err);
    for (size_t i = 0; patterns[i]; i++)
        pattern_release(patterns[i]);
    set_hash(plan, bytes, size);
    return restored ? STEAL(plan) : NULL;
}
