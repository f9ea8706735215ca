// `convene migrate`: moves a stopped SQLite installation to PostgreSQL.
#include "cli/cli.h"

#include "store/store.h"

#include <inttypes.h>

static enum exit_status migrate(const struct cli_arguments *arguments)
{
    const char *from = cli_value(arguments, "from");
    const char *to = cli_value(arguments, "to");
    if (!from || !to)
        return cli_misuse(arguments->command, "both --from and --to are needed");
    AUTO(error) struct error err = {0};
    int64_t runs = 0;
    if (!store_migrate(from, to, &runs, &err))
        return err.code == ERR_BAD_REQUEST ? cli_misuse(arguments->command, "%s", err.message)
                                           : cli_fail("%s", err.message);
    printf("Copied %s, with %" PRId64
           " run%s. Set 'database' to the new URL: a daemon started on the file would"
           " repeat its unfinished runs.\n",
           from, runs, runs == 1 ? "" : "s");
    return EXIT_DONE;
}

static const struct cli_option options[] = {
    {"from", "FILE", "the SQLite database, whose daemon has been stopped"},
    {"to", "URL", "a postgresql:// database that convene has stored nothing in"},
    {0},
};

const struct cli_command migrate_command = {
    .name = "migrate",
    .summary = "Move a SQLite database to PostgreSQL",
    .options = options,
    .run = migrate,
};
