// Finds its way in JSON text.
#include "client/scan.h"

#include <float.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Above the daemon's limit on a value, which its replies wrap in a few more levels.
enum { MAX_DEPTH = 256 };

static const char escape_letters[] = "\"\\/bfnrt";

// The members that the outermost object is searched for.
struct search {
    const char *const *keys;
    struct span *const *values;
};

static bool accept(const char **at, char byte)
{
    if (**at != byte)
        return false;
    ++*at;
    return true;
}

static void skip_space(const char **at)
{
    while (**at == ' ' || **at == '\n' || **at == '\r' || **at == '\t')
        ++*at;
}

static bool skip_digits(const char **at)
{
    const char *start = *at;
    while (**at >= '0' && **at <= '9')
        ++*at;
    return *at > start;
}

static bool skip_number(const char **at)
{
    accept(at, '-');
    if (!(accept(at, '0') || skip_digits(at)) || (accept(at, '.') && !skip_digits(at)))
        return false;
    if (!accept(at, 'e') && !accept(at, 'E'))
        return true;
    if (!accept(at, '+'))
        accept(at, '-');
    return skip_digits(at);
}

static bool skip_word(const char **at, const char *word)
{
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

// The code unit that four hexadecimal digits spell, or -1.
static int read_unit(const char *digits)
{
    int unit = 0;
    for (int i = 0; i < 4; i++) {
        int letter = digits[i] | ' ';
        if (digits[i] >= '0' && digits[i] <= '9')
            unit = unit * 16 + digits[i] - '0';
        else if (letter >= 'a' && letter <= 'f')
            unit = unit * 16 + letter - 'a' + 10;
        else
            return -1;
    }
    return unit;
}

static bool skip_string(const char **at)
{
    if (!accept(at, '"'))
        return false;
    const char *next = *at;
    while (*next != '"' && (unsigned char)*next >= ' ') {
        if (*next != '\\')
            next++;
        else if (next[1] && (strchr(escape_letters, next[1]) || (next[1] == 'u' && read_unit(next + 2) >= 0)))
            next += 2;
        else
            break;
    }
    *at = next;
    return accept(at, '"');
}

static bool skip_value(const char **at, int depth, const struct search *search);

static bool skip_member(const char **at, int depth, const struct search *search)
{
    const char *key = *at + 1;
    if (!skip_string(at))
        return false;
    size_t size = (size_t)(*at - key) - 1;
    skip_space(at);
    if (!accept(at, ':'))
        return false;
    skip_space(at);
    const char *start = *at;
    if (!skip_value(at, depth, NULL))
        return false;
    for (size_t i = 0; search && search->keys[i]; i++)
        if (strncmp(search->keys[i], key, size) == 0 && !search->keys[i][size])
            *search->values[i] = (struct span){start, (size_t)(*at - start)};
    return true;
}

static bool skip_value(const char **at, int depth, const struct search *search)
{
    if (**at == '"')
        return skip_string(at);
    if (**at >= 'a' && **at <= 'z')
        return skip_word(at, "null") || skip_word(at, "true") || skip_word(at, "false");
    if (**at != '{' && **at != '[')
        return skip_number(at);
    if (depth == MAX_DEPTH)
        return false;
    bool object = *(*at)++ == '{';
    skip_space(at);
    if (accept(at, object ? '}' : ']'))
        return true;
    do {
        skip_space(at);
        if (!(object ? skip_member(at, depth + 1, search) : skip_value(at, depth + 1, NULL)))
            return false;
        skip_space(at);
    } while (accept(at, ','));
    return accept(at, object ? '}' : ']');
}

bool scan_value(const char **at)
{
    skip_space(at);
    if (!skip_value(at, 0, NULL))
        return false;
    skip_space(at);
    return true;
}

static void forget(const struct search *search)
{
    for (size_t i = 0; search->keys[i]; i++)
        *search->values[i] = (struct span){0};
}

bool scan_members(const char *text, const char *const *keys, struct span *const *values)
{
    struct search search = {keys, values};
    forget(&search);
    if (text && *text == '{' && skip_value(&text, 0, &search))
        return true;
    forget(&search);
    return false;
}

bool span_is_text(struct span span)
{
    return span.start && *span.start == '"';
}

static void add_code_point(struct draft *out, int code_point)
{
    static const int leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t more = code_point < 0x80 ? 0 : code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
    char bytes[4];
    for (size_t i = more; i > 0; i--, code_point >>= 6)
        bytes[i] = (char)(0x80 | (code_point & 0x3f));
    bytes[0] = (char)(leads[more] | code_point);
    draft_add(out, bytes, more + 1);
}

// Reads the \u escape at `*at`, or a pair of them. What a C string cannot hold becomes U+FFFD.
static int read_escape(const char **at)
{
    int unit = read_unit(*at + 2);
    *at += 6;
    int low = (unit & 0xfc00) == 0xd800 && strncmp(*at, "\\u", 2) == 0 ? read_unit(*at + 2) : 0;
    if ((low & 0xfc00) != 0xdc00)
        return unit && (unit & 0xf800) != 0xd800 ? unit : 0xfffd;
    *at += 6;
    return 0x10000 + ((unit & 0x3ff) << 10) + (low & 0x3ff);
}

bool span_decode(struct span span, struct draft *out)
{
    for (const char *at = span.start + 1;;) {
        size_t plain = strcspn(at, "\"\\");
        draft_add(out, at, plain);
        at += plain;
        if (*at != '\\')
            return !out->failed;
        if (at[1] == 'u') {
            add_code_point(out, read_escape(&at));
        } else {
            draft_add(out, &"\"\\/\b\f\n\r\t"[strchr(escape_letters, at[1]) - escape_letters], 1);
            at += 2;
        }
    }
}

// Switches this thread alone. The "C" locale is built in, so asking for it allocates nothing.
static locale_t enter_plain_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

static void leave_plain_locale(locale_t before)
{
    freelocale(uselocale(before));
}

double span_number(struct span span, double otherwise)
{
    const char *at = span.start;
    if (!at || !skip_number(&at))
        return otherwise;
    locale_t before = enter_plain_locale();
    double number = strtod(span.start, NULL);
    leave_plain_locale(before);
    return number;
}

void scan_print_number(struct draft *out, double number)
{
    locale_t before = enter_plain_locale();
    char text[32];
    int digits = DBL_DIG;
    do
        (void)snprintf(text, sizeof text, "%.*g", digits, number);
    while (strtod(text, NULL) != number && digits++ < DBL_DECIMAL_DIG);
    leave_plain_locale(before);
    draft_add_text(out, text);
}
