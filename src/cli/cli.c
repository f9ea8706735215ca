// What the commands share: their options, their help and their messages.
#include "cli/cli.h"

#include "base/text.h"

#include <getopt.h>

enum { FIRST_OPTION = 256, HELP_COLUMN = 22 };

enum exit_status cli_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(text) char *message = text_vformat(format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "convene: %s\n", message);
    return EXIT_FAILED;
}

enum exit_status cli_misuse(const struct cli_command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(text) char *message = text_vformat(format, arguments);
    va_end(arguments);
    cli_fail("%s (see 'convene %s%s--help')", message, command ? command->name : "", command ? " " : "");
    return EXIT_USAGE;
}

char *cli_problem_text(const char *file, const struct problem *problem)
{
    AUTO(text) char *raw = text_format("%s%s%s", problem->path, *problem->path ? ": " : "", problem->message);
    struct buffer line = {0};
    buffer_printf(&line, "%s:%zu:%zu: ", file, MAX(problem->line, 1), MAX(problem->column, 1));
    text_excerpt(&line, raw, strlen(raw), strlen(raw));
    return buffer_take(&line);
}

void cli_print_problems(FILE *out, const char *file, const struct error *err)
{
    if (!err->problems.count)
        cli_fail("%s", err->message);
    VECTOR_EACH(problem, &err->problems) {
        AUTO(text) char *line = cli_problem_text(file, problem);
        (void)fprintf(out, "%s\n", line);
    }
}

const char *cli_value(const struct cli_arguments *arguments, const char *name)
{
    const char *value = NULL;
    VECTOR_EACH(given, &arguments->options)
        if (text_equal(given->name, name))
            value = given->value;
    return value;
}

static enum exit_status print_help(const struct cli_command *command)
{
    printf("Usage: convene %s%s%s%s\n\n%s\n\nOptions:\n", command->name,
           command->options ? " [OPTION...]" : "", command->operands ? " " : "",
           command->operands ? command->operands : "", command->summary);
    for (const struct cli_option *option = command->options; option && option->name; option++) {
        AUTO(text) char *form = text_format("--%s %s", option->name, option->value ? option->value : "");
        printf("  %-*s %s\n", HELP_COLUMN, form, option->help);
    }
    printf("  %-*s %s\n", HELP_COLUMN, "--help", "show this help");
    return EXIT_DONE;
}

// In getopt's form, with --help at the end. Released with free().
static struct option *long_options(const struct cli_command *command)
{
    size_t count = 0;
    while (command->options && command->options[count].name)
        count++;
    struct option *options = memory_zeroed(count + 2, sizeof *options);
    for (size_t i = 0; i < count; i++)
        options[i] = (struct option){.name = command->options[i].name,
                                     .has_arg = command->options[i].value ? required_argument : no_argument,
                                     .val = FIRST_OPTION + (int)i};
    options[count] = (struct option){.name = "help", .val = 'h'};
    return options;
}

static enum exit_status refuse_option(const struct cli_command *command, const struct option *options,
                                      const char *word)
{
    if (optopt >= FIRST_OPTION) {
        const struct cli_option *option = &command->options[optopt - FIRST_OPTION];
        return cli_misuse(command, "--%s %s value", option->name, option->value ? "needs a" : "takes no");
    }
    if (optopt >= '0' && optopt <= '9')
        return cli_misuse(command, "a negative number reads as an option; put it last, after the word --");
    if (optopt)
        return cli_misuse(command, "unknown option -%c", optopt);
    AUTO(text) char *name = text_copy_sized(word + 2, strcspn(word + 2, "="));
    struct suggestion suggestion = {.word = name};
    for (const struct option *option = options; option->name; option++)
        suggestion_offer(&suggestion, option->name);
    if (suggestion.best)
        return cli_misuse(command, "unknown option --%s; did you mean --%s?", name, suggestion.best);
    return cli_misuse(command, "unknown option --%s", name);
}

static void cli_arguments_cleanup(struct cli_arguments *arguments)
{
    VECTOR_FREE(&arguments->options);
}

enum exit_status cli_run(const struct cli_command *command, int argc, char **argv)
{
    AUTO(memory) struct option *options = long_options(command);
    AUTO(cli_arguments) struct cli_arguments arguments = {.command = command};
    for (int found = 0; (found = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (found == 'h')
            return print_help(command);
        if (found < FIRST_OPTION)
            return refuse_option(command, options, argv[optind - 1]);
        VECTOR_PUSH(&arguments.options,
                    (struct cli_given){options[found - FIRST_OPTION].name, optarg ? optarg : ""});
    }
    arguments.operands = argv + optind;
    arguments.operand_count = (size_t)(argc - optind);
    if (arguments.operand_count < command->min_operands)
        return cli_misuse(command, "'%s' needs %s", command->name, command->operands);
    if (arguments.operand_count > command->max_operands)
        return cli_misuse(command, "unexpected argument '%s'", arguments.operands[command->max_operands]);
    return command->run(&arguments);
}
