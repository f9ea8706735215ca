// JSON values from the command line.
#include "cli/input.h"

#include "base/text.h"
#include "os/file.h"
#include "json/parse.h"

static json_t *parse(struct remote *remote, const char *what, const char *text, size_t size)
{
    AUTO(error) struct error err = {0};
    json_t *value = json_parse(text, size, SIZE_MAX, &err);
    if (!value)
        remote_refuse(remote, "%s: %s", what, err.message);
    return value;
}

static bool names_file(const char *word)
{
    return *word == '@' || text_equal(word, "-");
}

json_t *input_json(struct remote *remote, const char *what, const char *word)
{
    if (!names_file(word))
        return parse(remote, what, word, strlen(word));
    AUTO(buffer) struct buffer contents = {0};
    AUTO(error) struct error err = {0};
    if (*word == '@' ? file_read(word + 1, JSON_MAX_BYTES, &contents, &err)
                     : file_read_input(JSON_MAX_BYTES, &contents, &err))
        return parse(remote, *word == '@' ? word + 1 : "standard input", contents.data, contents.size);
    remote_refuse(remote, "%s", err.message);
    return NULL;
}

static json_t *as_text(struct remote *remote, const char *what, const char *text)
{
    json_t *value = json_string(text);
    if (!value)
        remote_refuse(remote, "%s is not UTF-8", what);
    return value;
}

// What begins as an object or a list was meant to be JSON, so a slip in it is reported.
static json_t *guess(struct remote *remote, const char *what, const char *text)
{
    json_t *value = parse(remote, what, text, strlen(text));
    return value || *text == '{' || *text == '[' ? value : as_text(remote, what, text);
}

json_t *input_value(struct remote *remote, const char *what, const char *word)
{
    return (names_file(word) ? input_json : guess)(remote, what, word);
}

// Also takes a list of schemas or of type names.
static bool allows_text(const json_t *schema)
{
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(schema, index, item)
        if (allows_text(item))
            return true;
    if (!json_is_object(schema))
        return text_equal(json_string_value(schema), "string");
    json_array_foreach(json_object_get(schema, "enum"), index, item)
        if (json_is_string(item))
            return true;
    return json_is_string(json_object_get(schema, "const")) || allows_text(json_object_get(schema, "type")) ||
           allows_text(json_object_get(schema, "anyOf")) || allows_text(json_object_get(schema, "oneOf"));
}

bool input_is_field(const char *word)
{
    return !strchr("@{[\"=", *word) && strchr(word, '=');
}

bool input_add_field(struct remote *remote, json_t *object, const json_t *declared, const char *word)
{
    const char *text = strchr(word, '=') + 1;
    bool raw = text[-2] == ':';
    AUTO(text) char *key = text_copy_sized(word, (size_t)(text - word) - 1 - raw);
    json_t *value = raw                                           ? input_json(remote, key, text)
                    : allows_text(json_object_get(declared, key)) ? as_text(remote, key, text)
                                                                  : guess(remote, key, text);
    return value &&
           (json_object_set_new(object, key, value) == 0 || remote_refuse(remote, "'%s' is not UTF-8", key));
}
