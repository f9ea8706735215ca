// Reads JSON Lines, one row at a time.
#include "cli/rows.h"

#include "base/text.h"
#include "json/parse.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK = 64 << 10 };

static bool cannot_read(const struct rows *rows, struct error *err)
{
    return error_set(err, ERR_NOT_FOUND, "cannot read %s: %s", rows->name, strerror(errno));
}

bool rows_open(struct rows *rows, const char *path, struct error *err)
{
    bool piped = text_equal(path, "-");
    *rows = (struct rows){.name = piped ? "standard input" : path,
                          .descriptor = piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC)};
    struct stat status;
    if (rows->descriptor < 0 || fstat(rows->descriptor, &status) < 0)
        return cannot_read(rows, err);
    rows->regular = S_ISREG(status.st_mode);
    return true;
}

void rows_cleanup(struct rows *rows)
{
    if (rows->name && rows->descriptor >= 0)
        close(rows->descriptor);
    buffer_cleanup(&rows->pending);
    json_decref(rows->value);
}

static bool read_more(struct rows *rows, struct error *err)
{
    struct buffer *pending = &rows->pending;
    if (pending->size - rows->start > JSON_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "%s:%zu: the line is longer than %d MiB", rows->name,
                         rows->line + 1, JSON_MAX_BYTES >> 20);
    if (rows->start) {
        memmove(pending->data, pending->data + rows->start, pending->size - rows->start);
        pending->size -= rows->start;
        rows->start = 0;
    }
    rows->searched = pending->size;
    buffer_reserve(pending, CHUNK);
    ssize_t size = TEMP_FAILURE_RETRY(read(rows->descriptor, pending->data + pending->size, CHUNK));
    if (size < 0)
        return cannot_read(rows, err);
    pending->size += (size_t)size;
    pending->data[pending->size] = '\0';
    rows->ended = size == 0;
    if (rows->ended)
        buffer_add_char(pending, '\n');
    return true;
}

static enum row_state read_row(struct rows *rows, const char *text, size_t size, struct error *err)
{
    json_decref(rows->value);
    if ((rows->value = json_parse_line(text, size, SIZE_MAX, rows->line, err)))
        return ROW_READY;
    if (text_starts_with(text, "\xff\xfe") || text_starts_with(text, "\xfe\xff"))
        error_set(err, err->code, "%s is UTF-16; save it as UTF-8", rows->name);
    else if (size > 1 && memchr(text, '\r', size - 1))
        error_set(err, err->code, "%s:%zu: lines end with CR alone; save the file with LF or CRLF",
                  rows->name, rows->line);
    else if (*text == '[' && size <= strlen("[\r"))
        error_set(err, err->code,
                  "%s:%zu: a list goes on over several lines, but each line must be one whole JSON value; jq "
                  "-c '.[]' converts it",
                  rows->name, rows->line);
    else
        error_set(err, err->code, "%s:%zu:%zu: %s", rows->name, rows->line, err->problems.items[0].column,
                  err->problems.items[0].message);
    return ROW_BAD;
}

enum row_state rows_next(struct rows *rows, bool wait, struct error *err)
{
    for (;;) {
        const char *all = buffer_text(&rows->pending);
        const char *end = memchr(all + rows->searched, '\n', rows->pending.size - rows->searched);
        if (end) {
            const char *text = all + rows->start;
            rows->start = rows->searched = (size_t)(end - all) + 1;
            rows->line++;
            text += text_starts_with(text, "\ufeff") ? strlen("\ufeff") : 0;
            const char *first = text;
            while (first < end && (*first == ' ' || *first == '\t' || *first == '\r'))
                first++;
            if (first < end)
                return read_row(rows, text, (size_t)(end - text), err);
        } else if (rows->ended) {
            return ROW_END;
        } else if (!wait && poll(&(struct pollfd){.fd = rows->descriptor, .events = POLLIN}, 1, 0) == 0) {
            return ROW_NOT_YET;
        } else if (!read_more(rows, err)) {
            return ROW_BAD;
        }
    }
}

bool rows_count(struct rows *rows, size_t *count, struct error *err)
{
    off_t first = lseek(rows->descriptor, 0, SEEK_CUR);
    enum row_state state = ROW_READY;
    for (*count = 0; (state = rows_next(rows, true, err)) == ROW_READY;)
        ++*count;
    buffer_truncate(&rows->pending, 0);
    rows->start = rows->searched = rows->line = 0;
    rows->ended = false;
    return state == ROW_END && (lseek(rows->descriptor, first, SEEK_SET) >= 0 || cannot_read(rows, err));
}
