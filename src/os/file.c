// Whole files and their paths.
#include "os/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

// Closes the file, which is negative if it could not be opened.
static bool read_all(int file, const char *path, size_t limit, struct buffer *out, struct error *err)
{
    ssize_t got = -1;
    size_t total = 0;
    char chunk[16384];
    while (file >= 0 && total <= limit && (got = TEMP_FAILURE_RETRY(read(file, chunk, sizeof chunk))) > 0) {
        buffer_add(out, chunk, (size_t)got);
        total += (size_t)got;
    }
    int cause = errno;
    if (file >= 0)
        close(file);
    if (total > limit)
        return error_set(err, ERR_TOO_LARGE, "%s is larger than %zu bytes", path, limit);
    return got == 0 || error_set(err, ERR_NOT_FOUND, "cannot read %s: %s", path, strerror(cause));
}

bool file_read(const char *path, size_t limit, struct buffer *out, struct error *err)
{
    return read_all(open(path, O_RDONLY | O_CLOEXEC), path, limit, out, err);
}

bool file_read_input(size_t limit, struct buffer *out, struct error *err)
{
    return read_all(dup(STDIN_FILENO), "standard input", limit, out, err);
}

char *file_beside(const char *neighbour, const char *path)
{
    const char *slash = neighbour && *path != '/' ? strrchr(neighbour, '/') : NULL;
    return slash ? text_format("%.*s/%s", (int)(slash - neighbour), neighbour, path) : text_copy(path);
}
