// The console's files, compiled into the program. The build generates the definition.
#pragma once

#include <stddef.h>

struct asset {
    const char *path; // such as "/index.html"
    const unsigned char *bytes;
    size_t size;
};

// Ended by a NULL path, which is all that it holds when the console was not built.
extern const struct asset console_assets[];
