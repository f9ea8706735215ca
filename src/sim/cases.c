// Reads a cases file, a line at a time.
#include "sim/cases.h"

#include "base/text.h"
#include "yaml/fields.h"
#include "json/parse.h"

enum { MAX_VALUES = 1000000 };

static const struct field case_fields[] = {
    {.key = "id"},      {.key = "input"},    {.key = "expected", .required = true},
    {.key = "answers"}, {.key = "metadata"},
};

// Finds the next line that isn't blank.
static bool next_line(struct cases *cases, const char **start, size_t *size)
{
    while (cases->offset < cases->size) {
        *start = cases->text + cases->offset;
        size_t left = cases->size - cases->offset;
        const char *end = memchr(*start, '\n', left);
        *size = end ? (size_t)(end - *start) : left;
        cases->offset += *size + 1;
        size_t mark = ++cases->line == 1 && text_starts_with(*start, "\xef\xbb\xbf") ? 3 : 0;
        if (mark + strspn(*start + mark, " \t\r") < *size)
            return true;
    }
    return false;
}

static bool describes_agents(const json_t *line)
{
    return json_object_get(line, "agents") && json_object_size(line) == 1;
}

static bool read_example(struct example *example, const struct roster *roster, struct error *err)
{
    struct node root = {.value = example->source, .err = err};
    struct node answers = node_member(&root, "answers");
    example->input = json_object_get(root.value, "input");
    example->expected = json_object_get(root.value, "expected");
    bool fine = fields_read(&root, case_fields, COUNT(case_fields), NULL);
    return cast_read(&example->cast, &answers, roster) && fine;
}

static void note_answerers(struct cases *cases, json_t *answers)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(answers, name, value) {
        size_t size = strcspn(name, "#");
        int64_t replicas = MAX(cast_replica(name), 1);
        if (replicas > json_integer_value(json_object_getn(cases->answerers, name, size)))
            json_object_setn_new(cases->answerers, name, size, json_integer(replicas));
    }
}

static void check_line(struct cases *cases, struct example *example, struct roster *roster,
                       bool needs_answers, struct error *err)
{
    struct node root = {.value = example->source, .err = err};
    if (describes_agents(root.value)) {
        struct node agents = node_member(&root, "agents");
        if (cases->count || cases->agents)
            node_problem(&agents, "the agents must be on the first line");
        else if (cast_read_agents(&agents, roster))
            cases->agents = json_incref(agents.value);
        return;
    }
    cases->count++;
    json_t *answers = json_object_get(root.value, "answers");
    if (!read_example(example, cases->agents ? roster : NULL, err))
        return;
    if (needs_answers && !answers)
        node_problem(&root, "'answers' is required; --live records them");
    note_answerers(cases, answers);
}

bool cases_check(struct cases *cases, bool needs_answers, struct error *err)
{
    AUTO(roster) struct roster roster = {0};
    cases->answerers = json_object();
    const char *start = NULL;
    for (size_t size = 0; err->problems.count < ERROR_MAX_PROBLEMS && next_line(cases, &start, &size);) {
        AUTO(error) struct error found = {0};
        AUTO(example)
        struct example example = {.source = json_parse_line(start, size, MAX_VALUES, cases->line, &found)};
        if (example.source)
            check_line(cases, &example, &roster, needs_answers, &found);
        VECTOR_EACH(problem, &found.problems)
            error_add_problem(err, problem->path, cases->line, MAX(problem->column, 1), "%s",
                              problem->message);
    }
    if (!cases->count && !err->problems.count)
        error_add_problem(err, "", 1, 1, "there are no cases");
    cases->offset = cases->line = 0;
    return !err->problems.count || error_summarize(err, ERR_BAD_REQUEST, "the cases are not valid");
}

bool cases_next(struct cases *cases, struct example *example)
{
    const char *start = NULL;
    for (size_t size = 0; next_line(cases, &start, &size); example_cleanup(example)) {
        *example = (struct example){.line = cases->line, .source = json_parse(start, size, MAX_VALUES, NULL)};
        if (!describes_agents(example->source))
            return read_example(example, NULL, NULL);
    }
    return false;
}

bool cases_check_inputs(struct cases *cases, struct pattern *const *patterns, size_t count, struct error *err)
{
    AUTO(json) json_t *nothing = json_object();
    for (struct example example = {0}; cases_next(cases, &example); example_cleanup(&example)) {
        for (size_t i = 0; i < count; i++) {
            const struct schema *schema = patterns[i]->input;
            AUTO(error) struct error refusal = {0};
            if (schema)
                json_decref(schema_accept_input(schema, example.input ? example.input : nothing, &refusal));
            if (refusal.code)
                cases_refuse_input(&example, patterns[i], &refusal, err);
        }
    }
    cases->offset = cases->line = 0;
    return !err->problems.count ||
           error_summarize(err, ERR_INVALID_INPUT, "the cases don't fit the patterns");
}

bool cases_refuse_input(const struct example *example, const struct pattern *pattern,
                        const struct error *refusal, struct error *err)
{
    return error_add_problem(err, "/input", example->line, 1, "%s: %s", pattern->name, refusal->message);
}

void cases_cleanup(struct cases *cases)
{
    json_decref(cases->agents);
    json_decref(cases->answerers);
}

void example_cleanup(struct example *example)
{
    cast_cleanup(&example->cast);
    json_decref(example->source);
    *example = (struct example){0};
}
