// `convene patterns list`, `show`, `push` and `delete`.
#include "cli/commands.h"

#include "base/text.h"
#include "catalog/walk.h"
#include "cli/remote.h"
#include "cli/table.h"
#include "os/file.h"
#include "pattern/pattern.h"

// As `convene check` prints it.
static void print_problem(const char *file, const json_t *problem)
{
    AUTO(text) char *path = text_copy(reply_text(problem, "path"));
    AUTO(text) char *message = text_copy(reply_text(problem, "message"));
    AUTO(text)
    char *line = cli_problem_text(file, &(struct problem){.path = path,
                                                          .message = message,
                                                          .line = (size_t)reply_number(problem, "line"),
                                                          .column = (size_t)reply_number(problem, "column")});
    struct terminal terminal = terminal_open(stderr);
    terminal_say(&terminal, STYLE_PLAIN, "%s", line);
}

static void add_pattern(struct table *table, const json_t *pattern)
{
    static const char *const keys[] = {"name", "version", "source", "description"};
    for (size_t i = 0; i < COUNT(keys); i++)
        table_add(table, STYLE_PLAIN, "%s", reply_text(pattern, keys[i]));
}

static enum exit_status list(const struct cli_arguments *arguments)
{
    AUTO(remote) struct remote remote = {0};
    AUTO(json) json_t *reply = NULL;
    if (!remote_open(&remote, arguments) ||
        !(reply = remote_request(&remote, &(struct convene_request){.path = CONVENE_LIST("v1", "patterns")})))
        return remote_fail(&remote);
    if (remote.json)
        return remote_print(reply);
    table_print_list(CONVENE_LIST("PATTERN", "VERSION", "SOURCE", "DESCRIPTION"),
                     json_object_get(reply, "patterns"), add_pattern);
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(json_object_get(reply, "errors"), index, item)
        print_problem(reply_text(item, "file"), item);
    return EXIT_DONE;
}

static enum exit_status show(const struct cli_arguments *arguments)
{
    AUTO(remote) struct remote remote = {0};
    AUTO(json) json_t *pattern = NULL;
    if (!remote_open(&remote, arguments) || !(pattern = remote_pattern(&remote, arguments->operands[0])))
        return remote_fail(&remote);
    if (remote.json)
        return remote_print(pattern);
    terminal_print_text(reply_text(pattern, "text"), json_string_length(json_object_get(pattern, "text")));
    return EXIT_DONE;
}

static enum exit_status report_refusal(const struct remote *remote, const char *file, const json_t *refusal)
{
    if (remote->error.status != 409 && remote->error.status != 422)
        return remote_fail(remote);
    size_t index = 0;
    json_t *problem = NULL;
    json_array_foreach(json_object_get(refusal, "errors"), index, problem)
        print_problem(file, problem);
    struct terminal terminal = terminal_open(stderr);
    if (!index)
        terminal_say(&terminal, STYLE_PLAIN, "convene: %s: %s", file, remote->error.message);
    return EXIT_FAILED;
}

static enum exit_status push_file(struct remote *remote, const char *file, bool dry_run)
{
    AUTO(buffer) struct buffer text = {0};
    AUTO(error) struct error err = {0};
    if (!(text_equal(file, "-") ? file_read_input(PATTERN_MAX_BYTES, &text, &err)
                                : file_read(file, PATTERN_MAX_BYTES, &text, &err)))
        return cli_fail("%s", err.message);
    if (strlen(buffer_text(&text)) < text.size)
        return cli_fail("%s holds NUL bytes, as UTF-16 does; save it as UTF-8", file);
    struct convene_request request = {
        .method = "POST",
        .path = CONVENE_LIST("v1", "patterns"),
        .query = (struct convene_parameter[]){{"dryRun", dry_run ? "true" : NULL}, {0}},
        .body = text.data};
    struct convene_reply reply;
    bool taken = convene_request(remote->client, &request, &reply, &remote->error);
    AUTO(json) json_t *answer = reply.body ? reply_parse(reply.body) : NULL;
    free(reply.body);
    if (!taken)
        return report_refusal(remote, file, answer);
    if (remote->json)
        return remote_print(answer);
    struct terminal terminal = terminal_open(stdout);
    terminal_say(&terminal, STYLE_PLAIN, "%s %s %s", reply_text(answer, "name"),
                 reply_text(answer, "version"),
                 dry_run               ? "is valid"
                 : reply.status == 201 ? "is published"
                                       : "was there already");
    return EXIT_DONE;
}

static enum exit_status push(const struct cli_arguments *arguments)
{
    AUTO(remote) struct remote remote = {0};
    if (!remote_open(&remote, arguments))
        return remote_fail(&remote);
    enum exit_status worst = EXIT_DONE;
    size_t files = 0;
    for (size_t i = 0; i < arguments->operand_count && worst <= EXIT_FAILED; i++) {
        if (walk_file_role(arguments->operands[i]) == ROLE_TEST) // which a shell's *.yaml brings along
            continue;
        files++;
        enum exit_status status = push_file(&remote, arguments->operands[i], cli_value(arguments, "dry-run"));
        worst = MAX(worst, status);
    }
    return files ? worst : cli_fail("found no pattern there; a pattern's tests are for 'convene test'");
}

static enum exit_status erase(const struct cli_arguments *arguments)
{
    const char *wanted = arguments->operands[0];
    const char *at = strchr(wanted, '@');
    if (!at || at == wanted || !at[1])
        return cli_misuse(arguments->command, "name one version, as in triage@1.0.0");
    AUTO(text) char *name = text_copy_sized(wanted, (size_t)(at - wanted));
    AUTO(remote) struct remote remote = {0};
    struct convene_request request = {.method = "DELETE",
                                      .path = CONVENE_LIST("v1", "patterns", name, "versions", at + 1)};
    if (!remote_open(&remote, arguments) || !convene_request(remote.client, &request, NULL, &remote.error))
        return remote_fail(&remote);
    printf("deleted %s\n", wanted);
    return EXIT_DONE;
}

static const struct cli_option push_options[] = {
    {"dry-run", NULL, "have the daemon check them, and publish nothing"}, JSON_OPTION, REMOTE_OPTIONS, {0}};

static const struct cli_option delete_options[] = {REMOTE_OPTIONS, {0}};

const struct cli_command patterns_list_command = {
    .name = "patterns list",
    .summary = "List the patterns, and the problems of broken files",
    .options = remote_options,
    .run = list,
};

const struct cli_command patterns_show_command = {
    .name = "patterns show",
    .operands = "PATTERN[@RANGE]",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Print a pattern as it was written",
    .options = remote_options,
    .run = show,
};

const struct cli_command patterns_push_command = {
    .name = "patterns push",
    .operands = "FILE...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Publish patterns",
    .options = push_options,
    .run = push,
};

const struct cli_command patterns_delete_command = {
    .name = "patterns delete",
    .operands = "PATTERN@VERSION",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Delete a published version",
    .options = delete_options,
    .run = erase,
};
