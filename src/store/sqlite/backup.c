// Copies a database that a daemon may be writing to.
#include "store/sqlite/database.h"

#include "base/text.h"
#include "os/file.h"
#include "store/sqlite/format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cannot_write(const char *file, int cause, struct error *err)
{
    if (cause == EEXIST)
        return error_set(err, ERR_CONFLICT, "%s exists already; a backup never replaces a file", file);
    return error_set(err, ERR_UNAVAILABLE, "cannot write %s: %s", file, strerror(cause));
}

static bool sync_path(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool synced = fsync(descriptor) == 0;
    close(descriptor);
    return synced;
}

// Some network file systems can't rename without replacing, and FAT has no links.
static bool publish(const char *partial, const char *file)
{
    return renameat2(AT_FDCWD, partial, AT_FDCWD, file, RENAME_NOREPLACE) == 0 ||
           (errno == EINVAL && link(partial, file) == 0);
}

// VACUUM INTO reads one snapshot and copies rows rather than pages, so nothing deleted comes along.
static bool copy_into(struct sql *source, const char *partial, const char *file, struct error *err)
{
    AUTO(text) char *target = realpath(partial, NULL);
    if (!target)
        return cannot_write(file, errno, err);
    AUTO(text) char *action = text_format("write %s", file);
    sql_run(source, "VACUUM INTO ?1", SQL_VALUES(SQL_TEXT(target)));
    if (!sql_check(source, action, err))
        return false;
    AUTO(text) char *folder = file_beside(target, ".");
    return (sync_path(target) && publish(target, file) && sync_path(folder)) ||
           cannot_write(file, errno, err);
}

bool database_backup(const char *database, const char *file, struct error *err)
{
    AUTO(text) char *path = realpath(database, NULL);
    if (!path)
        return error_set(err, ERR_NOT_FOUND, "cannot open the database %s: %s", database, strerror(errno));
    struct stat status;
    if (lstat(file, &status) == 0)
        return cannot_write(file, EEXIST, err);

    AUTO(sql) struct sql source = {0};
    int64_t version = 0;
    sql_open(&source, path, NULL);
    if (!format_check(&source, database, &version, err))
        return false;
    if (!version)
        return error_set(err, ERR_CONFLICT, "%s is empty, not a convene database", database);

    // With no daemon there, closing then removes the log files that opening has made.
    sqlite3_db_config(source.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);

    // The name appears only once the copy is whole.
    AUTO(text) char *partial = text_format("%s.partial-XXXXXX", file);
    int descriptor = mkostemp(partial, O_CLOEXEC);
    if (descriptor < 0)
        return cannot_write(file, errno, err);
    close(descriptor);
    bool done = copy_into(&source, partial, file, err);
    unlink(partial);
    return done;
}
