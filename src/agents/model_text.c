// Finds the answer in what a model wrote.
#include "agents/model_text.h"

#include "base/text.h"
#include "json/parse.h"

#include <ctype.h>

static const char fence[] = "```";
static const char thinking_starts[] = "<think>";
static const char thinking_ends[] = "</think>";

struct span {
    const char *at;
    size_t size;
};

static struct span trimmed(struct span text)
{
    text_trim(&text.at, &text.size);
    return text;
}

static struct span after(struct span text, size_t count)
{
    return (struct span){text.at + count, text.size - count};
}

static bool starts_with(struct span text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.at, prefix, strlen(prefix)) == 0;
}

static const char *find(struct span text, const char *part)
{
    return memmem(text.at, text.size, part, strlen(part));
}

// What is inside a code fence around the whole text, which may lack its end; or else the text.
static struct span unfenced(struct span text)
{
    if (!starts_with(text, fence))
        return text;
    while (text.size && *text.at == '`')
        text = after(text, 1);
    size_t language = 0;
    while (language < text.size && isalnum((unsigned char)text.at[language]))
        language++;
    if (language < text.size && text.at[language] != '`')
        text = after(text, language);
    while (text.size && text.at[text.size - 1] == '`')
        text.size--;
    return trimmed(text);
}

static bool opens_object(struct span text)
{
    if (*text.at != '{')
        return false;
    size_t at = 1;
    while (at < text.size && isspace((unsigned char)text.at[at]))
        at++;
    return at < text.size && (text.at[at] == '"' || text.at[at] == '\'');
}

// From the bracket that the text starts with to the one that closes it, or else to the end.
static struct span bracketed(struct span text)
{
    size_t depth = 0;
    bool quoted = false;
    for (size_t at = 0; at < text.size; at++) {
        char byte = text.at[at];
        if (byte == '"')
            quoted = !quoted;
        else if (quoted)
            at += byte == '\\';
        else if (byte == '{' || byte == '[')
            depth++;
        else if ((byte == '}' || byte == ']') && !--depth)
            return (struct span){text.at, at + 1};
    }
    return text;
}

static bool is_meant_as_answer(struct span text)
{
    return find(text, "\"result\"") || find(text, "'result'") || find(text, "\"reasoning\"") ||
           find(text, "\"explanation\"");
}

struct findings {
    json_t *answer;
    bool broken;              // the last thing that was meant as an answer is no JSON
    const char *thinking_end; // the first closing tag that is not inside a JSON value
};

// Never steps into a bracket, so a part of a broken value can't pass for the answer.
static struct findings scan(struct span text, size_t max_values, bool may_think, struct error *err)
{
    struct findings found = {0};
    const char *start = unfenced(text).at;
    bool thinks = starts_with(text, thinking_starts);
    while (text.size && !found.thinking_end) {
        bool leads = text.at == start && (*start == '{' || *start == '[');
        if (!leads && !opens_object(text)) {
            found.thinking_end = may_think && starts_with(text, thinking_ends) ? text.at : NULL;
            text = after(text, 1);
            continue;
        }
        struct span part = bracketed(text);
        text = after(text, part.size);
        bool meant = leads || is_meant_as_answer(part);
        if (!meant && !find(part, thinking_ends))
            continue;
        AUTO(json) json_t *value = json_parse(part.at, part.size, max_values, err);
        if (json_object_get(value, "result")) {
            json_assign(&found.answer, value);
            found.broken = false;
        } else if (!value) {
            found.broken |= meant;
            // Unless thinking is known to be open, a tag in a broken answer is taken for part of a string.
            if (may_think && (thinks || !found.broken))
                found.thinking_end = find(part, thinking_ends);
        }
    }
    return found;
}

static json_t *read_text(struct span text, size_t max_values, bool may_think, struct error *err)
{
    text = trimmed(text);
    struct span inside = unfenced(text);
    if (!inside.size) {
        error_set(err, ERR_BAD_REQUEST, "the reply is empty");
        return NULL;
    }
    AUTO(error) struct error fault = {0};
    json_t *whole = json_parse(inside.at, inside.size, max_values, &fault);
    if (whole)
        return whole;

    struct findings found = scan(text, max_values, may_think, &fault);
    AUTO(json) json_t *answer = found.answer;
    if (found.thinking_end) {
        size_t thinking = (size_t)(found.thinking_end - text.at) + strlen(thinking_ends);
        return read_text(after(text, thinking), max_values, false, err);
    }
    if (starts_with(text, thinking_starts))
        error_set(err, ERR_BAD_REQUEST, "the reply has nothing but thinking");
    else if (found.broken || (!answer && (*inside.at == '{' || *inside.at == '[')))
        error_set(err, ERR_BAD_REQUEST, "the reply is broken JSON (%s)", fault.message);
    else
        return answer ? STEAL(answer) : memory_check(json_stringn_nocheck(text.at, text.size));
    return NULL;
}

json_t *model_text_read(const char *text, size_t size, size_t max_values, struct error *err)
{
    return read_text((struct span){text, size}, max_values, true, err);
}
