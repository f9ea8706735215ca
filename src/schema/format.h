// The values of `format` that are checked.
#pragma once

#include "base/memory.h"

struct format {
    const char *name;
    const char *description;
    bool (*matches)(const char *text);
};

// NULL for a format that is only a note.
const struct format *format_find(const char *name);
