// The book: what each commit made durable, and whether that could follow what was durable before.
#include "world.h"

#include "engine/state.h"
#include "json/print.h"

#include <inttypes.h>

// Covers the runtime's pause after a failed read, and the store's own delays.
#define LATE (2 * SECOND)

static VECTOR(struct account *) accounts;
static VECTOR(struct errand_entry) errands;

struct account *book_account(int64_t run)
{
    VECTOR_EACH(account, &accounts)
        if ((*account)->run == run)
            return *account;
    world_fail("an effect came before its commit: nothing of run %" PRIx64 " is durable", run);
}

struct booked_call *book_call(int64_t run, int64_t task)
{
    struct account *account = book_account(run);
    REQUIRE(task >= 1 && (size_t)task <= account->calls.count,
            "an effect came before its commit: the start of task %" PRId64 " is not durable", task);
    return &account->calls.items[task - 1];
}

int64_t book_new_errand(void)
{
    VECTOR_PUSH(&errands, (struct errand_entry){0});
    return (int64_t)errands.count;
}

struct errand_entry *book_errand(int64_t errand)
{
    REQUIRE(errand >= 1 && (size_t)errand <= errands.count, "nobody asked for %" PRId64, errand);
    return &errands.items[errand - 1];
}

static void note_errand(const struct account *account, int64_t errand, const char *what)
{
    struct errand_entry *entry = book_errand(errand);
    REQUIRE(!entry->happened++, "%s %" PRId64 " was doubled", what, errand);
    entry->run = account->run;
}

static void note_start(struct account *account, const struct fact *fact)
{
    // A retry has the input of its original.
    if (!json_object_get(fact->detail, "retryOf"))
        account->submission = json_integer_value(json_object_get(fact->value, "errand"));
    if (account->submission)
        note_errand(account, account->submission, "submission");
    account->has_webhook = json_object_get(fact->detail, "webhook");
    world.totals.runs++;
}

static void note_end(struct account *account, const struct fact *fact)
{
    REQUIRE(!run_status_finished(account->status), "a run ended twice");
    VECTOR_EACH(call, &account->calls)
        REQUIRE(call->end, "a run ended with a call to %s open", call->agent);
    VECTOR_EACH(step, &account->steps)
        REQUIRE(!step->open, "a run ended with a step open");
    account->status = (enum run_status)fact->status;
    world.totals.endings[account->status]++;
    clients_see_end(account->run);
}

static void note_step(struct account *account, const struct fact *fact)
{
    while (account->steps.count <= (size_t)fact->frame)
        VECTOR_PUSH(&account->steps, (struct booked_step){0});
    struct booked_step *step = &account->steps.items[fact->frame];
    REQUIRE(step->open == (fact->kind == FACT_STEP_CLOSED), "step %s began or ended twice", fact->step);
    step->open = !step->open;
    if (step->open) {
        step->sleeps_until = text_equal(fact->name, "sleep") ? fact->deadline : 0;
        for (unsigned kind = 0; kind < STEP_KINDS; kind++)
            world.totals.steps[kind] += text_equal(frame_kind(kind)->name, fact->name);
    } else if (step->sleeps_until) {
        REQUIRE(fact->at >= step->sleeps_until || fact->status != STEP_COMPLETED, "a timer rang early");
        REQUIRE(fact->at <= MAX(step->sleeps_until, world.troubled_at) + LATE,
                "a timer rang %" PRId64 " ms late", fact->at - step->sleeps_until);
    }
}

static bool is_among(const json_t *value, const json_t *values)
{
    for (size_t i = 0; i < json_array_size(values); i++)
        if (json_equal(value, json_array_get(values, i)))
            return true;
    return false;
}

static void note_call_end(struct account *account, const struct fact *fact)
{
    struct booked_call *call = book_call(account->run, fact->task);
    REQUIRE(!call->end, "task %" PRId64 " ended twice", fact->task);
    call->end = fact->kind;
    if (fact->kind == FACT_CALL_COMPLETED) {
        REQUIRE(is_among(fact->value, call->answers), "task %" PRId64 " has an answer that nobody gave",
                fact->task);
        call->answer = json_incref(fact->value);
        return;
    }
    VECTOR_EACH(message, &account->channels[CHANNEL_QUEUE].messages)
        if (message->taken_by_task == fact->task)
            *message =
                (struct booked_message){message->value, message->sender, .receivers = message->receivers};
}

static size_t next_for_client(const struct booked_channel *channel, size_t mode, int client)
{
    size_t next = mode == CHANNEL_VALUE   ? channel->messages.count - 1
                  : mode == CHANNEL_TOPIC ? channel->cursors[client]
                                          : 0;
    while (next < channel->messages.count &&
           (channel->messages.items[next].taken || channel->messages.items[next].sender == client))
        next++;
    return next;
}

static void note_receipt(struct account *account, size_t mode, int party, const struct fact *fact)
{
    struct booked_channel *channel = &account->channels[mode];
    size_t position = (size_t)fact->position;
    REQUIRE(position < channel->messages.count, "a message was received that was never sent");
    struct booked_message *message = &channel->messages.items[position];
    REQUIRE(json_equal(message->value, fact->value), "a message changed on its way");
    REQUIRE(!message->taken, "a message in the queue was doubled");
    if (party != INSIDER) {
        REQUIRE(position == next_for_client(channel, mode, party), "a client got a message out of its turn");
        channel->cursors[party] = position + 1;
    }
    message->receivers |= 1U << party;
    message->taken = mode == CHANNEL_QUEUE;
    message->taken_by_task = fact->task;
    if (fact->key)
        note_errand(account, strtoll(fact->key, NULL, 10), "recv");
}

static void note_message(struct account *account, const struct fact *fact)
{
    size_t mode = 0;
    while (mode < TOP_CHANNELS && !text_equal(channel_names[mode], fact->channel))
        mode++;
    int party = fact->frame ? INSIDER : fact->party[0] - '0';
    if (mode == TOP_CHANNELS)
        return;
    if (fact->kind == FACT_RECEIVED) {
        note_receipt(account, mode, party, fact);
        return;
    }
    VECTOR_PUSH(&account->channels[mode].messages,
                (struct booked_message){json_incref(fact->value), .sender = party});
    if (fact->task || !fact->frame)
        note_errand(account, json_integer_value(fact->value), "message");
    world.totals.messages++;
}

static void note_call_start(struct account *account, const struct fact *fact)
{
    VECTOR_PUSH(&account->calls, (struct booked_call){text_copy(fact->agent), .answers = json_array()});
    REQUIRE((size_t)fact->task == account->calls.count, "task %" PRId64 " started twice", fact->task);
}

static void note_acceptance(struct account *account, const struct fact *fact)
{
    book_call(account->run, fact->task)->accepted = true;
}

static void note_escalation(struct account *account, const struct fact *fact)
{
    clients_see_escalation(account->run, json_string_value(json_object_get(fact->value, "id")),
                           fact->deadline);
}

static void note_resolution(struct account *account, const struct fact *fact)
{
    REQUIRE(!json_object_get(account->resolved, fact->key), "%s was resolved twice", fact->key);
    json_object_set_new(account->resolved, fact->key, json_true());
}

static const struct {
    void (*note)(struct account *account, const struct fact *fact);
    bool needs_values;
} notes[FACT_KINDS] = {
    [FACT_RUN_STARTED] = {note_start, true},        [FACT_RUN_FINISHED] = {note_end, false},
    [FACT_STEP_OPENED] = {note_step, false},        [FACT_STEP_CLOSED] = {note_step, false},
    [FACT_CALL_STARTED] = {note_call_start, false}, [FACT_CALL_ACCEPTED] = {note_acceptance, false},
    [FACT_CALL_COMPLETED] = {note_call_end, true},  [FACT_CALL_FAILED] = {note_call_end, false},
    [FACT_CALL_CANCELLED] = {note_call_end, false}, [FACT_ESCALATED] = {note_escalation, true},
    [FACT_RESOLVED] = {note_resolution, false},     [FACT_SENT] = {note_message, true},
    [FACT_RECEIVED] = {note_message, true},
};

static void trace_event(const struct account *account, const struct fact *fact)
{
    AUTO(buffer) struct buffer event = {0};
    if (fact_event_type(fact))
        fact_print_event(&event, fact, "", account->seq);
    else
        buffer_printf(&event, "fact %d of frame %" PRId64 ", task %" PRId64, fact->kind, fact->frame,
                      fact->task);
    world_trace("  %" PRIx64 " %.300s", account->run, event.data);
}

static void note_row(struct account *account, const struct store_change *change)
{
    REQUIRE(change->first_seq == account->seq + 1 && change->part == account->rows++,
            "the journal has a gap or an overlap at event %" PRId64, account->seq + 1);
    AUTO(journal_reader) struct journal_reader reader = {.source = disk_read_blob, .context = (void *)change};
    journal_read_row(&reader, change->facts.data, change->facts.size);
    for (const struct fact *fact = NULL; (fact = journal_read_fact(&reader));) {
        account->seq += fact_event_type(fact) != NULL;
        world.totals.facts[fact->kind]++;
        if ((notes[fact->kind].needs_values || world.verbose) && !journal_read_values(&reader))
            break;
        if (world.verbose)
            trace_event(account, fact);
        if (notes[fact->kind].note)
            notes[fact->kind].note(account, fact);
    }
    REQUIRE(!reader.damaged, "a row of the journal cannot be read");
}

void book_commit(const struct store_change *change)
{
    if (change->pattern)
        VECTOR_PUSH(&accounts, NEW(struct account, .run = change->run, .resolved = json_object()));
    struct account *account = book_account(change->run);
    if (change->facts.size)
        note_row(account, change);
    if (!change->erase) {
        REQUIRE(!change->summary.size ||
                    account->status == (change->status == RUN_WAITING ? RUN_RUNNING : change->status),
                "a run's status is not that of its journal");
        return;
    }
    account->erased = true;
    // Its key goes with it.
    if (account->submission)
        *book_errand(account->submission) = (struct errand_entry){0};
}

static void check_account(const struct account *account)
{
    REQUIRE(run_status_finished(account->status), "run %" PRIx64 " never ended", account->run);
    if (account->erased)
        return;
    REQUIRE(!disk_count_records(RECORD_ESCALATION, account->run), "a finished run has an open escalation");
    REQUIRE(!account->has_webhook || disk_count_records(RECORD_WEBHOOK, account->run), "a webhook was lost");
    for (size_t mode = 0; account->audited && mode < TOP_CHANNELS; mode++) {
        const struct booked_channel *channel = &account->channels[mode];
        REQUIRE(mode == CHANNEL_VALUE || next_for_client(channel, mode, AUDITOR) == channel->messages.count,
                "a message on %s was lost", channel_names[mode]);
    }
}

static void account_free(struct account *account)
{
    VECTOR_EACH(call, &account->calls) {
        free(call->agent);
        json_decref(call->answer);
        json_decref(call->question);
        json_decref(call->answers);
    }
    for (size_t mode = 0; mode < TOP_CHANNELS; mode++) {
        VECTOR_EACH(message, &account->channels[mode].messages)
            json_decref(message->value);
        VECTOR_FREE(&account->channels[mode].messages);
    }
    VECTOR_FREE(&account->calls);
    VECTOR_FREE(&account->steps);
    json_decref(account->resolved);
    free(account);
}

void book_close(void)
{
    VECTOR_EACH(errand, &errands)
        REQUIRE(!errand->denied || !errand->happened || book_account(errand->run)->erased,
                "request %td took effect, but its client was told that it had not",
                errand - errands.items + 1);
    VECTOR_EACH(account, &accounts) {
        check_account(*account);
        account_free(*account);
    }
    accounts.count = errands.count = 0;
}
