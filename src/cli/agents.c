// `convene agents list`.
#include "cli/commands.h"

#include "base/text.h"
#include "cli/remote.h"
#include "cli/table.h"

static void add_accuracy(struct table *table, const json_t *agent)
{
    double right = 0;
    double judged = 0;
    size_t index = 0;
    json_t *tally = NULL;
    json_array_foreach(json_object_get(agent, "accuracy"), index, tally) {
        right += reply_number(tally, "right");
        judged += reply_number(tally, "judged");
    }
    if (judged > 0)
        table_add(table, STYLE_PLAIN, "%.0f/%.0f", right, judged);
    else
        table_add(table, STYLE_PLAIN, "-");
}

static void add_agent(struct table *table, const json_t *agent)
{
    bool healthy = json_is_true(json_object_get(agent, "healthy"));
    AUTO(text) char *latency = terminal_duration((int64_t)reply_number(agent, "stats.meanLatencyMs"));
    table_add(table, STYLE_PLAIN, "%s", reply_text(agent, "id"));
    table_add(table, healthy ? STYLE_GOOD : STYLE_BAD, "%s", healthy ? "healthy" : "unhealthy");
    table_add(table, STYLE_PLAIN, "%.0f", reply_number(agent, "inFlight"));
    table_add(table, STYLE_PLAIN, "%.0f", reply_number(agent, "stats.calls"));
    table_add(table, STYLE_PLAIN, "%.0f", reply_number(agent, "stats.failures"));
    table_add(table, STYLE_PLAIN, "%s", reply_number(agent, "stats.calls") > 0 ? latency : "-");
    add_accuracy(table, agent);
    AUTO(buffer) struct buffer capabilities = {0};
    size_t index = 0;
    json_t *capability = NULL;
    json_array_foreach(json_object_get(agent, "capabilities"), index, capability)
        buffer_printf(&capabilities, "%s%s", index ? ", " : "",
                      json_is_string(capability) ? json_string_value(capability) : "");
    table_add(table, STYLE_PLAIN, "%s", buffer_text(&capabilities));
}

static enum exit_status list(const struct cli_arguments *arguments)
{
    struct convene_parameter query[] = {{"capability", cli_value(arguments, "capability")}, {0}};
    AUTO(remote) struct remote remote = {0};
    AUTO(json) json_t *reply = NULL;
    if (!remote_open(&remote, arguments) ||
        !(reply = remote_request(
              &remote, &(struct convene_request){.path = CONVENE_LIST("v1", "agents"), .query = query})))
        return remote_fail(&remote);
    if (remote.json)
        return remote_print(reply);
    table_print_list(
        CONVENE_LIST("AGENT", "HEALTH", "OPEN", "CALLS", "FAILED", "LATENCY", "RIGHT", "CAPABILITIES"),
        json_object_get(reply, "agents"), add_agent);
    return EXIT_DONE;
}

static const struct cli_option options[] = {
    {"capability", "NAME", "only agents that have it"}, JSON_OPTION, REMOTE_OPTIONS, {0}};

const struct cli_command agents_list_command = {
    .name = "agents list",
    .summary = "List the agents with their health, load and accuracy",
    .options = options,
    .run = list,
};
