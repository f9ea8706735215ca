// Runs patterns on the answers that a cases file has recorded.
#pragma once

#include "pattern/plan.h"
#include "sim/scoreboard.h"

// Enters the plans on the board and plays every checked case through each, in the order of the file. A vote
// with `method: learned` is told the right answer after each case.
// Fails with a problem at a line of the file: an input that a pattern refuses, or agents that can't be told
// apart.
bool replay_cases(struct cases *cases, struct plan *const *plans, size_t count, struct scoreboard *board,
                  struct error *err);
