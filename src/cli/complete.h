// Shell completion, from the table of commands.
#pragma once

#include "cli/cli.h"

// Prints, one a line, what the last of the words after `convene` could become. Prints `:files` instead where
// that is a file's name, which the shell completes better.
enum exit_status complete(const struct cli_command *const *commands, size_t command_count, char **words,
                          size_t word_count);
