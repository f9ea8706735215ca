// The database's tables, how to recognise them, and how to bring older ones up to date.
#pragma once

#include "store/sqlite/sql.h"

enum {
    FORMAT_PAGE_SIZE = 4096,
    // Keeps the first byte of a page number below the codes of leaf pages; vfs.c relies on that.
    FORMAT_MAX_PAGES = 0x09ffffff,
};

// The condition of the index of timed runs. A query must repeat it to use that index.
#define FORMAT_TIMED "wake_at > 0 AND wake_at < 9223372036854775807"

// Refuses a foreign or newer database from its first bytes, before SQLite can recover or convert it.
// Also refuses a backup that lies beside the log of the database it replaced.
bool format_check_header(int file, const char *path, struct error *err);
// The same through SQLite, which also sees what is still in the log. `version` is 0 for an empty database.
bool format_check(struct sql *sql, const char *name, int64_t *version, struct error *err);
// Creates or migrates the tables in one transaction.
bool format_upgrade(struct sql *sql, int64_t version, struct error *err);
