// Takes the credentials that an agent echoes out of what it says. Safe on any thread.
#pragma once

#include "json/value.h"

// Shorter ones could turn up in an answer by chance.
enum { SHORTEST_SECRET = 12 };

struct secrets {
    char *const *credentials;
    size_t count;
    const char *token; // may be NULL
};

// A secret is also found where JSON escapes stand for its characters, and where only its first half, or 24
// characters of it, are there. Returns false, appending nothing, if the bytes hold none.
bool redact_bytes(const struct secrets *secrets, const char *bytes, size_t size, struct buffer *out);
// A new reference to `value`, or to a copy with `[redacted]` in its texts and keys. NULL gives NULL.
json_t *redact_json(const struct secrets *secrets, json_t *value);
// Appends the start of any bytes as one line of valid UTF-8, for a message.
void redact_excerpt(const struct secrets *secrets, const char *bytes, size_t size, struct buffer *out);
