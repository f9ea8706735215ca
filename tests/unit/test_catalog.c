// The catalog on real folders and a real store.
#include "unit.h"

#include "base/text.h"
#include "catalog/catalog.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

// Each test works in a folder of its own, with the patterns under `p`.
struct world {
    char root[32];
    struct ev_loop *loop;
    struct store *store;
    struct workers *workers;
    struct catalog *catalog;
    struct buffer answers;
};

static void enter(struct world *world)
{
    *world = (struct world){.root = "/tmp/convene-catalog-XXXXXX", .loop = ev_loop_new(0)};
    ck_assert(mkdtemp(world->root) && chdir(world->root) == 0 && mkdir("p", 0700) == 0);
}

static void start(struct world *world)
{
    AUTO(error) struct error err = {0};
    AUTO(json) json_t *folders = unit_json("['p', 'p/', 'later/q']");
    world->store = store_open(world->loop, "convene.db", &err);
    ck_assert_msg(world->store, "%s", err.message);
    world->workers = workers_start(world->loop, 1, "test");
    world->catalog = catalog_open(world->loop, world->store, world->workers, folders, &err);
    ck_assert_msg(world->catalog, "%s", err.message);
}

static void stop(struct world *world)
{
    store_close(world->store);
    workers_stop(world->workers);
    catalog_close(world->catalog);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

static void world_cleanup(struct world *world)
{
    stop(world);
    ev_loop_destroy(world->loop);
    buffer_cleanup(&world->answers);
    ck_assert(chdir("/") == 0 && nftw(world->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static char *document(const char *name, const char *version, const char *description)
{
    return text_format("name: %s\nversion: %s\ndescription: %s\nagents: {capabilities: [a]}\n", name, version,
                       description);
}

static void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void write_pattern(const char *path, const char *name, const char *version, const char *description)
{
    AUTO(text) char *text = document(name, version, description);
    write_text(path, text);
}

static const char *description_of(struct world *world, const char *name, const char *range)
{
    const struct pattern *pattern = catalog_find(world->catalog, name, range, NULL);
    return pattern ? pattern->description : NULL;
}

// NULL: until the pattern is gone.
static void await_description(struct world *world, const char *name, const char *description)
{
    while (!text_equal(description_of(world, name, NULL), description))
        ev_run(world->loop, EVRUN_ONCE);
}

static json_t *await_errors(struct world *world, size_t count)
{
    for (;; ev_run(world->loop, EVRUN_ONCE)) {
        AUTO(json) json_t *errors = catalog_errors(world->catalog);
        if (json_array_size(errors) == count)
            return STEAL(errors);
    }
}

static void note_answer(void *context, const struct error *err, bool changed)
{
    buffer_printf(&((struct world *)context)->answers, "%s ",
                  err       ? error_name(err->code)
                  : changed ? "changed"
                            : "same");
}

static void publish_text(struct world *world, const char *text)
{
    AUTO(pattern) struct pattern *pattern = pattern_load(text, strlen(text), NULL);
    ck_assert_ptr_nonnull(pattern);
    catalog_publish(world->catalog, pattern, note_answer, world);
}

static void publish(struct world *world, const char *name, const char *version, const char *description)
{
    AUTO(text) char *text = document(name, version, description);
    publish_text(world, text);
}

static void await_answers(struct world *world, const char *expected)
{
    while (world->answers.size < strlen(expected) && text_starts_with(expected, buffer_text(&world->answers)))
        ev_run(world->loop, EVRUN_ONCE);
    ck_assert_str_eq(world->answers.data, expected);
    buffer_truncate(&world->answers, 0);
}

START_TEST(test_which_files_are_read)
{
    AUTO(world) struct world world;
    enter(&world);
    ck_assert(!mkdir("p/deep", 0700) && !mkdir("p/.git", 0700) && !symlink("..", "p/deep/loop"));
    write_pattern("p/deep/b.YML", "b", "1", "deep");
    write_text("p/a.Json",
               "{\"name\": \"a\", \"version\": \"1.0.0-rc\", \"agents\": {\"capabilities\": [\"a\"]}}");
    ck_assert(!symlink("deep/b.YML", "p/alias.yaml") && !mkfifo("p/pipe.yaml", 0600));
    static const char *const skipped[] = {"p/.b.yaml",     "p/.git/c.yaml", "p/b.test.yaml",
                                          "p/b.TEST.json", "p/b.yaml~",     "p/yaml"};
    for (size_t i = 0; i < COUNT(skipped); i++)
        write_text(skipped[i], "not: [a pattern");
    start(&world);
    AUTO(json) json_t *list = catalog_list(world.catalog);
    AUTO(json) json_t *errors = catalog_errors(world.catalog);
    assert_json(errors, "[]");
    assert_json(list, "[{'name': 'a', 'version': '1.0.0-rc', 'versions': ['1.0.0-rc'], 'description': null, "
                      "'source': 'file'},"
                      " {'name': 'b', 'version': '1.0.0', 'versions': ['1.0.0'], 'description': 'deep', "
                      "'source': 'file'}]");
}

START_TEST(test_ranges_and_plans)
{
    AUTO(world) struct world world;
    enter(&world);
    write_pattern("p/1.yaml", "inner", "1.10", "middle");
    write_pattern("p/2.yaml", "inner", "2.0.0-rc", "candidate");
    write_pattern("p/3.yaml", "inner", "1.2", "old");
    write_text("p/outer.yaml", "name: outer\nversion: 1\nsteps: [{pattern: inner@1.x}]\n");
    start(&world);
    ck_assert_str_eq(description_of(&world, "inner", NULL), "middle");
    ck_assert_str_eq(description_of(&world, "inner", "<1.10"), "old");
    AUTO(error) struct error err = {0};
    ck_assert(!catalog_find(world.catalog, "inner", "2.x", &err) && err.code == ERR_NOT_FOUND);
    assert_contains(err.message, "1.2.0, 1.10.0, 2.0.0-rc");
    ck_assert(!catalog_find(world.catalog, "inner", "\xff", &err) && err.code == ERR_BAD_REQUEST);

    AUTO(plan) struct plan *first = catalog_plan(world.catalog, "outer", NULL, NULL, &err);
    AUTO(plan) struct plan *again = catalog_plan(world.catalog, "outer", "1", NULL, &err);
    ck_assert(first && first == again);
    publish(&world, "inner", "1.11", "new");
    await_answers(&world, "changed ");
    AUTO(plan) struct plan *later = catalog_plan(world.catalog, "outer", NULL, NULL, &err);
    ck_assert_str_eq(((struct pattern *)map_get(&first->uses, "inner@1.x"))->description, "middle");
    ck_assert_str_eq(((struct pattern *)map_get(&later->uses, "inner@1.x"))->description, "new");
}

START_TEST(test_edits_are_noticed)
{
    AUTO(world) struct world world;
    enter(&world);
    write_pattern("p/a.yaml", "a", "1", "good");
    write_pattern("p/still.yaml", "still", "1", "still");
    start(&world);
    AUTO(pattern) struct pattern *still = pattern_hold(catalog_find(world.catalog, "still", NULL, NULL));

    write_pattern("p/a.yaml", "a", "1", "bad\nsurprise: 1");
    AUTO(json) json_t *errors = await_errors(&world, 1);
    assert_json(json_at_path(errors, "0.file"), "'p/a.yaml'");
    assert_json(json_at_path(errors, "0.line"), "4");
    ck_assert_str_eq(description_of(&world, "a", NULL), "good");

    ck_assert(!mkdir("later", 0700) && !mkdir("later/q", 0700));
    write_pattern("later/q/b.yaml", "b", "1", "late");
    await_description(&world, "b", "late");
    ck_assert_str_eq(description_of(&world, "a", NULL), "good");
    json_decref(await_errors(&world, 1));

    write_pattern("p/a.yaml", "a", "1", "fine");
    await_description(&world, "a", "fine");
    json_decref(await_errors(&world, 0));
    ck_assert(!unlink("p/a.yaml"));
    await_description(&world, "a", NULL);
    ck_assert_ptr_eq(catalog_find(world.catalog, "still", NULL, NULL), still);

    AUTO(json) json_t *fewer = unit_json("['p']");
    catalog_reload(world.catalog, fewer);
    await_description(&world, "b", NULL);
}

START_TEST(test_links_are_followed_and_watched)
{
    AUTO(world) struct world world;
    enter(&world);
    // As Kubernetes mounts and updates a ConfigMap.
    ck_assert(!mkdir("p/..1", 0700) && !mkdir("p/..2", 0700) && !mkdir("elsewhere", 0700));
    write_pattern("p/..1/a.yaml", "a", "1", "first");
    write_pattern("p/..2/a.yaml", "a", "1", "second");
    write_pattern("elsewhere/b", "b", "1", "first");
    ck_assert(!symlink("..1", "p/..data") && !symlink("..data/a.yaml", "p/a.yaml") &&
              !symlink("../elsewhere/b", "p/b.yaml"));
    start(&world);
    ck_assert_str_eq(description_of(&world, "a", NULL), "first");
    ck_assert(!symlink("..2", "p/..next") && !rename("p/..next", "p/..data"));
    await_description(&world, "a", "second");
    write_pattern("elsewhere/b", "b", "1", "second");
    await_description(&world, "b", "second");

    ck_assert(!symlink("nowhere", "p/\xff.yaml"));
    AUTO(json) json_t *errors = await_errors(&world, 1);
    assert_json(json_at_path(errors, "0.file"), "'p/\\ufffd.yaml'");
}

START_TEST(test_two_files_with_one_version)
{
    AUTO(world) struct world world;
    enter(&world);
    write_pattern("p/a.yaml", "a", "1", "own");
    write_pattern("p/b.yaml", "b", "1", "original");
    start(&world);
    write_pattern("p/a.yaml", "b", "1.0.0+copy", "copy");
    AUTO(json) json_t *errors = await_errors(&world, 1);
    assert_contains(json_string_value(json_at_path(errors, "0.message")), "already defined by p/b.yaml");
    ck_assert_str_eq(description_of(&world, "b", NULL), "original");
    ck_assert_str_eq(description_of(&world, "a", NULL), "own");
    ck_assert(!unlink("p/b.yaml"));
    await_description(&world, "b", "copy");
    ck_assert_ptr_null(description_of(&world, "a", NULL));
}

START_TEST(test_requests_about_one_version_take_turns)
{
    AUTO(world) struct world world;
    enter(&world);
    start(&world);
    publish(&world, "a", "1", "first");
    ck_assert_ptr_null(description_of(&world, "a", NULL));
    publish(&world, "a", "1.0.0+build", "rival");
    publish(&world, "a", "1", "'first' # written otherwise");
    catalog_delete(world.catalog, "a", "1.0.0", note_answer, &world);
    catalog_delete(world.catalog, "a", "1", note_answer, &world);
    publish(&world, "a", "1", "second");
    await_answers(&world, "changed CONFLICT same changed NOT_FOUND changed ");
    stop(&world);
    start(&world);
    ck_assert_str_eq(description_of(&world, "a", NULL), "second");
    ck_assert_str_eq(catalog_source(world.catalog, catalog_find(world.catalog, "a", NULL, NULL)), "api");
}

START_TEST(test_a_file_wins_over_the_store)
{
    AUTO(world) struct world world;
    enter(&world);
    start(&world);
    publish(&world, "a", "1", "stored");
    await_answers(&world, "changed ");
    write_pattern("p/a.yaml", "a", "1", "file");
    await_description(&world, "a", "file");
    publish(&world, "a", "1", "file");
    publish(&world, "a", "1", "stored");
    catalog_delete(world.catalog, "a", "1.0.0", note_answer, &world);
    catalog_delete(world.catalog, "a", "1.x", note_answer, &world);
    await_answers(&world, "same CONFLICT CONFLICT NOT_FOUND ");
    ck_assert(!unlink("p/a.yaml"));
    await_description(&world, "a", "stored");
}

static void note_commit(void *context, const struct error *err, UNUSED enum store_outcome outcome,
                        UNUSED const struct record_change *existing)
{
    note_answer(context, err, true);
}

START_TEST(test_a_stored_pattern_that_no_longer_loads)
{
    AUTO(world) struct world world;
    enter(&world);
    start(&world);
    struct record_change record = {.kind = RECORD_PATTERN, .key = text_copy("a@1.0.0")};
    AUTO(text) char *text = document("a", "1", "old\nsurprise: 1");
    buffer_add_text(&record.value, text);
    store_commit_record(world.store, &record, note_commit, &world);
    await_answers(&world, "changed ");
    stop(&world);
    start(&world);
    AUTO(json) json_t *errors = await_errors(&world, 1);
    assert_json(json_at_path(errors, "0.file"), "'a@1.0.0'");
    publish(&world, "a", "1", "new");
    catalog_delete(world.catalog, "a", "1", note_answer, &world);
    publish(&world, "a", "1", "new");
    await_answers(&world, "CONFLICT changed changed ");
    json_decref(await_errors(&world, 0));
}

UNIT_MAIN("catalog", test_which_files_are_read, test_ranges_and_plans, test_edits_are_noticed,
          test_links_are_followed_and_watched, test_two_files_with_one_version,
          test_requests_about_one_version_take_turns, test_a_file_wins_over_the_store,
          test_a_stored_pattern_that_no_longer_loads)
