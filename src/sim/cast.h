// The agents of a test or a cases file: who they are, and the answers that they are given to say.
#pragma once

#include "engine/roster.h"
#include "engine/task.h"

// Reads a list of {id, capabilities, …} into a roster. Reports every problem.
bool cast_read_agents(const struct node *node, struct roster *roster);

// What an agent does with one call.
struct line {
    struct answer answer;
    int64_t delay;  // or NEVER
    char *step;     // the only step that it answers, or NULL
    json_t *source; // as written, borrowed
    char *path;     // of the source, in a test
    bool used;
};

// One agent's, or one replica's.
struct part {
    VECTOR(struct line) lines;
    bool listed; // written as a list, so each is said once
    size_t next; // those before it are used
};

// A zeroed one is empty.
struct cast {
    // For a test, and set before reading: checks an answer's `expect` and `talk`, which are otherwise
    // refused. It also lets an answer that is not in a list serve any number of calls.
    bool (*check_extras)(const struct node *answer);
    struct map parts; // an agent's id, or `id#N` → part
};

// Reads a mapping from agents to their answers, which must outlive the cast. Reports every problem, among
// them an agent that is not in the roster, if there is one.
bool cast_read(struct cast *cast, const struct node *node, const struct roster *roster);
// The answer to a task, now marked as used. NULL if none is left.
const struct line *cast_next(struct cast *cast, const struct task *task);
// Marks every answer as unused.
void cast_rewind(struct cast *cast);
void cast_cleanup(struct cast *cast);

// N for `id#N`, 0 for an id alone, and -1 if what follows the `#` is no replica's number.
int64_t cast_replica(const char *name);
