// Reads JSON Lines, one row at a time. Blank lines, CRLF and byte order marks make no difference.
#pragma once

#include "json/value.h"

struct rows {
    const char *name; // for messages
    int descriptor;
    bool regular; // a file, which can be read twice
    bool ended;
    struct buffer pending;
    size_t start, searched; // in `pending`: the next line, and how far it is known to reach
    size_t line;            // of the current row, from 1
    json_t *value;          // the current row
};

enum row_state {
    ROW_READY,
    ROW_NOT_YET, // a pipe has nothing more for now
    ROW_END,
    ROW_BAD, // the error names the file, the line and the cause
};

// `-` is standard input. Call rows_cleanup() whether or not it succeeds.
bool rows_open(struct rows *rows, const char *path, struct error *err);
void rows_cleanup(struct rows *rows);
// ROW_NOT_YET comes only where `wait` is false.
enum row_state rows_next(struct rows *rows, bool wait, struct error *err);
// Checks and counts the rows of a regular file that has just been opened, and goes back to the first.
bool rows_count(struct rows *rows, size_t *count, struct error *err);
