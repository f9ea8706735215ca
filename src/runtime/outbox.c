// The engine's effects: held while their cause is not yet durable, and then let out.
#include "runtime/state.h"

#include "json/print.h"

static void hold_call(void *owner, struct task *task)
{
    struct resident *resident = owner;
    VECTOR_PUSH(&resident->outbox.held, (struct held){HELD_CALL, .task = task});
}

static void hold_cancel(void *owner, int64_t task)
{
    struct resident *resident = owner;
    VECTOR_PUSH(&resident->outbox.held, (struct held){HELD_CANCEL, .number = task});
}

void outbox_reply(struct resident *resident, struct order *order, const struct error *err, json_t *message)
{
    struct held *held = VECTOR_PUSH(
        &resident->outbox.held, (struct held){HELD_REPLY, .order = order, .message = json_incref(message)});
    list_remove(&resident->orders, &order->link);
    if (!err || !err->code)
        return;
    error_set(&held->err, err->code, "%s", err->message);
    VECTOR_EACH(problem, &err->problems)
        error_add_problem(&held->err, problem->path, 0, 0, "%s", problem->message);
}

static void hold_reply(void *owner, void *ticket, const struct error *err, json_t *message)
{
    outbox_reply(owner, ticket, err, message);
}

// The record is the run's pattern and the escalation's `to`, each with a NUL, and then its JSON.
static void store_escalation(void *owner, const char *key, json_t *escalation)
{
    struct resident *resident = owner;
    struct record_change *record = VECTOR_PUSH(
        &resident->records, (struct record_change){escalation ? RECORD_PUT : RECORD_DELETE, RECORD_ESCALATION,
                                                   text_copy(key), .run = resident->number});
    if (!escalation)
        return;
    const char *labels[] = {run_overview(resident->run)->plan->top->name,
                            json_string_value(json_object_get(escalation, "to")) ?: ""};
    for (size_t i = 0; i < COUNT(labels); i++)
        buffer_add(&record->value, labels[i], strlen(labels[i]) + 1);
    json_print(&record->value, escalation);
    resident->outbox.escalated++;
}

static void store_tally(void *owner, const char *key, int64_t change)
{
    struct resident *resident = owner;
    VECTOR_PUSH(&resident->records,
                (struct record_change){RECORD_ADD, RECORD_TALLY, text_copy(key), .number = change});
}

const struct effects outbox_effects = {hold_call, hold_cancel, hold_reply, store_escalation, store_tally};

static void answer(struct held *held, const struct error *err)
{
    order_answer(held->order, err, err ? NULL : held->message);
    error_cleanup(&held->err);
    json_decref(held->message);
}

void outbox_release(struct outbox *outbox, struct resident *resident)
{
    VECTOR_EACH(held, &outbox->held) {
        if (held->kind == HELD_CALL)
            dispatch_send(resident, held->task);
        else if (held->kind == HELD_REPLY)
            answer(held, held->err.code ? &held->err : NULL);
        else
            dispatch_drop(resident, held->number, held->kind == HELD_CANCEL);
    }
    VECTOR_FREE(&outbox->held);
}

// The command stays in the run, to be committed when that can be done. Without a key, a client that was told
// to try again would send its message twice, or lose the one that it was to get.
static bool must_be_told_the_truth(const struct held *held)
{
    const struct command *command = &held->order->command;
    return !command->key && !held->err.code && (command->kind == COMMAND_SEND || held->message);
}

void outbox_refuse(struct outbox *outbox, const struct error *err, bool all)
{
    struct outbox refused = *outbox;
    *outbox = (struct outbox){.escalated = refused.escalated};
    VECTOR(struct held) replies = {0};
    VECTOR_EACH(held, &refused.held) {
        if (held->kind == HELD_REPLY && (all || !must_be_told_the_truth(held)))
            VECTOR_PUSH(&replies, *held);
        else if (all)
            task_free(held->task);
        else
            VECTOR_PUSH(&outbox->held, *held);
    }
    VECTOR_FREE(&refused.held);
    if (refused.admission)
        admission_answer(refused.admission, err, NULL);
    VECTOR_EACH(held, &replies)
        answer(held, err);
    VECTOR_FREE(&replies);
}
