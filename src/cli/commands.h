// The commands that talk to a daemon, and `backup`.
#pragma once

#include "cli/cli.h"

extern const struct cli_command run_command, runs_list_command, runs_show_command, runs_watch_command,
    runs_cancel_command, runs_retry_command, runs_feedback_command, runs_delete_command,
    patterns_list_command, patterns_show_command, patterns_push_command, patterns_delete_command,
    agents_list_command, escalations_list_command, escalations_resolve_command, send_command, recv_command,
    backup_command;
