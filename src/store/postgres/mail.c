// Requests between nodes, and their answers, as rows in the inbox.
//
// A letter is deleted as it is read, so it arrives once or not at all. It can be lost only with a keeper's
// connection, and then that node takes a new address: business with an address that is gone is over.
#include "store/postgres/server.h"

enum { LETTER_ASK = 1, LETTER_ANSWER, LETTER_WITHDRAW, LETTER_CATCH_UP };

struct errand {
    struct membership *member;
    int64_t address, number;
    errand_done *done;
    void *context;
};

struct inquiry_name {
    int64_t address, number;
};

struct inquiry {
    struct membership *member;
    struct inquiry_name name;
    void *note;
    struct link link; // while its sender waits for it
};

struct spread {
    ev_timer timeout;
    struct ev_loop *loop;
    size_t unanswered; // peers, and one more until they are known
    bool listing;      // the round under way lists them
    struct link link;
    void (*done)(void *context); // NULL once it has been called
    void *context;
};

static void post(struct membership *member, int64_t address, int64_t kind, int64_t number,
                 struct buffer *body)
{
    struct letter *letter = VECTOR_PUSH(&member->mail.outgoing, (struct letter){address, kind, number, {0}});
    if (body) {
        letter->body = *body;
        *body = (struct buffer){0};
    }
}

static struct errand *start_errand(struct membership *member, int64_t address, int64_t kind,
                                   struct buffer *bytes, errand_done *done, void *context)
{
    struct errand *errand = NEW(struct errand, member, address, ++member->mail.last_number, done, context);
    map_put_number(&member->mail.errands, errand->number, errand);
    post(member, address, kind, errand->number, bytes);
    return errand;
}

static void end_errand(struct membership *member, int64_t number, enum errand_outcome outcome,
                       const char *answer, size_t size)
{
    AUTO(memory) struct errand *errand = map_put_number(&member->mail.errands, number, NULL);
    if (errand)
        errand->done(errand->context, outcome, answer, size);
}

struct errand *membership_ask(struct membership *member, int64_t address, struct buffer *bytes,
                              errand_done *done, void *context)
{
    member->forwards++;
    return start_errand(member, address, LETTER_ASK, bytes, done, context);
}

void membership_withdraw(struct errand *errand)
{
    post(errand->member, errand->address, LETTER_WITHDRAW, errand->number, NULL);
}

void membership_note(struct inquiry *inquiry, void *note)
{
    inquiry->note = note;
}

// Returns whether its sender was still waiting.
static bool unlist_inquiry(struct inquiry *inquiry)
{
    struct mail *mail = &inquiry->member->mail;
    if (!list_holds(&mail->inquiries, &inquiry->link))
        return false;
    list_remove(&mail->inquiries, &inquiry->link);
    map_put_bytes(&mail->inquiries_by_name, &inquiry->name, sizeof inquiry->name, NULL);
    return true;
}

void membership_answer(struct inquiry *inquiry, struct buffer *bytes)
{
    if (unlist_inquiry(inquiry))
        post(inquiry->member, inquiry->name.address, LETTER_ANSWER, inquiry->name.number, bytes);
    buffer_cleanup(bytes);
    free(inquiry);
}

static void tell_withdrawn(const struct inquiry *inquiry)
{
    const struct membership_options *options = &inquiry->member->options;
    if (inquiry->note)
        options->handlers->withdrawn(options->context, inquiry->note);
}

static void end_spread(struct spread *spread)
{
    ev_timer_stop(spread->loop, &spread->timeout);
    if (spread->done)
        STEAL(spread->done)(spread->context);
}

static void on_spread_timeout(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    end_spread(CONTAINER_OF(timer, struct spread, timeout));
}

static void count_answer(struct spread *spread)
{
    if (--spread->unanswered)
        return;
    end_spread(spread);
    free(spread);
}

static void on_peer_caught_up(void *spread, UNUSED enum errand_outcome outcome, UNUSED const char *answer,
                              UNUSED size_t size)
{
    count_answer(spread);
}

// The peers are listed afresh, since one may have just begun to take requests.
void membership_spread(struct membership *member, void (*done)(void *context), void *context)
{
    if (member->stopped) {
        done(context);
        return;
    }
    struct spread *spread =
        NEW(struct spread, .loop = member->loop, .unanswered = 1, .done = done, .context = context);
    ev_timer_init(&spread->timeout, on_spread_timeout, 1, 0);
    ev_timer_start(member->loop, &spread->timeout);
    list_append(&member->mail.spreads, &spread->link);
    member->beat_due = true;
}

static void start_spread(struct membership *member, struct spread *spread)
{
    list_remove(&member->mail.spreads, &spread->link);
    spread->unanswered += member->peers.count;
    VECTOR_EACH(peer, &member->peers)
        start_errand(member, *peer, LETTER_CATCH_UP, NULL, on_peer_caught_up, spread);
    count_answer(spread);
}

bool mail_pending(const struct membership *member)
{
    return member->mail.waiting || member->mail.outgoing.count;
}

void mail_gather(struct membership *member, struct mail_round *round, bool beat)
{
    struct mail *mail = &member->mail;
    VECTOR_EACH(letter, &mail->outgoing)
        VECTOR_PUSH(&round->letters, *letter);
    mail->outgoing.count = 0;
    round->last_number = mail->last_number;
    round->fetches = (beat || mail->waiting) && !member->stopped;
    round->recalls = beat && mail->errands.count;
    mail->waiting = false;
    LIST_EACH(spread, &mail->spreads, struct spread, link)
        spread->listing = beat;
}

void mail_queue(struct pg *pg, int64_t address, struct mail_round *round)
{
    VECTOR_EACH(letter, &round->letters)
        pg_send(pg,
                "INSERT INTO inbox (address, sender, kind, number, body) VALUES ($1, $2, $3, $4, $5)"
                " RETURNING pg_notify('convene', '" NOTIFY_MAIL "' || address)",
                PG_VALUES(pg_number(letter->address), pg_number(address), pg_number(letter->kind),
                          pg_number(letter->number), pg_bytes(&letter->body)));
    round->recalled = round->fetched = SIZE_MAX;
    if (round->recalls)
        round->recalled =
            pg_send(pg,
                    "DELETE FROM inbox WHERE sender = $1 AND address NOT IN (SELECT address FROM nodes)"
                    " RETURNING kind, number",
                    PG_VALUES(pg_number(address)));
    if (round->fetches)
        round->fetched = pg_send(pg,
                                 "WITH taken AS (DELETE FROM inbox WHERE address = $1 RETURNING *)"
                                 " SELECT kind, number, sender, body FROM taken ORDER BY place",
                                 PG_VALUES(pg_number(address)));
    pg_sync(pg);
}

static void on_caught_up(void *context)
{
    membership_answer(context, &(struct buffer){0});
}

static void read_letter(struct membership *member, const PGresult *rows, int row)
{
    struct mail *mail = &member->mail;
    int64_t kind = pg_get_number(rows, row, 0);
    struct inquiry_name name = {pg_get_number(rows, row, 2), pg_get_number(rows, row, 1)};
    size_t size = 0;
    const char *body = pg_get_bytes(rows, row, 3, &size);
    struct inquiry *inquiry = map_get_bytes(&mail->inquiries_by_name, &name, sizeof name);
    if (kind == LETTER_ANSWER) {
        end_errand(member, name.number, ERRAND_ANSWERED, body, size);
    } else if (kind == LETTER_WITHDRAW && inquiry) {
        tell_withdrawn(inquiry);
    } else if (kind == LETTER_ASK || kind == LETTER_CATCH_UP) {
        inquiry = NEW(struct inquiry, .member = member, .name = name);
        list_append(&mail->inquiries, &inquiry->link);
        map_put_bytes(&mail->inquiries_by_name, &name, sizeof name, inquiry);
        if (kind == LETTER_ASK)
            member->options.handlers->asked(member->options.context, inquiry, body, size);
        else
            notices_catch_up(member, on_caught_up, inquiry);
    }
}

static bool is_peer(const struct membership *member, int64_t address)
{
    VECTOR_EACH(peer, &member->peers)
        if (*peer == address)
            return true;
    return false;
}

// Both gather first, because a callback may start and end others.
static void end_lost_errands(struct membership *member, int64_t last_number)
{
    VECTOR(int64_t) lost = {0};
    MAP_EACH(entry, &member->mail.errands) {
        const struct errand *errand = entry->value;
        if (errand->number <= last_number && !is_peer(member, errand->address))
            VECTOR_PUSH(&lost, errand->number);
    }
    VECTOR_EACH(number, &lost)
        end_errand(member, *number, ERRAND_LOST, NULL, 0);
    VECTOR_FREE(&lost);
}

static void withdraw_lost_inquiries(struct membership *member)
{
    VECTOR(struct inquiry_name) lost = {0};
    LIST_EACH(inquiry, &member->mail.inquiries, struct inquiry, link)
        if (!is_peer(member, inquiry->name.address))
            VECTOR_PUSH(&lost, inquiry->name);
    VECTOR_EACH(name, &lost) {
        struct inquiry *inquiry = map_get_bytes(&member->mail.inquiries_by_name, name, sizeof *name);
        if (inquiry && unlist_inquiry(inquiry))
            tell_withdrawn(inquiry);
    }
    VECTOR_FREE(&lost);
}

// The peers were listed before the inbox was read: it holds the last answers of those that have gone, and may
// hold requests of those that have come since.
void mail_take_in(struct membership *member, struct mail_round *round, bool beat)
{
    if (beat)
        withdraw_lost_inquiries(member);
    const PGresult *fetched = pg_result(&member->pg, round->fetched);
    for (int row = 0; row < PQntuples(fetched); row++)
        read_letter(member, fetched, row);
    const PGresult *recalled = pg_result(&member->pg, round->recalled);
    for (int row = 0; row < PQntuples(recalled); row++)
        if (pg_get_number(recalled, row, 0) == LETTER_ASK)
            end_errand(member, pg_get_number(recalled, row, 1), ERRAND_UNDELIVERED, NULL, 0);
    if (beat)
        end_lost_errands(member, round->last_number);
    LIST_EACH(spread, &member->mail.spreads, struct spread, link)
        if (spread->listing)
            start_spread(member, spread);
}

void mail_round_cleanup(struct mail_round *round)
{
    VECTOR_EACH(letter, &round->letters)
        buffer_cleanup(&letter->body);
    VECTOR_FREE(&round->letters);
}

static void discard_outgoing(struct mail *mail)
{
    VECTOR_EACH(letter, &mail->outgoing)
        buffer_cleanup(&letter->body);
    VECTOR_FREE(&mail->outgoing);
}

void mail_abandon(struct membership *member)
{
    discard_outgoing(&member->mail);
    LIST_EACH(spread, &member->mail.spreads, struct spread, link)
        start_spread(member, spread); // to no peers
    end_lost_errands(member, member->mail.last_number);
    withdraw_lost_inquiries(member);
}

void mail_cleanup(struct mail *mail)
{
    discard_outgoing(mail);
    map_free_values(&mail->errands);
    map_cleanup(&mail->inquiries_by_name);
}
