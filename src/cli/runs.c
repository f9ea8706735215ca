// `convene runs list`, `watch`, `cancel`, `feedback` and `delete`.
#include "cli/commands.h"

#include "base/text.h"
#include "cli/input.h"
#include "cli/live.h"
#include "cli/story.h"
#include "os/clock.h"

enum { DEFAULT_LIMIT = 20, MAX_LIMIT = 1000000, PAGE = 1000, OUTCOME_BYTES = 200 };

// "2h" is two hours ago. The daemon judges anything else.
static const char *read_time(const struct cli_arguments *arguments, const char *name, struct buffer *scratch)
{
    const char *text = cli_value(arguments, name);
    int64_t ago = 0;
    if (!text || !text[strspn(text, "0123456789")] || !duration_parse(text, &ago))
        return text;
    timestamp_print(scratch, MAX(clock_now() - ago, 0));
    return scratch->data;
}

// The pages joined into one.
static json_t *fetch_runs(struct remote *remote, const struct cli_arguments *arguments, size_t limit)
{
    AUTO(buffer) struct buffer since_text = {0};
    AUTO(buffer) struct buffer until_text = {0};
    const char *since = read_time(arguments, "since", &since_text);
    const char *until = read_time(arguments, "until", &until_text);
    AUTO(json) json_t *all = json_pack("{s[] sn}", "runs", "next");
    json_t *runs = json_object_get(all, "runs");
    do {
        AUTO(text) char *size = text_format("%zu", MIN(limit - json_array_size(runs), PAGE));
        struct convene_parameter query[] = {
            {"pattern", cli_value(arguments, "pattern")},
            {"status", cli_value(arguments, "status")},
            {"since", since},
            {"until", until},
            {"limit", size},
            {"cursor", json_string_value(json_object_get(all, "next"))},
            {0},
        };
        AUTO(json)
        json_t *page = remote_request(
            remote, &(struct convene_request){.path = CONVENE_LIST("v1", "runs"), .query = query});
        if (!page)
            return NULL;
        json_array_extend(runs, json_object_get(page, "runs"));
        json_object_set_new(all, "next", json_or_null(json_object_get(page, "next")));
    } while (*reply_text(all, "next") && json_array_size(runs) < limit);
    return STEAL(all);
}

static void add_run(struct table *table, const json_t *run)
{
    const char *status = reply_text(run, "status");
    int64_t created = 0;
    timestamp_parse(reply_text(run, "createdAt"), &created);
    AUTO(text) char *age = terminal_duration(MAX(clock_now() - created, SECOND));
    AUTO(text) char *output = story_value(json_object_get(run, "output"), OUTCOME_BYTES);
    table_add(table, STYLE_PLAIN, "%s", reply_text(run, "id"));
    table_add(table, STYLE_PLAIN, "%s", reply_text(run, "pattern"));
    table_add(table, terminal_status_style(status), "%s", status);
    table_add(table, STYLE_PLAIN, "%s", age);
    table_add(table, STYLE_PLAIN, "%s",
              text_equal(status, "completed") ? output : reply_text(run, "error.code"));
}

static enum exit_status list(const struct cli_arguments *arguments)
{
    AUTO(remote) struct remote remote = {0};
    AUTO(json) json_t *reply = NULL;
    size_t limit = DEFAULT_LIMIT;
    if (!remote_count(&remote, arguments, "limit", MAX_LIMIT, &limit) || !remote_open(&remote, arguments) ||
        !(reply = fetch_runs(&remote, arguments, limit)))
        return remote_fail(&remote);
    if (remote.json)
        return remote_print(reply);
    table_print_list(CONVENE_LIST("RUN", "PATTERN", "STATUS", "AGE", "OUTCOME"),
                     json_object_get(reply, "runs"), add_run);
    struct terminal terminal = terminal_open(stdout);
    if (terminal.live && *reply_text(reply, "next"))
        terminal_say(&terminal, STYLE_FAINT, "There are older runs; a higher --limit shows them.");
    return EXIT_DONE;
}

static bool print_event(UNUSED void *context, const struct convene_event *event)
{
    terminal_print_json(event->json, false);
    return fflush(stdout) == 0;
}

static enum exit_status watch(const struct cli_arguments *arguments)
{
    const char *id = arguments->operands[0];
    struct terminal terminal = terminal_open(stdout);
    AUTO(remote) struct remote remote = {0};
    AUTO(convene_run) struct convene_run *run = NULL;
    if (!remote_open(&remote, arguments) ||
        !(remote.json ? convene_events(remote.client, id, 0, print_event, NULL, &remote.error)
                      : live_show(&remote, id, &terminal)) ||
        !(run = convene_wait(remote.client, id, CONVENE_UNTIL_FINISHED, 0, &remote.error)))
        return remote_fail(&remote);
    if (!remote.json && run->output)
        terminal_print_json(run->output, true);
    return live_outcome(run);
}

// Goes on past a run that is refused, as `rm` does past a file.
static enum exit_status for_each_run(const struct cli_arguments *arguments, const char *method,
                                     const char *action, const char *done)
{
    AUTO(remote) struct remote remote = {0};
    if (!remote_open(&remote, arguments))
        return remote_fail(&remote);
    enum exit_status status = EXIT_DONE;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        const char *id = arguments->operands[i];
        AUTO(json)
        json_t *reply = remote_request(
            &remote,
            &(struct convene_request){.method = method, .path = CONVENE_LIST("v1", "runs", id, action)});
        if (reply && remote.json) {
            remote_print(reply);
        } else if (reply) {
            printf("%s %s\n", done, id);
        } else if (remote.error.status == 404 || remote.error.status == 409) {
            cli_fail("%s: %s", id, remote.error.message);
            status = MAX(status, remote.error.status == 404 ? EXIT_USAGE : EXIT_FAILED);
        } else {
            return remote_fail(&remote);
        }
    }
    return status;
}

static enum exit_status cancel(const struct cli_arguments *arguments)
{
    return for_each_run(arguments, "POST", "cancel", "cancelled");
}

static enum exit_status erase(const struct cli_arguments *arguments)
{
    return for_each_run(arguments, "DELETE", NULL, "deleted");
}

static enum exit_status feedback(const struct cli_arguments *arguments)
{
    AUTO(remote) struct remote remote = {0};
    AUTO(json) json_t *result = input_value(&remote, "the result", arguments->operands[1]);
    if (!result || !remote_open(&remote, arguments))
        return remote_fail(&remote);
    json_t *body = json_pack("{sO}", "result", result);
    if (cli_value(arguments, "step"))
        json_object_set_new(body, "step", json_string_nocheck(cli_value(arguments, "step")));
    AUTO(json)
    json_t *reply =
        remote_post(&remote, CONVENE_LIST("v1", "runs", arguments->operands[0], "feedback"), body);
    return reply ? EXIT_DONE : remote_fail(&remote);
}

static const struct cli_option list_options[] = {
    {"pattern", "PATTERN", "only runs of that pattern"},
    {"status", "STATUS", "only running, waiting, completed, failed or cancelled runs"},
    {"since", "TIME", "only runs from then on: 2027-01-02, an RFC 3339 time, or 2h (ago)"},
    {"until", "TIME", "only runs from before then"},
    {"limit", "N", "the most runs to show (default 20)"},
    JSON_OPTION,
    REMOTE_OPTIONS,
    {0},
};

static const struct cli_option watch_options[] = {
    {"json", NULL, "print each event as a line of JSON"}, REMOTE_OPTIONS, {0}};

static const struct cli_option feedback_options[] = {
    {"step", "STEP", "the stage that voted, if several did"}, REMOTE_OPTIONS, {0}};

static const struct cli_option delete_options[] = {REMOTE_OPTIONS, {0}};

const struct cli_command runs_list_command = {
    .name = "runs list",
    .summary = "List runs, newest first",
    .options = list_options,
    .run = list,
};

const struct cli_command runs_watch_command = {
    .name = "runs watch",
    .operands = "RUN",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Follow a run to its end",
    .options = watch_options,
    .run = watch,
};

const struct cli_command runs_cancel_command = {
    .name = "runs cancel",
    .operands = "RUN...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Cancel runs and close their calls",
    .options = remote_options,
    .run = cancel,
};

const struct cli_command runs_feedback_command = {
    .name = "runs feedback",
    .operands = "RUN RESULT",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Tell the right answer of a vote, to rate its agents",
    .options = feedback_options,
    .run = feedback,
};

const struct cli_command runs_delete_command = {
    .name = "runs delete",
    .operands = "RUN...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Erase finished runs",
    .options = delete_options,
    .run = erase,
};
