// News of runs that other nodes drive.
//
// A notification in every commit would make commits wait for each other, so only runs that are marked as
// watched have one. A run can't be marked during a commit, and the look that follows the mark sees any before
// it.
#include "store/postgres/server.h"

#include "os/clock.h"

enum { POLL_MS = 2000, INSIST_MS = 250 };

struct watch {
    int64_t run, began_at;
    bool seen, marked;
    int64_t progress, escalated_at;
    struct link link;
};

void membership_watch(struct membership *member, int64_t run)
{
    if (map_get_number(&member->watches.all, run))
        return;
    struct watch *watch = NEW(struct watch, .run = run, .began_at = clock_elapsed());
    map_put_number(&member->watches.all, run, watch);
    list_append(&member->watches.news, &watch->link);
}

void membership_unwatch(struct membership *member, int64_t run)
{
    AUTO(memory) struct watch *watch = map_put_number(&member->watches.all, run, NULL);
    if (watch)
        list_remove(&member->watches.news, &watch->link);
}

void watches_notified(struct membership *member, int64_t run)
{
    struct watch *watch = map_get_number(&member->watches.all, run);
    if (watch && !list_holds(&member->watches.news, &watch->link))
        list_append(&member->watches.news, &watch->link);
}

void watches_gather(struct membership *member, struct watch_round *round)
{
    struct watches *watches = &member->watches;
    if (clock_elapsed() - watches->polled_at >= POLL_MS) {
        watches->polled_at = clock_elapsed();
        MAP_EACH(entry, &watches->all)
            watches_notified(member, ((struct watch *)entry->value)->run);
    }
    LIST_EACH(watch, &watches->news, struct watch, link) {
        list_remove(&watches->news, &watch->link);
        pg_array_add_number(&round->runs, watch->run);
        if (!watch->marked)
            pg_array_add_number(&round->unmarked, watch->run);
    }
}

// It must not wait for a commit: a node that is cut off in the middle of one keeps its locks until its lease
// is ended, and this connection has that to do, and its own lease to renew.
void watches_queue(struct pg *pg, struct watch_round *round)
{
    if (round->unmarked.count) {
        pg_send(pg,
                "UPDATE runs SET watched = true WHERE number = ANY (ARRAY(SELECT number FROM runs"
                " WHERE number = ANY ($1) AND NOT watched AND finished_at + 0 = 0 FOR UPDATE SKIP LOCKED))",
                PG_VALUES(pg_numbers(&round->unmarked)));
        pg_sync(pg);
    }
    round->looked = SIZE_MAX;
    if (round->runs.count)
        round->looked =
            pg_send(pg,
                    "SELECT number, status, progress, escalated_at, " FORMAT_NOW
                    " - escalated_at, watched OR finished_at > 0 FROM runs WHERE number = ANY ($1)",
                    PG_VALUES(pg_numbers(&round->runs)));
}

void watches_take_in(struct membership *member, const struct watch_round *round)
{
    const PGresult *rows = pg_result(&member->pg, round->looked);
    for (int row = 0; row < PQntuples(rows); row++) {
        struct watch *watch = map_get_number(&member->watches.all, pg_get_number(rows, row, 0));
        if (!watch)
            continue;
        watch->marked = pg_get_number(rows, row, 5);
        if (!watch->marked && clock_elapsed() - watch->began_at < INSIST_MS)
            watches_notified(member, watch->run);
        if (watch->seen && watch->progress == pg_get_number(rows, row, 2))
            continue;
        int64_t escalated_at = pg_get_number(rows, row, 3);
        struct run_progress progress = {
            .run = watch->run,
            .status = (enum run_status)pg_get_number(rows, row, 1),
            // Ages are compared, since the clocks of the node and the server may differ.
            .escalated = watch->seen ? escalated_at != watch->escalated_at
                                     : pg_get_number(rows, row, 4) < clock_elapsed() - watch->began_at,
        };
        watch->seen = true;
        watch->progress = pg_get_number(rows, row, 2);
        watch->escalated_at = escalated_at;
        member->options.handlers->progressed(member->options.context, &progress);
    }
}

void watch_round_cleanup(struct watch_round *round)
{
    pg_array_cleanup(&round->unmarked);
    pg_array_cleanup(&round->runs);
}
