// A checked, compiled pattern. It is immutable; references to it are counted atomically.
#pragma once

#include "pattern/step.h"
#include "yaml/document.h"

// The version of the language that this build reads. It is stored with every definition that a run pins.
enum { PATTERN_LANGUAGE = 1, PATTERN_MAX_BYTES = 4 << 20, BUDGET_DEFAULT_CALLS = 100000 };

struct budget {
    int64_t max_calls;  // with its default applied
    int64_t max_tokens; // negative: none
    double max_cost;    // negative: none
};

enum channel_mode { CHANNEL_QUEUE, CHANNEL_VALUE, CHANNEL_TOPIC };

struct channel_spec {
    char *name;
    enum channel_mode mode;
    struct schema *schema; // may be NULL
    int64_t capacity;      // of a queue, with its default applied
    bool external;
};

struct pattern {
    _Atomic size_t references;
    char *name;
    char *version;     // complete
    char *description; // may be NULL
    char *text;        // as written
    size_t size;
    json_t *definition;   // the document's value
    struct schema *input; // NULL: any value
    VECTOR(struct channel_spec) channels;
    struct budget budget;
    struct step top;           // a stage or a group
    struct expr *output;       // NULL: the default
    VECTOR(const char *) uses; // each sub-pattern and fallback pattern, as written, once
};

// Fails with ERR_INVALID_PATTERN and every problem, located and in the order of the text. Any thread.
struct pattern *pattern_load(const char *text, size_t size, struct error *err);
struct pattern *pattern_hold(struct pattern *pattern);
void pattern_release(struct pattern *pattern);

static inline void pattern_cleanup(struct pattern **pattern)
{
    pattern_release(*pattern);
}

// Reads {maxCalls, maxTokens, maxCost}, or sets the defaults for an absent node.
bool budget_read(const struct node *node, struct budget *budget);

// The JSON Schema of a pattern document, with descriptions, for editors and forms. A new reference.
json_t *pattern_schema(void);

// Checks an evaluated prompt: text, or a list of {role, content}. Fails with ERR_EXPRESSION_ERROR.
bool prompt_check(const json_t *prompt, struct error *err);

// `visible` lists the names of the patterns that a caller may see. NULL: all.
bool pattern_is_visible(const json_t *visible, const char *name);
