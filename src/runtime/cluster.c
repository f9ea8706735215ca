// Claims and releases the runs in memory, and lets go of them all when the node's lease lapses.
#include "runtime/cluster.h"

#include "os/clock.h"

// Few enough that the runs of a dead node spread over those that are left.
enum { DUE_AT_ONCE = 128 };
#define RETRY_INTERVAL 0.25

static void on_leased(void *context, const struct error *err);

static void flush_soon(struct cluster *cluster)
{
    if (!cluster->busy && !ev_is_active(&cluster->pause) &&
        (cluster->wanted.count || cluster->releases.count || cluster->wants_due))
        ev_prepare_start(cluster->runtime->options.loop, &cluster->flush);
}

static void on_pause_over(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    flush_soon(CONTAINER_OF(timer, struct cluster, pause));
}

static void on_flush(struct ev_loop *loop, ev_prepare *flush, UNUSED int events)
{
    struct cluster *cluster = CONTAINER_OF(flush, struct cluster, flush);
    struct lease_batch *batch = &cluster->batch;
    ev_prepare_stop(loop, flush);
    MAP_EACH(entry, &cluster->releases) {
        int64_t *run = VECTOR_PUSH(&batch->releases, 0);
        memcpy(run, map_key(entry), sizeof *run);
    }
    VECTOR_EACH(run, &cluster->wanted)
        VECTOR_PUSH(&batch->claims, (struct claim){.run = *run});
    batch->due_before = clock_now() + 1;
    batch->due_limit = cluster->wants_due ? DUE_AT_ONCE : 0;
    map_cleanup(&cluster->releases);
    cluster->asked = cluster->wanted.count;
    cluster->wanted.count = 0;
    cluster->wants_due = false;
    cluster->busy = true;
    cluster->node = store_node(cluster->runtime->options.store).id;
    membership_lease(cluster->membership, batch, on_leased, cluster);
}

static void release(struct cluster *cluster, int64_t run)
{
    map_put_number(&cluster->releases, run, cluster);
    flush_soon(cluster);
}

void cluster_claim(struct cluster *cluster, struct resident *resident)
{
    cluster->runtime->reads++;
    VECTOR_PUSH(&cluster->wanted, resident->number);
    flush_soon(cluster);
}

void cluster_claim_due(struct cluster *cluster)
{
    cluster->wants_due = true;
    flush_soon(cluster);
}

void cluster_review_watch(struct cluster *cluster, int64_t run)
{
    const struct resident *resident = map_get_number(&cluster->runtime->residents, run);
    if (!map_get_number(&cluster->runtime->watchers, run))
        membership_unwatch(cluster->membership, run);
    else if (!resident || !resident->run)
        membership_watch(cluster->membership, run);
}

// The commit that ends a run releases it.
void cluster_let_go(struct cluster *cluster, const struct resident *resident, const struct error *err)
{
    if ((resident->claimed || (resident->stored && !resident->lapsed)) && (err || !resident->reported))
        release(cluster, resident->number);
    cluster_review_watch(cluster, resident->number);
}

static void refuse_lapsed(struct error *err)
{
    error_set(err, ERR_UNAVAILABLE, "this node has lost its lease on the run; try again");
}

void cluster_disown(struct resident *resident)
{
    AUTO(error) struct error err = {0};
    refuse_lapsed(&err);
    resident_discard(resident, &err);
}

static void take_claim(struct cluster *cluster, const struct claim *claim, const struct error *err)
{
    struct resident *resident = map_get_number(&cluster->runtime->residents, claim->run);
    cluster->runtime->reads--;
    resident->claimed |= !err && claim->outcome == CLAIM_HELD;
    if (err) {
        resident_discard(resident, err);
    } else if (resident->lapsed) {
        cluster_disown(resident);
    } else if (claim->outcome != CLAIM_ELSEWHERE) {
        resident_load(resident);
    } else {
        struct list orders = resident->orders;
        resident->orders = (struct list){0};
        resident_discard(resident, NULL);
        LIST_EACH(order, &orders, struct order, link)
            forward_order(cluster, order, claim->holder);
    }
}

static void take_due_run(struct cluster *cluster, int64_t run)
{
    struct runtime *runtime = cluster->runtime;
    struct resident *resident = map_get_number(&runtime->residents, run);
    map_put_number(&cluster->releases, run, NULL);
    if (resident) {
        resident->claimed = true;
    } else if (runtime->phase != PHASE_SERVING || cluster->node != store_node(runtime->options.store).id) {
        release(cluster, run);
    } else {
        resident = resident_new(runtime, run);
        resident->claimed = true;
        resident_load(resident);
    }
}

static void on_leased(void *context, const struct error *err)
{
    struct cluster *cluster = context;
    struct runtime *runtime = cluster->runtime;
    AUTO(lease_batch) struct lease_batch batch = cluster->batch;
    cluster->batch = (struct lease_batch){0};
    if (err && batch.releases.count) {
        VECTOR_EACH(run, &batch.releases)
            release(cluster, *run);
        ev_timer_set(&cluster->pause, RETRY_INTERVAL, 0);
        ev_timer_start(runtime->options.loop, &cluster->pause);
    }
    for (size_t i = 0; i < batch.claims.count; i++) {
        if (i < cluster->asked)
            take_claim(cluster, &batch.claims.items[i], err);
        else
            take_due_run(cluster, batch.claims.items[i].run);
    }
    // A node that came too late leaves the next ones to the others until its next renewal, so that they don't
    // all rush at every timer.
    if (batch.due_limit) {
        runtime->waking = false;
        waking_expect(runtime, batch.claims.count > cluster->asked ? batch.next_wake_at : NEVER);
    }
    cluster->busy = false;
    flush_soon(cluster);
}

// A resident that is being loaded or committed goes when that is over.
static void on_lapsed(void *context)
{
    struct runtime *runtime = ((struct cluster *)context)->runtime;
    VECTOR(int64_t) numbers = {0};
    MAP_EACH(entry, &runtime->residents) {
        struct resident *resident = entry->value;
        resident->lapsed = true;
        resident->claimed = false;
        dispatch_drop_all(resident);
        VECTOR_PUSH(&numbers, resident->number);
    }
    AUTO(error) struct error err = {0};
    refuse_lapsed(&err);
    gate_turn_back_lapsed(runtime, &err);
    VECTOR_EACH(number, &numbers) {
        struct resident *resident = map_get_number(&runtime->residents, *number);
        if (resident && resident->run && !resident->in_flight)
            resident_discard(resident, &err);
    }
    VECTOR_FREE(&numbers);
    webhooks_forget(runtime->options.webhooks);
}

static void on_renewed(void *context, int64_t wake_at)
{
    waking_expect(((struct cluster *)context)->runtime, wake_at);
}

static void on_progressed(void *context, const struct run_progress *progress)
{
    watchers_tell(((struct cluster *)context)->runtime, &(struct run_news){.run = progress->run,
                                                                           .status = progress->status,
                                                                           .escalated = progress->escalated});
}

static void on_tally(void *ledger, const struct stored_record *record)
{
    ledger_add(ledger, record->key, record->number - ledger_add(ledger, record->key, 0));
}

int64_t cluster_new_run(struct cluster *cluster)
{
    struct runtime *runtime = cluster->runtime;
    int64_t from = MAX(runtime->host.now << RUN_NUMBER_TIME_SHIFT, cluster->last_run + 1);
    return cluster->last_run = membership_next_run(cluster->membership, from);
}

bool cluster_start(struct runtime *runtime, struct error *err)
{
    static const struct membership_handlers handlers = {on_lapsed, on_renewed, forward_on_asked,
                                                        forward_on_withdrawn, on_progressed};
    struct membership *membership = store_membership(runtime->options.store);
    if (!membership)
        return true;
    struct cluster *cluster = runtime->cluster =
        NEW(struct cluster, .runtime = runtime, .membership = membership);
    ev_prepare_init(&cluster->flush, on_flush);
    ev_init(&cluster->pause, on_pause_over);
    store_follow(runtime->options.store, RECORD_TALLY, on_tally, &runtime->ledger);
    struct membership_options options = {runtime->options.node_name, runtime->options.lease_timeout,
                                         &handlers, cluster};
    return membership_join(membership, &options, err);
}

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    struct ev_loop *loop = cluster->runtime->options.loop;
    ev_prepare_stop(loop, &cluster->flush);
    ev_timer_stop(loop, &cluster->pause);
    ev_timer_stop(loop, &cluster->last_call);
    VECTOR_FREE(&cluster->wanted);
    map_cleanup(&cluster->releases);
    map_cleanup(&cluster->forwards);
    free(cluster);
}
