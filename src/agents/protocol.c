// What the protocols share: error messages, the headers of a task, and redaction.
#include "agents/protocol.h"

#include "base/text.h"
#include "json/print.h"

enum { TRACE_ID_AT = 3, TRACE_ID_DIGITS = 32, SPAN_ID_AT = 36, TRACEPARENT_SIZE = 55 };
#define MOST_TOKENS 1e12

enum next talk_fail_quoting(struct talk *talk, const char *what, const char *bytes, size_t size)
{
    struct secrets secrets = agent_secrets(talk->agent, talk->callback_token);
    struct buffer message = {0};
    redact_excerpt(&secrets, what, strlen(what), &message);
    if (size) {
        buffer_add_text(&message, ": ");
        redact_excerpt(&secrets, bytes, size, &message);
    }
    free(talk->answer.error);
    talk->answer.error = buffer_take(&message);
    json_assign(&talk->answer.result, NULL);
    json_assign(&talk->answer.reasoning, NULL);
    talk->answer.has_confidence = false;
    return NEXT_END;
}

enum next talk_fail(struct talk *talk, const char *what)
{
    return talk_fail_quoting(talk, what, NULL, 0);
}

enum next talk_fail_showing(struct talk *talk, const char *what, const json_t *value)
{
    AUTO(buffer) struct buffer text = {0};
    if (value)
        json_print_plain(&text, value);
    return talk_fail_quoting(talk, what, text.data, text.size);
}

enum next talk_fail_reply(struct talk *talk, const struct reply *reply, const char *what)
{
    AUTO(text) char *start = text_format("HTTP %ld%s%s", reply->status, what ? ", but " : "", what ?: "");
    return talk_fail_quoting(talk, start, reply->body->data, reply->body->size);
}

enum next talk_refused(struct talk *talk, const struct reply *reply)
{
    json_t *message = json_at_path(reply->json, "error.message");
    AUTO(text) char *status = text_format("HTTP %ld", reply->status);
    if (json_string_length(message))
        talk_fail_showing(talk, status, message);
    else
        talk_fail_reply(talk, reply, reply->status / 100 == 3 ? "redirects are not followed" : NULL);
    return NEXT_RETRY;
}

// Writes 16 hexadecimal digits, not all zero, that depend on the text and the seed alone.
static void write_digest(char *out, const char *text, uint64_t seed)
{
    uint64_t hash = seed;
    for (; *text; text++) {
        hash = (hash ^ (unsigned char)*text) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    hash += !hash;
    for (size_t i = 0; i < 16; i++, hash >>= 4)
        out[i] = "0123456789abcdef"[hash & 15];
}

// The form of W3C Trace Context, of any version but the forbidden one.
static bool is_traceparent(const char *text)
{
    static const size_t lengths[] = {2, TRACE_ID_DIGITS, 16, 2};
    const char *at = text;
    for (size_t i = 0; i < COUNT(lengths); i++) {
        bool is_id = lengths[i] > 2;
        if (strspn(at, "0123456789abcdef") != lengths[i] || (is_id && strspn(at, "0") == lengths[i]))
            return false;
        at += lengths[i];
        if (i + 1 < COUNT(lengths) && *at++ != '-')
            return false;
    }
    return !text_starts_with(text, "ff") && (!*at || (*at == '-' && !text_starts_with(text, "00")));
}

void talk_add_task_headers(const struct talk *talk, struct buffer *headers)
{
    const struct task *task = talk->task;
    const char *parent = json_string_value(task->trace);
    char trace[] = "00-00000000000000000000000000000000-0000000000000000-01";
    if (parent && is_traceparent(parent)) {
        memcpy(trace + TRACE_ID_AT, parent + TRACE_ID_AT, TRACEPARENT_SIZE - TRACE_ID_AT);
    } else {
        write_digest(trace + TRACE_ID_AT, task->run_id, 1);
        write_digest(trace + TRACE_ID_AT + TRACE_ID_DIGITS / 2, task->run_id, 2);
    }
    write_digest(trace + SPAN_ID_AT, task->id, 3);
    http_header_add(headers, "Idempotency-Key", task->id);
    http_header_add(headers, "traceparent", trace);
}

void talk_redact(struct talk *talk)
{
    struct secrets secrets = agent_secrets(talk->agent, talk->callback_token);
    AUTO(json) json_t *result = talk->answer.result;
    AUTO(json) json_t *reasoning = talk->answer.reasoning;
    talk->answer.result = redact_json(&secrets, result);
    talk->answer.reasoning = redact_json(&secrets, reasoning);
}

enum next talk_take_value(struct talk *talk, json_t *value)
{
    struct answer *answer = &talk->answer;
    json_t *result = json_object_get(value, "result");
    json_t *confidence = result ? json_object_get(value, "confidence") : NULL;
    json_t *reasoning = result ? json_object_get(value, "reasoning") : NULL;
    double level = json_number_value(confidence);
    answer->has_confidence = json_is_number(confidence) && level >= 0 && level <= 1;
    answer->confidence = answer->has_confidence ? level : 0;
    json_assign(&answer->result, result ?: value);
    json_assign(&answer->reasoning, json_is_null(reasoning) ? NULL : reasoning);
    return NEXT_END;
}

int64_t token_count(const json_t *value)
{
    double count = json_number_value(value);
    return count > 0 ? (int64_t)MIN(count, MOST_TOKENS) : 0;
}

const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

void join_text_parts(struct buffer *out, const json_t *parts, const char *separator)
{
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        const json_t *text = json_object_get(part, "text");
        if (!text_equal(text_at(part, "type"), "text") || !json_is_string(text))
            continue;
        buffer_add_text(out, out->size ? separator : "");
        buffer_add(out, json_string_value(text), json_string_length(text));
    }
}

void print_as_words(struct buffer *out, const json_t *value)
{
    AUTO(buffer) struct buffer text = {0};
    if (json_is_string(value)) {
        json_print_escaped(out, json_string_value(value), json_string_length(value));
    } else {
        json_print(&text, value);
        json_print_escaped(out, text.data, text.size);
    }
}
