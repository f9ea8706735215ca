// Writes for a person.
#include "cli/terminal.h"

#include "base/text.h"
#include "base/time.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

enum { USUAL_COLUMNS = 80, BAR_COLUMNS = 24, REPLACEMENT = 0xfffd };

#define CLEAR_LINE "\r\033[K"

struct terminal terminal_open(FILE *file)
{
    const char *plain = getenv("NO_COLOR");
    bool live = isatty(fileno(file)) && !text_equal(getenv("TERM"), "dumb");
    return (struct terminal){.file = file, .live = live, .colour = live && !(plain && *plain)};
}

void terminal_cleanup(struct terminal *terminal)
{
    if (terminal->status_shown)
        (void)fputs(CLEAR_LINE, terminal->file);
    terminal->status_shown = false;
}

size_t terminal_columns(const struct terminal *terminal)
{
    struct winsize window = {0};
    if (!terminal->live)
        return SIZE_MAX;
    return ioctl(fileno(terminal->file), TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col
                                                                                    : USUAL_COLUMNS;
}

// Control characters, and those that break a line or reorder what follows them.
static bool is_unsafe(int32_t code_point)
{
    return code_point < ' ' || (code_point >= 0x7f && code_point <= 0x9f) ||
           (code_point >= 0x2028 && code_point <= 0x202e) || (code_point >= 0x2066 && code_point <= 0x2069);
}

// Moves past one character. A byte that is not UTF-8 reads as U+FFFD.
static int32_t next_character(const char **at, const char *end)
{
    int32_t code_point = 0;
    utf8proc_ssize_t read = utf8proc_iterate((const uint8_t *)*at, end - *at, &code_point);
    *at += MAX(read, 1);
    return read > 0 ? code_point : REPLACEMENT;
}

static void add_character(struct buffer *out, int32_t code_point)
{
    uint8_t bytes[4];
    buffer_add(out, bytes, (size_t)utf8proc_encode_char(code_point, bytes));
}

size_t terminal_add_safe(struct buffer *out, const char *bytes, size_t size, size_t columns)
{
    size_t width = 0;
    size_t fitting_size = out->size; // of what leaves room for an ellipsis
    size_t fitting_width = 0;
    for (const char *at = bytes; at < bytes + size;) {
        int32_t code_point = next_character(&at, bytes + size);
        if (is_unsafe(code_point))
            code_point = code_point >= '\t' && code_point <= '\r' ? ' ' : REPLACEMENT;
        width += (size_t)utf8proc_charwidth(code_point);
        if (width > columns) {
            buffer_truncate(out, fitting_size);
            buffer_add_text(out, columns ? "…" : "");
            return fitting_width + (columns > 0);
        }
        add_character(out, code_point);
        if (width < columns) {
            fitting_size = out->size;
            fitting_width = width;
        }
    }
    return width;
}

size_t terminal_add(const struct terminal *terminal, struct buffer *out, enum style style, const char *text,
                    size_t columns)
{
    static const char *const codes[] = {
        [STYLE_STRONG] = "1", [STYLE_FAINT] = "2",   [STYLE_GOOD] = "32",
        [STYLE_BAD] = "31",   [STYLE_NOTICE] = "33",
    };
    bool styled = terminal->colour && style != STYLE_PLAIN && *text;
    if (styled)
        buffer_printf(out, "\033[%sm", codes[style]);
    size_t width = terminal_add_safe(out, text, strlen(text), columns);
    buffer_add_text(out, styled ? "\033[0m" : "");
    return width;
}

void terminal_write(struct terminal *terminal, struct buffer *text)
{
    terminal_cleanup(terminal);
    (void)fputs(buffer_text(text), terminal->file);
    buffer_truncate(text, 0);
}

void terminal_say(struct terminal *terminal, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(text) char *text = text_vformat(format, arguments);
    va_end(arguments);
    AUTO(buffer) struct buffer line = {0};
    terminal_add(terminal, &line, style, text, SIZE_MAX);
    buffer_add_char(&line, '\n');
    terminal_write(terminal, &line);
}

void terminal_status(struct terminal *terminal, const char *text)
{
    if (!terminal->live)
        return;
    AUTO(buffer) struct buffer line = {0};
    terminal_add_safe(&line, text, strlen(text), terminal_columns(terminal) - 1);
    (void)fprintf(terminal->file, "\r%s\033[K", buffer_text(&line));
    terminal->status_shown = true;
}

void terminal_progress(struct terminal *terminal, size_t done, size_t total, size_t timed, int64_t elapsed,
                       const char *note)
{
    AUTO(buffer) struct buffer line = {0};
    for (size_t i = 0; total && i < BAR_COLUMNS; i++)
        buffer_add_text(&line, i < done * BAR_COLUMNS / total ? "█" : "░");
    if (total)
        buffer_printf(&line, " %zu/%zu", done, total);
    else
        buffer_printf(&line, "%zu done", done);
    if (timed && elapsed > 0) {
        double rate = (double)timed * SECOND / (double)elapsed;
        buffer_printf(&line, "  %.*f/s", rate < 10 ? 2 : 0, rate);
        AUTO(text)
        char *left =
            done < total ? terminal_duration((int64_t)((double)(total - done) / rate * SECOND)) : NULL;
        if (left)
            buffer_printf(&line, "  %s left", left);
    }
    buffer_printf(&line, "  %s", note);
    terminal_status(terminal, line.data);
}

static void add_json_for_terminal(struct buffer *out, const char *json, bool indent)
{
    const char *end = json + strlen(json);
    bool quoted = false;
    bool escaped = false;
    int depth = 0;
    for (const char *at = json; at < end;) {
        bool after_opening = at > json && strchr("{[", at[-1]);
        int32_t next = next_character(&at, end);
        bool shapes = indent && !quoted;
        if (shapes && (next == '}' || next == ']') && !after_opening)
            buffer_printf(out, "\n%*s", 2 * --depth, "");
        if (is_unsafe(next))
            buffer_printf(out, "\\u%04x", (unsigned)next);
        else
            add_character(out, next);
        bool opens = shapes && (next == '{' || next == '[') && !strchr("}]", *at);
        depth += opens;
        if (opens || (shapes && next == ','))
            buffer_printf(out, "\n%*s", 2 * depth, "");
        else if (shapes && next == ':')
            buffer_add_char(out, ' ');
        quoted ^= next == '"' && !escaped;
        escaped = next == '\\' && !escaped;
    }
}

void terminal_print_json(const char *json, bool indent)
{
    AUTO(buffer) struct buffer shown = {0};
    if (isatty(STDOUT_FILENO))
        add_json_for_terminal(&shown, json, indent);
    puts(shown.data ? shown.data : json);
}

void terminal_print_text(const char *bytes, size_t size)
{
    if (!isatty(STDOUT_FILENO)) {
        (void)fwrite(bytes, 1, size, stdout);
        return;
    }
    AUTO(buffer) struct buffer shown = {0};
    for (const char *at = bytes; at < bytes + size;) {
        int32_t next = next_character(&at, bytes + size);
        if (next != '\r')
            add_character(&shown, is_unsafe(next) && next != '\n' && next != '\t' ? REPLACEMENT : next);
    }
    printf("%s%s", buffer_text(&shown), size && bytes[size - 1] == '\n' ? "" : "\n");
}

// A signal handler can be given its data in no other way.
static char farewell[512];

static void on_interrupt(int number)
{
    UNUSED ssize_t written = write(STDERR_FILENO, farewell, strlen(farewell));
    (void)raise(number);
}

void terminal_on_interrupt(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(text) char *text = text_vformat(format, arguments);
    va_end(arguments);
    AUTO(buffer) struct buffer safe = {0};
    terminal_add_safe(&safe, text, strlen(text), SIZE_MAX);
    (void)snprintf(farewell, sizeof farewell, "%sconvene: %s\n", terminal_open(stderr).live ? CLEAR_LINE : "",
                   buffer_text(&safe));
    struct sigaction before;
    sigaction(SIGINT, NULL, &before);
    if (before.sa_handler != SIG_IGN) // as it is for a script's background job
        sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND},
                  NULL);
}

char *terminal_duration(int64_t duration)
{
    static const struct {
        int64_t size;
        const char *name;
    } units[] = {{DAY, "d"}, {HOUR, "h"}, {MINUTE, "min"}, {SECOND, "s"}};
    for (size_t i = 0; i < COUNT(units); i++)
        if (duration >= units[i].size)
            return text_format("%.*f %s", duration < 10 * units[i].size,
                               (double)duration / (double)units[i].size, units[i].name);
    return text_format("%d ms", (int)MAX(duration, 0));
}

enum style terminal_status_style(const char *status)
{
    return text_equal(status, "completed") ? STYLE_GOOD
           : text_equal(status, "failed")  ? STYLE_BAD
           : text_equal(status, "waiting") ? STYLE_NOTICE
                                           : STYLE_PLAIN;
}
