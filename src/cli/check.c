// `convene check`: finds the problems of patterns and configs, with no daemon.
#include "cli/cli.h"

#include "catalog/faults.h"
#include "catalog/walk.h"
#include "config/config.h"
#include "os/file.h"
#include "pattern/pattern.h"
#include "json/print.h"

#include <sys/stat.h>

struct findings {
    json_t *faults; // with --json; otherwise they are printed as they are found
    size_t files;
    bool failed;
};

static bool is_config(const struct buffer *text)
{
    AUTO(error) struct error ignored = {0};
    AUTO(document) struct document *document = document_parse(buffer_text(text), text->size, &ignored);
    return document && config_recognize(document_root(document, &ignored).value);
}

static bool load(const char *path, struct error *err)
{
    AUTO(buffer) struct buffer text = {0};
    if (!file_read(path, PATTERN_MAX_BYTES, &text, err))
        return false;
    if (is_config(&text)) {
        AUTO(config)
        struct config *config = config_load(&(struct config_source){.path = path, .skip_secrets = true}, err);
        return config;
    }
    AUTO(pattern) struct pattern *pattern = pattern_load(buffer_text(&text), text.size, err);
    return pattern;
}

static void report(struct findings *findings, const char *path, const struct error *err)
{
    findings->failed = true;
    if (findings->faults)
        faults_add(findings->faults, path, err);
    else
        cli_print_problems(stdout, path, err);
}

static void on_file(void *context, const char *path)
{
    struct findings *findings = context;
    AUTO(error) struct error err = {0};
    findings->files++;
    if (!load(path, &err))
        report(findings, path, &err);
}

static void on_failure(void *context, const char *path, int cause)
{
    AUTO(error) struct error err = {0};
    error_set(&err, ERR_NOT_FOUND, "cannot read %s: %s", path, strerror(cause));
    report(context, path, &err);
}

static enum exit_status check_all(const struct cli_arguments *arguments)
{
    AUTO(json) json_t *faults = cli_value(arguments, "json") ? json_array() : NULL;
    struct findings findings = {.faults = faults};
    struct walk_visitor visitor = {.context = &findings, .file = on_file, .failure = on_failure};
    for (size_t i = 0; i < arguments->operand_count; i++) {
        const char *path = arguments->operands[i];
        struct stat status;
        bool found = stat(path, &status) == 0;
        if (found && S_ISDIR(status.st_mode))
            walk_patterns(&path, 1, &visitor);
        else if (!found || walk_file_role(path) != ROLE_TEST) // which a shell's *.yaml brings along
            on_file(&findings, path);
    }
    if (!findings.files && !findings.failed)
        return cli_fail("found no pattern or config there; a pattern's tests are for 'convene test'");
    if (faults) {
        AUTO(buffer) struct buffer text = {0};
        json_print(&text, faults);
        printf("{\"errors\":%s}\n", text.data);
    }
    return findings.failed ? EXIT_FAILED : EXIT_DONE;
}

static const struct cli_option options[] = {
    {"json", NULL, "print the problems as JSON"},
    {0},
};

const struct cli_command check_command = {
    .name = "check",
    .operands = "FILE|FOLDER...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Find the problems of patterns or configs",
    .options = options,
    .run = check_all,
};
