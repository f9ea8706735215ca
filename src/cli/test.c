// `convene test`: runs patterns against the scripted answers beside them, on a simulated clock.
#include "base/text.h"
#include "catalog/walk.h"
#include "cli/shelf.h"
#include "os/file.h"
#include "sim/script.h"
#include "json/print.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct session {
    const struct cli_arguments *arguments;
    struct shelf shelf;
    const char *folder; // the operand that is being walked, or NULL
    struct map seen;    // a shell's *.yaml names both a pattern and its tests
    size_t files, passed, failed;
};

// The file that has the first `size` bytes of `path`, then `mark`, then any of the endings. NULL if none
// exists.
static char *find_sibling(const char *path, size_t size, const char *mark)
{
    static const char *const endings[] = {"yaml", "yml", "json", "YAML", "YML", "JSON"};
    for (size_t i = 0; i < COUNT(endings); i++) {
        AUTO(text) char *sibling = text_format("%.*s%s.%s", (int)size, path, mark, endings[i]);
        if (access(sibling, F_OK) == 0)
            return STEAL(sibling);
    }
    return NULL;
}

static size_t without_ending(const char *path)
{
    return (size_t)(strrchr(path, '.') - path);
}

static struct plan *plan_for(struct session *session, const char *path, const struct script *script)
{
    AUTO(text) char *file = script->pattern ? file_beside(path, script->pattern) : NULL;
    if (!file && walk_file_role(path) == ROLE_TEST)
        file = find_sibling(path, without_ending(path) - strlen(".test"), "");
    if (file)
        return shelf_plan(&session->shelf, file, session->folder, stdout);
    printf("%s: no pattern of that name is beside it; name its file with 'pattern:'\n", path);
    return NULL;
}

static void print_events(const json_t *events)
{
    for (size_t i = 0; i < json_array_size(events); i++) {
        AUTO(buffer) struct buffer line = {0};
        json_print(&line, json_array_get(events, i));
        puts(line.data);
    }
}

static bool run_test(const struct session *session, const char *path, const struct script *script,
                     struct script_test *test, struct plan *plan)
{
    AUTO(error) struct error err = {0};
    AUTO(json) json_t *events = NULL;
    enum sim_mode mode = cli_value(session->arguments, "restart") ? SIM_RESTARTS : SIM_RECORDS;
    bool passed =
        script_play(script, test, plan, mode, cli_value(session->arguments, "events") ? &events : NULL, &err);
    AUTO(buffer) struct buffer name = {0};
    text_excerpt(&name, test->name, strlen(test->name), strlen(test->name));
    printf("%-4s %s: %s\n", passed ? "ok" : "FAIL", plan->top->name, name.data);
    if (!passed)
        cli_print_problems(stdout, path, &err);
    print_events(events);
    return passed;
}

static void run_file(void *context, const char *path)
{
    struct session *session = context;
    session->files++;
    if (map_put(&session->seen, path, session))
        return;
    AUTO(buffer) struct buffer text = {0};
    AUTO(error) struct error err = {0};
    AUTO(script) struct script script = {0};
    if (!file_read(path, PATTERN_MAX_BYTES, &text, &err) ||
        !script_read(&script, buffer_text(&text), text.size, &err)) {
        cli_print_problems(stdout, path, &err);
        session->failed++;
        return;
    }
    AUTO(plan) struct plan *plan = plan_for(session, path, &script);
    const char *only = cli_value(session->arguments, "only");
    VECTOR_EACH(test, &script.tests) {
        if (only && !strstr(test->name, only))
            continue;
        bool passed = plan && run_test(session, path, &script, test, plan);
        ++*(passed ? &session->passed : &session->failed);
    }
}

static void on_failure(void *context, const char *path, int cause)
{
    cli_fail("cannot read %s: %s", path, strerror(cause));
    ((struct session *)context)->failed++;
}

static void run_operand(struct session *session, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        on_failure(session, path, errno);
        return;
    }
    size_t files = session->files;
    session->folder = S_ISDIR(status.st_mode) ? path : NULL;
    if (session->folder) {
        walk_patterns(&path, 1,
                      &(struct walk_visitor){.context = session, .test = run_file, .failure = on_failure});
    } else if (walk_file_role(path) != ROLE_PATTERN) {
        run_file(session, path);
    } else {
        AUTO(text) char *tests = find_sibling(path, without_ending(path), ".test");
        if (tests)
            run_file(session, tests);
    }
    if (session->files == files) {
        cli_fail("%s has no tests; those of NAME.yaml go in NAME.test.yaml", path);
        session->failed++;
    }
}

static enum exit_status test(const struct cli_arguments *arguments)
{
    struct session session = {.arguments = arguments, .shelf.arguments = arguments};
    for (size_t i = 0; i < arguments->operand_count; i++)
        run_operand(&session, arguments->operands[i]);
    shelf_cleanup(&session.shelf);
    map_cleanup(&session.seen);
    if (!session.passed && !session.failed)
        return cli_fail("no test has '%s' in its name", cli_value(arguments, "only"));
    printf("%zu passed, %zu failed\n", session.passed, session.failed);
    return session.failed ? EXIT_FAILED : EXIT_DONE;
}

const struct cli_command test_command = {
    .name = "test",
    .operands = "FILE|FOLDER...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Run patterns against scripted answers, with no daemon",
    .options =
        (const struct cli_option[]){
            {"only", "TEXT", "run only the tests that have this in their name"},
            {"events", NULL, "print each run's events, one a line"},
            {"restart", NULL, "crash and recover the run after every commit"},
            SHELF_OPTION,
            {0},
        },
    .run = test,
};
