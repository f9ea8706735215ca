// Finds the command that the arguments name, and runs it.
#include "cli/cli.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/complete.h"

#include <jansson.h>
#include <sodium.h>

// clang-format off
static const struct cli_command *const commands[] = {
    &serve_command,
    &check_command,
    &test_command,
    &eval_command,
    &run_command,
    &runs_list_command,
    &runs_show_command,
    &runs_watch_command,
    &runs_cancel_command,
    &runs_retry_command,
    &runs_feedback_command,
    &runs_delete_command,
    &patterns_list_command,
    &patterns_show_command,
    &patterns_push_command,
    &patterns_delete_command,
    &agents_list_command,
    &escalations_list_command,
    &escalations_resolve_command,
    &send_command,
    &recv_command,
    &backup_command,
    &migrate_command,
};
// clang-format on

// Whether a command's name starts with that whole word, or NULL.
static bool in_group(const struct cli_command *command, const char *group)
{
    return !group || (text_starts_with(command->name, group) && command->name[strlen(group)] == ' ');
}

static void print_commands(FILE *out, const char *group)
{
    (void)fprintf(
        out, "Usage: convene COMMAND [OPTION...]\n\nMakes several AI agents work as one.\n\nCommands:\n");
    for (size_t i = 0; i < COUNT(commands); i++)
        if (in_group(commands[i], group))
            (void)fprintf(out, "  %-20s %s\n", commands[i]->name, commands[i]->summary);
    (void)fprintf(out,
                  "\n'convene COMMAND --help' describes a command. 'convene --version' shows the version.\n");
}

static bool asks_for_help(const char *word)
{
    return text_equal(word, "--help") || text_equal(word, "-h") || text_equal(word, "help");
}

static enum exit_status refuse_command(const char *first, const char *both)
{
    struct suggestion one = {.word = first};
    struct suggestion two = {.word = both};
    bool group = false;
    for (size_t i = 0; i < COUNT(commands); i++) {
        suggestion_offer(strchr(commands[i]->name, ' ') ? &two : &one, commands[i]->name);
        group |= in_group(commands[i], first);
    }
    const char *second = both + strlen(first) + 1;
    if (group && (!*second || asks_for_help(second))) {
        print_commands(*second ? stdout : stderr, first);
        return *second ? EXIT_DONE : EXIT_USAGE;
    }
    if (text_starts_with(first, "--") && *second)
        return cli_misuse(NULL, "the command comes first, and options such as %.*s after it",
                          (int)strcspn(first, "="), first);
    const char *best = two.best || group ? two.best : one.best;
    if (best)
        return cli_misuse(NULL, "unknown command '%s'; did you mean '%s'?", group ? both : first, best);
    return cli_misuse(NULL, "unknown command '%s'", group ? both : first);
}

static enum exit_status dispatch(int argc, char **argv)
{
    if (argc < 2 || asks_for_help(argv[1])) {
        print_commands(argc < 2 ? stderr : stdout, NULL);
        return argc < 2 ? EXIT_USAGE : EXIT_DONE;
    }
    if (text_equal(argv[1], "--version")) {
        puts("convene " CONVENE_VERSION);
        return EXIT_DONE;
    }
    if (text_equal(argv[1], "--complete")) // for the scripts in etc/completion
        return complete(commands, COUNT(commands), argv + 2, (size_t)argc - 2);
    AUTO(text) char *both = text_format("%s %s", argv[1], argc > 2 ? argv[2] : "");
    for (size_t i = 0; i < COUNT(commands); i++) {
        int words = text_equal(commands[i]->name, argv[1]) ? 1 : text_equal(commands[i]->name, both) ? 2 : 0;
        if (words)
            return cli_run(commands[i], argc - words, argv + words);
    }
    return refuse_command(argv[1], both);
}

int main(int argc, char **argv)
{
    json_set_alloc_funcs(memory_new, free);
    json_object_seed(0);
    if (sodium_init() < 0)
        return (int)cli_fail("cannot start libsodium");
    enum exit_status status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return (int)cli_fail("cannot write the output; is the disk full?");
    return (int)status;
}
