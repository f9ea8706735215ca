// The daemon's log.
#include "os/log.h"

#include "base/text.h"
#include "os/clock.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <stdio.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

enum { LONGEST_MESSAGE = 4096 };

// systemd names the device and inode of the stream that it gave us, which a redirection would have replaced.
static bool under_journald(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return false;
    AUTO(text) char *own = text_format("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return text_equal(stream, own);
}

PRINTF(3, 0) static void write_entry(int level, const char *run_id, const char *format, va_list arguments)
{
    AUTO(text) char *raw = text_vformat(format, arguments);
    AUTO(buffer) struct buffer message = {0};
    if (run_id)
        buffer_printf(&message, "%s: ", run_id);
    text_excerpt(&message, raw, strlen(raw), LONGEST_MESSAGE);
    if (under_journald()) {
        sd_journal_send("MESSAGE=%s", message.data, "PRIORITY=%d", level, "SYSLOG_IDENTIFIER=convene",
                        run_id ? "RUN_ID=%s" : NULL, run_id, NULL);
        return;
    }
    AUTO(buffer) struct buffer now = {0};
    timestamp_print(&now, clock_now());
    const char *name = level <= LOG_ERR ? "error" : level == LOG_WARNING ? "warning" : "info";
    (void)fprintf(stderr, "%s %s %s\n", now.data, name, message.data);
}

void log_message(int level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_entry(level, NULL, format, arguments);
    va_end(arguments);
}

void log_run(int level, const char *run_id, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_entry(level, run_id, format, arguments);
    va_end(arguments);
}
