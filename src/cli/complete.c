// Shell completion, from the table of commands. What an operand or a value is comes from its name in --help.
#include "cli/complete.h"

#include "base/text.h"
#include "cli/remote.h"

#include <unistd.h>

// A daemon that does not answer must not freeze the shell.
enum { PATIENCE_S = 2 };

static void offer(const char *typed, const char *candidate)
{
    // A shell puts these on its command line, so a name from the daemon must need no quoting.
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    if (*candidate && text_starts_with(candidate, typed) && !candidate[strspn(candidate, plain)])
        puts(candidate);
}

static void offer_from_daemon(const struct cli_arguments *arguments, const char *typed, const char *list,
                              const char *key)
{
    alarm(PATIENCE_S);
    AUTO(remote) struct remote remote = {0};
    if (!remote_open(&remote, arguments))
        return;
    AUTO(json)
    json_t *reply = remote_request(&remote, &(struct convene_request){.path = CONVENE_LIST("v1", list)});
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(json_object_get(reply, list), index, item)
        offer(typed, reply_text(item, key));
}

static void offer_values(const struct cli_arguments *arguments, const char *kind, const char *typed)
{
    static const char *const statuses[] = {"running", "waiting", "completed", "failed", "cancelled"};
    bool remote = text_equal(kind, "PATTERN") || text_starts_with(kind, "PATTERN@") ||
                  text_starts_with(kind, "PATTERN[@");
    if (text_starts_with(kind, "RUN"))
        offer_from_daemon(arguments, typed, "runs", "id");
    else if (remote)
        offer_from_daemon(arguments, typed, "patterns", "name");
    else if (text_equal(kind, "STATUS"))
        for (size_t i = 0; i < COUNT(statuses); i++)
            offer(typed, statuses[i]);
    else if (text_starts_with(kind, "FILE") || text_starts_with(kind, "FOLDER") ||
             text_starts_with(kind, "PATTERN") || text_starts_with(kind, "CASES"))
        puts(":files");
}

static const struct cli_option *find_option(const struct cli_command *command, const char *word)
{
    for (const struct cli_option *option = command->options; option && option->name; option++)
        if (text_starts_with(word, "--") && text_equal(word + 2, option->name))
            return option;
    return NULL;
}

// The name of the operand at that place. The last one stands for any later ones. Released with free().
static char *operand_kind(const struct cli_command *command, size_t place)
{
    const char *name = command->operands && place < command->max_operands ? command->operands : "";
    for (const char *space = NULL; place-- && (space = strchr(name, ' '));)
        name = space + 1;
    return text_copy_sized(name, strcspn(name, " "));
}

static void offer_options(const struct cli_command *command, const char *typed)
{
    for (const struct cli_option *option = command->options; option && option->name; option++) {
        AUTO(text) char *word = text_format("--%s", option->name);
        offer(typed, word);
    }
    offer(typed, "--help");
}

static void complete_arguments(const struct cli_command *command, char **words, size_t count)
{
    const char *typed = words[count - 1];
    struct cli_arguments arguments = {.command = command};
    const struct cli_option *open = NULL; // the option that the next word is the value of
    for (size_t i = 0; i + 1 < count; i++) {
        const struct cli_option *option = open ? NULL : find_option(command, words[i]);
        if (open)
            VECTOR_PUSH(&arguments.options, (struct cli_given){open->name, words[i]});
        else
            arguments.operand_count += !text_starts_with(words[i], "--");
        open = option && option->value ? option : NULL;
    }
    AUTO(text) char *kind = open ? text_copy(open->value) : operand_kind(command, arguments.operand_count);
    if (!open && (*typed == '-' || !*kind))
        offer_options(command, typed);
    else
        offer_values(&arguments, kind, typed);
    VECTOR_FREE(&arguments.options);
}

enum exit_status complete(const struct cli_command *const *commands, size_t command_count, char **words,
                          size_t word_count)
{
    AUTO(text) char *previous = NULL;
    for (size_t i = 0; word_count && i < command_count; i++) {
        const char *name = commands[i]->name;
        const char *second = strchr(name, ' ');
        AUTO(text) char *first = text_copy_sized(name, strcspn(name, " "));
        size_t length = second ? 2 : 1;
        if (word_count == 1 && !text_equal(first, previous))
            offer(words[0], first);
        else if (word_count == 2 && second && text_equal(words[0], first))
            offer(words[1], second + 1);
        else if (word_count > length && text_equal(words[0], first) &&
                 (!second || text_equal(words[1], second + 1)))
            complete_arguments(commands[i], words + length, word_count - length);
        free(previous);
        previous = STEAL(first);
    }
    if (word_count == 1 && *words[0] == '-') {
        offer(words[0], "--help");
        offer(words[0], "--version");
    }
    return EXIT_DONE;
}
