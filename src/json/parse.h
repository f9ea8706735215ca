// Reads JSON from outside, within limits. Safe on any thread.
#pragma once

#include "json/value.h"

// A text larger than this takes long enough to parse that the event loop hands it to another thread.
enum { JSON_LARGE_TEXT = 32 << 10 };

// Reads one value of any type; a leading byte order mark is skipped. Fails with ERR_TOO_LARGE for more than
// `max_values` values, before building any, and with ERR_BAD_REQUEST, naming the cause and the place, for
// nesting over JSON_MAX_DEPTH and for what is malformed or could not be held unchanged.
json_t *json_parse(const char *text, size_t size, size_t max_values, struct error *err);
// The same for a line of a JSON Lines file. It also gives `err`, which has none yet, one problem at that
// line.
json_t *json_parse_line(const char *text, size_t size, size_t max_values, size_t line, struct error *err);
