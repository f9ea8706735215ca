// The parts of `convene eval`.
#pragma once

#include "cli/cli.h"
#include "sim/scoreboard.h"

// Runs the checked cases through a daemon, and says what went wrong, if anything.
enum exit_status eval_live(const struct cli_arguments *arguments, struct cases *cases,
                           struct scoreboard *board);

// Prints the problems of the cases file.
enum exit_status eval_refuse_cases(const struct cli_arguments *arguments, const struct error *err);

// Prints what scoreboard_report() gives, as tables.
void eval_print_report(const json_t *report);
