// Passes a run's calls to the pool, and what becomes of them back to the run.
#include "runtime/state.h"

struct dispatch {
    struct resident *resident;
    int64_t task;
    struct call *call;
    bool accepted, holds_slot;
};

static void note_accepted(struct dispatch *dispatch)
{
    dispatch->accepted = true;
    dispatch->holds_slot = call_holds_slot(dispatch->call);
    dispatch->resident->slots += dispatch->holds_slot;
    dispatch->resident->runtime->stats.open_calls--;
}

static void forget(struct dispatch *dispatch)
{
    dispatch->resident->slots -= dispatch->holds_slot;
    dispatch->resident->runtime->stats.open_calls -= !dispatch->accepted;
    free(dispatch);
}

static struct run *run_of(const struct dispatch *dispatch)
{
    runtime_tick(dispatch->resident->runtime);
    return dispatch->resident->run;
}

static void on_queued(void *context)
{
    struct dispatch *dispatch = context;
    run_call_queued(run_of(dispatch), dispatch->task);
    resident_turn(dispatch->resident);
}

static void on_accepted(void *context)
{
    struct dispatch *dispatch = context;
    note_accepted(dispatch);
    run_call_accepted(run_of(dispatch), dispatch->task);
    resident_turn(dispatch->resident);
}

static void on_noted(void *context, const char *remote)
{
    struct dispatch *dispatch = context;
    run_call_noted(run_of(dispatch), dispatch->task, remote);
    resident_turn(dispatch->resident);
}

static void on_ended(void *context, const struct answer *answer)
{
    struct dispatch *dispatch = context;
    struct resident *resident = dispatch->resident;
    run_call_ended(run_of(dispatch), dispatch->task, answer);
    forget(map_put_number(&resident->calls, dispatch->task, NULL));
    resident_turn(resident);
}

void dispatch_send(struct resident *resident, struct task *task)
{
    static const struct call_handlers handlers = {on_queued, on_accepted, on_noted, on_ended};
    struct runtime *runtime = resident->runtime;
    bool accepted = task->accepted;
    if (!run_call_open(resident->run, task->number) || runtime->phase != PHASE_SERVING || resident->lapsed) {
        // Its timeout must not run while a daemon that is stopping keeps it back.
        run_call_queued(resident->run, task->number);
        task_free(task);
        return;
    }
    char token[DIGEST_TEXT_SIZE + 1];
    identity_task_token(runtime, task->id, token);
    struct dispatch *dispatch = NEW(struct dispatch, .resident = resident, .task = task->number);
    map_put_number(&resident->calls, dispatch->task, dispatch);
    runtime->stats.open_calls++;
    dispatch->call =
        pool_call(runtime->options.pool, task, &(struct callback_address){runtime->callback_base, token},
                  &handlers, dispatch);
    if (accepted)
        note_accepted(dispatch);
}

static void drop(struct dispatch *dispatch, bool cancel)
{
    call_drop(dispatch->call, cancel);
    forget(dispatch);
}

void dispatch_drop(struct resident *resident, int64_t task, bool cancel)
{
    struct dispatch *dispatch = map_put_number(&resident->calls, task, NULL);
    if (dispatch)
        drop(dispatch, cancel);
}

void dispatch_drop_all(struct resident *resident)
{
    MAP_EACH(entry, &resident->calls)
        drop(entry->value, false);
    map_cleanup(&resident->calls);
}
