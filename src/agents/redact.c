// Finds echoed credentials in bytes and in JSON values.
#include "agents/redact.h"

#include "base/text.h"

// JSON inside JSON inside JSON writes a quote with seven backslashes.
enum { MOST_BACKSLASHES = 7, ALWAYS_ENOUGH = 24, EXCERPT_BYTES = 500, EXCERPT_SEARCHED = 8 << 10 };

// How many of the bytes spell the character, plainly or as an escape; 0 if they don't.
static size_t match_character(const char *bytes, size_t size, char wanted, bool backslash_follows)
{
    static const char digits[] = "0123456789abcdef";
    size_t at = 0;
    while (at < size && at < MOST_BACKSLASHES && bytes[at] == '\\')
        at++;
    const char escape[] = {'u', '0', '0', digits[(wanted >> 4) & 15], digits[wanted & 15]};
    if (at && size - at >= sizeof escape && strncasecmp(bytes + at, escape, sizeof escape) == 0)
        return at + sizeof escape;
    if (wanted == '\\')
        return MIN(at, backslash_follows ? 1 : at);
    return at < size && bytes[at] == wanted ? at + 1 : 0;
}

// How many of the bytes are an echo of the secret, or of enough of it; 0 if they are none.
static size_t match_secret(const char *bytes, size_t size, const char *secret)
{
    size_t at = 0;
    size_t matched = 0;
    for (size_t step = 0; secret[matched]; at += step, matched++) {
        step = match_character(bytes + at, size - at, secret[matched], secret[matched + 1] != '\0');
        if (!step)
            break;
    }
    if (matched < SHORTEST_SECRET || matched < MIN(strlen(secret) / 2, ALWAYS_ENOUGH))
        return 0;
    // The echo may break off in the middle of a character.
    while (at < size && (bytes[at] & 0xc0) == 0x80)
        at++;
    return at;
}

bool redact_bytes(const struct secrets *secrets, const char *bytes, size_t size, struct buffer *out)
{
    size_t copied = 0;
    for (size_t at = 0; at + SHORTEST_SECRET <= size;) {
        size_t longest = 0;
        for (size_t i = 0; i < secrets->count + (secrets->token != NULL); i++) {
            const char *secret = i < secrets->count ? secrets->credentials[i] : secrets->token;
            // A backslash before a plain first character belongs to the text around the echo.
            if (bytes[at] != secret[0] && (bytes[at] != '\\' || bytes[at + 1] != 'u'))
                continue;
            size_t echo = match_secret(bytes + at, size - at, secret);
            longest = MAX(longest, echo);
        }
        if (longest) {
            buffer_add(out, bytes + copied, at - copied);
            buffer_add_text(out, "[redacted]");
            copied = at + longest;
        }
        at += MAX(longest, 1);
    }
    if (copied)
        buffer_add(out, bytes + copied, size - copied);
    return copied > 0;
}

// These three give NULL for a value that stays as it is.
static json_t *redacted(const struct secrets *secrets, json_t *value);

static json_t *redacted_list(const struct secrets *secrets, json_t *list)
{
    json_t *copy = NULL;
    size_t i = 0;
    json_t *item = NULL;
    json_array_foreach(list, i, item) {
        json_t *changed = redacted(secrets, item);
        if (changed) {
            copy = copy ?: memory_check(json_copy(list));
            json_array_set_new(copy, i, changed);
        }
    }
    return copy;
}

static json_t *redacted_object(const struct secrets *secrets, json_t *object)
{
    json_t *copy = NULL;
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(object, key, member) {
        AUTO(buffer) struct buffer new_key = {0};
        bool renamed = redact_bytes(secrets, key, strlen(key), &new_key);
        json_t *changed = redacted(secrets, member);
        if (!renamed && !changed)
            continue;
        copy = copy ?: memory_check(json_copy(object));
        if (renamed)
            json_object_del(copy, key);
        json_object_set_new(copy, renamed ? new_key.data : key, changed ?: json_incref(member));
    }
    return copy;
}

static json_t *redacted(const struct secrets *secrets, json_t *value)
{
    if (json_is_array(value))
        return redacted_list(secrets, value);
    if (json_is_object(value))
        return redacted_object(secrets, value);
    AUTO(buffer) struct buffer text = {0};
    if (json_is_string(value) &&
        redact_bytes(secrets, json_string_value(value), json_string_length(value), &text))
        return json_from_buffer(&text);
    return NULL;
}

json_t *redact_json(const struct secrets *secrets, json_t *value)
{
    return redacted(secrets, value) ?: json_incref(value);
}

void redact_excerpt(const struct secrets *secrets, const char *bytes, size_t size, struct buffer *out)
{
    AUTO(buffer) struct buffer clean = {0};
    if (redact_bytes(secrets, bytes, MIN(size, EXCERPT_SEARCHED), &clean))
        text_excerpt(out, clean.data, clean.size, EXCERPT_BYTES);
    else
        text_excerpt(out, bytes, size, EXCERPT_BYTES);
}
