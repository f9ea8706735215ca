// `convene run` and `convene runs retry`: start a run, and follow it.
#include "cli/commands.h"

#include "base/text.h"
#include "cli/each.h"
#include "cli/input.h"
#include "cli/live.h"
#include "json/print.h"

struct settings {
    struct convene_run_options options;
    struct buffer budget, metadata;
};

static void settings_cleanup(struct settings *settings)
{
    buffer_cleanup(&settings->budget);
    buffer_cleanup(&settings->metadata);
}

static bool read_json_option(struct remote *remote, const struct cli_arguments *arguments, const char *name,
                             struct buffer *out)
{
    const char *word = cli_value(arguments, name);
    AUTO(text) char *what = text_format("--%s", name);
    AUTO(json) json_t *value = word ? input_json(remote, what, word) : NULL;
    if (value)
        json_print(out, value);
    return value || !word;
}

static bool read_settings(struct remote *remote, const struct cli_arguments *arguments,
                          struct settings *settings)
{
    if (!read_json_option(remote, arguments, "budget", &settings->budget) ||
        !read_json_option(remote, arguments, "metadata", &settings->metadata))
        return false;
    settings->options = (struct convene_run_options){.until = CONVENE_UNTIL_ACCEPTED,
                                                     .budget = settings->budget.data,
                                                     .metadata = settings->metadata.data,
                                                     .webhook = cli_value(arguments, "webhook"),
                                                     .idempotency_key = cli_value(arguments, "key")};
    return remote_duration(remote, arguments, "timeout", &settings->options.timeout_ms);
}

// The one whole value, if any, from --input or from a word.
static bool read_whole_input(struct remote *remote, const struct cli_arguments *arguments, json_t **input)
{
    const char *whole = cli_value(arguments, "input");
    for (size_t i = 1; i < arguments->operand_count; i++) {
        const char *word = arguments->operands[i];
        if (input_is_field(word))
            continue;
        if (*word != '@' && !text_equal(word, "-"))
            return remote_refuse(remote, "'%s' is no input; write KEY=VALUE, @FILE, - or --input JSON", word);
        if (whole)
            return remote_refuse(remote, "the input is given twice; keep one of --input, @FILE and -");
        whole = word;
    }
    return !whole || (*input = input_json(remote, "--input", whole));
}

static bool add_fields(struct remote *remote, const struct cli_arguments *arguments, const json_t *pattern,
                       json_t **input)
{
    for (size_t i = 1; i < arguments->operand_count; i++) {
        const char *word = arguments->operands[i];
        if (!input_is_field(word))
            continue;
        if (!*input)
            *input = json_object();
        if (!json_is_object(*input))
            return remote_refuse(remote, "KEY=VALUE adds to an object, but the input is %s",
                                 json_kind(*input));
        if (!input_add_field(remote, *input, json_at_path(pattern, "definition.input"), word))
            return false;
    }
    return true;
}

static enum exit_status check_combination(const struct cli_arguments *arguments)
{
    static const char *const only_each[] = {"concurrency", "batch", "retry-failed"};
    bool each = cli_value(arguments, "each");
    for (size_t i = 0; !each && i < COUNT(only_each); i++)
        if (cli_value(arguments, only_each[i]))
            return cli_misuse(arguments->command, "--%s needs --each", only_each[i]);
    if (each && (arguments->operand_count > 1 || cli_value(arguments, "input")))
        return cli_misuse(arguments->command,
                          "with --each, the inputs are the file's lines and nothing else");
    if (each && cli_value(arguments, "key"))
        return cli_misuse(arguments->command, "--key is for one run; --each takes --batch");
    return EXIT_DONE;
}

static enum exit_status run(const struct cli_arguments *arguments)
{
    if (check_combination(arguments))
        return EXIT_USAGE;
    AUTO(remote) struct remote remote = {0};
    AUTO(settings) struct settings settings = {0};
    AUTO(json) json_t *input = NULL;
    AUTO(json) json_t *pattern = NULL;
    if (!read_settings(&remote, arguments, &settings) || !read_whole_input(&remote, arguments, &input) ||
        !remote_open(&remote, arguments) || !(pattern = remote_pattern(&remote, arguments->operands[0])) ||
        !add_fields(&remote, arguments, pattern, &input))
        return remote_fail(&remote);
    if (cli_value(arguments, "each")) {
        settings.options.version = reply_text(pattern, "version");
        return each_run(&remote, arguments, pattern, &settings.options);
    }
    // The range goes as it was written, so that a --key still matches after a new version has come out.
    const char *at = strchr(arguments->operands[0], '@');
    settings.options.version = at ? at + 1 : NULL;
    AUTO(buffer) struct buffer text = {0};
    if (input)
        json_print(&text, input);
    struct convene_run *accepted = convene_execute(remote.client, reply_text(pattern, "name"), text.data,
                                                   &settings.options, &remote.error);
    return live_follow(&remote, accepted, cli_value(arguments, "detach"));
}

static enum exit_status retry(const struct cli_arguments *arguments)
{
    AUTO(remote) struct remote remote = {0};
    AUTO(settings) struct settings settings = {0};
    if (!read_settings(&remote, arguments, &settings) || !remote_open(&remote, arguments))
        return remote_fail(&remote);
    struct convene_run *accepted =
        convene_retry(remote.client, arguments->operands[0], &settings.options, &remote.error);
    return live_follow(&remote, accepted, cli_value(arguments, "detach"));
}

// clang-format off
#define START_OPTIONS \
    {"detach", NULL, "print the run's id, and don't wait for its end"}, \
    {"timeout", "DURATION", "fail the run after that long, such as 90s"}, \
    {"budget", "JSON", "in place of the pattern's, such as {\"maxCost\": 0.5}"}, \
    {"key", "TEXT", "an idempotency key: the same again gives the same run"}, \
    {"json", NULL, "print the whole run, not only its output"}
// clang-format on

static const struct cli_option run_options[] = {
    {"input", "JSON", "the input; KEY=VALUE words add fields to it"},
    {"each", "FILE", "make one run for each line of JSON; the same again resumes"},
    {"concurrency", "N", "with --each, how many runs at once (default 16)"},
    {"batch", "NAME", "with --each, what to resume (default: the file's path)"},
    {"retry-failed", NULL, "with --each, retry the rows that failed before"},
    {"metadata", "JSON", "an object to keep with the run"},
    {"webhook", "NAME", "one from the config, to be told when the run ends"},
    START_OPTIONS,
    REMOTE_OPTIONS,
    {0},
};

static const struct cli_option retry_options[] = {START_OPTIONS, REMOTE_OPTIONS, {0}};

const struct cli_command run_command = {
    .name = "run",
    .operands = "PATTERN[@RANGE] [KEY=VALUE|@FILE|-]...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Run a pattern and print its output",
    .options = run_options,
    .run = run,
};

const struct cli_command runs_retry_command = {
    .name = "runs retry",
    .operands = "RUN",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run a failed or cancelled run again, reusing what passed",
    .options = retry_options,
    .run = retry,
};
