// Passes commands to the node that holds their run, and carries out those that other nodes pass here.
//
// A request or an answer is a series of fields, each ended by a NUL: `+` and its text, or nothing where it is
// absent. Nodes of two releases read each other's during an upgrade, so new fields go at the end. An empty
// answer says that the command was not carried out, and should look for its run again.
#include "runtime/cluster.h"

#include "os/clock.h"
#include "json/print.h"

#define AGAIN_AFTER 0.05
#define LAST_CALL 1.0

static const char *const kinds[] = {
    [COMMAND_CANCEL] = "cancel",     [COMMAND_DELETE] = "delete", [COMMAND_RESOLVE] = "resolve",
    [COMMAND_FEEDBACK] = "feedback", [COMMAND_RESULT] = "result", [COMMAND_SEND] = "send",
    [COMMAND_RECV] = "recv",
};

struct forward {
    struct cluster *cluster;
    struct order *order;   // NULL once it has been answered
    struct errand *errand; // NULL while it waits to look again
    int64_t began_at;
    bool withdrawn;
    ev_timer again;
};

// A command from another node.
struct visit {
    struct inquiry *inquiry;
    int64_t run;
};

struct fields {
    const char *at, *end;
};

static void add_text(struct buffer *out, const char *text)
{
    if (text)
        buffer_printf(out, "+%s", text);
    buffer_add_char(out, '\0');
}

static void add_number(struct buffer *out, int64_t number)
{
    buffer_add_char(out, '+');
    buffer_add_integer(out, number);
    buffer_add_char(out, '\0');
}

static void add_json(struct buffer *out, const json_t *value)
{
    if (value) {
        buffer_add_char(out, '+');
        json_print(out, value);
    }
    buffer_add_char(out, '\0');
}

static const char *take_text(struct fields *fields)
{
    const char *start = fields->at;
    const char *stop = memchr(start, '\0', (size_t)(fields->end - start));
    fields->at = stop ? stop + 1 : fields->end;
    return stop && stop > start ? start + 1 : NULL;
}

static int64_t take_number(struct fields *fields)
{
    return strtoll(take_text(fields) ?: "", NULL, 10);
}

static json_t *take_json(struct fields *fields)
{
    const char *text = take_text(fields);
    return text ? json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL) : NULL;
}

static void write_command(struct buffer *out, const struct command *command)
{
    AUTO(text) char *confidence = text_format("%a", command->confidence);
    add_text(out, kinds[command->kind]);
    add_number(out, command->run);
    add_number(out, command->task);
    add_number(out, command->wait);
    add_text(out, confidence);
    add_text(out, command->target);
    add_text(out, command->caller);
    add_text(out, command->key);
    add_json(out, command->visible);
    add_json(out, command->value);
}

// All but its two values. False for a kind that this release doesn't know.
static bool read_command(struct fields *fields, struct command *command)
{
    const char *kind = take_text(fields);
    while (command->kind < COUNT(kinds) && !text_equal(kinds[command->kind], kind))
        command->kind++;
    command->run = take_number(fields);
    command->task = take_number(fields);
    command->wait = take_number(fields);
    command->confidence = strtod(take_text(fields) ?: "", NULL);
    command->target = take_text(fields);
    command->caller = take_text(fields);
    command->key = take_text(fields);
    return command->kind < COUNT(kinds);
}

static void answer_visit(void *context, const struct error *err, const json_t *reply)
{
    AUTO(memory) struct visit *visit = context;
    AUTO(json) json_t *problems = err ? json_from_problems(err) : NULL;
    struct buffer answer = {0};
    add_text(&answer, err ? error_name(err->code) : NULL);
    add_text(&answer, err ? err->message : NULL);
    add_json(&answer, err ? problems : reply);
    membership_answer(visit->inquiry, &answer);
}

void forward_on_asked(void *cluster, struct inquiry *inquiry, const char *bytes, size_t size)
{
    struct runtime *runtime = ((struct cluster *)cluster)->runtime;
    struct fields fields = {bytes, bytes + size};
    struct command command = {0};
    if (!read_command(&fields, &command) || runtime->phase >= PHASE_CLOSING) {
        membership_answer(inquiry, &(struct buffer){0});
        return;
    }
    AUTO(json) json_t *visible = take_json(&fields);
    AUTO(json) json_t *value = take_json(&fields);
    command.visible = visible;
    command.value = value;
    struct visit *visit = NEW(struct visit, inquiry, command.run);
    membership_note(inquiry, command.wait > 0 ? visit : NULL);
    runtime_command(runtime, &command, answer_visit, visit);
}

void forward_on_withdrawn(void *cluster, void *note)
{
    runtime_withdraw(((struct cluster *)cluster)->runtime, ((struct visit *)note)->run, note);
}

static struct order *take_order(struct forward *forward)
{
    map_put_number(&forward->cluster->forwards, (intptr_t)forward->order->context, NULL);
    forward->cluster->runtime->reads--;
    return STEAL(forward->order);
}

static void pass_on_answer(struct order *order, struct fields *fields)
{
    AUTO(error) struct error err = {0};
    const char *code = take_text(fields);
    const char *message = take_text(fields);
    AUTO(json) json_t *value = take_json(fields);
    if (!code) {
        order_answer(order, NULL, value);
        return;
    }
    error_set(&err, error_from_name(code) ?: ERR_UNAVAILABLE, "%s", message ?: "");
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *problem = json_array_get(value, i);
        error_add_problem(&err, json_string_value(json_object_get(problem, "path")) ?: "", 0, 0, "%s",
                          json_string_value(json_object_get(problem, "message")) ?: "");
    }
    order_answer(order, &err, NULL);
}

static void give_up(struct forward *forward)
{
    AUTO(error) struct error err = {0};
    error_set(&err, ERR_UNAVAILABLE,
              "the node that drives the run did not answer, so the request may or may not have taken effect");
    order_answer(take_order(forward), &err, NULL);
}

static void on_again(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    AUTO(memory) struct forward *forward = CONTAINER_OF(timer, struct forward, again);
    struct order *order = take_order(forward);
    struct command *command = &order->command;
    if (command->wait > 0)
        command->wait =
            forward->withdrawn ? 0 : MAX(command->wait - (clock_elapsed() - forward->began_at), 0);
    if (forward->withdrawn && command->kind == COMMAND_RECV)
        order_answer(order, NULL, NULL);
    else
        order_give(order);
}

static void look_again(struct forward *forward)
{
    forward->errand = NULL;
    ev_timer_init(&forward->again, on_again, AGAIN_AFTER, 0);
    ev_timer_start(forward->cluster->runtime->options.loop, &forward->again);
}

static void on_errand_done(void *context, enum errand_outcome outcome, const char *answer, size_t size)
{
    struct forward *forward = context;
    if (forward->order && outcome != ERRAND_LOST && !size) {
        look_again(forward);
        return;
    }
    if (forward->order && outcome == ERRAND_LOST)
        give_up(forward);
    else if (forward->order)
        pass_on_answer(take_order(forward), &(struct fields){answer, answer + size});
    free(forward);
}

void forward_order(struct cluster *cluster, struct order *order, int64_t address)
{
    struct forward *forward = NEW(struct forward, cluster, order, .began_at = clock_elapsed());
    map_put_number(&cluster->forwards, (intptr_t)order->context, forward);
    cluster->runtime->reads++;
    if (!address || cluster->runtime->phase >= PHASE_CLOSING) {
        look_again(forward);
        return;
    }
    struct buffer request = {0};
    write_command(&request, &order->command);
    forward->errand = membership_ask(cluster->membership, address, &request, on_errand_done, forward);
}

static void withdraw(struct forward *forward)
{
    if (forward->errand && !forward->withdrawn)
        membership_withdraw(forward->errand);
    forward->withdrawn = true;
}

bool forward_withdraw(struct cluster *cluster, void *context)
{
    struct forward *forward = map_get_number(&cluster->forwards, (intptr_t)context);
    if (forward)
        withdraw(forward);
    return forward;
}

// Those that wait to look again are refused when they do.
static void on_last_call(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct cluster *cluster = CONTAINER_OF(timer, struct cluster, last_call);
    VECTOR(struct forward *) unanswered = {0};
    MAP_EACH(entry, &cluster->forwards)
        if (((struct forward *)entry->value)->errand)
            VECTOR_PUSH(&unanswered, entry->value);
    VECTOR_EACH(forward, &unanswered)
        give_up(*forward);
    VECTOR_FREE(&unanswered);
}

void forward_close(struct cluster *cluster)
{
    MAP_EACH(entry, &cluster->forwards)
        withdraw(entry->value);
    ev_timer_init(&cluster->last_call, on_last_call, LAST_CALL, 0);
    ev_timer_start(cluster->runtime->options.loop, &cluster->last_call);
}
