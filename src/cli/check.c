// `convene check`: finds the problems of patterns and configs, with no daemon.
#include "cli/cli.h"

#include "config/config.h"
#include "os/file.h"
#include "pattern/pattern.h"

static bool is_config(const struct buffer *text)
{
    AUTO(error) struct error ignored = {0};
    AUTO(document) struct document *document = document_parse(buffer_text(text), text->size, &ignored);
    return document && config_recognize(document_root(document, &ignored).value);
}

static bool check_file(const char *path, struct error *err)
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

static enum exit_status check(const struct cli_arguments *arguments)
{
    enum exit_status status = EXIT_DONE;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        AUTO(error) struct error err = {0};
        if (!check_file(arguments->operands[i], &err)) {
            cli_print_problems(stdout, arguments->operands[i], &err);
            status = EXIT_FAILED;
        }
    }
    return status;
}

const struct cli_command check_command = {
    .name = "check",
    .operands = "FILE...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Find the problems of patterns or configs",
    .run = check,
};
