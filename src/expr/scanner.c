// Reads the signs, names and literals of an expression.
#include "expr/scanner.h"

#include "base/text.h"
#include "json/parse.h"

#include <utf8proc.h>

#define DIGITS "0123456789"

enum { SHOWN_BYTES = 24, UNICODE_ESCAPE_SIZE = 6 };

void *scanner_fail(struct scanner *scanner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!scanner->fault)
        scanner->fault = text_vformat(format, arguments);
    va_end(arguments);
    return NULL;
}

void *scanner_expected(struct scanner *scanner, const char *what)
{
    if (scanner->at == scanner->end)
        return scanner_fail(scanner, "expected %s at the end of the expression", what);
    AUTO(buffer) struct buffer rest = {0};
    text_excerpt(&rest, scanner->at, (size_t)(scanner->end - scanner->at), SHOWN_BYTES);
    return scanner_fail(scanner, "expected %s before `%s`", what, rest.data);
}

void scanner_skip_space(struct scanner *scanner)
{
    while (*scanner->at == ' ' || (*scanner->at >= '\t' && *scanner->at <= '\r'))
        scanner->at++;
}

bool scanner_accept(struct scanner *scanner, const char *sign)
{
    scanner_skip_space(scanner);
    if (*scanner->at != *sign || !text_starts_with(scanner->at, sign))
        return false;
    scanner->at += strlen(sign);
    return true;
}

bool scanner_expect(struct scanner *scanner, const char *sign)
{
    if (scanner_accept(scanner, sign))
        return true;
    AUTO(text) char *quoted = text_format("`%s`", sign);
    return scanner_expected(scanner, quoted);
}

// The size of the first character if it is a letter or, up to `last`, in one of the categories after those.
static size_t character_size(const char *text, utf8proc_category_t last)
{
    int32_t code_point = 0;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text, -1, &code_point);
    utf8proc_category_t category = utf8proc_category(code_point);
    return size > 0 && category >= UTF8PROC_CATEGORY_LU && category <= last ? (size_t)size : 0;
}

bool starts_with_letter(const char *text)
{
    return character_size(text, UTF8PROC_CATEGORY_LO) > 0;
}

size_t name_size(const char *text)
{
    for (size_t size = 0;;) {
        size_t next = size + (size ? strspn(text + size, "-") : 0);
        size_t character = text[next] == '_' ? 1 : character_size(text + next, UTF8PROC_CATEGORY_ND);
        if (!character)
            return size;
        size = next + character;
    }
}

json_t *scanner_name(struct scanner *scanner)
{
    size_t size = name_size(scanner->at);
    if (!size)
        return scanner_expected(scanner, "a name");
    scanner->at += size;
    return json_stringn_nocheck(scanner->at - size, size);
}

json_t *scanner_number(struct scanner *scanner)
{
    const char *start = scanner->at;
    const char *at = start + (*start == '-');
    at += strspn(at, DIGITS);
    if (*at == '.' && strspn(at + 1, DIGITS))
        at += 1 + strspn(at + 1, DIGITS);
    if (*at == 'e' || *at == 'E') {
        at += at[1] == '+' || at[1] == '-' ? 2 : 1;
        at += strspn(at, DIGITS);
    }
    scanner->at = at;
    AUTO(error) struct error err = {0};
    json_t *number = json_parse(start, (size_t)(at - start), 1, &err);
    if (number)
        return number;
    return scanner_fail(scanner, "the number %.*s is malformed or too large",
                        (int)MIN(at - start, SHOWN_BYTES), start);
}

// Reads a whole run of \uXXXX, since it may hold surrogate pairs.
static bool add_unicode_escapes(struct scanner *scanner, struct buffer *text)
{
    AUTO(buffer) struct buffer quoted = {0};
    buffer_add_char(&quoted, '"');
    for (; text_starts_with(scanner->at, "\\u"); scanner->at += UNICODE_ESCAPE_SIZE) {
        if (strspn(scanner->at + 2, DIGITS "abcdefABCDEF") < 4)
            return scanner_fail(scanner, "\\u must be followed by four hexadecimal digits");
        buffer_add(&quoted, scanner->at, UNICODE_ESCAPE_SIZE);
    }
    buffer_add_char(&quoted, '"');
    AUTO(error) struct error err = {0};
    AUTO(json) json_t *decoded = json_parse(quoted.data, quoted.size, 1, &err);
    if (!decoded)
        return scanner_fail(scanner, "a \\u escape is half of a surrogate pair");
    buffer_add(text, json_string_value(decoded), json_string_length(decoded));
    return true;
}

json_t *scanner_quoted(struct scanner *scanner)
{
    // Before any other character a backslash stays, so that '\d+' can be written as it is.
    static const char escapes[] = "nrt\\'\"";
    static const char meanings[] = "\n\r\t\\'\"";
    char quote = *scanner->at++;
    AUTO(buffer) struct buffer text = {0};
    while (*scanner->at != quote) {
        if (scanner->at == scanner->end)
            return scanner_fail(scanner, "quoted text lacks its closing %c", quote);
        int escaped = *scanner->at == '\\' ? scanner->at[1] : 0;
        const char *known = escaped ? strchr(escapes, escaped) : NULL;
        if (escaped != 'u') {
            buffer_add(&text, known ? &meanings[known - escapes] : scanner->at, 1);
            scanner->at += known ? 2 : 1;
        } else if (!add_unicode_escapes(scanner, &text)) {
            return NULL;
        }
    }
    scanner->at++;
    return json_from_buffer(&text);
}
