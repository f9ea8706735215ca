// The parts of `convene eval`.
#pragma once

#include "cli/cli.h"
#include "sim/scoreboard.h"

// Prints what scoreboard_report() gives, as tables.
void eval_print_report(const json_t *report);
