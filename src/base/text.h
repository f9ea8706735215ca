// Text: copies, formatting and UTF-8. What returns `char *` is released with free().
#pragma once

#include "base/buffer.h"

static inline void text_cleanup(char **text)
{
    free(*text);
}

// NULL gives NULL.
char *text_copy(const char *text);
char *text_copy_sized(const char *bytes, size_t size) __attribute__((returns_nonnull));
char *text_format(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
char *text_vformat(const char *format, va_list arguments) PRINTF(1, 0) __attribute__((returns_nonnull));

// Either may be NULL, which equals only NULL.
bool text_equal(const char *left, const char *right);
// Ignores case. Either may be NULL; `words` is ended by NULL.
bool text_is_among(const char *word, const char *const *words);
bool text_starts_with(const char *text, const char *prefix);
// Whether it is not empty, and has only ASCII letters, digits and those marks.
bool text_is_made_of(const char *text, const char *marks);

// The number of code points in valid UTF-8, and the byte offset of one of them (at most `size`).
size_t text_length(const char *bytes, size_t size);
size_t text_offset(const char *bytes, size_t size, size_t code_points);

// Narrows valid UTF-8 to what is inside its outer Unicode white space.
void text_trim(const char **bytes, size_t *size);

// Appends valid UTF-8 as votes compare it: NFC, case-folded, without outer white space or a final `.` or `!`.
void text_fold(struct buffer *out, const char *bytes, size_t size);

// Appends the first `limit` or so of any bytes as valid UTF-8 on one line, with an ellipsis if there were
// more.
void text_excerpt(struct buffer *out, const char *bytes, size_t size, size_t limit);

// Finds the known word that a misspelt one is closest to. Start with {.word = …} and offer each known word;
// `best` stays NULL unless one is close.
struct suggestion {
    const char *word, *best;
    size_t distance;
};
void suggestion_offer(struct suggestion *suggestion, const char *known);
