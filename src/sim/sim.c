// Drives the engine on a simulated clock: holds its effects until a commit, times calls out, and restarts.
#include "sim/sim.h"

#include "base/text.h"
#include "base/time.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOVES_PER_COMMIT = 10000 };
#define EPOCH (10957 * DAY) // 2000-01-01

struct call {
    struct task *task;
    bool orphaned; // by a restart, until the run asks for it again
};

static void set_fault(struct sim *sim, const char *what, const struct task *task)
{
    if (!sim->fault)
        sim->fault =
            text_format("after a restart, call %" PRId64 " to %s %s", task->number, task->agent, what);
}

static void forget_call(void *owner, int64_t number)
{
    struct call *call = map_put_number(&((struct sim *)owner)->calls, number, NULL);
    if (call)
        task_free(call->task);
    free(call);
}

static bool same_or_absent(const json_t *left, const json_t *right)
{
    return left && right ? json_same(left, right) : left == right;
}

static bool same_task(const struct task *left, const struct task *right)
{
    return text_equal(left->agent, right->agent) && left->attempt == right->attempt &&
           same_or_absent(left->feedback, right->feedback) &&
           same_or_absent(left->question->input, right->question->input) &&
           same_or_absent(left->question->prompt, right->question->prompt);
}

static void on_call(void *owner, struct task *task)
{
    struct sim *sim = owner;
    struct call *call = map_get_number(&sim->calls, task->number);
    if (!call) {
        map_put_number(&sim->calls, task->number, NEW(struct call, .task = task));
        VECTOR_PUSH(&sim->unsent, task->number);
        return;
    }
    if (!same_task(call->task, task))
        set_fault(sim, "was not the same", task);
    call->orphaned = false;
    task_free(task);
}

static void on_reply(void *owner, void *ticket, const struct error *err, json_t *message)
{
    struct sim *sim = owner;
    struct sim_request *request = ticket;
    if (err && err->code)
        error_set(&request->err, err->code, "%s", err->message);
    json_assign(&request->message, message);
    list_remove(&sim->requests, &request->link);
    list_append(&sim->replied, &request->link);
}

static void on_escalation(void *owner, const char *key, json_t *escalation)
{
    struct sim *sim = owner;
    if (escalation)
        json_object_set(sim->escalations, key, escalation);
    else
        json_object_del(sim->escalations, key);
}

static void on_tally(void *owner, const char *key, int64_t change)
{
    ledger_add(&((struct sim *)owner)->ledger, key, change);
}

static const struct effects effects = {on_call, forget_call, on_reply, on_escalation, on_tally};

static void issue(struct sim *sim, struct sim_request *request)
{
    char key[24];
    (void)snprintf(key, sizeof key, "%" PRId64, request->number);
    int64_t left = MAX(request->wait - (sim->host.now - request->made_at), 0);
    struct channel_request asked = {.channel = request->channel,
                                    .task = request->task,
                                    .client = request->client,
                                    .key = key,
                                    .wait = request->wait < 0 ? request->wait : left,
                                    .ticket = request};
    list_append(&sim->requests, &request->link);
    if (request->value)
        run_send(sim->run, &asked, request->value);
    else
        run_recv(sim->run, &asked);
}

// Those who got no reply ask again with the same key. Only a success is remembered under a key, so only
// that is lost here.
static void repeat_requests(struct sim *sim)
{
    struct list again = {0};
    LIST_EACH(request, &sim->replied, struct sim_request, link) {
        if (request->lost_a_reply || request->err.code || !(request->value || request->message))
            continue;
        request->lost_a_reply = true;
        json_assign(&request->message, NULL);
        list_remove(&sim->replied, &request->link);
        list_append(&again, &request->link);
    }
    LIST_EACH(request, &sim->requests, struct sim_request, link) {
        list_remove(&sim->requests, &request->link);
        list_append(&again, &request->link);
    }
    LIST_EACH(request, &again, struct sim_request, link)
        issue(sim, request);
}

static void restart(struct sim *sim)
{
    struct run *run = run_new(SIM_RUN_ID, sim->plan);
    if (!tape_replay(&sim->tape, run)) {
        sim->fault = text_copy("the run's journal could not be replayed");
        run_free(run);
        return;
    }
    run_free(sim->run);
    sim->run = run;
    MAP_EACH(entry, &sim->calls)
        ((struct call *)entry->value)->orphaned = true;
    run_resume(run, &sim->host, sim);
    MAP_EACH(entry, &sim->calls) {
        const struct call *call = entry->value;
        if (call->orphaned)
            set_fault(sim, "was not asked for again", call->task);
    }
    repeat_requests(sim);
}

// Returns whether there was anything new.
static bool commit(struct sim *sim)
{
    AUTO(journal_row) struct journal_row row = {0};
    bool written = journal_take(run_journal(sim->run), &row);
    if (written && sim->mode != SIM_FORGETS)
        tape_add(&sim->tape, &row);
    return written;
}

static void time_out(void *context, int64_t number)
{
    struct sim *sim = context;
    const struct call *call = map_get_number(&sim->calls, number);
    if (!call)
        return;
    AUTO(text) char *limit = duration_text(call->task->timeout);
    AUTO(answer) struct answer answer = {.error = text_format("no answer within %s", limit)};
    sim_answer(sim, number, &answer);
}

static void release_effects(struct sim *sim)
{
    VECTOR_EACH(number, &sim->unsent) {
        const struct call *call = map_get_number(&sim->calls, *number);
        if (!call)
            continue;
        sim_after(sim, call->task->timeout, time_out, sim, *number);
        if (sim->called)
            sim->called(sim->context, call->task);
    }
    sim->unsent.count = 0;
    LIST_EACH(request, &sim->replied, struct sim_request, link) {
        list_remove(&sim->replied, &request->link);
        request->ended = true;
        if (request->done)
            sim_after(sim, 0, request->done, request->context, 0);
    }
}

void sim_settle(struct sim *sim)
{
    bool restarts = sim->mode == SIM_RESTARTS;
    for (bool more = true; more && !sim->fault;) {
        more = run_advance(sim->run, restarts ? 1 : MOVES_PER_COMMIT);
        if (commit(sim) && restarts) {
            restart(sim);
            more = true;
        }
    }
    release_effects(sim);
}

static void drop_run(struct sim *sim)
{
    if (sim->run)
        run_free(STEAL(sim->run));
    if (sim->plan)
        plan_release(STEAL(sim->plan));
    MAP_EACH(entry, &sim->calls)
        task_free(((struct call *)entry->value)->task);
    map_free_values(&sim->calls);
    tape_cleanup(&sim->tape);
    agenda_cleanup(&sim->agenda);
    json_assign(&sim->escalations, NULL);
    VECTOR_FREE(&sim->unsent);
    sim->requests = sim->replied = (struct list){0};
}

bool sim_start(struct sim *sim, struct plan *plan, const struct run_settings *settings, struct error *err)
{
    drop_run(sim);
    sim->host = (struct host){&sim->roster, &sim->ledger, &effects, .now = MAX(sim->host.now, EPOCH)};
    sim->plan = plan_hold(plan);
    sim->escalations = json_object();
    sim->failed_calls = 0;
    sim->run = run_new(SIM_RUN_ID, plan);
    if (!run_start(sim->run, &sim->host, sim, settings, err)) {
        drop_run(sim);
        return false;
    }
    sim_settle(sim);
    return true;
}

void sim_cleanup(struct sim *sim)
{
    drop_run(sim);
    roster_cleanup(&sim->roster);
    ledger_cleanup(&sim->ledger);
    free(sim->fault);
}

void sim_after(struct sim *sim, int64_t delay, sim_action *action, void *context, int64_t number)
{
    if (delay == NEVER)
        return;
    agenda_add(&sim->agenda,
               (struct appointment){
                   .at = sim->host.now + delay, .action = action, .context = context, .number = number});
}

bool sim_step(struct sim *sim, int64_t until)
{
    int64_t deadline = run_deadline(sim->run);
    int64_t next = MIN(deadline, agenda_next(&sim->agenda));
    if (sim->fault || next == NEVER || next > until)
        return false;
    sim->host.now = MAX(sim->host.now, next);
    if (next == deadline) {
        sim_settle(sim);
        return true;
    }
    struct appointment due = agenda_take(&sim->agenda);
    due.action(due.context, due.number);
    return true;
}

void sim_advance(struct sim *sim, int64_t duration)
{
    int64_t until = sim->host.now + duration;
    while (sim_step(sim, until))
        continue;
    sim->host.now = until;
}

const struct task *sim_call_to(const struct sim *sim, const char *agent)
{
    const struct task *oldest = NULL;
    MAP_EACH(entry, &sim->calls) {
        const struct task *task = ((const struct call *)entry->value)->task;
        if (text_equal(task->agent, agent) && (!oldest || task->number < oldest->number))
            oldest = task;
    }
    return oldest;
}

json_t *sim_escalation(const struct sim *sim)
{
    return json_object_iter_value(json_object_iter(sim->escalations));
}

void sim_answer(struct sim *sim, int64_t task, const struct answer *answer)
{
    const char *agent = run_call_agent(sim->run, task);
    const struct member *member = agent ? roster_find(&sim->roster, agent) : NULL;
    int64_t failures = member ? member->failures : 0;
    forget_call(sim, task);
    run_call_ended(sim->run, task, answer);
    sim->failed_calls += member ? member->failures - failures : 0;
    sim_settle(sim);
}

void sim_request(struct sim *sim, struct sim_request *request)
{
    request->number = ++sim->request_count;
    request->made_at = sim->host.now;
    issue(sim, request);
    sim_settle(sim);
}

void sim_request_cleanup(struct sim_request *request)
{
    error_cleanup(&request->err);
    json_assign(&request->message, NULL);
}
