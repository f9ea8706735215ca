// Prints the report of `convene eval` as tables.
#include "cli/eval.h"

#include "base/text.h"
#include "cli/remote.h"
#include "cli/table.h"

// The version is shown only where it tells two patterns apart.
static char *label_of(const json_t *patterns, const json_t *pattern)
{
    const char *name = reply_text(pattern, "name");
    size_t namesakes = 0;
    for (size_t i = 0; i < json_array_size(patterns); i++)
        namesakes += text_equal(name, reply_text(json_array_get(patterns, i), "name"));
    return namesakes == 1 ? text_copy(name) : text_format("%s@%s", name, reply_text(pattern, "version"));
}

static void add_score(struct table *table, const json_t *pattern)
{
    table_add(table, STYLE_STRONG, "%.1f%%", 100 * reply_number(pattern, "accuracy"));
    table_add(table, STYLE_PLAIN, "%.1f-%.1f%%", 100 * reply_number(pattern, "interval.0"),
              100 * reply_number(pattern, "interval.1"));
    table_add(table, STYLE_PLAIN, "%.2f", reply_number(pattern, "callsPerRun"));
    table_add(table, STYLE_PLAIN, "%.4g", reply_number(pattern, "costPerRun"));
    table_add(table, STYLE_PLAIN, "%.0f", reply_number(pattern, "completed"));
}

static void print_notes(struct terminal *terminal, const char *label, const json_t *pattern)
{
    const char *code = NULL;
    json_t *count = NULL;
    json_object_foreach(json_object_get(pattern, "failed"), code, count)
        terminal_say(terminal, STYLE_NOTICE, "%s: %.0f of the runs failed (%s)", label,
                     json_number_value(count), code);
    double escalated = reply_number(pattern, "escalated");
    double failed = reply_number(pattern, "failedCalls");
    if (escalated > 0)
        terminal_say(terminal, STYLE_NOTICE, "%s: %.0f of the runs escalated", label, escalated);
    double lacking = reply_number(pattern, "withoutField");
    if (lacking > 0)
        terminal_say(terminal, STYLE_NOTICE, "%s: %.0f of the outputs lack the judged field; see --field",
                     label, lacking);
    if (failed > 0)
        terminal_say(terminal, STYLE_NOTICE,
                     "%s: %.0f of the calls failed, %.0f for want of a recorded answer", label, failed,
                     reply_number(pattern, "unrecordedCalls"));
}

static void print_scores(struct terminal *terminal, const json_t *patterns)
{
    bool compared = json_array_size(patterns) > 1;
    AUTO(table)
    struct table table = table_new(CONVENE_LIST("PATTERN", "ACCURACY", "95% INTERVAL", "CALLS/RUN",
                                                "COST/RUN", "ANSWERED", compared ? "SAME AS FIRST" : NULL));
    size_t index = 0;
    json_t *pattern = NULL;
    json_array_foreach(patterns, index, pattern) {
        AUTO(text) char *label = label_of(patterns, pattern);
        table_add(&table, STYLE_PLAIN, "%s", label);
        add_score(&table, pattern);
        if (compared)
            table_add(&table, STYLE_PLAIN, "%.0f", reply_number(pattern, "sameAsFirst"));
    }
    table_print(&table, terminal);
    json_array_foreach(patterns, index, pattern) {
        AUTO(text) char *label = label_of(patterns, pattern);
        print_notes(terminal, label, pattern);
    }
}

static void print_thresholds(struct terminal *terminal, const json_t *patterns)
{
    const json_t *levels = json_at_path(patterns, "0.thresholds");
    AUTO(table) struct table table = {.columns = json_array_size(levels) + 1};
    size_t index = 0;
    json_t *level = NULL;
    table_add(&table, STYLE_FAINT, "minConfidence");
    json_array_foreach(levels, index, level)
        table_add(&table, STYLE_FAINT, "%g", reply_number(level, "minConfidence"));
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const json_t *pattern = json_array_get(patterns, i);
        AUTO(text) char *label = label_of(patterns, pattern);
        table_add(&table, STYLE_PLAIN, "%s", label);
        json_array_foreach(json_object_get(pattern, "thresholds"), index, level)
            table_add(&table, STYLE_PLAIN, "%.0f/%.0f", reply_number(level, "right"),
                      reply_number(level, "passed"));
    }
    puts("\nRight answers among the runs that reach a confidence:");
    table_print(&table, terminal);
}

static void print_agents(struct terminal *terminal, const json_t *agents)
{
    AUTO(table) struct table table = table_new(CONVENE_LIST("AGENT ALONE", "ACCURACY", "ANSWERS"));
    size_t index = 0;
    json_t *agent = NULL;
    json_array_foreach(agents, index, agent) {
        table_add(&table, STYLE_PLAIN, "%s", reply_text(agent, "id"));
        table_add(&table, STYLE_PLAIN, "%.1f%%", 100 * reply_number(agent, "accuracy"));
        table_add(&table, STYLE_PLAIN, "%.0f", reply_number(agent, "answers"));
    }
    putchar('\n');
    table_print(&table, terminal);
}

void eval_print_report(const json_t *report)
{
    AUTO(terminal) struct terminal terminal = terminal_open(stdout);
    printf("Cases: %.0f\n\n", reply_number(report, "cases"));
    print_scores(&terminal, json_object_get(report, "patterns"));
    print_thresholds(&terminal, json_object_get(report, "patterns"));
    if (json_array_size(json_object_get(report, "agents")))
        print_agents(&terminal, json_object_get(report, "agents"));
}
