// Reads Server-Sent Events, as the HTML standard defines them.
#include "agents/sse.h"

#include "base/time.h"

struct line {
    const char *name, *value;
    size_t name_size, value_size;
    bool blank;
};

static bool is(const char *bytes, size_t size, const char *word)
{
    return size == strlen(word) && memcmp(bytes, word, size) == 0;
}

static void skip(struct sse_reader *reader, size_t count)
{
    reader->at += count;
    reader->left -= count;
}

// A last line that has no end is no line.
static bool next_line(struct sse_reader *reader, struct line *line)
{
    const char *at = reader->at;
    size_t size = 0;
    while (size < reader->left && at[size] != '\n' && at[size] != '\r')
        size++;
    if (size == reader->left)
        return false;
    const char *colon = memchr(at, ':', size);
    size_t name_size = colon ? (size_t)(colon - at) : size;
    size_t value_at = colon ? name_size + 1 + (colon[1] == ' ') : size;
    *line = (struct line){at, at + value_at, name_size, size - value_at, !size};
    skip(reader, size + 1 + (at[size] == '\r' && size + 1 < reader->left && at[size + 1] == '\n'));
    return true;
}

static void read_retry(struct sse_reader *reader, const struct line *line)
{
    int64_t retry = 0;
    for (size_t i = 0; i < line->value_size; i++) {
        if (line->value[i] < '0' || line->value[i] > '9')
            return;
        retry = MIN(retry * 10 + (line->value[i] - '0'), DAY);
    }
    if (line->value_size)
        reader->retry = retry;
}

bool sse_next(struct sse_reader *reader)
{
    static const char mark[] = "\ufeff";
    if (!reader->begun && is(reader->at, MIN(reader->left, strlen(mark)), mark))
        skip(reader, strlen(mark));
    reader->begun = true;

    struct line id = {.value = reader->id, .value_size = reader->id_size};
    bool is_message = true;
    buffer_truncate(&reader->data, 0);
    for (struct line line; next_line(reader, &line);) {
        if (line.blank) {
            reader->id = id.value;
            reader->id_size = id.value_size;
            // The last line break is no part of the data.
            bool found = is_message && reader->data.size > 1;
            buffer_truncate(&reader->data, found ? reader->data.size - 1 : 0);
            if (found)
                return true;
            is_message = true;
        } else if (is(line.name, line.name_size, "data")) {
            buffer_add(&reader->data, line.value, line.value_size);
            buffer_add_char(&reader->data, '\n');
        } else if (is(line.name, line.name_size, "event")) {
            is_message = !line.value_size || is(line.value, line.value_size, "message");
        } else if (is(line.name, line.name_size, "id") && !memchr(line.value, '\0', line.value_size)) {
            id = line;
        } else if (is(line.name, line.name_size, "retry")) {
            read_retry(reader, &line);
        }
    }
    return false;
}

void sse_reader_cleanup(struct sse_reader *reader)
{
    buffer_cleanup(&reader->data);
}

size_t sse_whole_events(const char *bytes, size_t size)
{
    for (const char *end = NULL; (end = memrchr(bytes, '\n', size));) {
        size = (size_t)(end - bytes);
        if ((size >= 1 && end[-1] == '\n') || (size >= 2 && is(end - 2, 2, "\n\r")))
            return size + 1;
    }
    return 0;
}
