// Commands to a run that exists, whether it is in memory or not.
#include "runtime/cluster.h"

#include "store/reader.h"

static struct order *order_new(struct runtime *runtime, const struct command *command, command_done *done,
                               void *context)
{
    struct order *order = NEW(struct order, *command, done, context, .runtime = runtime);
    order->command.target = text_copy(command->target);
    order->command.caller = text_copy(command->caller);
    order->command.key = text_copy(command->key);
    json_incref((json_t *)command->visible);
    json_incref(command->value);
    return order;
}

void order_answer(struct order *order, const struct error *err, const json_t *message)
{
    struct command *command = &order->command;
    order->done(order->context, err, message);
    free((char *)command->target);
    free((char *)command->caller);
    free((char *)command->key);
    json_decref((json_t *)command->visible);
    json_decref(command->value);
    free(order);
}

// For what an agent may echo: its name, and its callback token.
static const char *credentials_of(const struct resident *resident, int64_t task,
                                  char token[DIGEST_TEXT_SIZE + 1])
{
    char id[TASK_ID_SIZE + 1];
    fact_task_id(id, run_overview(resident->run)->id, task);
    identity_task_token(resident->runtime, id, token);
    return run_call_agent(resident->run, task) ?: "";
}

static void take_result(struct resident *resident, const struct command *command, struct error *err)
{
    char token[DIGEST_TEXT_SIZE + 1];
    const char *agent = credentials_of(resident, command->task, token);
    AUTO(answer) struct answer answer = {0};
    pool_read_answer(resident->runtime->options.pool, agent, token, command->value, &answer);
    if (run_call_open(resident->run, command->task)) {
        run_call_ended(resident->run, command->task, &answer);
        VECTOR_PUSH(&resident->outbox.held, (struct held){HELD_DROP, .number = command->task});
    } else if (!run_call_ended_with(resident->run, command->task, &answer)) {
        error_set(err, ERR_CONFLICT, "the task is closed, and this is not the answer that was recorded");
    }
}

static void use_channel(struct resident *resident, struct order *order)
{
    const struct command *command = &order->command;
    struct channel_request request = {command->target, command->task, command->caller ?: "",
                                      command->key,    command->wait, order};
    if (command->kind == COMMAND_RECV) {
        run_recv(resident->run, &request);
        return;
    }
    char token[DIGEST_TEXT_SIZE + 1];
    const char *agent = command->task ? credentials_of(resident, command->task, token) : NULL;
    AUTO(json)
    json_t *value = agent ? pool_redact(resident->runtime->options.pool, agent, token, command->value)
                          : json_incref(command->value);
    run_send(resident->run, &request, value);
}

void order_carry_out(struct resident *resident, struct order *order)
{
    const struct command *command = &order->command;
    struct run *run = resident->run;
    AUTO(error) struct error err = {0};
    if (resident->gone || !pattern_is_visible(command->visible, run_overview(run)->plan->top->name)) {
        refuse_unknown_run(&err);
    } else if (command->kind == COMMAND_CANCEL) {
        run_cancel(run, &err);
    } else if (command->kind == COMMAND_RESOLVE) {
        run_resolve(run, command->target, command->value, command->confidence, command->caller, &err);
    } else if (command->kind == COMMAND_FEEDBACK) {
        run_feedback(run, command->target, command->value, &err);
    } else if (command->kind == COMMAND_RESULT) {
        take_result(resident, command, &err);
    } else {
        use_channel(resident, order);
        return;
    }
    outbox_reply(resident, order, &err, NULL);
}

// Erasing needs no replay, so it also works on a run that this release cannot read.
struct erasure {
    struct order *order;
    bool visible;
    struct store_batch batch;
};

static void end_erasure(struct erasure *erasure, const struct error *err)
{
    erasure->order->runtime->reads--;
    order_answer(erasure->order, err, NULL);
    store_batch_cleanup(&erasure->batch);
    free(erasure);
}

static void on_erased(void *context, const struct error *failure)
{
    struct erasure *erasure = context;
    const struct store_change *change = erasure->batch.changes.items;
    struct resident *resident = map_get_number(&erasure->order->runtime->residents, change->run);
    AUTO(error) struct error err = {0};
    if (!failure && change->outcome == STORE_UNFINISHED) {
        error_set(&err, ERR_CONFLICT, "the run has not finished; cancel it first");
    } else if (!failure && change->outcome != STORE_OK) {
        refuse_unknown_run(&err);
    } else if (!failure && resident) {
        resident->gone = true;
        if (resident->run)
            resident_settle(resident);
    }
    end_erasure(erasure, err.code ? &err : failure);
}

static bool note_visible(void *context, const struct stored_run *run)
{
    struct erasure *erasure = context;
    erasure->visible = pattern_is_visible(erasure->order->command.visible, run->pattern);
    return false;
}

static void look_at_run(void *context, struct reader *reader)
{
    struct erasure *erasure = context;
    reader_run(reader, erasure->order->command.run, note_visible, erasure);
}

static void erase(void *context, const struct error *failure)
{
    struct erasure *erasure = context;
    AUTO(error) struct error err = {0};
    if (failure || (!erasure->visible && !refuse_unknown_run(&err))) {
        end_erasure(erasure, failure ?: &err);
        return;
    }
    VECTOR_PUSH(&erasure->batch.changes,
                (struct store_change){.run = erasure->order->command.run, .erase = true});
    store_commit(erasure->order->runtime->options.store, &erasure->batch, on_erased, erasure);
}

void order_give(struct order *order)
{
    struct runtime *runtime = order->runtime;
    const struct command *command = &order->command;
    AUTO(error) struct error err = {0};
    // A full disk must not cost an answer that has been paid for, nor prevent making room.
    bool despite_disk = command->kind == COMMAND_RESULT || command->kind == COMMAND_DELETE;
    if ((!despite_disk || runtime->phase >= PHASE_CLOSING) && !runtime_check_writable(runtime, &err)) {
        order_answer(order, &err, NULL);
        return;
    }
    if (command->kind == COMMAND_DELETE) {
        runtime->reads++;
        store_read(runtime->options.store, look_at_run, erase, NEW(struct erasure, .order = order));
        return;
    }
    struct resident *resident = resident_summon(runtime, command->run);
    list_append(&resident->orders, &order->link);
    if (resident->run) {
        runtime_tick(runtime);
        order_carry_out(resident, order);
        resident_turn(resident);
    }
}

void runtime_command(struct runtime *runtime, const struct command *command, command_done *done,
                     void *context)
{
    order_give(order_new(runtime, command, done, context));
}

void runtime_withdraw(struct runtime *runtime, int64_t run, void *context)
{
    if (runtime->cluster && forward_withdraw(runtime->cluster, context))
        return;
    struct resident *resident = map_get_number(&runtime->residents, run);
    struct order *order = resident ? LIST_HEAD_ITEM(&resident->orders, struct order, link) : NULL;
    while (order && order->context != context)
        order = LIST_ITEM(order->link.next, struct order, link);
    if (!order)
        return;
    if (resident->run) {
        runtime_tick(runtime);
        run_withdraw(resident->run, order);
        resident_turn(resident);
    } else if (order->command.kind == COMMAND_RECV) {
        list_remove(&resident->orders, &order->link);
        order_answer(order, NULL, NULL);
    } else {
        order->command.wait = 0;
    }
}
