// Writes for a person: colour, a status line, and other people's text made harmless.
#pragma once

#include "json/value.h"

#include <stdio.h>

enum style { STYLE_PLAIN, STYLE_STRONG, STYLE_FAINT, STYLE_GOOD, STYLE_BAD, STYLE_NOTICE };

struct terminal {
    FILE *file;
    bool live;   // a terminal that can redraw a line
    bool colour; // and NO_COLOR is not set
    bool status_shown;
};

struct terminal terminal_open(FILE *file);
// Clears the status line.
void terminal_cleanup(struct terminal *terminal);
// SIZE_MAX unless it is live.
size_t terminal_columns(const struct terminal *terminal);

// Appends any bytes as one line with no control character, cut to `columns` with an ellipsis. Returns its
// width.
size_t terminal_add_safe(struct buffer *out, const char *bytes, size_t size, size_t columns);
// The same for text, in a style.
size_t terminal_add(const struct terminal *terminal, struct buffer *out, enum style style, const char *text,
                    size_t columns);

// Prints one line of that kind, uncut, above the status line.
void terminal_say(struct terminal *terminal, enum style style, const char *format, ...) PRINTF(3, 4);
// Prints what terminal_add() has made, and empties it.
void terminal_write(struct terminal *terminal, struct buffer *text);
// Replaces the status line. Does nothing unless the terminal is live.
void terminal_status(struct terminal *terminal, const char *text);
// A bar as the status line. `total` is 0 where it is unknown. The rate is that of `timed` items in
// `elapsed`; `note` follows the figures.
void terminal_progress(struct terminal *terminal, size_t done, size_t total, size_t timed, int64_t elapsed,
                       const char *note);

// Prints JSON and a newline on standard output. A terminal gets invisible characters as escapes and, if
// `indent` is set, one value a line.
void terminal_print_json(const char *json, bool indent);
// Prints a text of many lines on standard output: as it is, or for a terminal without control characters.
void terminal_print_text(const char *bytes, size_t size);

// From now on, SIGINT prints this sentence before it ends the process.
void terminal_on_interrupt(const char *format, ...) PRINTF(1, 2);

// "12 ms", "1.5 s", "3 min" and so on. Released with free().
char *terminal_duration(int64_t duration);
// For the status of a run or a call.
enum style terminal_status_style(const char *status);
