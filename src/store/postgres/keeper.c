// Keeps a node's lease, ends those of dead nodes, and listens.
//
// It works in rounds, one at a time, each one trip to the server. A round with a beat also renews the lease
// and looks at all that a notification would have told, so a lost one costs only time.
#include "store/postgres/server.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/log.h"

#include <inttypes.h>

enum { LONGEST_BEAT_MS = 500 };

struct round {
    struct membership *member;
    int64_t node, address, began_at;
    bool beat;
    size_t renewal, nodes; // places of results
    struct mail_round mail;
    struct watch_round watches;
};

struct joining {
    struct membership *member;
    bool first;
    int64_t node, slot, began_at;
    struct error err;
};

static void lose_address(struct membership *member)
{
    member->address = 0;
    member->peers.count = 0;
    mail_abandon(member);
}

static void join_work(void *context, UNUSED size_t thread)
{
    struct joining *joining = context;
    joining->began_at = clock_elapsed();
    if (term_begin(joining->member, joining->first, &joining->slot, &joining->err))
        joining->node = joining->member->writer.node;
}

static void take_lease(struct membership *member, const struct joining *joining)
{
    member->node = joining->node;
    member->slot = joining->slot;
    member->renewed_at = joining->began_at;
    member->connected = member->beat_due = true;
}

static void on_rejoined(void *context)
{
    AUTO(memory) struct joining *joining = context;
    joining->member->joining = false;
    if (joining->node) {
        take_lease(joining->member, joining);
        log_message(LOG_INFO, "this node has a new lease, as node %" PRId64, joining->node);
    }
    error_cleanup(&joining->err);
}

// Commits from before this are made under the old lease or not at all, since the writer works in order.
static void rejoin(struct membership *member)
{
    if (member->joining || member->stopped)
        return;
    member->joining = true;
    backend_run(&member->backend, join_work, on_rejoined, NEW(struct joining, .member = member));
}

static void lapse(struct membership *member, const char *why)
{
    log_message(LOG_ERR, "node %" PRId64 " has lost its lease, and lets go of its runs: %s", member->node,
                why);
    member->node = 0;
    member->lapses++;
    rejoin(member);
    member->options.handlers->lapsed(member->options.context);
    lose_address(member);
}

bool membership_holds(const struct membership *member)
{
    return member->node && clock_elapsed() - member->renewed_at < member->options.lease_timeout;
}

void membership_check(struct membership *member)
{
    if (member->node && member->ended == member->node)
        lapse(member, "a commit could not be confirmed");
    else if (member->node && !membership_holds(member))
        lapse(member, "it was not renewed within leaseTimeout");
}

static void on_check(UNUSED struct ev_loop *loop, ev_check *check, UNUSED int events)
{
    membership_check(CONTAINER_OF(check, struct membership, check));
}

static void on_beat(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct membership *member = CONTAINER_OF(timer, struct membership, beat);
    member->beat_due = true;
    if (!member->node)
        rejoin(member);
}

static int64_t take_address(struct pg *pg, int64_t node)
{
    term_name_connection(pg, node, "keeper");
    AUTO(pg_rows)
    PGresult *rows = pg_query(pg,
                              "UPDATE nodes SET address = nextval('names') WHERE id = $1"
                              " RETURNING address, pg_notify('convene', '" NOTIFY_NODES "')",
                              PG_VALUES(pg_number(node)));
    return pg_get_number(rows, 0, 0);
}

static void queue_beat(struct pg *pg, struct round *round)
{
    round->renewal = pg_send(
        pg,
        "UPDATE nodes SET expires_at = " FORMAT_NOW " + $2 WHERE id = $1 RETURNING " FORMAT_NEXT_WAKE_AT ","
        " (SELECT revision FROM settings), (SELECT min(holder) FROM records WHERE " FORMAT_WEBHOOK ") = 0",
        PG_VALUES(pg_number(round->node), pg_number(round->member->options.lease_timeout)));
    round->nodes = pg_send(pg, "SELECT id, address, expires_at < " FORMAT_NOW " FROM nodes WHERE id <> $1",
                           PG_VALUES(pg_number(round->node)));
    pg_sync(pg);
}

static void round_work(void *context, UNUSED size_t thread)
{
    struct round *round = context;
    struct pg *pg = &round->member->pg;
    uint64_t connections = pg->connections;
    if (pg_ready(pg) && (!round->address || pg->connections != connections))
        round->address = take_address(pg, round->node);
    if (round->beat)
        queue_beat(pg, round);
    mail_queue(pg, round->address, &round->mail);
    watches_queue(pg, &round->watches);
    pg_wait(pg);
    const PGresult *nodes = round->beat ? pg_result(pg, round->nodes) : NULL;
    for (int row = 0; row < PQntuples(nodes); row++) {
        if (pg_get_number(nodes, row, 2)) {
            log_message(LOG_WARNING, "the lease of node %" PRId64 " has run out; its runs are free to take",
                        pg_get_number(nodes, row, 0));
            term_end_expired(pg, pg_get_number(nodes, row, 0));
        }
    }
    if (!pg_wait(pg))
        pg_disconnect(pg);
}

static void take_notifications(struct membership *member)
{
    for (PGnotify *note; member->pg.connection && (note = PQnotifies(member->pg.connection));
         PQfreemem(note)) {
        int64_t number = *note->extra ? strtoll(note->extra + 1, NULL, 10) : 0;
        if (*note->extra == *NOTIFY_RUN)
            watches_notified(member, number);
        else if (*note->extra == *NOTIFY_MAIL)
            member->mail.waiting |= number == member->address;
        else
            member->beat_due = true;
    }
}

static void on_readable(struct ev_loop *loop, ev_io *listener, UNUSED int events)
{
    struct membership *member = CONTAINER_OF(listener, struct membership, listener);
    if (!pg_poll(&member->pg)) {
        ev_io_stop(loop, listener);
        member->beat_due = true;
    }
    take_notifications(member);
}

static void take_in_beat(struct membership *member, const struct round *round)
{
    const PGresult *renewal = pg_result(&member->pg, round->renewal);
    const PGresult *nodes = pg_result(&member->pg, round->nodes);
    member->renewed_at = round->began_at;
    member->peers.count = 0;
    for (int row = 0; row < PQntuples(nodes); row++)
        if (pg_get_number(nodes, row, 1))
            VECTOR_PUSH(&member->peers, pg_get_number(nodes, row, 1));
    if (pg_get_number(renewal, 0, 1) > member->revision && !member->catching_up)
        notices_catch_up(member, NULL, NULL);
    if (pg_get_number(renewal, 0, 2))
        notices_adopt_webhooks(member);
    member->options.handlers->renewed(member->options.context, pg_get_number(renewal, 0, 0));
}

static void note_connection(struct membership *member, bool connected)
{
    if (connected && !member->connected)
        log_message(LOG_INFO, "the database can be reached again");
    else if (!connected && member->connected)
        log_message(LOG_ERR, "cannot reach the database: %s", member->pg.failure);
    member->connected = connected;
}

static void take_in(struct membership *member, struct round *round)
{
    note_connection(member, member->pg.connection);
    if (member->connected && round->beat && !PQntuples(pg_result(&member->pg, round->renewal))) {
        lapse(member, "another node has ended it");
        return;
    }
    if (!member->connected || (member->address && member->address != round->address))
        lose_address(member);
    if (!member->connected)
        return;
    member->address = round->address;
    if (round->beat)
        take_in_beat(member, round);
    mail_take_in(member, &round->mail, round->beat);
    watches_take_in(member, &round->watches);
}

static void round_done(void *context)
{
    AUTO(memory) struct round *round = context;
    struct membership *member = round->member;
    membership_check(member);
    if (round->node == member->node && !member->stopped)
        take_in(member, round);
    mail_round_cleanup(&round->mail);
    watch_round_cleanup(&round->watches);
    member->in_round = false;
    take_notifications(member);
    if (member->pg.connection && !member->stopped) {
        ev_io_set(&member->listener, PQsocket(member->pg.connection), EV_READ);
        ev_io_start(member->loop, &member->listener);
    }
}

static void start_round(struct membership *member)
{
    bool beat = member->beat_due || !member->address;
    struct round *round = NEW(struct round, .member = member, .node = member->node,
                              .address = member->address, .began_at = clock_elapsed(), .beat = beat);
    member->in_round = true;
    member->beat_due = false;
    mail_gather(member, &round->mail, beat);
    watches_gather(member, &round->watches);
    ev_io_stop(member->loop, &member->listener);
    workers_run(member->keeper, round_work, round_done, round);
}

static void on_prepare(UNUSED struct ev_loop *loop, ev_prepare *prepare, UNUSED int events)
{
    struct membership *member = CONTAINER_OF(prepare, struct membership, prepare);
    if (member->node && !member->in_round &&
        (member->beat_due || (member->connected && (mail_pending(member) || member->watches.news.count))))
        start_round(member);
}

static void start_watchers(struct membership *member)
{
    double interval = (double)MIN(member->options.lease_timeout / 5, LONGEST_BEAT_MS) / SECOND;
    ev_timer_init(&member->beat, on_beat, interval, interval);
    ev_timer_start(member->loop, &member->beat);
    ev_check_init(&member->check, on_check);
    ev_set_priority(&member->check, EV_MAXPRI);
    ev_check_start(member->loop, &member->check);
    // Last, so that it sees what other watchers of its kind have left for it.
    ev_prepare_init(&member->prepare, on_prepare);
    ev_set_priority(&member->prepare, EV_MINPRI);
    ev_prepare_start(member->loop, &member->prepare);
    ev_init(&member->listener, on_readable);
}

// The writer's thread has had no work for this back end yet, so the first lease is taken here.
bool membership_join(struct membership *member, const struct membership_options *options, struct error *err)
{
    member->options = *options;
    member->options.name = text_copy(options->name);
    member->pg.patience = membership_patience(member);
    struct joining joining = {.member = member, .first = true, .began_at = clock_elapsed()};
    if (!term_begin(member, true, &joining.slot, err))
        return false;
    joining.node = member->writer.node;
    take_lease(member, &joining);
    pg_ready(&member->pg);
    member->address =
        take_address(&member->pg, member->node); // so the others know it before it takes requests
    member->keeper = workers_start(member->loop, 1, "store-keep");
    start_watchers(member);
    return true;
}

void keeper_stop(struct membership *member)
{
    member->stopped = true;
    if (!member->keeper)
        return;
    ev_timer_stop(member->loop, &member->beat);
    ev_check_stop(member->loop, &member->check);
    ev_prepare_stop(member->loop, &member->prepare);
    ev_io_stop(member->loop, &member->listener);
    workers_finish(member->keeper);
    // The last answers still go out.
    if (member->address && member->mail.outgoing.count)
        start_round(member);
    workers_stop(STEAL(member->keeper));
    lose_address(member);
}

struct node_state membership_state(const struct membership *member)
{
    bool fresh = clock_elapsed() - member->renewed_at < member->options.lease_timeout * 3 / 4;
    return (struct node_state){
        .shared = true,
        .available = member->node && member->connected && fresh && !member->backend.stalled,
        .id = member->node,
        .nodes = member->node ? member->peers.count + 1 : 0,
        .lapses = member->lapses,
        .forwards = member->forwards,
    };
}

int64_t membership_next_run(const struct membership *member, int64_t from)
{
    return from + ((member->slot - from) & (NODE_SLOTS - 1));
}
