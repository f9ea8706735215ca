// `convene run --each`: one run for each line of a file.
#pragma once

#include "cli/remote.h"

// `pattern` is as the API shows it. The options have no idempotency key.
enum exit_status each_run(struct remote *remote, const struct cli_arguments *arguments, const json_t *pattern,
                          const struct convene_run_options *options);
