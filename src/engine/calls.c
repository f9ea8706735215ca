// Calls to agents: their start, what they cost, and how they end.
#include "engine/state.h"

#include "json/print.h"

#include <sodium.h>

static const char judge_prompt[] =
    "The input lists answers to one question. Say which of them mean the same, however they are worded. "
    "Your result is {\"groups\": [[0, 2], [1]]}: lists of positions in `answers`, counted from 0, with each "
    "position in one list at most. Do not judge which answer is right.";

static double price_per_call(const struct run *run, const char *agent)
{
    const struct member *member = roster_find(run->host->roster, agent);
    return member ? member->profile.price.per_call : 0;
}

static void attach(struct stage_call *call)
{
    call->member = member_hold(roster_find(call->frame->run->host->roster, call->agent));
    if (call->member)
        call->member->in_flight++;
}

static void send_task(const struct stage_call *call, int64_t timeout)
{
    const struct run *run = call->frame->run;
    struct task *task =
        NEW(struct task, .number = call->number, .agent = text_copy(call->agent),
            .question = question_hold(call->question), .attempt = handling_attempt(call->frame),
            .feedback = call->judges ? NULL : json_incref(handling_feedback(call->frame)),
            .trace = json_incref(json_object_get(run->settings, "trace")), .timeout = timeout,
            .accepted = call->accepted, .remote = text_copy(call->remote));
    memcpy(task->run_id, run->id, sizeof run->id);
    fact_task_id(task->id, run->id, call->number);
    run->host->effects->call(run->owner, task);
}

static void start(struct frame *frame, struct fact *fact)
{
    struct run *run = frame->run;
    int64_t timeout = frame->step->stage.task_timeout;
    fact->kind = FACT_CALL_STARTED;
    fact->frame = frame->number;
    fact->step = frame->step->name;
    fact->task = run->overview.calls + 1;
    fact->attempt = handling_attempt(frame);
    fact->deadline = run->host->now + timeout;
    fact->cost = price_per_call(run, fact->agent);
    run_emit(run, fact);
    struct stage_call *call = LIST_ITEM(frame->stage.calls.last, struct stage_call, link);
    attach(call);
    if (call->member)
        member_seated(call->member, run->host->roster, run->host->now);
    send_task(call, timeout);
}

bool calls_start(struct frame *frame, size_t first, size_t count, struct error *err)
{
    const struct panel_seat *seats = frame->stage.panel->seats;
    double price = 0;
    for (size_t i = first; budget_limits_cost(frame) && i < first + count; i++)
        price += price_per_call(frame->run, seats[i].agent);
    if (!budget_allows(frame, count, price, err))
        return false;
    for (size_t i = first; i < first + count; i++)
        start(frame, &(struct fact){.agent = seats[i].agent, .seat = (int64_t)i});
    return true;
}

bool calls_start_judge(struct frame *frame, const char *agent, json_t *question, struct error *err)
{
    if (!budget_allows(frame, 1, price_per_call(frame->run, agent), err))
        return false;
    start(frame, &(struct fact){.agent = agent, .flags = FACT_JUDGE, .value = question});
    return true;
}

static struct question *question_for(const struct frame *frame, const struct fact *fact)
{
    struct question *asked = frame->stage.question;
    bool judges = fact->flags & FACT_JUDGE;
    if (!judges && (frame->step->stage.execution != EXECUTE_SEQUENTIAL || !fact->seat))
        return question_hold(asked);
    return NEW(struct question, .references = 1,
               .input = json_or_null(judges ? fact->value : frame->stage.panel->seats[fact->seat - 1].result),
               .capabilities =
                   json_incref(judges ? frame->step->stage.aggregation.judge : asked->capabilities),
               .prompt = judges ? json_string(judge_prompt) : json_incref(asked->prompt),
               .compared = !judges && asked->compared, .schema = judges ? NULL : asked->schema,
               .pattern = pattern_hold(asked->pattern), .step = asked->step);
}

static bool take_seat(struct stage_state *stage, size_t index)
{
    struct panel_seat *seat = &stage->panel->seats[index];
    if (!seat->agent || seat->state != SEAT_FILLED)
        return false;
    seat->state = SEAT_ASKED;
    stage->next_seat = MAX(stage->next_seat, index + 1);
    poll_note_asked(stage->poll, stage->next_seat);
    VECTOR_PUSH(&stage->asked.list, seat->agent);
    return true;
}

bool calls_apply_started(struct frame *frame, const struct fact *fact)
{
    struct run *run = frame->run;
    struct stage_state *stage = &frame->stage;
    size_t seat = (size_t)fact->seat;
    bool judges = fact->flags & FACT_JUDGE;
    if (!stage->poll || seat >= stage->panel->count || !fact->agent ||
        fact->task != run->overview.calls + 1 || (!judges && !take_seat(stage, seat)))
        return false;
    struct stage_call *call =
        NEW(struct stage_call, .number = fact->task, .frame = frame, .seat = seat, .judges = judges,
            .agent = judges ? run_name(run, fact->agent) : stage->panel->seats[seat].agent,
            .question = question_for(frame, fact), .started_at = fact->at, .deadline = fact->deadline,
            .price = fact->cost);
    list_append(&stage->calls, &call->link);
    map_put_number(&run->calls, call->number, call);
    VECTOR_PUSH(&run->tasks, (struct task_note){.agent = call->agent});
    run->overview.calls++;
    run->overview.open_calls++;
    for (struct instance *instance = frame->instance; instance; instance = instance->parent) {
        instance->calls++;
        instance->reserved += call->price;
        map_put_number(&instance->agents, (intptr_t)call->agent, instance);
    }
    return true;
}

void calls_free(struct stage_call *call)
{
    struct run *run = call->frame->run;
    list_remove(&call->frame->stage.calls, &call->link);
    map_put_number(&run->calls, call->number, NULL);
    timers_disarm(&run->timers, &call->timer);
    run->overview.open_calls -= !call->accepted;
    if (call->member)
        call->member->in_flight--;
    member_release(call->member);
    question_release(call->question);
    replies_release(&call->replies);
    VECTOR_FREE(&call->held);
    free(call->remote);
    free(call);
}

static struct fact fact_about(const struct stage_call *call, enum fact_kind kind)
{
    return (struct fact){kind, .frame = call->frame->number, .step = call->frame->step->name,
                         .task = call->number, .agent = call->agent};
}

static void close_call(struct stage_call *call, struct fact *fact)
{
    struct run *run = call->frame->run;
    fact->duration = MAX(run->host->now - call->started_at, 0);
    if (call->member && fact->kind != FACT_CALL_CANCELLED)
        member_answered(call->member, fact->kind == FACT_CALL_FAILED, fact->duration, run->host->now);
    messaging_refuse(run, call);
    run_emit(run, fact);
}

void calls_cancel(struct frame *frame)
{
    const struct run *run = frame->run;
    LIST_EACH(call, &frame->stage.calls, struct stage_call, link) {
        struct fact fact = fact_about(call, FACT_CALL_CANCELLED);
        close_call(call, &fact);
        run->host->effects->cancel(run->owner, fact.task);
    }
}

static void add_tokens(int64_t *total, int64_t count)
{
    if (__builtin_add_overflow(*total, count, total))
        *total = INT64_MAX;
}

bool calls_apply_ended(struct stage_call *call, const struct fact *fact)
{
    struct run *run = call->frame->run;
    add_tokens(&run->overview.usage.input_tokens, fact->input_tokens);
    add_tokens(&run->overview.usage.output_tokens, fact->output_tokens);
    run->overview.usage.cost += fact->cost;
    for (struct instance *instance = call->frame->instance; instance; instance = instance->parent) {
        add_tokens(&instance->tokens, fact->input_tokens);
        add_tokens(&instance->tokens, fact->output_tokens);
        instance->cost += fact->cost;
        instance->reserved -= call->price;
    }
    run->tasks.items[call->number - 1].fingerprint = fact->fingerprint;
    channel_settle(call, fact->kind == FACT_CALL_COMPLETED);
    if (fact->kind != FACT_CALL_CANCELLED)
        stage_take_answer(call, fact);
    calls_free(call);
    return true;
}

// Never 0. It is stored, and only has to tell an agent's repeated answer from another of its own.
static int64_t fingerprint_of(const struct answer *answer)
{
    static const unsigned char key[crypto_shorthash_KEYBYTES];
    AUTO(buffer) struct buffer bytes = {0};
    json_identity(&bytes, answer->result ?: json_null());
    buffer_add_text(&bytes, answer->result ? "" : answer->error);
    if (answer->result && answer->has_confidence)
        buffer_add(&bytes, &answer->confidence, sizeof answer->confidence);
    uint64_t hash = 0;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)bytes.data, bytes.size, key);
    return (int64_t)(hash >> 30 | 1);
}

// Returns whether the cost is known.
static bool charge(const struct stage_call *call, const struct answer *answer, struct fact *fact)
{
    const struct usage *usage = &answer->usage;
    const struct price *price =
        call->member ? &call->member->profile.price : &(struct price){.per_call = call->price};
    if (!answer->charged && !answer->result)
        return true;
    fact->input_tokens = usage->input_tokens;
    fact->output_tokens = usage->output_tokens;
    fact->cost = usage->has_cost
                     ? usage->cost
                     : price->per_call + ((double)usage->input_tokens * price->per_million_input +
                                          (double)usage->output_tokens * price->per_million_output) /
                                             1e6;
    // The journal holds finite numbers only.
    fact->cost = fmin(fact->cost, 1e100);
    return usage->has_cost || price->known;
}

static bool check_result(const struct stage_call *call, const struct answer *answer, struct error *err)
{
    const struct schema *schema = call->question->schema;
    if (!answer->result)
        return error_set(err, ERR_INSUFFICIENT_RESULTS, "%s", answer->error);
    if (call->judges)
        return poll_check_verdict(answer->result,
                                  json_array_size(json_object_get(call->question->input, "answers")), err);
    return !schema || schema_check(schema, answer->result, err) ||
           error_summarize(err, ERR_VALIDATION_FAILED, SCHEMA_MISMATCH);
}

static void add_answer(const struct stage_call *call, const struct answer *answer, struct fact *fact)
{
    const struct profile *profile =
        call->member ? &call->member->profile : &(struct profile){.default_confidence = 0.5};
    fact->kind = FACT_CALL_COMPLETED;
    fact->value = answer->result;
    fact->detail = answer->reasoning;
    fact->confidence = answer->has_confidence ? answer->confidence : profile->default_confidence;
    fact->flags = FACT_CONFIDENT | (answer->has_confidence || profile->confidence_stated ? FACT_STATED : 0);
}

void run_call_ended(struct run *run, int64_t task, const struct answer *answer)
{
    struct stage_call *call = map_get_number(&run->calls, task);
    if (!call)
        return;
    struct frame *frame = call->frame;
    struct fact fact = fact_about(call, FACT_CALL_FAILED);
    AUTO(error) struct error err = {0};
    AUTO(json) json_t *error = check_result(call, answer, &err) ? NULL : json_string_nocheck(err.message);
    fact.error = error;
    fact.fingerprint = fingerprint_of(answer);
    if (!error)
        add_answer(call, answer, &fact);
    bool priced = charge(call, answer, &fact);
    close_call(call, &fact);
    if (!error && !priced && budget_limits_cost(frame)) {
        error_set(&err, ERR_BUDGET_EXCEEDED,
                  "maxCost can't be kept: %s reported no cost, and has no `cost` in its settings",
                  fact.agent);
        frame_fail(frame, &err);
    }
}

static void on_deadline(struct run *run, struct timer *timer)
{
    const struct stage_call *call = CONTAINER_OF(timer, struct stage_call, timer);
    int64_t task = call->number;
    AUTO(text) char *timeout = duration_text(call->frame->step->stage.task_timeout);
    AUTO(text) char *error = text_format("timed out: no answer within %s", timeout);
    run_call_ended(run, task, &(struct answer){.error = error});
    run->host->effects->cancel(run->owner, task);
}

void run_call_queued(struct run *run, int64_t task)
{
    const struct stage_call *call = map_get_number(&run->calls, task);
    if (call && !call->queued && !call->accepted)
        run_emit(run, &(struct fact){FACT_CALL_QUEUED, .task = task});
}

bool calls_apply_queued(struct stage_call *call, UNUSED const struct fact *fact)
{
    call->queued = true;
    return true;
}

void run_call_noted(struct run *run, int64_t task, const char *remote)
{
    if (run_call_open(run, task))
        run_emit(run, &(struct fact){FACT_CALL_NOTED, .task = task, .key = remote});
}

bool calls_apply_noted(struct stage_call *call, const struct fact *fact)
{
    free(call->remote);
    call->remote = text_copy(fact->key);
    return true;
}

void run_call_accepted(struct run *run, int64_t task)
{
    const struct stage_call *call = map_get_number(&run->calls, task);
    if (!call || call->accepted)
        return;
    struct fact fact = fact_about(call, FACT_CALL_ACCEPTED);
    fact.deadline = call->queued ? run->host->now + call->frame->step->stage.task_timeout : call->deadline;
    run_emit(run, &fact);
}

bool calls_apply_accepted(struct stage_call *call, const struct fact *fact)
{
    struct run *run = call->frame->run;
    run->overview.open_calls -= !call->accepted;
    call->accepted = true;
    timers_arm(&run->timers, &call->timer, fact->deadline, on_deadline);
    return true;
}

static int by_number(const void *left, const void *right)
{
    return (*(struct stage_call *const *)left)->number < (*(struct stage_call *const *)right)->number ? -1
                                                                                                      : 1;
}

void calls_resume(struct run *run)
{
    VECTOR(struct stage_call *) calls = {0};
    MAP_EACH(entry, &run->calls)
        VECTOR_PUSH(&calls, entry->value);
    if (calls.count)
        qsort((void *)calls.items, calls.count, sizeof(void *), by_number);
    VECTOR_EACH(item, &calls) {
        struct stage_call *call = *item;
        int64_t whole = call->frame->step->stage.task_timeout;
        attach(call);
        if (call->accepted || call->queued)
            send_task(call, whole);
        else if (call->deadline > run->host->now)
            send_task(call, MIN(call->deadline - run->host->now, whole));
        else
            timers_arm(&run->timers, &call->timer, call->deadline, on_deadline);
    }
    VECTOR_FREE(&calls);
}

bool run_call_open(const struct run *run, int64_t task)
{
    return map_get_number(&run->calls, task);
}

const char *run_call_agent(const struct run *run, int64_t task)
{
    return task >= 1 && task <= run->overview.calls ? run->tasks.items[task - 1].agent : NULL;
}

bool run_call_ended_with(const struct run *run, int64_t task, const struct answer *answer)
{
    return run_call_agent(run, task) && run->tasks.items[task - 1].fingerprint == fingerprint_of(answer);
}
