// The command line. A command is a `struct cli_command` in a file of its own, and a row in main.c.
#pragma once

#include "base/error.h"

#include <stdio.h>

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_UNREACHABLE };

struct cli_option {
    const char *name;  // without the dashes
    const char *value; // what --help calls its value; NULL: it takes none
    const char *help;
};

struct cli_given {
    const char *name;
    const char *value; // "" for an option that takes none
};

struct cli_arguments {
    const struct cli_command *command;
    VECTOR(struct cli_given) options; // in order
    char **operands;
    size_t operand_count;
};

struct cli_command {
    const char *name;     // one word, or two as in "runs list"
    const char *operands; // for --help, such as "FILE..."; NULL: none
    size_t min_operands, max_operands;
    const char *summary;
    const struct cli_option *options; // ended by a NULL name; may be NULL. --help is implied
    enum exit_status (*run)(const struct cli_arguments *arguments);
};

extern const struct cli_command check_command, eval_command, test_command, migrate_command, serve_command;

// Reads the words that follow the command's name in argv[0], and runs it.
enum exit_status cli_run(const struct cli_command *command, int argc, char **argv);

// The option's last value, or NULL if it was not given.
const char *cli_value(const struct cli_arguments *arguments, const char *name);

// Both print one sentence on standard error. Wrong usage also points to the --help of `command`, if any.
enum exit_status cli_fail(const char *format, ...) PRINTF(1, 2);
enum exit_status cli_misuse(const struct cli_command *command, const char *format, ...) PRINTF(2, 3);

// `file:line:column: message`, with no newline. Released with free().
char *cli_problem_text(const char *file, const struct problem *problem);
// Prints a line for each problem of a file or, where the error has none, its message.
void cli_print_problems(FILE *out, const char *file, const struct error *err);
