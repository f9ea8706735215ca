// `convene runs show`: who answered what in each stage, and why the result won.
#include "cli/commands.h"

#include "base/text.h"
#include "cli/remote.h"
#include "cli/story.h"

enum { VALUE_BYTES = 2000 };

// A step is printed when it ends, so that the calls of steps that ran side by side stay apart.
struct explanation {
    struct terminal terminal;
    bool talking; // the last line was a message
    json_t *steps; // frame → {start: its first event, events: those since, tasks: task id → its place there}
};

static void print_heading(struct terminal *terminal, const json_t *start)
{
    AUTO(buffer) struct buffer text = {0};
    buffer_add_text(&text, reply_text(start, "step"));
    if (json_object_get(start, "index"))
        buffer_printf(&text, ", item %.0f", reply_number(start, "index"));
    if (json_object_get(start, "iteration"))
        buffer_printf(&text, ", pass %.0f", reply_number(start, "iteration"));
    puts("");
    terminal_say(terminal, STYLE_STRONG, "%s", text.data);
}

// The line of a lone, short answer says it all.
static bool adds_to_calls(const json_t *step, const json_t *end)
{
    size_t calls = json_object_size(json_object_get(step, "tasks"));
    AUTO(text) char *result = story_value(json_object_get(end, "result"), VALUE_BYTES);
    return story_has_reason(end) || calls > 1 || (calls && strlen(result) > STORY_ANSWER_BYTES);
}

// `end` is NULL for a step that is still open.
static void print_step(struct terminal *terminal, const json_t *step, const json_t *end)
{
    print_heading(terminal, json_object_get(step, "start"));
    struct table calls = {.columns = STORY_CALL_COLUMNS, .indent = 2};
    size_t index = 0;
    json_t *event = NULL;
    json_array_foreach(json_object_get(step, "events"), index, event) {
        enum style style = STYLE_PLAIN;
        AUTO(text) char *remark = story_remark(event, &style);
        if (story_is(event, "call.")) {
            story_add_call(&calls, event);
        } else if (remark) {
            table_print(&calls, terminal);
            terminal_say(terminal, style, "  %s", remark);
        }
    }
    table_print(&calls, terminal);
    AUTO(text) char *verdict = adds_to_calls(step, end) ? story_verdict(end) : NULL;
    if (verdict)
        terminal_say(terminal, STYLE_PLAIN, "  → %s", verdict);
}

static void keep_event(json_t *step, json_t *event)
{
    json_t *events = json_object_get(step, "events");
    json_t *tasks = json_object_get(step, "tasks");
    const char *task = reply_text(event, "taskId");
    enum style style = STYLE_PLAIN;
    AUTO(text) char *remark = story_remark(event, &style);
    if (story_is(event, "call.") && json_object_get(tasks, task)) {
        json_array_set(events, (size_t)json_integer_value(json_object_get(tasks, task)), event);
    } else if (story_is(event, "call.")) {
        json_object_set_new(tasks, task, json_integer((json_int_t)json_array_size(events)));
        json_array_append(events, event);
    } else if (remark) {
        json_array_append(events, event);
    }
}

static void take_event(struct explanation *explanation, json_t *event)
{
    AUTO(text) char *frame = text_format("%.0f", reply_number(event, "frame"));
    json_t *step = json_object_get(explanation->steps, frame);
    if (story_is(event, "run."))
        return;
    if (story_is(event, "channel.") && !json_object_get(event, "taskId")) {
        enum style style = STYLE_PLAIN;
        AUTO(text) char *remark = story_remark(event, &style);
        (void)fputs(explanation->talking ? "" : "\n", stdout);
        explanation->talking = true;
        terminal_say(&explanation->terminal, style, "%s", remark);
        return;
    }
    if (!step) {
        step = json_pack("{sO s[] s{}}", "start", event, "events", "tasks");
        json_object_set_new(explanation->steps, frame, step);
    }
    keep_event(step, event);
    if (!story_is(event, "step.finished"))
        return;
    if (json_array_size(json_object_get(step, "events")) || json_object_get(event, "reused")) {
        print_step(&explanation->terminal, step, event);
        explanation->talking = false;
    }
    json_object_del(explanation->steps, frame);
}

static bool print_steps(struct remote *remote, const char *id, struct explanation *explanation)
{
    double after = 0;
    for (bool more = true; more;) {
        AUTO(text) char *cursor = text_format("%.0f", after);
        AUTO(json)
        json_t *page = remote_request(
            remote, &(struct convene_request){.path = CONVENE_LIST("v1", "runs", id, "events"),
                                              .query = (struct convene_parameter[]){{"after", cursor}, {0}}});
        if (!page)
            return false;
        size_t index = 0;
        json_t *event = NULL;
        json_array_foreach(json_object_get(page, "events"), index, event) {
            take_event(explanation, event);
            after = reply_number(event, "seq");
        }
        more = index && json_is_true(json_object_get(page, "more"));
    }
    const char *frame = NULL;
    json_t *step = NULL;
    json_object_foreach(explanation->steps, frame, step)
        if (json_array_size(json_object_get(step, "events")))
            print_step(&explanation->terminal, step, NULL);
    return true;
}

// Takes the text.
static void print_field(struct terminal *terminal, const char *label, enum style style, char *text)
{
    AUTO(buffer) struct buffer line = {0};
    AUTO(text) char *padded = text_format("%-12s", label);
    terminal_add(terminal, &line, STYLE_FAINT, padded, SIZE_MAX);
    terminal_add(terminal, &line, style, text, SIZE_MAX);
    buffer_add_char(&line, '\n');
    terminal_write(terminal, &line);
    free(text);
}

static void print_opening(struct terminal *terminal, const json_t *run)
{
    print_field(terminal, "run", STYLE_PLAIN, text_copy(reply_text(run, "id")));
    print_field(terminal, "pattern", STYLE_PLAIN,
                text_format("%s %s", reply_text(run, "pattern"), reply_text(run, "version")));
    if (*reply_text(run, "retryOf"))
        print_field(terminal, "retry of", STYLE_PLAIN, text_copy(reply_text(run, "retryOf")));
    print_field(terminal, "started", STYLE_PLAIN, text_copy(reply_text(run, "createdAt")));
    print_field(terminal, "input", STYLE_PLAIN, story_value(json_object_get(run, "input"), VALUE_BYTES));
    if (json_object_size(json_object_get(run, "metadata")))
        print_field(terminal, "metadata", STYLE_PLAIN,
                    story_value(json_object_get(run, "metadata"), VALUE_BYTES));
}

static void print_ending(struct terminal *terminal, const json_t *run)
{
    const char *status = reply_text(run, "status");
    AUTO(text) char *duration = terminal_duration((int64_t)reply_number(run, "durationMs"));
    puts("");
    print_field(terminal, "status", terminal_status_style(status),
                *reply_text(run, "finishedAt") ? text_format("%s after %s", status, duration)
                                               : text_copy(status));
    if (text_equal(status, "completed"))
        print_field(terminal, "output", STYLE_STRONG,
                    story_value(json_object_get(run, "output"), VALUE_BYTES));
    if (json_is_number(json_object_get(run, "confidence")))
        print_field(terminal, "confidence", STYLE_PLAIN,
                    text_format("%.2f", reply_number(run, "confidence")));
    if (json_is_object(json_object_get(run, "error")))
        print_field(terminal, "error", STYLE_BAD, story_error(json_object_get(run, "error")));
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(json_object_get(run, "warnings"), index, item)
        print_field(terminal, "warning", STYLE_NOTICE, story_error(item));
    json_array_foreach(json_object_get(run, "escalations"), index, item)
        print_field(terminal, "to answer", STYLE_NOTICE,
                    text_format("convene escalations resolve %s --id %s RESULT", reply_text(run, "id"),
                                reply_text(item, "id")));
    print_field(terminal, "usage", STYLE_PLAIN, story_usage(json_object_get(run, "usage")));
}

static enum exit_status show(const struct cli_arguments *arguments)
{
    const char *id = arguments->operands[0];
    AUTO(remote) struct remote remote = {0};
    if (!remote_open(&remote, arguments))
        return remote_fail(&remote);
    struct convene_parameter query[] = {{"include", remote.json ? "input,calls" : "input"}, {0}};
    AUTO(json)
    json_t *run = remote_request(
        &remote, &(struct convene_request){.path = CONVENE_LIST("v1", "runs", id), .query = query});
    if (!run)
        return remote_fail(&remote);
    if (remote.json)
        return remote_print(run);
    AUTO(json) json_t *steps = json_object();
    struct explanation explanation = {.terminal = terminal_open(stdout), .steps = steps};
    print_opening(&explanation.terminal, run);
    if (!print_steps(&remote, id, &explanation))
        return remote_fail(&remote);
    print_ending(&explanation.terminal, run);
    return EXIT_DONE;
}

const struct cli_command runs_show_command = {
    .name = "runs show",
    .operands = "RUN",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Explain a run: who answered what, and why it won",
    .options = remote_options,
    .run = show,
};
