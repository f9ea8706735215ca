// Durations and timestamps as text. Both are milliseconds; a timestamp counts from 1970 in UTC.
#pragma once

#include "base/buffer.h"

#define SECOND ((int64_t)1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define LONGEST_DURATION (36500 * DAY)
#define NEVER INT64_MAX

// Reads `250`, `500ms`, `1.5s`, `5m`, `2h` or `7d`, up to LONGEST_DURATION.
bool duration_parse(const char *text, int64_t *duration);
// In the largest unit that is exact. Released with free().
char *duration_text(int64_t duration);

// Reads an RFC 3339 date-time, or a date alone, which means its start in UTC.
bool timestamp_parse(const char *text, int64_t *timestamp);
// Appends 2027-01-02T10:00:00.000Z.
void timestamp_print(struct buffer *out, int64_t timestamp);
