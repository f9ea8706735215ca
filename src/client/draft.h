// Text that is being written. When memory runs out it stops growing and remembers that, so a writer checks
// once, at the end. A zeroed one is empty.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct draft {
    char *data; // ends with a NUL once anything was added
    size_t size, capacity;
    bool failed;
};

void draft_add(struct draft *draft, const char *bytes, size_t size);
void draft_add_text(struct draft *draft, const char *text);
void draft_add_integer(struct draft *draft, int64_t number);
// As a JSON string.
void draft_add_quoted(struct draft *draft, const char *text);
// As a segment of a URL's path, or a value in its query.
void draft_add_escaped(struct draft *draft, const char *text);

// Removes the first `size` bytes.
void draft_drop(struct draft *draft, size_t size);
// Hands over the text, to be released with free(), and leaves the draft empty. NULL if memory ran out.
char *draft_take(struct draft *draft);
void draft_cleanup(struct draft *draft);
