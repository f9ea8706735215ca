// Puts a run's events into words.
#include "cli/story.h"

#include "base/text.h"
#include "cli/remote.h"
#include "json/print.h"

enum { VALUE_BYTES = 200, MOST_RIVALS = 5 };

bool story_is(const json_t *event, const char *type)
{
    return text_starts_with(reply_text(event, "type"), type);
}

char *story_value(const json_t *value, size_t limit)
{
    struct buffer text = {0};
    json_print_excerpt(&text, value, limit);
    return buffer_take(&text);
}

char *story_usage(const json_t *usage)
{
    struct buffer text = {0};
    double calls = reply_number(usage, "calls");
    double input = reply_number(usage, "inputTokens");
    double output = reply_number(usage, "outputTokens");
    buffer_printf(&text, "%.0f call%s", calls, calls == 1 ? "" : "s");
    if (input + output > 0)
        buffer_printf(&text, ", %.0f tokens in and %.0f out", input, output);
    if (reply_number(usage, "cost") > 0)
        buffer_printf(&text, ", cost %g", reply_number(usage, "cost"));
    return buffer_take(&text);
}

char *story_error(const json_t *error)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s: %s", reply_text(error, "code"), reply_text(error, "message"));
    size_t index = 0;
    json_t *around = NULL;
    json_array_foreach(json_at_path(error, "details.within"), index, around) {
        buffer_printf(&text, "%s%s", index ? " > " : " (within ", reply_text(around, "step"));
        if (json_object_get(around, "pattern"))
            buffer_printf(&text, ", pattern %s", reply_text(around, "pattern"));
        else if (json_object_get(around, "index"))
            buffer_printf(&text, "[%.0f]", reply_number(around, "index"));
        else
            buffer_printf(&text, ", pass %.0f", reply_number(around, "iteration"));
    }
    buffer_add_text(&text, index ? ")" : "");
    return buffer_take(&text);
}

// The largest first.
static void add_shares(struct buffer *out, json_t *distribution)
{
    AUTO(json) json_t *left = json_copy(distribution);
    for (size_t shown = 0; shown < MOST_RIVALS; shown++) {
        const char *best = NULL;
        double most = -1;
        const char *answer = NULL;
        json_t *share = NULL;
        json_object_foreach(left, answer, share) {
            if (!best || json_number_value(share) > most) {
                best = answer;
                most = json_number_value(share);
            }
        }
        if (!best)
            break;
        buffer_add_text(out, shown ? ", " : "");
        text_excerpt(out, best, strlen(best), STORY_ANSWER_BYTES);
        buffer_printf(out, " %.0f%%", 100 * most);
        json_object_del(left, best);
    }
    if (json_object_size(left))
        buffer_printf(out, " and %zu more", json_object_size(left));
}

static void add_vote(struct buffer *out, const json_t *event)
{
    static const struct {
        const char *method, *reason;
    } reasons[] = {
        {"majority", "won the majority"},
        {"plurality", "had the most votes"},
        {"weighted", "had the largest sum of confidence × weight"},
        {"learned", "won once each agent's past accuracy was counted"},
    };
    json_t *distribution = json_at_path(event, "vote.distribution");
    if (json_object_size(distribution) == 1) {
        buffer_add_text(out, json_is_true(json_at_path(event, "vote.unanimous"))
                                 ? " won unanimously"
                                 : " was the only answer counted, though not every seat gave it");
        return;
    }
    const char *reason = "won the vote";
    for (size_t i = 0; i < COUNT(reasons); i++)
        if (text_equal(reply_text(event, "method"), reasons[i].method))
            reason = reasons[i].reason;
    buffer_printf(out, " %s (", reason);
    add_shares(out, distribution);
    buffer_add_char(out, ')');
}

static void add_reason(struct buffer *out, const json_t *event)
{
    const char *method = reply_text(event, "method");
    const json_t *consensus = json_object_get(event, "consensus");
    if (json_object_get(event, "fallback"))
        buffer_add_text(out, " came from the fallback");
    else if (json_object_get(event, "vote"))
        add_vote(out, event);
    else if (json_object_get(event, "first"))
        buffer_printf(out, " was the first good answer, from %s", reply_text(event, "first.agent"));
    else if (text_equal(method, "median") || text_equal(method, "mean"))
        buffer_printf(out, " is the answers' %s", method);
    else if (*method)
        buffer_printf(out, " is the answers merged (%s)", method);
    else if (consensus)
        buffer_printf(out, " %s, at %.0f%% agreement",
                      json_is_true(json_object_get(consensus, "reached")) ? "is the consensus"
                                                                          : "was chosen without consensus",
                      100 * reply_number(consensus, "agreement"));
}

bool story_has_reason(const json_t *event)
{
    static const char *const keys[] = {"method", "vote", "consensus", "first", "fallback", "reused"};
    for (size_t i = 0; i < COUNT(keys); i++)
        if (json_object_get(event, keys[i]))
            return true;
    return false;
}

char *story_verdict(const json_t *event)
{
    if (!json_object_get(event, "result"))
        return NULL;
    struct buffer text = {0};
    json_print_excerpt(&text, json_object_get(event, "result"), VALUE_BYTES);
    add_reason(&text, event);
    if (json_is_number(json_object_get(event, "confidence")))
        buffer_printf(&text, ", confidence %.2f", reply_number(event, "confidence"));
    if (json_is_true(json_object_get(event, "reused")))
        buffer_add_text(&text, ", reused from the earlier run");
    return buffer_take(&text);
}

static char *remark_on_step(const json_t *event, enum style *style)
{
    const json_t *error = json_object_get(event, "error");
    const json_t *cause = json_is_object(error) ? error : json_object_get(event, "fallback");
    const char *status = reply_text(event, "status");
    if (!json_is_object(cause))
        return text_equal(status, "completed") ? NULL : text_copy(status);
    *style = cause == error ? STYLE_BAD : STYLE_NOTICE;
    AUTO(text) char *why = story_error(cause);
    return text_format("%s %s", cause == error ? "failed with" : "fell back after", why);
}

char *story_remark(const json_t *event, enum style *style)
{
    *style = STYLE_FAINT;
    if (story_is(event, "step.finished"))
        return remark_on_step(event, style);
    if (story_is(event, "channel.")) {
        AUTO(text) char *value = story_value(json_object_get(event, "value"), VALUE_BYTES);
        *style = STYLE_PLAIN;
        return text_format("%s %s on %s: %s", reply_text(event, "party"),
                           story_is(event, "channel.sent") ? "sent" : "received",
                           reply_text(event, "channel"), value);
    }
    *style = STYLE_NOTICE;
    if (story_is(event, "stage.retried")) {
        AUTO(text) char *why = story_error(json_object_get(event, "error"));
        return text_format("tried again after %s", why);
    }
    if (story_is(event, "escalation.opened"))
        return text_format("asked a person: %s", reply_text(event, "escalation.reason"));
    if (!story_is(event, "escalation.resolved"))
        return NULL;
    AUTO(text) char *result = story_value(json_object_get(event, "result"), VALUE_BYTES);
    return text_format("%s decided on %s", reply_text(event, "by"), result);
}

void story_add_call(struct table *table, const json_t *event)
{
    bool completed = story_is(event, "call.completed");
    bool failed = story_is(event, "call.failed");
    AUTO(text)
    char *answer = completed ? story_value(json_object_get(event, "result"), STORY_ANSWER_BYTES) : NULL;
    AUTO(text) char *duration = terminal_duration((int64_t)reply_number(event, "durationMs"));
    table_add(table, STYLE_PLAIN, "%s", reply_text(event, "agent"));
    if (completed)
        table_add(table, STYLE_GOOD, "%s", answer);
    else
        table_add(table, failed ? STYLE_BAD : STYLE_FAINT, "%s",
                  failed                              ? "failed"
                  : story_is(event, "call.cancelled") ? "cancelled"
                                                      : "no answer yet");
    if (completed && json_is_number(json_object_get(event, "confidence")))
        table_add(table, STYLE_PLAIN, "%.2f", reply_number(event, "confidence"));
    else
        table_add(table, STYLE_PLAIN, "%s", "");
    table_add(table, STYLE_FAINT, "%s", completed || failed ? duration : "");
    AUTO(buffer) struct buffer note = {0};
    json_print_plain(&note, json_object_get(event, failed ? "error" : "reasoning"));
    table_add(table, STYLE_FAINT, "%s", buffer_text(&note));
}
