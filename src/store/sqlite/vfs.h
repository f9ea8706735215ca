// A layer between SQLite and its files. It ends the process when a sync fails, joins a commit's many small
// writes to the log, and clears the unused part of each page that goes into the database file.
#pragma once

#include <sqlite3.h>

// Registers one on top of the default VFS, under the name `zName`. Its connections need synchronous=FULL.
sqlite3_vfs *vfs_new(void);
void vfs_free(sqlite3_vfs *vfs);
