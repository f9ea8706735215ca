// `convene escalations list` and `resolve`.
#include "cli/commands.h"

#include "base/text.h"
#include "cli/input.h"
#include "cli/story.h"

enum { VALUE_BYTES = 1000 };

static void add_value(struct table *table, const char *label, const json_t *value)
{
    AUTO(text) char *text = story_value(value, VALUE_BYTES);
    table_add(table, STYLE_FAINT, "%s", label);
    table_add(table, STYLE_PLAIN, "%s", text);
}

static void print_escalation(struct terminal *terminal, const json_t *escalation)
{
    const char *to = reply_text(escalation, "to");
    terminal_say(terminal, STYLE_STRONG, "%s --id %s", reply_text(escalation, "runId"),
                 reply_text(escalation, "id"));
    terminal_say(terminal, STYLE_NOTICE, "  %s%s%s: %s", reply_text(escalation, "step"), *to ? ", to " : "",
                 to, reply_text(escalation, "reason"));
    struct table table = {.columns = 2, .indent = 2};
    add_value(&table, "input", json_object_get(escalation, "input"));
    size_t index = 0;
    json_t *answer = NULL;
    json_array_foreach(json_object_get(escalation, "results"), index, answer) {
        AUTO(text)
        char *label =
            text_format("%s (%.2f)", reply_text(answer, "agent"), reply_number(answer, "confidence"));
        add_value(&table, label, json_object_get(answer, "result"));
    }
    if (!json_is_null(json_object_get(escalation, "proposed")))
        add_value(&table, "proposed", json_object_get(escalation, "proposed"));
    if (json_array_size(json_object_get(escalation, "disputed")))
        add_value(&table, "disputed", json_object_get(escalation, "disputed"));
    table_print(&table, terminal);
}

// The pages joined into one.
static json_t *fetch_escalations(struct remote *remote, const char *to)
{
    AUTO(json) json_t *all = json_array();
    AUTO(json) json_t *page = NULL;
    do {
        struct convene_parameter query[] = {
            {"to", to}, {"cursor", json_string_value(json_object_get(page, "next"))}, {0}};
        AUTO(json)
        json_t *next = remote_request(
            remote, &(struct convene_request){.path = CONVENE_LIST("v1", "escalations"), .query = query});
        if (!next)
            return NULL;
        json_assign(&page, next);
        json_array_extend(all, json_object_get(page, "escalations"));
    } while (*reply_text(page, "next"));
    return json_pack("{sO}", "escalations", all);
}

static enum exit_status list(const struct cli_arguments *arguments)
{
    AUTO(remote) struct remote remote = {0};
    AUTO(json) json_t *reply = NULL;
    if (!remote_open(&remote, arguments) || !(reply = fetch_escalations(&remote, cli_value(arguments, "to"))))
        return remote_fail(&remote);
    if (remote.json)
        return remote_print(reply);
    struct terminal terminal = terminal_open(stdout);
    size_t index = 0;
    json_t *escalation = NULL;
    json_array_foreach(json_object_get(reply, "escalations"), index, escalation) {
        (void)fputs(index ? "\n" : "", stdout);
        print_escalation(&terminal, escalation);
    }
    if (!index && terminal.live)
        puts("No escalation is open.");
    return EXIT_DONE;
}

// The id of the run's one open escalation. Released with free().
static char *find_only(struct remote *remote, const char *run_id)
{
    AUTO(json)
    json_t *run =
        remote_request(remote, &(struct convene_request){.path = CONVENE_LIST("v1", "runs", run_id)});
    size_t count = json_array_size(json_object_get(run, "escalations"));
    if (count == 1)
        return text_copy(reply_text(run, "escalations.0.id"));
    if (count)
        remote_refuse(remote, "%zu escalations are open in %s; choose one with --id", count, run_id);
    else if (run)
        remote->error = (struct convene_error){
            .kind = CONVENE_REFUSED, .status = 409, .message = "that run has no open escalation"};
    return NULL;
}

static enum exit_status resolve(const struct cli_arguments *arguments)
{
    const char *run_id = arguments->operands[0];
    const char *stated = cli_value(arguments, "confidence");
    AUTO(json) json_t *confidence = stated ? reply_parse(stated) : NULL;
    if (stated && !json_is_number(confidence))
        return cli_misuse(arguments->command, "--confidence must be a number from 0 to 1, such as 0.9");
    AUTO(remote) struct remote remote = {0};
    AUTO(json) json_t *result = input_value(&remote, "the result", arguments->operands[1]);
    AUTO(text) char *id = text_copy(cli_value(arguments, "id"));
    if (!result || !remote_open(&remote, arguments) || !(id || (id = find_only(&remote, run_id))))
        return remote_fail(&remote);
    AUTO(json)
    json_t *reply = remote_post(&remote, CONVENE_LIST("v1", "runs", run_id, "escalations", id),
                                json_pack("{sO sO*}", "result", result, "confidence", confidence));
    if (!reply)
        return remote_fail(&remote);
    if (remote.json)
        return remote_print(reply);
    struct terminal terminal = terminal_open(stdout);
    terminal_say(&terminal, STYLE_PLAIN, "resolved; %s is %s", run_id, reply_text(reply, "status"));
    return EXIT_DONE;
}

static const struct cli_option list_options[] = {
    {"to", "LABEL", "only those with that label"}, JSON_OPTION, REMOTE_OPTIONS, {0}};

static const struct cli_option resolve_options[] = {
    {"id", "ID", "which escalation, if the run has several"},
    {"confidence", "NUMBER", "from 0 to 1 (default 1)"},
    JSON_OPTION,
    REMOTE_OPTIONS,
    {0},
};

const struct cli_command escalations_list_command = {
    .name = "escalations list",
    .summary = "List the questions that wait for a person, oldest first",
    .options = list_options,
    .run = list,
};

const struct cli_command escalations_resolve_command = {
    .name = "escalations resolve",
    .operands = "RUN RESULT",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Answer a run's open question",
    .options = resolve_options,
    .run = resolve,
};
