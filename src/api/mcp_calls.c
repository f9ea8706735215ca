// Keeps the MCP tool calls that are open, and the runs of those that their clients gave up on.
#include "api/mcp_calls.h"

#include "os/clock.h"

#include <sodium.h>

enum { MOST_ABANDONED = 100000 };

// After that, the same call is a new question.
static const int64_t KEPT_FOR = 10 * MINUTE;

struct subject {
    unsigned char digest[CALL_DIGEST_SIZE];
    struct list open, abandoned; // both oldest first
};

struct abandoned {
    struct subject *subject;
    int64_t run, at;
    struct link in_subject, in_all;
};

static void digest_of(const json_t *value, unsigned char digest[CALL_DIGEST_SIZE])
{
    AUTO(buffer) struct buffer bytes = {0};
    json_identity(&bytes, value);
    crypto_generichash(digest, CALL_DIGEST_SIZE, (const unsigned char *)bytes.data, bytes.size, NULL, 0);
}

static void drop_if_unused(struct tool_calls *calls, struct subject *subject)
{
    if (!subject->open.count && !subject->abandoned.count)
        free(map_put_bytes(&calls->subjects, subject->digest, CALL_DIGEST_SIZE, NULL));
}

static void forget(struct tool_calls *calls, struct abandoned *abandoned)
{
    list_remove(&calls->abandoned, &abandoned->in_all);
    list_remove(&abandoned->subject->abandoned, &abandoned->in_subject);
    drop_if_unused(calls, abandoned->subject);
    free(abandoned);
}

static void forget_until(struct tool_calls *calls, int64_t at)
{
    LIST_EACH(oldest, &calls->abandoned, struct abandoned, in_all) {
        if (oldest->at > at && calls->abandoned.count <= MOST_ABANDONED)
            break;
        forget(calls, oldest);
    }
}

void tool_call_open(struct tool_calls *calls, struct tool_call *call, const json_t *subject,
                    const json_t *name)
{
    unsigned char digest[CALL_DIGEST_SIZE];
    digest_of(subject, digest);
    call->subject = map_get_bytes(&calls->subjects, digest, sizeof digest);
    if (!call->subject) {
        call->subject = memory_zeroed(1, sizeof *call->subject);
        memcpy(call->subject->digest, digest, sizeof digest);
        map_put_bytes(&calls->subjects, digest, sizeof digest, call->subject);
    }
    call->opened_at = clock_elapsed();
    list_append(&call->subject->open, &call->link);
    digest_of(name, call->name);
    map_put_bytes(&calls->named, call->name, sizeof call->name, call);
}

void tool_call_close(struct tool_calls *calls, struct tool_call *call)
{
    if (!call->subject)
        return;
    if (map_get_bytes(&calls->named, call->name, sizeof call->name) == call)
        map_put_bytes(&calls->named, call->name, sizeof call->name, NULL);
    list_remove(&call->subject->open, &call->link);
    drop_if_unused(calls, STEAL(call->subject));
}

void tool_call_abandon(struct tool_calls *calls, struct tool_call *call, int64_t run)
{
    if (!call->subject)
        return;
    struct abandoned *abandoned = NEW(struct abandoned, call->subject, run, .at = clock_elapsed());
    list_append(&call->subject->abandoned, &abandoned->in_subject);
    list_append(&calls->abandoned, &abandoned->in_all);
    tool_call_close(calls, call);
}

int64_t tool_call_inherit(struct tool_calls *calls, const struct tool_call *call)
{
    forget_until(calls, clock_elapsed() - KEPT_FOR);
    struct abandoned *oldest = LIST_HEAD_ITEM(&call->subject->abandoned, struct abandoned, in_subject);
    int64_t run = oldest ? oldest->run : 0;
    if (oldest)
        forget(calls, oldest);
    return run;
}

bool tool_call_has_elder(const struct tool_call *call, int64_t age)
{
    return call->opened_at - LIST_HEAD_ITEM(&call->subject->open, struct tool_call, link)->opened_at >= age;
}

struct tool_call *tool_calls_find(const struct tool_calls *calls, const json_t *name)
{
    unsigned char digest[CALL_DIGEST_SIZE];
    digest_of(name, digest);
    return map_get_bytes(&calls->named, digest, sizeof digest);
}

void tool_calls_cleanup(struct tool_calls *calls)
{
    forget_until(calls, INT64_MAX);
    map_cleanup(&calls->subjects);
    map_cleanup(&calls->named);
}
