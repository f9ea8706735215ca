// Writes random patterns: a top one with three external channels, and a small one that it may use.
#include "world.h"

#include <inttypes.h>

struct draft {
    struct buffer text;
    bool top;
    int steps_left;
};

static void add(struct draft *draft, const char *text)
{
    buffer_add_text(&draft->text, text);
}

static void add_duration(struct draft *draft, const char *before, const char *after)
{
    buffer_printf(&draft->text, "%s%" PRId64 "%s", before, 1 + random_delay(), after);
}

static void add_value(struct draft *draft)
{
    add(draft, ONE_OF("$previous", "$previous", "$input", "$x", "'{{ $y }}!'", "[$x, $y]", "$execution.calls",
                      "$validation.passed"));
}

static void add_fallback(struct draft *draft)
{
    int64_t kind = random_below(draft->top ? 4 : 3);
    add(draft, ", fallback: {type: ");
    if (kind == 0)
        add(draft, "default, value: [$result]}");
    else if (kind == 1)
        add(draft, "escalate, to: someone}");
    else if (kind == 2)
        add_duration(draft, "escalate, timeout: ", "}");
    else
        add(draft, "pattern, pattern: sub}");
}

static void add_validation(struct draft *draft)
{
    if (one_in(3))
        return;
    add(draft, ONE_OF(", validation: {minConfidence: 0.6", ", validation: {minConfidence: 0.2",
                      ", validation: {checks: [{name: sure, condition: '$result != \"no\"'}]"));
    if (one_in(2)) {
        add(draft, ", onFailure: retry, maxRetries: 1");
        if (one_in(2))
            add_duration(draft, ", retryDelay: ", "");
    }
    if (!one_in(3))
        add_fallback(draft);
    add(draft, "}");
}

static void add_stage(struct draft *draft)
{
    static const struct {
        const char *execution, *aggregation;
    } ways[] = {
        {"strategy: parallel", NULL},
        {"strategy: parallel", "strategy: voting"},
        {"strategy: parallel", "strategy: voting, method: learned"},
        {"strategy: parallel", "strategy: voting, judge: {capabilities: [judge]}"},
        {"strategy: parallel", "strategy: merge, method: union"},
        {"strategy: parallel", "strategy: average"},
        {"waitForAll: false", "strategy: voting, method: weighted"},
        {"waitForAll: false", "strategy: consensus, conflictResolution: first"},
        {"strategy: race, minConfidence: 0.6", NULL},
        {"strategy: sequential", NULL},
        {"strategy: adaptive", "strategy: voting"},
        {"strategy: adaptive, certainty: 0.8", "strategy: voting, method: plurality"},
    };
    size_t way = one_in(3) ? 0 : (size_t)random_below(COUNT(ways));
    add(draft, way ? ONE_OF("agents: {capabilities: [pair]", "agents: {capabilities: [any], min: 2, max: 3")
                   : ONE_OF("agents: {capabilities: [pair], max: 1",
                            "agents: {capabilities: ['{{ \"any\" }}'], max: 1"));
    if (one_in(2))
        add_duration(draft, ", taskTimeout: ", "");
    buffer_printf(&draft->text, "}, execution: {%s", ways[way].execution);
    if (one_in(6))
        add_duration(draft, ", timeout: ", "");
    add(draft, "}");
    if (ways[way].aggregation)
        buffer_printf(&draft->text, ", aggregation: {%s}", ways[way].aggregation);
    if (one_in(2)) {
        add(draft, ", input: ");
        add_value(draft);
    }
    if (one_in(4))
        add(draft, ", prompt: 'about {{ $previous }}'");
    add_validation(draft);
}

static void add_step(struct draft *draft);

static void add_steps(struct draft *draft, const char *before, int64_t least, const char *after)
{
    add(draft, before);
    add(draft, "[");
    for (int64_t left = least + random_below(2); left; left--) {
        add_step(draft);
        add(draft, left > 1 ? ",\n" : "]");
    }
    add(draft, after);
}

static void add_group(struct draft *draft)
{
    add_steps(draft, "steps: ", 1, "");
    if (one_in(4))
        add_duration(draft, ", execution: {timeout: ", "}");
    add_validation(draft);
}

static void add_fork(struct draft *draft)
{
    add_steps(draft, ONE_OF("fork: {paths: ", "fork: {mode: race, paths: ", "fork: {mode: settle, paths: "),
              2, "}");
}

static void add_for_each(struct draft *draft)
{
    add_steps(draft,
              ONE_OF("forEach: {items: [1, $previous], steps: ",
                     "forEach: {items: [1, 2], concurrency: 1, steps: "),
              1, "}");
}

static void add_loop(struct draft *draft)
{
    // Long enough to need several turns of the event loop.
    if (one_in(30))
        add(draft, "loop: {maxIterations: 140, steps: [{set: {y: $iteration}}]}");
    else
        add_steps(draft,
                  ONE_OF("loop: {maxIterations: 2, steps: ",
                         "loop: {maxIterations: 2, until: '$previous == \"yes\"', steps: "),
                  1, "}");
}

static void add_switch(struct draft *draft)
{
    add_steps(draft, "switch: {value: $previous, cases: {yes: ", 1, "}");
    add_steps(draft, ", default: ", 1, "}");
}

static void add_exchange(struct draft *draft)
{
    int64_t kind = random_below(5);
    add(draft, kind < 2 ? "send: {channel: " : kind < 4 ? "recv: {channel: " : "tryRecv: {channel: ");
    add(draft, draft->top ? channel_names[random_below(TOP_CHANNELS)] : "inner");
    if (kind < 2) {
        add(draft, ", value: ");
        add_value(draft);
    }
    if (kind >= 2 && kind < 4)
        add_duration(draft, ", timeout: ", "");
    add(draft, "}");
}

// Returns whether it has a result of its own.
static bool add_plain_step(struct draft *draft)
{
    int64_t kind = random_below(20);
    if (kind < 8) {
        add_stage(draft);
    } else if (kind < 10 && draft->top) {
        add(draft, "pattern: sub");
    } else if (kind < 15) {
        add_exchange(draft);
    } else if (kind < 17) {
        add_duration(draft, "sleep: ", "");
    } else if (kind < 19) {
        add(draft, "set: {y: ");
        add_value(draft);
        add(draft, "}");
    } else {
        add(draft, "fail: on purpose");
    }
    return kind < 8;
}

static void add_step(struct draft *draft)
{
    static void (*const compounds[])(struct draft *) = {add_group,    add_group, add_fork,  add_fork,
                                                        add_for_each, add_loop,  add_switch};
    bool has_result = true;
    add(draft, "{");
    if (--draft->steps_left > 0 && one_in(2))
        compounds[random_below(COUNT(compounds))](draft);
    else
        has_result = add_plain_step(draft);
    if (has_result && one_in(3))
        add(draft, ONE_OF(", output: x", ", output: y"));
    if (one_in(10))
        add(draft, ", if: '$previous != \"yes\"'");
    add(draft, one_in(3) ? "}" : ", onError: continue}");
}

static struct pattern *random_pattern(bool top)
{
    struct draft draft = {.top = top, .steps_left = top ? 5 : 2};
    if (top)
        buffer_printf(&draft.text,
                      "name: top\nchannels: {queue: {capacity: %" PRId64
                      ", external: true}, topic: {mode: topic, "
                      "external: true}, value: {mode: value, external: true}}\n",
                      1 + random_below(3));
    else
        add(&draft, "name: sub\nchannels: {inner: {capacity: 1}}\n");
    if (one_in(10))
        add(&draft,
            ONE_OF("budget: {maxCalls: 3}\n", "budget: {maxTokens: 60}\n", "budget: {maxCost: 0.25}\n"));
    add_steps(&draft, "version: 1.0.0\nsteps: [{set: {x: 0, y: 0}},\n{steps: ", 1, "}]\n");
    AUTO(error) struct error err = {0};
    AUTO(text) char *text = buffer_take(&draft.text);
    struct pattern *pattern = pattern_load(text, strlen(text), &err);
    REQUIRE(pattern, "the generator wrote a faulty pattern: %s\n%s", err.message, text);
    world_trace("\n%s", text);
    return pattern;
}

static struct pattern *find_sub(void *context, UNUSED const char *name, UNUSED const char *range,
                                UNUSED struct error *err)
{
    return context;
}

struct plan *random_plan(void)
{
    AUTO(pattern) struct pattern *sub = random_pattern(false);
    AUTO(pattern) struct pattern *top = random_pattern(true);
    return plan_new(top, find_sub, sub, NULL);
}
