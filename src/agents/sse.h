// Reads Server-Sent Events from bytes in memory. No I/O; safe on any thread.
#pragma once

#include "base/buffer.h"

// Start with {.at = bytes, .left = size}. Any bytes will do.
struct sse_reader {
    const char *at;
    size_t left;
    bool begun;
    struct buffer data; // of the event that sse_next() has found
    const char *id;     // that of the last whole event to have one; it points into the bytes
    size_t id_size;
    int64_t retry; // the last reconnection time that was given, or 0
};

// Moves to the next whole event of the type `message` that has data, if there is one.
bool sse_next(struct sse_reader *reader);
void sse_reader_cleanup(struct sse_reader *reader);

// How many of the bytes come before the end of their last blank line, where lines end in LF or CRLF.
size_t sse_whole_events(const char *bytes, size_t size);
