// The daemon's log: native entries under journald, otherwise one line each on standard error. Any thread.
#pragma once

#include "base/memory.h"

#include <syslog.h>

// `level` is LOG_ERR, LOG_WARNING or LOG_INFO. Control characters in the message become spaces.
void log_message(int level, const char *format, ...) PRINTF(2, 3);
// The same about one run, whose id is a field of its own.
void log_run(int level, const char *run_id, const char *format, ...) PRINTF(3, 4);
