// Files that are compiled into the program. The build generates the tables.
#pragma once

#include <stddef.h>
#include <string.h>

struct asset {
    const char *path; // such as "/index.html"
    const unsigned char *bytes;
    size_t size;
};

// Each is ended by a NULL path.
extern const struct asset console_assets[]; // none, when the console was not built
extern const struct asset api_documents[];  // src/api/documents

// NULL if there is none.
static inline const struct asset *asset_find(const struct asset *table, const char *path)
{
    while (table->path && strcmp(table->path, path) != 0)
        table++;
    return table->path ? table : NULL;
}
