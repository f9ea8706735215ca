// Prints the report of `convene eval` as tables.
#include "cli/eval.h"

#include "base/text.h"

static double number_at(const json_t *value, const char *path)
{
    return json_number_value(json_at_path(value, path));
}

// The version is shown only where it tells two patterns apart.
static char *label_of(const json_t *patterns, const json_t *pattern)
{
    const json_t *name = json_object_get(pattern, "name");
    size_t namesakes = 0;
    for (size_t i = 0; i < json_array_size(patterns); i++)
        namesakes += json_same(name, json_object_get(json_array_get(patterns, i), "name"));
    if (namesakes == 1)
        return text_copy(json_string_value(name));
    return text_format("%s@%s", json_string_value(name),
                       json_string_value(json_object_get(pattern, "version")));
}

static void print_score(const json_t *pattern, double cases, bool compared)
{
    AUTO(text)
    char *interval = text_format("%.1f-%.1f%%", 100 * number_at(pattern, "interval.0"),
                                 100 * number_at(pattern, "interval.1"));
    printf("  %7.1f%%  %12s  %9.2f  %9.4g  %8.0f", 100 * number_at(pattern, "accuracy"), interval,
           number_at(pattern, "callsPerRun"), number_at(pattern, "costPerRun"),
           number_at(pattern, "completed"));
    if (compared)
        printf("  %12.1f%%", 100 * number_at(pattern, "sameAsFirst") / cases);
}

static void print_thresholds(const json_t *pattern, bool heading)
{
    const json_t *thresholds = json_object_get(pattern, "thresholds");
    for (size_t i = 0; i < json_array_size(thresholds); i++) {
        const json_t *level = json_array_get(thresholds, i);
        AUTO(text)
        char *cell = heading
                         ? text_format("%g", number_at(level, "minConfidence"))
                         : text_format("%.0f/%.0f", number_at(level, "right"), number_at(level, "passed"));
        printf("  %11s", cell);
    }
    putchar('\n');
}

static void print_notes(const char *label, const json_t *pattern)
{
    const char *code = NULL;
    json_t *count = NULL;
    json_object_foreach(json_object_get(pattern, "failed"), code, count)
        printf("%s: %.0f failed with %s\n", label, json_number_value(count), code);
    if (number_at(pattern, "escalated") > 0)
        printf("%s: %.0f went to a person, and count as not right\n", label, number_at(pattern, "escalated"));
    if (number_at(pattern, "unrecordedCalls") > 0)
        printf("%s: %.0f calls had no recorded answer, and failed\n", label,
               number_at(pattern, "unrecordedCalls"));
}

static void print_agents(const json_t *agents)
{
    if (json_array_size(agents))
        printf("\nEach agent alone:\naccuracy  answers  agent\n");
    for (size_t i = 0; i < json_array_size(agents); i++) {
        const json_t *agent = json_array_get(agents, i);
        const char *id = json_string_value(json_object_get(agent, "id"));
        AUTO(buffer) struct buffer shown = {0};
        text_excerpt(&shown, id, strlen(id), strlen(id));
        printf("%7.1f%%  %7.0f  %s\n", 100 * number_at(agent, "accuracy"), number_at(agent, "answers"),
               shown.data);
    }
}

void eval_print_report(const json_t *report)
{
    const json_t *patterns = json_object_get(report, "patterns");
    size_t count = json_array_size(patterns);
    double cases = number_at(report, "cases");
    AUTO(memory) char **labels = memory_zeroed(count, sizeof(char *));
    int width = (int)strlen("minConfidence");
    for (size_t i = 0; i < count; i++) {
        labels[i] = label_of(patterns, json_array_get(patterns, i));
        width = MAX(width, (int)strlen(labels[i]));
    }
    printf("%.0f case%s\n\n%-*s  accuracy  95%% interval  calls/run   cost/run  answered%s\n", cases,
           cases == 1 ? "" : "s", width, "pattern", count > 1 ? "  same as first" : "");
    for (size_t i = 0; i < count; i++) {
        printf("%-*s", width, labels[i]);
        print_score(json_array_get(patterns, i), cases, count > 1);
        putchar('\n');
    }
    for (size_t i = 0; i < count; i++)
        print_notes(labels[i], json_array_get(patterns, i));
    printf("\nRight answers among the runs that reach a confidence:\n%-*s", width, "minConfidence");
    print_thresholds(json_array_get(patterns, 0), true);
    for (size_t i = 0; i < count; i++) {
        printf("%-*s", width, labels[i]);
        print_thresholds(json_array_get(patterns, i), false);
        free(labels[i]);
    }
    print_agents(json_object_get(report, "agents"));
}
