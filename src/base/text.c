// Text: copies, formatting and UTF-8.
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <utf8proc.h>

char *text_copy(const char *text)
{
    return text ? text_copy_sized(text, strlen(text)) : NULL;
}

char *text_copy_sized(const char *bytes, size_t size)
{
    char *copy = memory_new(size + 1);
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *text_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    return memory_check(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

bool text_equal(const char *left, const char *right)
{
    return left == right || (left && right && strcmp(left, right) == 0);
}

bool text_is_made_of(const char *text, const char *marks)
{
    for (const char *at = text; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr(marks, *at))
            return false;
    }
    return *text != '\0';
}

bool text_is_among(const char *word, const char *const *words)
{
    for (; word && words && *words; words++) {
        if (strcasecmp(word, *words) == 0)
            return true;
    }
    return false;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool continues(char byte)
{
    return (byte & 0xc0) == 0x80;
}

size_t text_length(const char *bytes, size_t size)
{
    size_t length = 0;
    for (size_t at = 0; at < size; at++)
        length += !continues(bytes[at]);
    return length;
}

size_t text_offset(const char *bytes, size_t size, size_t code_points)
{
    for (size_t at = 0; at < size; at++)
        if (!continues(bytes[at]) && code_points-- == 0)
            return at;
    return size;
}

// Reads one code point and returns its size, or 0 for bytes that are not UTF-8.
static size_t decode(const char *bytes, size_t size, int32_t *code_point)
{
    utf8proc_ssize_t read = utf8proc_iterate((const uint8_t *)bytes, (utf8proc_ssize_t)size, code_point);
    return read > 0 ? (size_t)read : 0;
}

// The size of the white space character at `bytes`, or 0.
static size_t space_at(const char *bytes, size_t size)
{
    if (!(*bytes & 0x80))
        return *bytes == ' ' || (*bytes >= '\t' && *bytes <= '\r');
    int32_t code_point = 0;
    size_t read = decode(bytes, size, &code_point);
    utf8proc_category_t category = utf8proc_category(code_point);
    bool separator = category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
    return separator || code_point == 0x85 ? read : 0;
}

void text_trim(const char **bytes, size_t *size)
{
    for (size_t space = 0; *size && (space = space_at(*bytes, *size)); *size -= space)
        *bytes += space;
    while (*size) {
        size_t last = *size - 1;
        while (last && continues((*bytes)[last]))
            last--;
        if (!space_at(*bytes + last, *size - last))
            break;
        *size = last;
    }
}

static char lower_ascii(char byte)
{
    return (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
}

void text_fold(struct buffer *out, const char *bytes, size_t size)
{
    text_trim(&bytes, &size);
    if (size && (bytes[size - 1] == '.' || bytes[size - 1] == '!')) {
        size--;
        text_trim(&bytes, &size);
    }
    size_t start = out->size;
    int seen = 0;
    buffer_add(out, bytes, size);
    for (size_t at = start; at < out->size; at++) {
        seen |= out->data[at] & 0x80;
        out->data[at] = lower_ascii(out->data[at]);
    }
    if (!seen)
        return;
    AUTO(memory) uint8_t *folded = NULL;
    utf8proc_ssize_t folded_size = utf8proc_map((const uint8_t *)bytes, (utf8proc_ssize_t)size, &folded,
                                                UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD);
    buffer_truncate(out, start);
    buffer_add(out, memory_check(folded), (size_t)folded_size);
}

void text_excerpt(struct buffer *out, const char *bytes, size_t size, size_t limit)
{
    size_t at = 0;
    while (at < size && at < limit) {
        int32_t code_point = 0;
        size_t read = decode(bytes + at, size - at, &code_point);
        if (!read)
            buffer_add_text(out, "\ufffd");
        else if (utf8proc_category(code_point) == UTF8PROC_CATEGORY_CC)
            buffer_add_char(out, ' ');
        else
            buffer_add(out, bytes + at, read);
        at += MAX(read, 1);
    }
    buffer_add_text(out, at < size ? "\u2026" : "");
}

enum { LONGEST_WORD = 64 };

// Edits between two words, ignoring case; swapping two neighbours is one edit.
static size_t edit_distance(const char *left, size_t rows, const char *right, size_t columns)
{
    size_t table[3][LONGEST_WORD + 1] = {{0}};
    for (size_t row = 0; row <= rows; row++) {
        size_t *now = table[row % 3];
        const size_t *above = table[(row + 2) % 3];
        const size_t *two_above = table[(row + 1) % 3];
        for (size_t column = 0; column <= columns; column++) {
            if (!row || !column) {
                now[column] = row + column;
                continue;
            }
            size_t best = MIN(above[column], now[column - 1]) + 1;
            size_t replaced =
                above[column - 1] + (lower_ascii(left[row - 1]) != lower_ascii(right[column - 1]));
            best = MIN(best, replaced);
            if (row > 1 && column > 1 && left[row - 1] == right[column - 2] &&
                left[row - 2] == right[column - 1])
                best = MIN(best, two_above[column - 2] + 1);
            now[column] = best;
        }
    }
    return table[rows % 3][columns];
}

void suggestion_offer(struct suggestion *suggestion, const char *known)
{
    size_t size = strlen(suggestion->word);
    size_t known_size = strlen(known);
    if (size > LONGEST_WORD || known_size > LONGEST_WORD)
        return;
    size_t distance = edit_distance(suggestion->word, size, known, known_size);
    if (distance <= MAX(size / 3, 1) && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = known;
        suggestion->distance = distance;
    }
}
