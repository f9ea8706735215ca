// The commit gate: gathers what runs have written into one commit at a time, and lets their effects out only
// once it is durable.
#include "runtime/state.h"

#include "os/log.h"

#include <inttypes.h>

// Facts that let nothing out, such as a vote's first answers, wait this long for company.
#define PATIENCE 0.005
#define RETRY_INTERVAL 0.25
// A commit takes no more runs with large values once it has this many bytes of them, so small runs overtake.
enum { MOST_BULK = 256 << 10 };

void gate_forget(struct resident *resident)
{
    if (resident->queue)
        list_remove(STEAL(resident->queue), &resident->queued);
}

static void enqueue(struct resident *resident, struct list *queue)
{
    gate_forget(resident);
    resident->queue = queue;
    list_append(queue, &resident->queued);
}

static bool has_facts(const struct resident *resident)
{
    return run_journal(resident->run)->row.facts.size;
}

static bool has_ended(const struct resident *resident)
{
    return !resident->reported && run_status_finished(run_overview(resident->run)->status);
}

void gate_review(struct resident *resident, bool forced)
{
    struct runtime *runtime = resident->runtime;
    struct gate *gate = &runtime->gate;
    if (resident->queue == &gate->urgent)
        return;
    if (forced || resident->outbox.held.count || resident->outbox.admission || resident->records.count ||
        resident->choked || has_ended(resident)) {
        enqueue(resident, &gate->urgent);
        if (!gate->closed)
            runtime_stir(runtime);
    } else if (!resident->queue && has_facts(resident)) {
        enqueue(resident, &gate->lazy);
        if (!ev_is_active(&gate->patience)) {
            ev_timer_set(&gate->patience, PATIENCE, 0);
            ev_timer_start(runtime->options.loop, &gate->patience);
        }
    }
}

void gate_hurry(struct runtime *runtime)
{
    LIST_EACH(resident, &runtime->gate.lazy, struct resident, queued)
        enqueue(resident, &runtime->gate.urgent);
}

static void on_patience_over(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    gate_hurry(CONTAINER_OF(timer, struct runtime, gate.patience));
}

static void add_webhook(const struct passenger *passenger, struct store_change *change)
{
    const struct run *run = passenger->resident->run;
    const struct run_overview *overview = run_overview(run);
    if (!overview->webhook || !(passenger->ends || passenger->outbox.escalated))
        return;
    AUTO(buffer) struct buffer json = {0};
    // With all the open ones in each, a run's deliveries would grow as the square of its escalations.
    enum { ESCALATIONS_REPEATED = 20 };
    run_print(&json, run, passenger->outbox.escalated + ESCALATIONS_REPEATED);
    AUTO(text) char *id = text_format("%s-%" PRId64, overview->id, passenger->last_seq);
    struct fact cause = {passenger->ends ? FACT_RUN_FINISHED : FACT_ESCALATED, .status = overview->status};
    VECTOR_PUSH(&change->records, webhook_record(overview->webhook, id, fact_event_type(&cause), change->run,
                                                 passenger->resident->runtime->host.now, &json));
}

static void add_facts(struct resident *resident, struct store_change *change)
{
    struct journal_row row = {0};
    journal_take(run_journal(resident->run), &row);
    change->first_seq = row.first_seq;
    change->part = row.part;
    change->facts = row.facts;
    VECTOR_EACH(blob, &row.blobs)
        VECTOR_PUSH(&change->blobs, (struct blob){blob->number, blob->bytes});
    VECTOR_FREE(&row.blobs);
}

static struct store_change change_for(const struct passenger *passenger)
{
    struct resident *resident = passenger->resident;
    const struct run_overview *overview = run_overview(resident->run);
    struct store_change change = {.run = resident->number,
                                  .pattern = resident->stored ? NULL : text_copy(overview->plan->top->name),
                                  .status = overview->status,
                                  .wake_at = resident_wake_at(resident)};
    resident->stored = true;
    resident->wake_at = change.wake_at;
    run_print(&change.summary, resident->run, 0);
    add_facts(resident, &change);
    VECTOR_EACH(record, &resident->records)
        VECTOR_PUSH(&change.records, *record);
    VECTOR_FREE(&resident->records);
    add_webhook(passenger, &change);
    return change;
}

static struct passenger board(struct resident *resident)
{
    struct passenger passenger = {resident, resident->outbox, run_journal(resident->run)->seq,
                                  has_ended(resident)};
    if (run_overview(resident->run)->status != RUN_WAITING)
        passenger.outbox.escalated = 0;
    resident->outbox = (struct outbox){0};
    resident->reported |= passenger.ends;
    resident->in_flight = true;
    gate_forget(resident);
    return passenger;
}

static void disembark(struct passenger *passenger)
{
    outbox_release(&passenger->outbox, passenger->resident);
    passenger->resident->in_flight = false;
    if (passenger->resident->choked)
        resident_keep_busy(passenger->resident);
    resident_settle(passenger->resident);
}

static void report(const struct resident *resident, run_observer *observer)
{
    if (!observer)
        return;
    const struct run_overview *overview = run_overview(resident->run);
    const struct pattern *pattern = overview->plan->top;
    observer(resident->runtime->observer_context,
             &(struct run_report){overview->id, pattern->name, pattern->version, overview->retry_of,
                                  overview->status, overview->finished_at - overview->created_at,
                                  overview->calls, overview->usage, overview->error});
}

static void note_records(struct resident *resident, const struct store_change *change)
{
    struct runtime *runtime = resident->runtime;
    VECTOR_EACH(record, &change->records) {
        if (record->kind == RECORD_PLAN)
            plans_add(runtime, (struct plan *)run_overview(resident->run)->plan);
        else if (record->kind == RECORD_TALLY)
            ledger_add(&runtime->ledger, record->key, record->number);
        else if (record->kind == RECORD_WEBHOOK)
            webhooks_deliver(runtime->options.webhooks, record);
    }
}

static void arrive(struct passenger *passenger, const struct store_change *change)
{
    struct resident *resident = passenger->resident;
    struct runtime *runtime = resident->runtime;
    struct run_news news = {resident->number, change->status, passenger->outbox.escalated > 0,
                            passenger->last_seq, change->status == RUN_WAITING ? NULL : &change->summary};
    note_records(resident, change);
    if (passenger->outbox.admission) {
        runtime->stats.started++;
        report(resident, runtime->on_started);
        admission_answer(STEAL(passenger->outbox.admission), NULL, &news);
    }
    if (passenger->ends) {
        runtime->stats.finished[change->status]++;
        report(resident, runtime->on_finished);
    }
    watchers_tell(runtime, &news);
    disembark(passenger);
}

static void turn_back(struct passenger *passenger, const struct error *err)
{
    resident_discard(passenger->resident, err);
    outbox_refuse(&passenger->outbox, err, true);
}

// The store has left the change out, so what is in memory is not the run.
static void reject(struct passenger *passenger, const struct store_change *change)
{
    struct runtime *runtime = passenger->resident->runtime;
    AUTO(error) struct error err = {0};
    if (change->outcome == STORE_MISSING)
        refuse_unknown_run(&err);
    else
        error_set(&err, ERR_UNAVAILABLE, "the run could not be stored; try again");
    if (passenger->outbox.admission && change->existing.run)
        admission_repeat(STEAL(passenger->outbox.admission), &change->existing);
    else if (!change->pattern && change->outcome != STORE_MISSING)
        waking_retry(runtime);
    turn_back(passenger, &err);
}

// New runs are refused, as nothing of them exists, and so are those that this node no longer holds. The
// others keep what they have for the next try.
static void thin_out(struct gate *gate, const struct error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < gate->passengers.count; i++) {
        struct passenger *passenger = &gate->passengers.items[i];
        struct store_change *change = &gate->batch.changes.items[i];
        if (change->pattern || passenger->resident->lapsed) {
            turn_back(passenger, err);
            store_change_cleanup(change);
            continue;
        }
        outbox_refuse(&passenger->outbox, err, false);
        gate->passengers.items[kept] = *passenger;
        gate->batch.changes.items[kept++] = *change;
    }
    gate->passengers.count = gate->batch.changes.count = kept;
}

void gate_turn_back_lapsed(struct runtime *runtime, const struct error *err)
{
    if (ev_is_active(&runtime->gate.retry))
        thin_out(&runtime->gate, err);
}

static void wait_for_room(struct runtime *runtime, const struct error *err)
{
    struct gate *gate = &runtime->gate;
    if (!gate->failing)
        log_message(LOG_ERR, "runs are waiting, as the database can't be written to: %s", err->message);
    gate->failing = true;
    runtime->stats.commit_failures++;
    thin_out(gate, err);
    LIST_EACH(resident, &gate->urgent, struct resident, queued) {
        if (resident->stored)
            outbox_refuse(&resident->outbox, err, false);
        else
            resident_discard(resident, err);
    }
    ev_timer_set(&gate->retry, RETRY_INTERVAL, 0);
    ev_timer_start(runtime->options.loop, &gate->retry);
}

static void on_committed(void *context, const struct error *err)
{
    struct runtime *runtime = context;
    struct gate *gate = &runtime->gate;
    runtime_tick(runtime);
    runtime_stir(runtime);
    if (err) {
        wait_for_room(runtime, err);
        return;
    }
    if (gate->failing && gate->passengers.count)
        log_message(LOG_INFO, "the database can be written to again");
    gate->failing = false;
    runtime->stats.commits++;
    runtime->stats.commit_seconds += MAX(ev_now(runtime->options.loop) - gate->began, 0);
    for (size_t i = 0; i < gate->passengers.count; i++) {
        const struct store_change *change = &gate->batch.changes.items[i];
        (change->outcome == STORE_OK ? arrive : reject)(&gate->passengers.items[i], change);
    }
    gate->passengers.count = 0;
    store_batch_cleanup(&gate->batch);
    gate->closed = false;
    // The next commit runs while the loop sends what this one has let out.
    runtime_check_lease(runtime);
    gate_flush(runtime);
}

static void commit(struct runtime *runtime)
{
    runtime->gate.closed = true;
    runtime->gate.began = ev_now(runtime->options.loop);
    store_commit(runtime->options.store, &runtime->gate.batch, on_committed, runtime);
}

static void on_retry(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    commit(CONTAINER_OF(timer, struct runtime, gate.retry));
}

void gate_flush(struct runtime *runtime)
{
    struct gate *gate = &runtime->gate;
    if (gate->closed || !gate->urgent.count)
        return;
    VECTOR(struct passenger) durable = {0}; // they have nothing new to store
    size_t bulk = 0;
    LIST_EACH(resident, &gate->urgent, struct resident, queued) {
        size_t blob_bytes = run_journal(resident->run)->row.blob_bytes;
        if (blob_bytes && bulk >= MOST_BULK)
            continue;
        bulk += blob_bytes;
        bool writes = has_facts(resident) || resident->records.count ||
                      (!resident->outbox.held.count && resident->wake_at != resident_wake_at(resident));
        struct passenger passenger = board(resident);
        if (writes) {
            VECTOR_PUSH(&gate->passengers, passenger);
            VECTOR_PUSH(&gate->batch.changes, change_for(&passenger));
        } else {
            VECTOR_PUSH(&durable, passenger);
        }
    }
    if (!gate->lazy.count)
        ev_timer_stop(runtime->options.loop, &gate->patience);
    if (gate->passengers.count)
        commit(runtime);
    VECTOR_EACH(passenger, &durable)
        disembark(passenger);
    VECTOR_FREE(&durable);
}

void gate_start(struct runtime *runtime)
{
    ev_init(&runtime->gate.patience, on_patience_over);
    ev_init(&runtime->gate.retry, on_retry);
}

void gate_stop(struct runtime *runtime)
{
    struct gate *gate = &runtime->gate;
    AUTO(error) struct error err = {0};
    runtime_check_writable(runtime, &err);
    ev_timer_stop(runtime->options.loop, &gate->patience);
    ev_timer_stop(runtime->options.loop, &gate->retry);
    VECTOR_EACH(passenger, &gate->passengers)
        turn_back(passenger, &err);
    VECTOR_FREE(&gate->passengers);
    store_batch_cleanup(&gate->batch);
}
