// Whole files and their paths.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

// Appends a file's contents. Fails, naming the path and the cause, with ERR_TOO_LARGE past `limit` bytes and
// with ERR_NOT_FOUND otherwise.
bool file_read(const char *path, size_t limit, struct buffer *out, struct error *err);
// The same for standard input.
bool file_read_input(size_t limit, struct buffer *out, struct error *err);

// `path` if it is absolute, else that path from the folder that holds the file `neighbour`, which may be
// NULL for the working directory. Released with free().
char *file_beside(const char *neighbour, const char *path);
