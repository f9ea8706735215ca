// The values of `format` that are checked.
#include "schema/format.h"

#include "base/text.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdefABCDEF"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// Whether the text starts like `shape`, in which 9 is any digit and f any hexadecimal one.
static bool starts_like(const char *text, const char *shape)
{
    for (; *shape; shape++, text++) {
        const char *allowed = *shape == '9' ? DIGITS : *shape == 'f' ? HEX : NULL;
        if (!*text || (allowed ? !strchr(allowed, *text) : *text != *shape))
            return false;
    }
    return true;
}

static int two_digits(const char *text)
{
    return (text[0] - '0') * 10 + text[1] - '0';
}

static bool is_uuid(const char *text)
{
    return starts_like(text, "ffffffff-ffff-ffff-ffff-ffffffffffff") && !text[36];
}

static bool starts_with_date(const char *text)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (!starts_like(text, "9999-99-99"))
        return false;
    int year = two_digits(text) * 100 + two_digits(text + 2);
    int month = two_digits(text + 5);
    int day = two_digits(text + 8);
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return month >= 1 && month <= 12 && day >= 1 && day <= days[month - 1] + (leap && month == 2);
}

static bool is_date(const char *text)
{
    return starts_with_date(text) && !text[10];
}

// Reads hh:mm as minutes.
static bool read_clock(const char *text, int *minutes)
{
    if (!starts_like(text, "99:99") || two_digits(text) > 23 || two_digits(text + 3) > 59)
        return false;
    *minutes = two_digits(text) * 60 + two_digits(text + 3);
    return true;
}

// RFC 3339, which is stricter than timestamp_parse() and has leap seconds.
static bool is_date_time(const char *text)
{
    enum { MINUTES_A_DAY = 24 * 60 };
    int minutes = 0;
    int offset = 0;
    if (!starts_with_date(text) || (text[10] != 'T' && text[10] != 't') || !read_clock(text + 11, &minutes) ||
        !starts_like(text + 16, ":99"))
        return false;
    const char *zone = text + 19;
    if (starts_like(zone, ".9"))
        zone += 1 + strspn(zone + 1, DIGITS);
    bool utc = text_equal(zone, "Z") || text_equal(zone, "z");
    if (!utc && !((*zone == '+' || *zone == '-') && read_clock(zone + 1, &offset) && !zone[6]))
        return false;
    minutes += MINUTES_A_DAY + (*zone == '-' ? offset : -offset);
    int seconds = two_digits(text + 17);
    return seconds < 60 || (seconds == 60 && minutes % MINUTES_A_DAY == MINUTES_A_DAY - 1);
}

// What follows one or more runs of `allowed` with single dots between them, or NULL.
static const char *skip_dotted(const char *text, const char *allowed)
{
    for (size_t size = 0; (size = strspn(text, allowed)); text += size + 1)
        if (text[size] != '.')
            return text + size;
    return NULL;
}

static const char *skip_quoted(const char *text)
{
    for (text++; *text != '"'; text++) {
        text += *text == '\\';
        if (*text < ' ' || *text > '~')
            return NULL;
    }
    return text + 1;
}

// What follows an IP address in brackets, or NULL.
static const char *skip_address(const char *text)
{
    size_t size = strspn(text + 1, HEX "IPv:.");
    return size && text[size + 1] == ']' ? text + size + 2 : NULL;
}

// RFC 5321's Mailbox.
static bool is_email(const char *text)
{
    const char *at =
        *text == '"' ? skip_quoted(text) : skip_dotted(text, LETTERS DIGITS "!#$%&'*+-/=?^_`{|}~");
    if (!at || *at != '@')
        return false;
    const char *end = at[1] == '[' ? skip_address(at + 1) : skip_dotted(at + 1, LETTERS DIGITS "-");
    return end && !*end && at[1] != '-' && end[-1] != '-' && !strstr(at, ".-") && !strstr(at, "-.");
}

// Skips RFC 3986's unreserved characters, sub-delimiters and escapes, and those in `more`.
static const char *skip_uri_part(const char *text, const char *more)
{
    for (;; text++) {
        text += strspn(text, LETTERS DIGITS "-._~!$&'()*+,;=");
        if (!*text || !(strchr(more, *text) || starts_like(text, "%ff")))
            return text;
    }
}

static const char *skip_authority(const char *text)
{
    const char *user_end = skip_uri_part(text, ":");
    if (*user_end == '@')
        text = user_end + 1;
    text = *text == '[' ? skip_address(text) : skip_uri_part(text, "");
    if (text && *text == ':')
        text += 1 + strspn(text + 1, DIGITS);
    return text && (!*text || strchr("/?#", *text)) ? text : NULL;
}

static bool is_uri(const char *text)
{
    const char *rest = text + strspn(text, LETTERS DIGITS "+-.");
    if (!strspn(text, LETTERS) || *rest++ != ':')
        return false;
    if (text_starts_with(rest, "//") && !(rest = skip_authority(rest + 2)))
        return false;
    rest = skip_uri_part(rest, ":@/?");
    return !*(*rest == '#' ? skip_uri_part(rest + 1, ":@/?") : rest);
}

static const struct format formats[] = {
    {"date", "a date such as 2027-01-31", is_date},
    {"date-time", "a date and time such as 2027-01-31T09:30:00Z", is_date_time},
    {"email", "an email address", is_email},
    {"uri", "a URI with a scheme", is_uri},
    {"uuid", "a UUID", is_uuid},
};

const struct format *format_find(const char *name)
{
    for (size_t i = 0; i < COUNT(formats); i++)
        if (text_equal(formats[i].name, name))
            return &formats[i];
    return NULL;
}
