// Uses all of libconvene against the daemon at $CONVENE_URL, and prints what it sees as `name: value` lines.
// Built with FAIL_ALLOCATIONS and the linker's --wrap, it instead repeats parts with each allocation
// failing.
#include <convene/convene.h>

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MANY = 40, WAIT_MS = 20000 };

static struct convene_error error;

static bool report(const char *name, bool succeeded)
{
    if (!succeeded)
        printf("%s: kind %d, status %d, code '%s': %s\n", name, error.kind, error.status, error.code,
               error.message);
    return succeeded;
}

static bool show(const char *name, struct convene_run *run)
{
    if (!report(name, run))
        return false;
    printf("%s: status %d, %d calls, %d%%, replayed %d, %s\n", name, run->status, (int)run->calls,
           run->confidence >= 0 ? (int)(100 * run->confidence) : -1, run->replayed,
           run->output          ? run->output
           : run->error_message ? run->error_message
                                : "nothing");
    convene_run_free(run);
    return true;
}

static bool publish(struct convene_client *client, const char *name, struct convene_pattern *pattern)
{
    const char *document = convene_pattern_json(pattern, &error);
    bool published = document && convene_register(client, document, &error);
    convene_pattern_free(pattern);
    return report(name, published);
}

static struct convene_pattern *classify(const char *version)
{
    struct convene_pattern *pattern = convene_pattern_new("classify", version);
    struct convene_step *stage = convene_pattern_top(pattern);
    convene_pattern_input(pattern, "query", "string");
    convene_pattern_input(pattern, "extra", "{\"required\": false}");
    convene_step_agents(stage, CONVENE_LIST("trio"), 3, 0);
    convene_step_parallel(stage);
    convene_step_consensus(stage, 0.8);
    convene_pattern_output(pattern, "result", "$consensus.result");
    convene_pattern_output(pattern, "version", version);
    return pattern;
}

static struct convene_pattern *talk(void)
{
    struct convene_pattern *pattern = convene_pattern_new("talk", NULL);
    struct convene_step *top = convene_pattern_top(pattern);
    convene_pattern_channel(pattern, "chat", "queue", "string", true);
    convene_step_recv(convene_step_add(top, "heard"), "chat", CONVENE_FOREVER);
    convene_step_send(convene_step_add(top, NULL), "chat", "you said {{ $heard }}");
    convene_pattern_output(pattern, NULL, "$heard");
    return pattern;
}

static struct convene_step *ask(struct convene_step *parent, const char *name, const char *input)
{
    struct convene_step *step = convene_step_add(parent, name);
    convene_step_agents(step, CONVENE_LIST("pair"), 2, 2);
    convene_step_set_text(step, "input", input);
    return step;
}

static struct convene_pattern *everything(void)
{
    struct convene_pattern *pattern = convene_pattern_new("everything", NULL);
    struct convene_step *top = convene_pattern_top(pattern);
    convene_step_set_text(top, "description", "quotes \" and \\ and\nlines");
    convene_pattern_channel(pattern, "unused", "value", NULL, false);
    convene_step_assign(convene_step_add(top, NULL), "word", "yes");
    convene_step_sleep(convene_step_add(top, NULL), 1);
    convene_step_try_recv(convene_step_add(top, NULL), "unused");

    struct convene_step *fork = convene_step_add(top, "forked");
    convene_step_fork(fork, "all", NULL);
    struct convene_step *vote = ask(fork, NULL, "$word");
    convene_step_adaptive(vote, 0);
    convene_step_voting(vote, "plurality");
    convene_step_validation(vote, 0.5, "retry");
    convene_step_merge(ask(fork, NULL, "$input"), "concat");
    convene_step_average(ask(fork, NULL, "$input[1]"), "mean");
    convene_step_race(ask(fork, NULL, "raced"), 0.5);
    convene_step_first(ask(fork, NULL, "first"), 0.5);
    convene_step_pattern(convene_step_add(fork, NULL), "classify@1.x", "$word");

    struct convene_step *each = convene_step_add(top, "each");
    convene_step_for_each(each, "$input", 2);
    ask(each, NULL, "$item * 2");
    struct convene_step *loop = convene_step_add(top, "looped");
    convene_step_loop(loop, "$iteration == 3", 5);
    ask(loop, NULL, "$iteration");
    struct convene_step *choice = convene_step_add(top, "chosen");
    convene_step_switch(choice, "v1.0");
    ask(convene_step_add_case(choice, "v1.0", NULL), NULL, "case");
    convene_step_fail(convene_step_add(choice, NULL), "no case");
    struct convene_step *chain = convene_step_add(top, "chained");
    convene_step_sequential(chain);
    convene_step_agents(convene_step_add(chain, NULL), CONVENE_LIST("a"), 0, 0);
    convene_step_set_json(top, "output", "[\"$forked\", \"$each\", \"$looped\", \"$chosen\", \"$chained\"]");
    return pattern;
}

struct listener {
    struct convene_client *client;
    struct convene_channel chat;
    bool failed;
};

// It speaks from inside the callback.
static bool on_event(void *context, const struct convene_event *event)
{
    struct listener *listener = context;
    printf("event %d: %s\n", (int)event->seq, event->type);
    if (event->seq == 1)
        listener->failed = !convene_send(listener->client, &listener->chat, "\"hi\"", 0, &error);
    return !listener->failed;
}

static bool converse(struct convene_client *client)
{
    struct convene_run *run = convene_execute(
        client, "talk", NULL, &(struct convene_run_options){.until = CONVENE_UNTIL_ACCEPTED}, &error);
    if (!report("talk", run))
        return false;
    struct listener listener = {client, {run->id, "chat", "me"}, false};
    struct convene_message *early = NULL;
    struct convene_message *late = NULL;
    struct convene_message *reply = NULL;
    bool done =
        convene_try_recv(client, &listener.chat, &early, &error) &&
        convene_recv(client, &listener.chat, 1, &late, &error) &&
        convene_events(client, run->id, 0, on_event, &listener, &error) && !listener.failed &&
        convene_events(client, run->id, 1000, on_event, &listener, &error) &&
        convene_recv(client, &listener.chat, WAIT_MS, &reply, &error) &&
        show("talked", convene_wait(client, run->id, CONVENE_UNTIL_FINISHED, CONVENE_FOREVER, &error));
    if (report("talking", done))
        printf("messages: %d, %d, %s from %s\n", early != NULL, late != NULL, reply->value, reply->from);
    convene_message_free(reply);
    convene_run_free(run);
    return done;
}

static bool run_in_range(struct convene_client *client)
{
    const char *input = "{\"query\": \"\\u00e9\", \"extra\": [0.9, 9223372036854775807]}";
    return show("ranged", convene_execute(client, "classify", input,
                                          &(struct convene_run_options){.version = "1.x"}, &error));
}

static bool publish_basics(struct convene_client *client)
{
    return publish(client, "publish", classify("1.2.0")) && publish(client, "publish", talk());
}

static void count_run(void *context, struct convene_run *run, const struct convene_error *failure)
{
    int *counts = context;
    counts[failure ? failure->kind == CONVENE_ABANDONED ? 1 : 2 : 0]++;
    convene_run_free(run);
}

static void cancel_and_retry(struct convene_client *client)
{
    struct convene_run_options detached = {.until = CONVENE_UNTIL_ACCEPTED};
    struct convene_run *run = convene_execute(client, "talk", NULL, &detached, &error);
    if (!report("detached", run))
        return;
    show("looked", convene_wait(client, run->id, CONVENE_UNTIL_FINISHED, 1, &error));
    show("cancelled", convene_cancel(client, run->id, &error));
    show("retried", convene_retry(client, run->id, &(struct convene_run_options){.timeout_ms = 1}, &error));
    convene_run_free(run);
}

static void make_mistakes(struct convene_client *client)
{
    show("unknown", convene_execute(client, "no such", NULL, NULL, &error));
    show("invalid", convene_execute(client, "classify", "{\"\\u00e9\\ud83d\\ude00\": 1, \"query\": \"\"}",
                                    NULL, &error));
    show("smuggled", convene_execute(client, "classify", "\"x\", \"webhook\": \"w\"", NULL, &error));
    show("header", convene_execute(client, "classify", "\"x\"",
                                   &(struct convene_run_options){.idempotency_key = "a\r\nb: c"}, &error));
    show("nameless", convene_wait(client, NULL, CONVENE_UNTIL_FINISHED, 0, &error));
    struct convene_pattern *pattern = classify("3.0.0");
    convene_step_set_json(convene_pattern_top(pattern), "budget", "{");
    convene_step_set_text(convene_pattern_top(pattern), "name.inner", "a later mistake");
    publish(client, "built", pattern);
    pattern = classify("3.0.0");
    convene_step_set_number(convene_pattern_top(pattern), "agents.mni", 1);
    publish(client, "checked", pattern);
    report("url", convene_client_new(&(struct convene_client_options){.url = "ftp://127.0.0.1"}, &error));
}

static void tour(struct convene_client *client)
{
    struct convene_run_options keyed = {.idempotency_key = getenv("KEY")};
    publish(client, "publish", classify("2.0.0"));
    publish_basics(client);
    run_in_range(client);
    converse(client);
    show("latest", convene_execute(client, "classify", "\"q\"", &keyed, &error));
    show("again", convene_execute(client, "classify", "\"q\"", &keyed, &error));
    publish(client, "publish", everything());
    show("everything", convene_execute(client, "everything", "[1, 2]", NULL, &error));
    cancel_and_retry(client);
    make_mistakes(client);

    int counts[3] = {0};
    for (int i = 0; i < MANY; i++)
        report("async", convene_execute_async(client, "classify", "\"q\"", NULL, count_run, counts, &error));
    while (convene_poll(client, CONVENE_FOREVER)) {
    }
    report("async", convene_execute_async(client, "classify", "\"q\"", NULL, count_run, counts, &error));
    convene_client_free(client);
    printf("many: %d done, %d abandoned, %d failed\n", counts[0], counts[1], counts[2]);
}

static struct convene_client *connect_to_daemon(void)
{
    struct convene_client_options options = {.url = getenv("CONVENE_URL"), .token = getenv("CONVENE_TOKEN")};
    return options.url ? convene_client_new(&options, &error) : NULL;
}

#ifdef FAIL_ALLOCATIONS
static long countdown;

#define WRAP(name, parameters, arguments)                                                                    \
    void *__real_##name parameters;                                                                          \
    void *__wrap_##name parameters                                                                           \
    {                                                                                                        \
        return --countdown ? __real_##name arguments : NULL;                                                 \
    }
WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(strndup, (const char *text, size_t size), (text, size))

// Returns how many allocations the part makes.
static long fail_each_allocation(bool (*part)(struct convene_client *client))
{
    for (long failing = 1;; failing++) {
        countdown = failing;
        struct convene_client *client = connect_to_daemon();
        bool done = client && part(client);
        convene_client_free(client);
        if (countdown > 0 && done)
            return failing - 1;
        if (done || error.kind != CONVENE_NO_MEMORY) {
            printf("allocation %ld failed unnoticed\n", failing);
            exit(1);
        }
    }
}
#endif

int main(void)
{
    (void)setlocale(LC_ALL, "");
#ifdef FAIL_ALLOCATIONS
    long count = fail_each_allocation(publish_basics);
    count += fail_each_allocation(run_in_range);
    printf("allocations: %ld\n", count + fail_each_allocation(converse));
    return 0;
#endif
    struct convene_client *client = connect_to_daemon();
    printf("version: %s\n", convene_version());
    if (report("client", client))
        tour(client);
    return !client;
}
