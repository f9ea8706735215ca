// Facts as the events that the API shows. Each event is made from one fact alone.
#include "journal/fact.h"

#include "journal/status.h"
#include "json/print.h"

static void add_text(struct buffer *out, const char *key, const char *text)
{
    json_print_text(json_member(out, key), text);
}

static void add_value(struct buffer *out, const char *key, const json_t *value)
{
    json_print(json_member(out, key), value);
}

static void add_integer(struct buffer *out, const char *key, int64_t number)
{
    buffer_add_integer(json_member(out, key), number);
}

static void add_mark(struct buffer *out, const char *key, const struct fact *fact, enum fact_flag flag)
{
    if (fact->flags & flag)
        add_value(out, key, json_true());
}

static void add_confidence(struct buffer *out, const struct fact *fact)
{
    if (fact->flags & FACT_CONFIDENT)
        json_print_number(json_member(out, "confidence"), fact->confidence);
    else
        add_value(out, "confidence", NULL);
}

static void print_run_start(struct buffer *out, const struct fact *fact)
{
    add_text(out, "pattern", fact->name);
    add_text(out, "version", fact->version);
    add_value(out, "input", fact->value);
}

static void print_run_end(struct buffer *out, const struct fact *fact)
{
    if (fact->status == RUN_COMPLETED) {
        add_value(out, "output", fact->value);
        add_confidence(out, fact);
    } else if (fact->error) {
        add_value(out, "error", fact->error);
    }
}

static void print_place(struct buffer *out, const struct fact *fact)
{
    add_text(out, "kind", fact->name);
    if (fact->holder)
        add_integer(out, "parent", fact->holder);
    else
        add_value(out, "parent", NULL);
    if (fact->item)
        add_integer(out, "index", fact->item - 1);
    if (fact->iteration)
        add_integer(out, "iteration", fact->iteration);
}

static void print_skip(struct buffer *out, const struct fact *fact)
{
    print_place(out, fact);
    add_text(out, "status", step_status_name(STEP_SKIPPED));
}

static void print_step_end(struct buffer *out, const struct fact *fact)
{
    add_text(out, "status", step_status_name((enum step_status)((uint64_t)fact->status % STEP_STATUSES)));
    if (fact->value) {
        add_value(out, "result", fact->value);
        add_confidence(out, fact);
    }
    if (fact->error)
        add_value(out, fact->status == STEP_COMPLETED ? "fallback" : "error", fact->error);
    if (fact->key)
        add_text(out, "method", fact->key);
    if (fact->name && fact->detail) {
        buffer_add_char(out, ',');
        json_print_text(out, fact->name);
        buffer_add_char(out, ':');
        json_print(out, fact->detail);
    }
    add_mark(out, "reused", fact, FACT_REUSED);
    if (fact->flags & FACT_REUSED)
        add_value(out, "results", fact->extra);
}

static void print_call_start(struct buffer *out, const struct fact *fact)
{
    add_integer(out, "attempt", fact->attempt);
    add_mark(out, "judge", fact, FACT_JUDGE);
}

void fact_print_call_end(struct buffer *out, const struct fact *fact)
{
    add_value(out, "result", fact->value);
    add_confidence(out, fact);
    if ((fact->flags & (FACT_CONFIDENT | FACT_STATED)) == FACT_CONFIDENT)
        add_value(out, "confidenceAssumed", json_true());
    add_value(out, "reasoning", fact->detail);
    add_value(out, "error", fact->error);
    buffer_add_char(json_member(out, "usage"), '{');
    add_integer(out, "inputTokens", fact->input_tokens);
    add_integer(out, "outputTokens", fact->output_tokens);
    json_print_number(json_member(out, "cost"), fact->cost);
    buffer_add_char(out, '}');
    add_integer(out, "durationMs", fact->duration);
}

static void print_retry(struct buffer *out, const struct fact *fact)
{
    add_integer(out, "attempt", fact->attempt);
    add_value(out, "error", fact->error);
}

static void print_escalation(struct buffer *out, const struct fact *fact)
{
    add_value(out, "escalation", fact->value);
}

static void print_resolution(struct buffer *out, const struct fact *fact)
{
    add_text(out, "escalationId", fact->key);
    add_text(out, "by", fact->party);
    add_value(out, "result", fact->value);
    add_confidence(out, fact);
}

static void print_message(struct buffer *out, const struct fact *fact)
{
    add_text(out, "channel", fact->channel);
    add_text(out, "party", fact->party);
    if (fact->kind == FACT_RECEIVED)
        add_text(out, "from", fact->name);
    add_value(out, "value", fact->value);
}

static const struct {
    const char *type;
    void (*print)(struct buffer *out, const struct fact *fact); // what is the type's own; may be NULL
} events[FACT_KINDS] = {
    [FACT_RUN_STARTED] = {"run.started", print_run_start},
    [FACT_RUN_FINISHED] = {"run.completed", print_run_end},
    [FACT_STEP_OPENED] = {"step.started", print_place},
    [FACT_STEP_CLOSED] = {"step.finished", print_step_end},
    [FACT_STEP_SKIPPED] = {"step.finished", print_skip},
    [FACT_CALL_STARTED] = {"call.started", print_call_start},
    [FACT_CALL_ACCEPTED] = {"call.accepted", NULL},
    [FACT_CALL_COMPLETED] = {"call.completed", fact_print_call_end},
    [FACT_CALL_FAILED] = {"call.failed", fact_print_call_end},
    [FACT_CALL_CANCELLED] = {"call.cancelled", NULL},
    [FACT_RETRIED] = {"stage.retried", print_retry},
    [FACT_ESCALATED] = {"escalation.opened", print_escalation},
    [FACT_RESOLVED] = {"escalation.resolved", print_resolution},
    [FACT_SENT] = {"channel.sent", print_message},
    [FACT_RECEIVED] = {"channel.received", print_message},
};

const char *fact_event_type(const struct fact *fact)
{
    if (fact->kind == FACT_RUN_FINISHED && fact->status != RUN_COMPLETED)
        return fact->status == RUN_CANCELLED ? "run.cancelled" : "run.failed";
    return events[fact->kind].type;
}

void fact_task_id(char id[TASK_ID_SIZE + 1], const char *run_id, int64_t task)
{
    char digits[TASK_ID_SIZE - RUN_ID_SIZE];
    char *first = digits + sizeof digits;
    for (uint64_t rest = (uint64_t)task; rest; rest /= 10)
        *--first = (char)('0' + rest % 10);
    *--first = '-';
    char *end = mempcpy(id, run_id, strnlen(run_id, RUN_ID_SIZE));
    *(char *)mempcpy(end, first, (size_t)(digits + sizeof digits - first)) = '\0';
}

void fact_print_event(struct buffer *out, const struct fact *fact, const char *run_id, int64_t seq)
{
    buffer_add_char(out, '{');
    add_integer(out, "seq", seq);
    json_print_timestamp(json_member(out, "at"), fact->at);
    add_text(out, "type", fact_event_type(fact));
    add_text(out, "step", fact->step);
    if (fact->frame)
        add_integer(out, "frame", fact->frame);
    if (fact->task) {
        char id[TASK_ID_SIZE + 1];
        fact_task_id(id, run_id, fact->task);
        add_text(out, "taskId", id);
        add_text(out, "agent", fact->agent);
    }
    if (events[fact->kind].print)
        events[fact->kind].print(out, fact);
    buffer_add_char(out, '}');
}
