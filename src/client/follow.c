// Starts runs, and follows them with one long poll after another.
#include "client/run.h"
#include "client/transfer.h"

#include <string.h>

// The daemon ends a wait when an escalation opens, but not for one that is open already. So the first wait
// is short, and no later one is very long.
enum { FIRST_WAIT_MS = 500, LATER_WAIT_MS = 20 * 1000 };

struct follower {
    enum convene_until until;
    int64_t deadline;
    convene_run_callback *done;
    void *context;
    struct convene_run *latest;
};

static void on_run(struct transfer *transfer, const struct convene_error *error);

static int64_t next_wait(const struct follower *follower)
{
    if (follower->until == CONVENE_UNTIL_ACCEPTED)
        return 0;
    int64_t left = follower->deadline - transfer_now();
    return MIN(left, follower->latest ? LATER_WAIT_MS : FIRST_WAIT_MS);
}

static bool is_over(const struct follower *follower)
{
    return run_has_ended(follower->latest) || next_wait(follower) <= 0 ||
           (follower->until == CONVENE_UNTIL_ESCALATED && follower->latest->status == CONVENE_WAITING);
}

static bool keep_run(struct follower *follower, struct transfer *transfer, struct convene_error *error)
{
    struct convene_run *run = run_from_reply(&transfer->reply, error);
    if (!run)
        return false;
    run->replayed = follower->latest ? follower->latest->replayed : transfer_replayed(transfer);
    convene_run_free(follower->latest);
    follower->latest = run;
    return true;
}

static bool ask_again(struct follower *follower, struct convene_client *client, struct convene_error *error)
{
    struct convene_request request = {.path = CONVENE_LIST("v1", "runs", follower->latest->id),
                                      .wait_ms = next_wait(follower)};
    return transfer_start(client, &request, false, on_run, follower, error);
}

static void on_run(struct transfer *transfer, const struct convene_error *error)
{
    struct follower *follower = transfer->context;
    struct convene_error own;
    bool kept = error ? fault_copy(&own, error) : keep_run(follower, transfer, &own);
    if (kept && is_over(follower)) {
        follower->done(follower->context, STEAL(follower->latest), NULL);
    } else if (kept && ask_again(follower, transfer->client, &own)) {
        return;
    } else {
        size_t size = strlen(own.message);
        if (follower->latest && own.kind != CONVENE_REFUSED)
            (void)snprintf(own.message + size, sizeof own.message - size, ", while following %s",
                           follower->latest->id);
        follower->done(follower->context, NULL, &own);
    }
    convene_run_free(follower->latest);
    free(follower);
}

static bool follow(struct convene_client *client, struct convene_request request, struct follower wanted,
                   struct convene_error *error)
{
    if (!wanted.done)
        return fault_set(error, CONVENE_BAD_ARGUMENT, "the callback is missing");
    struct follower *follower = malloc(sizeof *follower);
    if (!follower)
        return fault_no_memory(error);
    *follower = wanted;
    request.wait_ms = next_wait(follower);
    if (transfer_start(client, &request, false, on_run, follower, error))
        return true;
    free(follower);
    return false;
}

static struct draft *member(struct draft *body, const char *key)
{
    draft_add_text(body, body->size > 1 ? ",\"" : "\"");
    draft_add_text(body, key);
    draft_add_text(body, "\":");
    return body;
}

// Checking each value keeps it from adding members of its own.
static bool add_json(struct draft *body, const char *key, const char *json, struct convene_error *error)
{
    if (json)
        draft_add_text(member(body, key), json);
    return !json || fault_unless_json(error, key, json);
}

static bool write_body(struct draft *body, const char *input, const struct convene_run_options *options,
                       struct convene_error *error)
{
    draft_add_text(body, "{");
    if (options->version)
        draft_add_quoted(member(body, "version"), options->version);
    if (options->webhook)
        draft_add_quoted(member(body, "webhook"), options->webhook);
    if (options->timeout_ms > 0)
        draft_add_integer(member(body, "timeout"), options->timeout_ms);
    if (!add_json(body, "budget", options->budget, error) ||
        !add_json(body, "metadata", options->metadata, error) || !add_json(body, "input", input, error))
        return false;
    draft_add_text(body, "}");
    return !body->failed || fault_no_memory(error);
}

static bool submit(struct convene_client *client, const char *const *path, const char *input,
                   const struct convene_run_options *options, convene_run_callback *done, void *context,
                   struct convene_error *error)
{
    static const struct convene_run_options defaults = {0};
    options = options ? options : &defaults;
    AUTO(draft) struct draft body = {0};
    char key[TRANSFER_KEY_SIZE];
    if (!write_body(&body, input, options, error) ||
        !(options->idempotency_key || transfer_new_key(key, error)))
        return false;
    struct convene_request request = {
        .method = "POST",
        .path = path,
        .body = body.data,
        .idempotency_key = options->idempotency_key ? options->idempotency_key : key,
    };
    struct follower wanted = {
        .until = options->until, .deadline = INT64_MAX, .done = done, .context = context};
    return follow(client, request, wanted, error);
}

bool convene_execute_async(struct convene_client *client, const char *pattern, const char *input,
                           const struct convene_run_options *options, convene_run_callback *done,
                           void *context, struct convene_error *error)
{
    return fault_unless_given(error, "the pattern's name", pattern) &&
           submit(client, CONVENE_LIST("v1", "patterns", pattern, "runs"), input, options, done, context,
                  error);
}

bool convene_retry_async(struct convene_client *client, const char *run_id,
                         const struct convene_run_options *options, convene_run_callback *done, void *context,
                         struct convene_error *error)
{
    return fault_unless_given(error, "the run's id", run_id) &&
           submit(client, CONVENE_LIST("v1", "runs", run_id, "retry"), NULL, options, done, context, error);
}

struct awaited {
    struct convene_run *run;
    struct convene_error *error;
    bool over;
};

static void on_awaited(void *context, struct convene_run *run, const struct convene_error *error)
{
    struct awaited *awaited = context;
    awaited->over = true;
    awaited->run = run;
    if (error)
        fault_copy(awaited->error, error);
}

static struct convene_run *await(struct convene_client *client, struct awaited *awaited, bool started)
{
    while (started && !awaited->over)
        convene_poll(client, CONVENE_FOREVER);
    return awaited->run;
}

struct convene_run *convene_execute(struct convene_client *client, const char *pattern, const char *input,
                                    const struct convene_run_options *options, struct convene_error *error)
{
    struct awaited awaited = {.error = error};
    return await(client, &awaited,
                 convene_execute_async(client, pattern, input, options, on_awaited, &awaited, error));
}

struct convene_run *convene_retry(struct convene_client *client, const char *run_id,
                                  const struct convene_run_options *options, struct convene_error *error)
{
    struct awaited awaited = {.error = error};
    return await(client, &awaited, convene_retry_async(client, run_id, options, on_awaited, &awaited, error));
}

// For a request whose path holds the run's id in third place.
static struct convene_run *await_request(struct convene_client *client, struct convene_request request,
                                         enum convene_until until, int64_t timeout_ms,
                                         struct convene_error *error)
{
    struct awaited awaited = {.error = error};
    struct follower wanted = {
        .until = until, .deadline = transfer_deadline(timeout_ms), .done = on_awaited, .context = &awaited};
    return await(client, &awaited,
                 fault_unless_given(error, "the run's id", request.path[2]) &&
                     follow(client, request, wanted, error));
}

struct convene_run *convene_wait(struct convene_client *client, const char *run_id, enum convene_until until,
                                 int64_t timeout_ms, struct convene_error *error)
{
    struct convene_request request = {.path = CONVENE_LIST("v1", "runs", run_id)};
    return await_request(client, request, until, timeout_ms, error);
}

struct convene_run *convene_cancel(struct convene_client *client, const char *run_id,
                                   struct convene_error *error)
{
    struct convene_request request = {.method = "POST", .path = CONVENE_LIST("v1", "runs", run_id, "cancel")};
    return await_request(client, request, CONVENE_UNTIL_ACCEPTED, 0, error);
}
