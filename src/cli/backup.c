// `convene backup`: copies a database, whether or not a daemon is using it.
#include "cli/commands.h"

#include "config/config.h"
#include "store/store.h"

#include <errno.h>
#include <unistd.h>

// One that this user may not reach counts, so that the message names it.
static const char *find_database(void)
{
    static const char *const places[] = {"convene.db", "/var/lib/convene/convene.db"};
    for (size_t i = 0; i < COUNT(places); i++)
        if (access(places[i], F_OK) == 0 || errno == EACCES)
            return places[i];
    return NULL;
}

static enum exit_status backup(const struct cli_arguments *arguments)
{
    struct config_source source = {.path = cli_value(arguments, "config"),
                                   .database = cli_value(arguments, "database"),
                                   .skip_secrets = true};
    AUTO(error) struct error err = {0};
    AUTO(config) struct config *config = source.path ? config_load(&source, &err) : NULL;
    if (source.path && !config) {
        cli_print_problems(stderr, source.path, &err);
        return EXIT_FAILED;
    }
    const char *database = config ? config->database : source.database ? source.database : find_database();
    if (!database)
        return cli_misuse(arguments->command,
                          "there is no convene.db here or in /var/lib/convene; use --database or --config");
    if (!store_backup(database, arguments->operands[0], &err))
        return cli_fail("%s", err.message);
    printf("copied %s to %s\n", database, arguments->operands[0]);
    return EXIT_DONE;
}

static const struct cli_option options[] = {
    {"database", "FILE", "the database (default convene.db, here or in /var/lib/convene)"},
    {"config", "FILE", "a config that names the database"},
    {0},
};

const struct cli_command backup_command = {
    .name = "backup",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Copy a live SQLite database consistently to a new file",
    .options = options,
    .run = backup,
};
