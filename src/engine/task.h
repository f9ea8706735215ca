// What an agent is asked, and what it answers.
#pragma once

#include "journal/fact.h"
#include "pattern/pattern.h"

// What all the seats of a stage are asked alike. It belongs to the engine's thread.
struct question {
    size_t references;
    json_t *input;
    struct buffer input_text;    // see question_text()
    struct buffer input_escaped; // see question_escaped()
    json_t *capabilities;        // those that the stage asked for
    json_t *prompt;              // NULL, text, or a checked list of {role, content}
    bool prompt_has_input;       // the prompt holds an expression and the stage has no `input` key
    bool compared;               // the answers are voted on, or must agree
    const struct schema *schema; // of the result, or NULL
    struct pattern *pattern;     // the one that the stage is in
    const char *step;
};

struct question *question_hold(struct question *question);
void question_release(struct question *question);

// The input as JSON, printed once for all who ask.
const struct buffer *question_text(struct question *question);
// That JSON as it stands between the quotes of a JSON string.
const struct buffer *question_escaped(struct question *question);

struct task {
    char id[TASK_ID_SIZE + 1];
    char run_id[RUN_ID_SIZE + 1];
    int64_t number; // within the run, from 1
    char *agent;    // an id, or `id#N`
    struct question *question;
    int64_t attempt;
    json_t *feedback; // text, or NULL
    json_t *trace;    // the `traceparent` that the run was submitted with, as text, or NULL
    int64_t timeout;  // what is left of taskTimeout
    bool accepted;    // the agent took it with a 202 before a restart: it is not to be sent
    char *remote;     // what the protocol noted before a restart, or NULL
};

void task_free(struct task *task);

struct usage {
    int64_t input_tokens, output_tokens;
    bool has_cost; // the agent reported one
    double cost;
};

// How a call ended. The engine applies the stage's schema, the agent's default confidence and its prices.
struct answer {
    json_t *result; // NULL: the call failed
    char *error;    // why, as valid UTF-8
    bool has_confidence;
    double confidence;
    json_t *reasoning; // may be NULL
    bool charged;      // the agent did answer, with success as its status, so the call is paid for
    struct usage usage;
};

void answer_cleanup(struct answer *answer);
