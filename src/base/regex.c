// Regular expressions on PCRE2, with the spellings that JSON Schema takes from JavaScript.
#include "base/regex.h"

#include "base/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

// A step is one item of the pattern tried, or one byte of the text passed over.
enum { BASE_STEPS = 10000000, STEPS_PER_BYTE = 32, MAX_STEPS = 250000000, MAX_HEAP_KIB = 128 << 10 };

struct regex {
    pcre2_code *code;
};

// Unicode's long names for general categories. PCRE2 knows only the short ones.
static const struct {
    const char *abbreviation, *name;
} categories[] = {
    {"L", "Letter"},
    {"L&", "Cased_Letter"},
    {"Lu", "Uppercase_Letter"},
    {"Ll", "Lowercase_Letter"},
    {"Lt", "Titlecase_Letter"},
    {"Lm", "Modifier_Letter"},
    {"Lo", "Other_Letter"},
    {"M", "Mark"},
    {"M", "Combining_Mark"},
    {"Mn", "Nonspacing_Mark"},
    {"Mc", "Spacing_Mark"},
    {"Me", "Enclosing_Mark"},
    {"N", "Number"},
    {"Nd", "Decimal_Number"},
    {"Nd", "digit"},
    {"Nl", "Letter_Number"},
    {"No", "Other_Number"},
    {"P", "Punctuation"},
    {"P", "punct"},
    {"Pc", "Connector_Punctuation"},
    {"Pd", "Dash_Punctuation"},
    {"Ps", "Open_Punctuation"},
    {"Pe", "Close_Punctuation"},
    {"Pi", "Initial_Punctuation"},
    {"Pf", "Final_Punctuation"},
    {"Po", "Other_Punctuation"},
    {"S", "Symbol"},
    {"Sm", "Math_Symbol"},
    {"Sc", "Currency_Symbol"},
    {"Sk", "Modifier_Symbol"},
    {"So", "Other_Symbol"},
    {"Z", "Separator"},
    {"Zs", "Space_Separator"},
    {"Zl", "Line_Separator"},
    {"Zp", "Paragraph_Separator"},
    {"C", "Other"},
    {"Cc", "Control"},
    {"Cc", "cntrl"},
    {"Cf", "Format"},
    {"Cs", "Surrogate"},
    {"Co", "Private_Use"},
    {"Cn", "Unassigned"},
};

// Each translate_ function gets the text from a backslash on. It returns how much of it it has replaced.

static size_t translate_property(struct buffer *out, const char *escape)
{
    if (escape[2] != '{')
        return 0;
    const char *name = escape + 3;
    if (text_starts_with(name, "gc=") || text_starts_with(name, "General_Category="))
        name = strchr(name, '=') + 1;
    size_t size = strcspn(name, "}\\");
    if (name[size] != '}')
        return 0;
    AUTO(text) char *written = text_copy_sized(name, size);
    const char *known = written;
    for (size_t i = 0; i < COUNT(categories); i++)
        if (text_equal(written, categories[i].name))
            known = categories[i].abbreviation;
    buffer_printf(out, "\\%c{%s}", escape[1], known);
    return (size_t)(name - escape) + size + 1;
}

// The value of a \uXXXX, or -1.
static long code_unit(const char *escape)
{
    char digits[5] = {0};
    if (!text_starts_with(escape, "\\u") || strspn(escape + 2, "0123456789abcdefABCDEF") < 4)
        return -1;
    memcpy(digits, escape + 2, 4);
    return strtol(digits, NULL, 16);
}

static size_t translate_code_point(struct buffer *out, const char *escape)
{
    if (escape[2] == '{') {
        buffer_add_text(out, "\\x");
        return 2;
    }
    long first = code_unit(escape);
    if (first < 0)
        return 0;
    long second = code_unit(escape + 6);
    bool pair = first >= 0xd800 && first < 0xdc00 && second >= 0xdc00 && second < 0xe000;
    buffer_printf(out, "\\x{%lx}", pair ? 0x10000 + ((first - 0xd800) << 10) + (second - 0xdc00) : first);
    return pair ? 12 : 6;
}

static void translate(struct buffer *out, const char *pattern, size_t size)
{
    AUTO(text) char *source = text_copy_sized(pattern, size);
    bool quoted = false; // between \Q and \E
    for (size_t at = 0; at < size;) {
        int escaped = source[at] == '\\' ? source[at + 1] : 0;
        size_t taken = 0;
        if (quoted || escaped == 'Q')
            quoted = escaped != 'E';
        else if (escaped == 'p' || escaped == 'P')
            taken = translate_property(out, source + at);
        else if (escaped == 'u')
            taken = translate_code_point(out, source + at);
        if (!taken) {
            taken = escaped && !quoted ? 2 : 1;
            buffer_add(out, source + at, taken);
        }
        at += taken;
    }
}

static bool fail(struct error *err, const char *what, int code)
{
    PCRE2_UCHAR cause[160];
    pcre2_get_error_message(code, cause, sizeof cause);
    return error_set(err, ERR_EXPRESSION_ERROR, "%s: %s", what, (const char *)cause);
}

struct regex *regex_compile(const char *pattern, size_t size, struct error *err)
{
    AUTO(buffer) struct buffer translated = {0};
    translate(&translated, pattern, size);
    uint32_t options = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS |
                       PCRE2_MATCH_UNSET_BACKREF | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
    int cause = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)buffer_text(&translated), translated.size, options, &cause, &offset, NULL);
    if (code)
        return NEW(struct regex, code);
    fail(err, "not a valid regular expression", cause);
    return NULL;
}

struct meter {
    size_t steps, limit, position;
};

// PCRE2's own limit starts afresh at each place where a match might begin and ignores the length of a run,
// so it lets `\s+$` take hours over a megabyte of spaces.
static int count_steps(pcre2_callout_block *block, void *context)
{
    struct meter *meter = context;
    size_t position = block->current_position;
    meter->steps += 1 + (position > meter->position ? position - meter->position : 0);
    meter->position = position;
    return meter->steps > meter->limit ? PCRE2_ERROR_MATCHLIMIT : 0;
}

bool regex_search(const struct regex *regex, const char *text, size_t size, bool *found, size_t *steps,
                  struct error *err)
{
    struct meter meter = {.limit = MIN(BASE_STEPS + STEPS_PER_BYTE * size, MAX_STEPS)};
    pcre2_match_context *context = memory_check(pcre2_match_context_create(NULL));
    pcre2_match_data *match = memory_check(pcre2_match_data_create(1, NULL));
    pcre2_set_callout(context, count_steps, &meter);
    pcre2_set_match_limit(context, (uint32_t)meter.limit);
    pcre2_set_heap_limit(context, MAX_HEAP_KIB);
    int outcome = pcre2_match(regex->code, (PCRE2_SPTR)text, size, 0, 0, match, context);
    pcre2_match_data_free(match);
    pcre2_match_context_free(context);
    *steps += meter.steps;
    *found = outcome >= 0;
    return *found || outcome == PCRE2_ERROR_NOMATCH ||
           fail(err, "the regular expression takes too much work on this text", outcome);
}

void regex_free(struct regex *regex)
{
    if (regex)
        pcre2_code_free(regex->code);
    free(regex);
}
