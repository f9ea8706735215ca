// Stands in for the pool and its agents, which answer, fail, stall, queue, take long tasks, talk on channels
// and repeat themselves. Each call is held against the book as it arrives.
#include "world.h"

#include <inttypes.h>

struct call {
    int64_t run, task, timeout;
    const struct call_handlers *handlers;
    void *context;
    bool judges, holds_slot, gone;
};

static struct roster roster;
static json_t *long_answer;

static void hire(const char *id, const char *capabilities, struct profile profile)
{
    profile.capabilities = json_loads(capabilities, 0, NULL);
    profile.replicas = MAX(profile.replicas, 1);
    roster_put(&roster, id, &profile);
    json_decref(profile.capabilities);
}

void agents_hire(void)
{
    hire("ann", "[\"any\", \"pair\"]", (struct profile){.weight = 1, .price = {true, .per_call = 0.1}});
    hire("bob", "[\"any\", \"pair\"]", (struct profile){.weight = 2, .default_confidence = 0.5});
    hire("cy", "[\"any\", \"judge\"]",
         (struct profile){.replicas = 2, .weight = 1, .price = {.known = true}});
    char text[JOURNAL_LARGE_VALUE + 1];
    memset(text, 'x', sizeof text);
    long_answer = json_stringn_nocheck(text, sizeof text);
}

void agents_dismiss(void)
{
    MAP_EACH(entry, &roster.members)
        REQUIRE(!((struct member *)entry->value)->in_flight, "%s is still counted as busy", map_key(entry));
    roster_cleanup(&roster);
    roster = (struct roster){0};
    json_decref(long_answer);
}

struct roster *pool_roster(UNUSED struct pool *pool)
{
    return &roster;
}

json_t *pool_redact(UNUSED const struct pool *pool, UNUSED const char *agent,
                    UNUSED const char *callback_token, json_t *value)
{
    return json_incref(value);
}

void pool_read_answer(UNUSED const struct pool *pool, UNUSED const char *agent,
                      UNUSED const char *callback_token, json_t *body, struct answer *answer)
{
    *answer = (struct answer){.result = json_incref(body), .charged = true};
}

bool call_holds_slot(const struct call *call)
{
    return call->holds_slot;
}

void call_drop(struct call *call, bool cancel)
{
    REQUIRE(!call->gone, "a call was dropped after its end");
    call->gone = true;
    REQUIRE(!cancel || world.daemon == DAEMON_DOOMED || book_call(call->run, call->task)->end,
            "an effect came before its commit: task %" PRId64 " was cancelled", call->task);
}

static bool is_cut_off(const struct call *call)
{
    return call->gone || world.daemon == DAEMON_DOOMED;
}

static json_t *think(const struct call *call)
{
    json_t *result = call->judges && !one_in(4) ? json_pack("{s[[ii]]}", "groups", 0, 1)
                     : one_in(24)               ? json_incref(long_answer)
                     : one_in(12)               ? json_real(0.25)
                                                : json_string(ONE_OF("yes", "yes", "Yes.", "no"));
    json_array_append(book_call(call->run, call->task)->answers, result);
    return result;
}

static void end(void *context, int64_t succeeds)
{
    struct call *call = context;
    if (is_cut_off(call))
        return;
    AUTO(answer) struct answer answer = {.result = succeeds ? think(call) : NULL};
    answer.error = succeeds ? NULL : text_copy("it went wrong");
    answer.has_confidence = !one_in(4);
    answer.confidence = one_in(5) ? 0.3 : 0.9;
    answer.usage.input_tokens = random_below(50);
    call->gone = true;
    world_trace("task %" PRId64 " of %" PRIx64 " ends", call->task, call->run);
    call->handlers->ended(call->context, &answer);
}

static void post_result(struct call *call)
{
    struct request *request = request_new(COMMAND_RESULT, call->run);
    request->command.task = call->task;
    request->command.value = think(call);
    world_after(random_delay(), request_make, request, 0);
}

static void accept_task(void *context, UNUSED int64_t number)
{
    struct call *call = context;
    if (!is_cut_off(call))
        call->handlers->accepted(call->context);
}

static void talk(struct call *call);

static void after_talking(struct request *request, UNUSED const struct error *err, UNUSED const json_t *reply)
{
    if (one_in(2))
        talk(request->context);
    else
        world_after(random_below(4), end, request->context, !one_in(3));
}

static void talk(struct call *call)
{
    struct request *request = request_on_channel(call->run, call->task, true);
    request->then = after_talking;
    request->context = call;
    world_after(random_below(4), request_make, request, 0);
}

static void work(void *context, UNUSED int64_t number)
{
    struct call *call = context;
    if (is_cut_off(call))
        return;
    int64_t mood = random_below(16);
    if (mood < 3) {
        // The result may overtake the 202, come twice, or never come.
        world_after(random_below(8), accept_task, call, 0);
        for (int64_t results = one_in(4) ? random_below(3) : 1; results; results--)
            post_result(call);
    } else if (mood < 5) {
        talk(call);
    } else if (mood == 5) {
        world_after(call->timeout, end, call, false);
    } else {
        world_after(random_delay(), end, call, mood > 7);
        if (mood == 15)
            call->handlers->noted(call->context, "remote task");
    }
}

static void wait_in_line(void *context, UNUSED int64_t number)
{
    struct call *call = context;
    world_after(random_delay(), work, call, 0);
    if (!is_cut_off(call))
        call->handlers->queued(call->context);
}

static void check_arrival(int64_t run, const struct task *task)
{
    struct booked_call *booked = book_call(run, task->number);
    REQUIRE(!booked->end, "%s was asked again after its answer was recorded", task->id);
    REQUIRE(text_equal(booked->agent, task->agent), "%s went to another agent", task->id);
    REQUIRE(booked->accepted == task->accepted, "%s was sent again after its 202", task->id);
    if (task->accepted)
        return;
    REQUIRE(booked->sent_in_life != world.life, "%s was sent twice with no restart between", task->id);
    REQUIRE(task->timeout > 0, "%s has no time to answer", task->id);
    booked->sent_in_life = world.life;
    const struct question *question = task->question;
    AUTO(json)
    json_t *asked =
        json_pack("[s s O O? O? O I]", task->id, question->step, question->input, question->prompt,
                  task->feedback, question->capabilities, (json_int_t)task->attempt);
    REQUIRE(!booked->question || json_equal(booked->question, asked), "%s changed in a restart", task->id);
    json_assign(&booked->question, asked);
    world.totals.calls++;
}

struct call *pool_call(UNUSED struct pool *pool, struct task *task,
                       UNUSED const struct callback_address *callback, const struct call_handlers *handlers,
                       void *context)
{
    struct call *call = world_keep(NEW(struct call, runtime_run_number(world.runtime, task->run_id),
                                       task->number, task->timeout, handlers, .context = context));
    call->judges = json_object_get(task->question->input, "answers");
    call->holds_slot = text_equal(task->agent, "bob");
    if (world.daemon != DAEMON_DOOMED) {
        world_trace("task %" PRId64 " of %" PRIx64 " goes to %s", call->task, call->run, task->agent);
        check_arrival(call->run, task);
        if (!task->accepted)
            world_after(0, one_in(8) ? wait_in_line : work, call, 0);
    }
    task_free(task);
    return call;
}
