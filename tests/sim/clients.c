// Clients, who submit and command, repeat what got no answer, and hold each reply against the book.
#include "world.h"

#include "json/print.h"

#include <inttypes.h>
#include <stdio.h>

const char *const channel_names[] = {
    [CHANNEL_QUEUE] = "queue", [CHANNEL_VALUE] = "value", [CHANNEL_TOPIC] = "topic"};
static const char *const client_names[CLIENTS] = {"0", "1", "2"};

static VECTOR(struct request *) requests;

static bool can_reach_daemon(void)
{
    return world.daemon == DAEMON_UP || world.daemon == DAEMON_STOPPING;
}

static int64_t pause_before_repeating(void)
{
    return 20 + random_delay();
}

struct request *request_new(enum command_kind kind, int64_t run)
{
    return *VECTOR_PUSH(&requests, NEW(struct request, .command = {kind, run, .caller = "0", .wait = -1}));
}

struct request *request_on_channel(int64_t run, int64_t task, bool keyed)
{
    struct request *request = request_new(one_in(2) ? COMMAND_SEND : COMMAND_RECV, run);
    struct command *command = &request->command;
    request->client = task ? INSIDER : (int)random_below(AUDITOR);
    request->errand = book_new_errand();
    snprintf(request->key, sizeof request->key, "%" PRId64, request->errand);
    command->target = channel_names[one_in(2) ? CHANNEL_QUEUE : random_below(TOP_CHANNELS)];
    command->task = task;
    command->caller = task ? NULL : client_names[request->client];
    command->key = keyed ? request->key : NULL;
    command->value = command->kind == COMMAND_SEND ? json_integer(request->errand) : NULL;
    command->wait = one_in(3) ? -1 : random_delay();
    return request;
}

static bool uses_channel(const struct request *request)
{
    return request->command.kind == COMMAND_SEND || request->command.kind == COMMAND_RECV;
}

static bool has_received(const struct request *request, const json_t *value)
{
    const struct account *account = book_account(request->command.run);
    for (size_t mode = 0; mode < TOP_CHANNELS; mode++)
        if (channel_names[mode] == request->command.target)
            VECTOR_EACH(message, &account->channels[mode].messages)
                if (message->receivers & 1U << request->client && json_equal(message->value, value))
                    return true;
    return false;
}

static bool is_durable(const struct request *request, const json_t *reply)
{
    const struct command *command = &request->command;
    const struct account *account = book_account(command->run);
    switch (command->kind) {
    case COMMAND_CANCEL:
        return account->status == RUN_CANCELLED;
    case COMMAND_DELETE:
        return account->erased;
    case COMMAND_RESOLVE:
        return json_object_get(account->resolved, command->target);
    case COMMAND_RESULT:
        return book_call(command->run, command->task)->end;
    case COMMAND_SEND:
        return book_errand(request->errand)->happened;
    case COMMAND_RECV:
        return !reply || has_received(request, json_object_get(reply, "value"));
    default:
        return true;
    }
}

static void check_refusal(const struct request *request, const struct error *err)
{
    const struct command *command = &request->command;
    const struct account *account = book_account(command->run);
    bool closed = command->task && book_call(command->run, command->task)->end;
    REQUIRE(err->code != ERR_RUN_FINISHED || run_status_finished(account->status),
            "an effect came before its commit: a client heard that a run had finished");
    REQUIRE(err->code != ERR_CONFLICT || !command->task || closed,
            "an effect came before its commit: an agent heard that its task was closed");
    REQUIRE(err->code != ERR_NOT_FOUND || account->erased || (command->task && uses_channel(request)),
            "an acknowledged run was lost: %s", err->message);
    // A task's keys end with it, an escalation is resolved once, and feedback judges the latest vote.
    bool repeatable =
        uses_channel(request) ? !closed : command->kind == COMMAND_CANCEL || command->kind == COMMAND_RESULT;
    REQUIRE(!request->accepted || !repeatable || account->erased, "a repeat was refused: %s", err->message);
}

static void take_reply(struct request *request, const struct error *err, const json_t *reply)
{
    const struct command *command = &request->command;
    if (err)
        check_refusal(request, err);
    else
        REQUIRE(is_durable(request, reply), "an effect came before its commit: the reply to command %d",
                command->kind);
    bool accepted = !err && (reply || command->kind != COMMAND_RECV);
    REQUIRE(err || accepted || !request->accepted, "a repeated recv lost its message");
    if (uses_channel(request) && !accepted && !command->task)
        book_errand(request->errand)->denied = true;
    bool first = !request->accepted;
    request->accepted |= accepted;
    if (accepted && (command->key || !uses_channel(request)) && one_in(5))
        world_after(random_delay(), request_make, request, 0);
    if (first && request->then)
        request->then(request, err, reply);
}

static void on_reply(void *context, const struct error *err, const json_t *reply)
{
    struct request *request = context;
    REQUIRE(request->open, "a request got two replies");
    request->open = false;
    world.waiting--;
    bool lost = world.daemon == DAEMON_DOOMED || request->hung_up;
    world_trace("command %d, request %" PRId64 ": %s", request->command.kind, request->errand,
                lost    ? "no reply"
                : err   ? err->message
                : reply ? "a message"
                        : "ok");
    if (!lost && (!err || err->code != ERR_UNAVAILABLE))
        take_reply(request, err, reply);
    // Without a key, a request is safe to repeat only if the daemon has said to.
    else if (!lost || request->command.key || !uses_channel(request))
        world_after(pause_before_repeating(), request_make, request, 0);
}

static void hang_up(void *context, UNUSED int64_t number)
{
    struct request *request = context;
    request->hung_up = request->open;
    if (request->hung_up && can_reach_daemon())
        runtime_withdraw(world.runtime, request->command.run, request);
}

void request_make(void *context, UNUSED int64_t number)
{
    struct request *request = context;
    if (!can_reach_daemon()) {
        world_after(pause_before_repeating(), request_make, request, 0);
        return;
    }
    world_trace("command %d, request %" PRId64 ", to %" PRIx64 ", task %" PRId64 ", on %s, key %s",
                request->command.kind, request->errand, request->command.run, request->command.task,
                request->command.target ?: "-", request->command.key ?: "-");
    request->open = true;
    request->hung_up = false;
    world.waiting++;
    if (request->command.wait > 0 && one_in(6))
        world_after(random_below(8), hang_up, request, 0);
    runtime_command(world.runtime, &request->command, on_reply, request);
}

void clients_see_escalation(int64_t run, const char *id, bool times_out)
{
    for (int64_t people = random_below(2) + !times_out; people; people--) {
        struct request *request = request_new(COMMAND_RESOLVE, run);
        request->command.target = world_keep(text_copy(id));
        request->command.value = json_string("yes");
        request->command.confidence = 1;
        world_after(random_delay(), request_make, request, 0);
    }
}

// Reads what is left on the queue and then on the topic.
static void audit(int64_t run, const char *channel);

static void go_on_auditing(struct request *request, const struct error *err, UNUSED const json_t *reply)
{
    if (!err)
        audit(request->command.run, request->command.target);
    else if (request->command.target == channel_names[CHANNEL_QUEUE])
        audit(request->command.run, channel_names[CHANNEL_TOPIC]);
    else
        book_account(request->command.run)->audited = true;
}

static void audit(int64_t run, const char *channel)
{
    struct request *request = request_on_channel(run, 0, true);
    json_decref(request->command.value);
    request->command =
        (struct command){COMMAND_RECV,        run,       .target = channel, .caller = client_names[AUDITOR],
                         .key = request->key, .wait = -1};
    request->client = AUDITOR;
    request->then = go_on_auditing;
    world_after(0, request_make, request, 0);
}

static void act_on(int64_t run)
{
    struct request *request = one_in(16)   ? request_new(COMMAND_CANCEL, run)
                              : one_in(16) ? request_new(COMMAND_DELETE, run)
                              : one_in(8)  ? request_new(COMMAND_FEEDBACK, run)
                                           : request_on_channel(run, 0, !one_in(3));
    if (request->command.kind == COMMAND_FEEDBACK)
        request->command.value = json_string(ONE_OF("yes", "no"));
    world_after(random_delay(), request_make, request, 0);
}

struct applicant {
    int64_t errand, retry_of, timeout, run;
    bool keyed, has_webhook;
    struct watcher watcher;
};

static void on_news(UNUSED struct watcher *watcher, const struct run_news *news)
{
    if (world.daemon == DAEMON_DOOMED)
        return;
    const struct account *account = book_account(news->run);
    REQUIRE(news->last_seq <= account->seq &&
                (!run_status_finished(news->status) || news->status == account->status),
            "an effect came before its commit: event %" PRId64, news->last_seq);
}

static void stop_watching(void *context, int64_t life)
{
    if (world.runtime && world.life == life)
        runtime_unwatch(world.runtime, context);
}

static void apply_for_run(void *context, int64_t number);

static void take_run(struct applicant *applicant, const struct run_news *news)
{
    const struct account *account = book_account(news->run);
    REQUIRE(account->erased || applicant->retry_of || account->submission == applicant->errand,
            "a client got another's run");
    if (applicant->run) {
        REQUIRE(applicant->run == news->run || book_account(applicant->run)->erased, "a key gave two runs");
        return;
    }
    applicant->run = news->run;
    applicant->watcher = (struct watcher){news->run, .changed = on_news};
    runtime_watch(world.runtime, &applicant->watcher);
    world_after(random_delay(), stop_watching, &applicant->watcher, world.life);
    for (int64_t actions = random_below(5); actions; actions--)
        act_on(news->run);
    if (applicant->keyed && one_in(3))
        world_after(random_delay(), apply_for_run, applicant, 0);
}

static void on_submitted(void *context, const struct error *err, const struct run_news *news,
                         UNUSED bool repeated)
{
    struct applicant *applicant = context;
    bool lost = world.daemon == DAEMON_DOOMED;
    world.waiting--;
    world_trace("submission %" PRId64 ": %s", applicant->errand,
                lost  ? "no reply"
                : err ? err->message
                      : "ok");
    if (lost ? applicant->keyed : err && (err->code == ERR_UNAVAILABLE || err->code == ERR_OVERLOADED))
        world_after(pause_before_repeating(), apply_for_run, applicant, 0);
    else if (!lost && err)
        REQUIRE(applicant->retry_of && book_account(applicant->retry_of)->erased, "a run was refused: %s",
                err->message);
    else if (!lost)
        take_run(applicant, news);
}

static void apply_for_run(void *context, UNUSED int64_t number)
{
    const struct applicant *applicant = context;
    if (!can_reach_daemon()) {
        world_after(pause_before_repeating(), apply_for_run, context, 0);
        return;
    }
    AUTO(text) char *key = applicant->keyed ? text_format("%" PRId64, applicant->errand) : NULL;
    AUTO(json) json_t *input = json_pack("{sI}", "errand", (json_int_t)applicant->errand);
    world.waiting++;
    runtime_submit(world.runtime,
                   &(struct submission){"top", .retry_of = applicant->retry_of, .input = input,
                                        .timeout = applicant->timeout,
                                        .webhook = applicant->has_webhook ? "hook" : NULL,
                                        .token_name = "client", .idempotency_key = key, .request = input},
                   on_submitted, context);
}

static void hire_applicant(int64_t retry_of)
{
    struct applicant *applicant = world_keep(NEW(struct applicant, book_new_errand(), .retry_of = retry_of));
    applicant->timeout = one_in(8) ? 1 + random_delay() : 0;
    applicant->keyed = !one_in(3);
    applicant->has_webhook = one_in(3);
    world_after(random_delay(), apply_for_run, applicant, 0);
    if (applicant->keyed && one_in(4))
        world_after(random_below(4), apply_for_run, applicant, 0);
}

void clients_see_end(int64_t run)
{
    const struct account *account = book_account(run);
    if (one_in(2))
        audit(run, channel_names[CHANNEL_QUEUE]);
    if (one_in(4))
        act_on(run);
    if (account->status != RUN_COMPLETED && account->submission && one_in(4))
        hire_applicant(run);
}

void clients_begin(void)
{
    do
        hire_applicant(0);
    while (one_in(3));
}

void clients_clear(void)
{
    VECTOR_EACH(request, &requests) {
        json_decref((*request)->command.value);
        free(*request);
    }
    requests.count = 0;
}
