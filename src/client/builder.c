// The builder's vocabulary: which keys of the pattern language each function sets.
#include "client/sketch.h"

#include <string.h>

static void set_optional_text(struct convene_step *step, const char *path, const char *text)
{
    if (text)
        convene_step_set_text(step, path, text);
}

static void set_optional_number(struct convene_step *step, const char *path, double number)
{
    if (number != 0)
        convene_step_set_number(step, path, number);
}

static void put_schema(struct convene_step *part, const char *schema)
{
    bool named = schema && *schema && !schema[strspn(schema, "abcdefghijklmnopqrstuvwxyz")] &&
                 strcmp(schema, "true") != 0 && strcmp(schema, "false") != 0;
    (named ? sketch_put_text : sketch_put_json)(part, schema);
}

static struct convene_step *declare(struct convene_pattern *pattern, const char *section, const char *name)
{
    return sketch_member(sketch_member(convene_pattern_top(pattern), section), name);
}

void convene_pattern_input(struct convene_pattern *pattern, const char *field, const char *schema)
{
    put_schema(declare(pattern, "input", field), schema);
}

void convene_pattern_channel(struct convene_pattern *pattern, const char *name, const char *mode,
                             const char *schema, bool external)
{
    struct convene_step *channel = declare(pattern, "channels", name);
    set_optional_text(channel, "mode", mode);
    if (schema)
        put_schema(sketch_member(channel, "schema"), schema);
    if (external || sketch_find(channel, "external"))
        convene_step_set_json(channel, "external", external ? "true" : "false");
}

void convene_pattern_output(struct convene_pattern *pattern, const char *field, const char *expression)
{
    sketch_put_text(field ? declare(pattern, "output", field)
                          : sketch_member(convene_pattern_top(pattern), "output"),
                    expression);
}

void convene_step_agents(struct convene_step *step, const char *const *capabilities, int min, int max)
{
    struct convene_step *agents = sketch_member(step, "agents");
    if (capabilities)
        convene_step_set_list(agents, "capabilities", capabilities);
    set_optional_number(agents, "min", min);
    set_optional_number(agents, "max", max);
}

static struct convene_step *choose(struct convene_step *step, const char *section, const char *strategy)
{
    struct convene_step *chosen = sketch_member(step, section);
    convene_step_set_text(chosen, "strategy", strategy);
    return chosen;
}

void convene_step_parallel(struct convene_step *step)
{
    choose(step, "execution", "parallel");
}

void convene_step_sequential(struct convene_step *step)
{
    choose(step, "execution", "sequential");
}

void convene_step_race(struct convene_step *step, double min_confidence)
{
    set_optional_number(choose(step, "execution", "race"), "minConfidence", min_confidence);
}

void convene_step_adaptive(struct convene_step *step, double certainty)
{
    set_optional_number(choose(step, "execution", "adaptive"), "certainty", certainty);
}

void convene_step_voting(struct convene_step *step, const char *method)
{
    set_optional_text(choose(step, "aggregation", "voting"), "method", method);
}

void convene_step_consensus(struct convene_step *step, double threshold)
{
    set_optional_number(choose(step, "aggregation", "consensus"), "threshold", threshold);
}

void convene_step_merge(struct convene_step *step, const char *method)
{
    set_optional_text(choose(step, "aggregation", "merge"), "method", method);
}

void convene_step_average(struct convene_step *step, const char *method)
{
    set_optional_text(choose(step, "aggregation", "average"), "method", method);
}

void convene_step_first(struct convene_step *step, double min_confidence)
{
    set_optional_number(choose(step, "aggregation", "first"), "minConfidence", min_confidence);
}

void convene_step_validation(struct convene_step *step, double min_confidence, const char *on_failure)
{
    set_optional_number(step, "validation.minConfidence", min_confidence);
    set_optional_text(step, "validation.onFailure", on_failure);
}

static struct convene_step *list_for_steps(struct convene_step *parent)
{
    static const struct {
        const char *kind, *list;
    } holders[] = {{"fork", "paths"}, {"forEach", "steps"}, {"loop", "steps"}, {"switch", "default"}};
    for (size_t i = 0; i < COUNT(holders); i++)
        if (sketch_find(parent, holders[i].kind))
            return sketch_member(sketch_find(parent, holders[i].kind), holders[i].list);
    struct convene_step *execution = sketch_find(parent, "execution");
    struct convene_step *strategy = sketch_find(execution, "strategy");
    bool chain = strategy && strategy->value.data && strcmp(strategy->value.data, "\"sequential\"") == 0;
    return sketch_member(chain ? execution : parent, "steps");
}

static struct convene_step *append_step(struct convene_step *list, const char *name)
{
    struct convene_step *step = sketch_append(list);
    set_optional_text(step, "output", name);
    return step;
}

struct convene_step *convene_step_add(struct convene_step *parent, const char *name)
{
    return append_step(list_for_steps(parent), name);
}

struct convene_step *convene_step_add_case(struct convene_step *parent, const char *value, const char *name)
{
    return append_step(sketch_member(sketch_at(parent, "switch.cases"), value), name);
}

void convene_step_pattern(struct convene_step *step, const char *pattern, const char *input)
{
    convene_step_set_text(step, "pattern", pattern);
    set_optional_text(step, "input", input);
}

void convene_step_fork(struct convene_step *step, const char *mode, const char *merge)
{
    struct convene_step *fork = sketch_member(step, "fork");
    set_optional_text(fork, "mode", mode);
    set_optional_text(fork, "merge", merge);
}

void convene_step_for_each(struct convene_step *step, const char *items, int concurrency)
{
    convene_step_set_text(step, "forEach.items", items);
    set_optional_number(step, "forEach.concurrency", concurrency);
}

void convene_step_loop(struct convene_step *step, const char *until, int max_iterations)
{
    struct convene_step *loop = sketch_member(step, "loop");
    set_optional_text(loop, "until", until);
    set_optional_number(loop, "maxIterations", max_iterations);
}

void convene_step_switch(struct convene_step *step, const char *value)
{
    convene_step_set_text(step, "switch.value", value);
}

void convene_step_assign(struct convene_step *step, const char *name, const char *value)
{
    sketch_put_text(sketch_member(sketch_member(step, "set"), name), value);
}

void convene_step_sleep(struct convene_step *step, int64_t duration_ms)
{
    convene_step_set_number(step, "sleep", (double)duration_ms);
}

void convene_step_fail(struct convene_step *step, const char *message)
{
    convene_step_set_text(step, "fail", message);
}

void convene_step_send(struct convene_step *step, const char *channel, const char *value)
{
    convene_step_set_text(step, "send.channel", channel);
    convene_step_set_text(step, "send.value", value);
}

void convene_step_recv(struct convene_step *step, const char *channel, int64_t timeout_ms)
{
    convene_step_set_text(step, "recv.channel", channel);
    if (timeout_ms < 0)
        convene_step_set_text(step, "recv.timeout", "never");
    else
        set_optional_number(step, "recv.timeout", (double)timeout_ms);
}

void convene_step_try_recv(struct convene_step *step, const char *channel)
{
    convene_step_set_text(step, "tryRecv.channel", channel);
}
