// Reads a secret from where the config says it is.
#include "os/secret.h"

#include "base/text.h"
#include "os/file.h"

enum { LONGEST_SECRET = 64 << 10 };

static bool from_environment(const struct node *node, const char *name, UNUSED const char *config_path,
                             struct buffer *out)
{
    const char *value = getenv(name);
    if (!value)
        return node_problem(node, "the environment variable %s is not set", name);
    buffer_add_text(out, value);
    return true;
}

static bool from_file(const struct node *node, const char *name, const char *config_path, struct buffer *out)
{
    static const char mark[] = "\ufeff";
    AUTO(text) char *path = file_beside(config_path, name);
    AUTO(buffer) struct buffer contents = {0};
    AUTO(error) struct error err = {0};
    if (!file_read(path, LONGEST_SECRET, &contents, &err))
        return node_problem(node, "%s", err.message);

    // Editors add these without being asked.
    const char *text = buffer_text(&contents);
    size_t start = text_starts_with(text, mark) ? strlen(mark) : 0;
    size_t end = contents.size;
    while (end > start && (text[end - 1] == '\n' || text[end - 1] == '\r'))
        end--;
    buffer_add(out, text + start, end - start);
    return true;
}

static bool from_credential(const struct node *node, const char *name, const char *config_path,
                            struct buffer *out)
{
    const char *folder = getenv("CREDENTIALS_DIRECTORY");
    if (strchr(name, '/'))
        return node_problem(node, "a credential has a name, not a path; use {file: PATH} for a file");
    if (!folder)
        return node_problem(node, "systemd passed no credentials; add LoadCredential=%s:PATH to the unit",
                            name);
    AUTO(text) char *path = text_format("%s/%s", folder, name);
    return from_file(node, path, config_path, out);
}

static const struct source {
    const char *key;
    bool (*read)(const struct node *node, const char *name, const char *config_path, struct buffer *out);
} sources[] = {{"env", from_environment}, {"file", from_file}, {"credential", from_credential}};

static bool fetch(const struct node *node, const char *config_path, struct buffer *out)
{
    if (json_is_string(node->value)) {
        buffer_add(out, json_string_value(node->value), json_string_length(node->value));
        return true;
    }
    if (!config_path)
        return node_problem(node, "a secret that is given through the API must be plain text");
    for (size_t i = 0; i < COUNT(sources) && json_object_size(node->value) == 1; i++) {
        const char *name = json_string_value(json_object_get(node->value, sources[i].key));
        if (name && *name) {
            struct node member = node_member(node, sources[i].key);
            return sources[i].read(&member, name, config_path, out);
        }
    }
    return node_problem(node, "a secret must be text (quote a number), {env: NAME}, {file: PATH} or "
                              "{credential: NAME}");
}

char *secret_read(const struct node *node, const char *config_path)
{
    AUTO(buffer) struct buffer secret = {0};
    if (!fetch(node, config_path, &secret))
        return NULL;
    if (!secret.size) {
        node_problem(node, "the secret is empty");
        return NULL;
    }
    for (size_t i = 0; i < secret.size; i++) {
        if ((unsigned char)secret.data[i] < ' ' || secret.data[i] == '\x7f') {
            node_problem(node, "the secret holds a line break or another control character");
            return NULL;
        }
    }
    return buffer_take(&secret);
}
