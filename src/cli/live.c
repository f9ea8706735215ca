// Shows a run while it happens.
#include "cli/live.h"

#include "base/text.h"
#include "cli/story.h"

enum { NAMED_CALLS = 8, STEP_COLUMN = 0, AGENT_COLUMN = 1 };

struct view {
    struct terminal *terminal;
    const char *run_id;
    json_t *open;       // task id → agent, oldest first
    struct table calls; // with the step before the cells of a call
};

static void show_open_calls(const struct view *view)
{
    AUTO(buffer) struct buffer line = {0};
    size_t named = 0;
    const char *task = NULL;
    json_t *agent = NULL;
    json_object_foreach(view->open, task, agent) {
        if (named == NAMED_CALLS) {
            buffer_printf(&line, " and %zu more", json_object_size(view->open) - named);
            break;
        }
        buffer_printf(&line, "%s%s", named++ ? ", " : "waiting for ", json_string_value(agent));
    }
    if (named)
        terminal_status(view->terminal, line.data);
    else
        terminal_cleanup(view->terminal);
}

// A step without an id is known by its place in the document, which is too long to lead each line.
static const char *label_of(const json_t *event)
{
    const char *step = reply_text(event, story_is(event, "channel.") ? "channel" : "step");
    return *step == '/' ? "step" : step;
}

static void show_sentence(struct view *view, const char *label, enum style style, const char *text,
                          bool whole)
{
    AUTO(buffer) struct buffer line = {0};
    size_t used = terminal_add(view->terminal, &line, STYLE_FAINT, label, SIZE_MAX);
    size_t start = MAX(used, view->calls.widths[STEP_COLUMN]) + 2;
    size_t room = whole ? SIZE_MAX : terminal_columns(view->terminal);
    buffer_printf(&line, "%*s", (int)(start - used), "");
    terminal_add(view->terminal, &line, style, text, room - MIN(room, start));
    buffer_add_char(&line, '\n');
    terminal_write(view->terminal, &line);
}

static void show_call(struct view *view, const json_t *event)
{
    const char *task = reply_text(event, "taskId");
    const char *agent = reply_text(event, "agent");
    if (story_is(event, "call.started") || story_is(event, "call.accepted")) {
        json_object_set_new(view->open, task, json_string(agent));
        view->calls.widths[AGENT_COLUMN] = MAX(view->calls.widths[AGENT_COLUMN], strlen(agent));
        return;
    }
    json_object_del(view->open, task);
    table_add(&view->calls, STYLE_FAINT, "%s", label_of(event));
    story_add_call(&view->calls, event);
    table_print(&view->calls, view->terminal);
}

static void show_remarks(struct view *view, const json_t *event)
{
    enum style style = STYLE_PLAIN;
    AUTO(text) char *remark = story_remark(event, &style);
    if (remark)
        show_sentence(view, label_of(event), style, remark, !story_is(event, "channel."));
    if (story_is(event, "escalation.opened")) {
        AUTO(text)
        char *hint = text_format("answer with: convene escalations resolve %s RESULT", view->run_id);
        show_sentence(view, "", STYLE_NOTICE, hint, true);
    }
    AUTO(text) char *verdict = story_has_reason(event) ? story_verdict(event) : NULL;
    if (verdict)
        show_sentence(view, label_of(event), STYLE_STRONG, verdict, true);
}

static bool on_event(void *context, const struct convene_event *given)
{
    struct view *view = context;
    AUTO(json) json_t *event = reply_parse(given->json);
    if (story_is(event, "call."))
        show_call(view, event);
    else
        show_remarks(view, event);
    show_open_calls(view);
    return fflush(view->terminal->file) == 0;
}

bool live_show(struct remote *remote, const char *run_id, struct terminal *terminal)
{
    AUTO(json) json_t *open = json_object();
    struct view view = {
        .terminal = terminal, .run_id = run_id, .open = open, .calls.columns = 1 + STORY_CALL_COLUMNS};
    bool followed = convene_events(remote->client, run_id, 0, on_event, &view, &remote->error);
    terminal_cleanup(terminal);
    return followed;
}

static void say_failure(struct terminal *terminal, const struct convene_run *run)
{
    AUTO(json) json_t *whole = reply_parse(run->json);
    AUTO(text) char *why = story_error(json_object_get(whole, "error"));
    const char *step = reply_text(whole, "error.step");
    bool named = *step && !text_equal(step, "main");
    terminal_say(terminal, STYLE_PLAIN, "convene: %s%s%s failed with %s", run->id, named ? ": step " : "",
                 named ? step : "", why);
}

enum exit_status live_outcome(const struct convene_run *run)
{
    struct terminal terminal = terminal_open(stderr);
    if (run->status == CONVENE_FAILED)
        say_failure(&terminal, run);
    else if (run->status == CONVENE_CANCELLED)
        terminal_say(&terminal, STYLE_PLAIN, "convene: %s was cancelled", run->id);
    return run->status == CONVENE_FAILED || run->status == CONVENE_CANCELLED ? EXIT_FAILED : EXIT_DONE;
}

static struct convene_run *wait_quietly(struct remote *remote, const char *id, struct terminal *terminal)
{
    AUTO(convene_run)
    struct convene_run *run =
        convene_wait(remote->client, id, CONVENE_UNTIL_ESCALATED, CONVENE_FOREVER, &remote->error);
    if (!run || run->status != CONVENE_WAITING)
        return STEAL(run);
    terminal_say(terminal, STYLE_PLAIN,
                 "convene: the run waits for a person; answer with: convene escalations resolve %s RESULT",
                 id);
    return convene_wait(remote->client, id, CONVENE_UNTIL_FINISHED, CONVENE_FOREVER, &remote->error);
}

static void show_ending(const struct convene_run *run, struct terminal *terminal)
{
    AUTO(json) json_t *whole = reply_parse(run->json);
    AUTO(text) char *duration = terminal_duration((int64_t)reply_number(whole, "durationMs"));
    AUTO(text) char *usage = story_usage(json_object_get(whole, "usage"));
    terminal_say(terminal, STYLE_FAINT, "%s after %s, %s", reply_text(whole, "status"), duration, usage);
}

enum exit_status live_follow(struct remote *remote, struct convene_run *run, bool detach)
{
    AUTO(convene_run) struct convene_run *accepted = run;
    if (!accepted)
        return remote_fail(remote);
    if (detach) {
        terminal_print_json(remote->json ? accepted->json : accepted->id, true);
        return EXIT_DONE;
    }
    const char *id = accepted->id;
    struct terminal terminal = terminal_open(stderr);
    terminal_on_interrupt("the run goes on; to stop it: convene runs cancel %s", id);
    if (terminal.live) {
        terminal_say(&terminal, STYLE_FAINT, "%s  %s %s", id, accepted->pattern, accepted->version);
        if (!live_show(remote, id, &terminal))
            return remote_fail(remote);
    }
    AUTO(convene_run) struct convene_run *ended = wait_quietly(remote, id, &terminal);
    if (!ended) {
        terminal_say(&terminal, STYLE_PLAIN,
                     "convene: lost sight of the run; to follow it again: convene runs watch %s", id);
        return remote_fail(remote);
    }
    if (terminal.live)
        show_ending(ended, &terminal);
    if (remote->json || ended->output)
        terminal_print_json(remote->json ? ended->json : ended->output, true);
    return live_outcome(ended);
}
