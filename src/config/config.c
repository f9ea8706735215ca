// The daemon's settings, from its config file and its command line.
#include "config/config.h"

#include "base/map.h"
#include "base/text.h"
#include "base/time.h"
#include "config/webhook_targets.h"
#include "net/client.h"
#include "os/file.h"
#include "os/secret.h"
#include "yaml/fields.h"

#include <sodium.h>
#include <unistd.h>

#define SLOT(type, name, reader, member) .key = (name), .read = (reader), .offset = offsetof(type, member)

static const struct field limit_fields[] = {
    {SLOT(struct limits, "maxBodyBytes", field_integer, max_body_bytes), .min = 1, .max = 1 << 30},
    {SLOT(struct limits, "maxValues", field_integer, max_values), .min = 1},
    {SLOT(struct limits, "maxActiveRuns", field_integer, max_active_runs), .min = 1},
    {SLOT(struct limits, "maxConnections", field_integer, max_connections), .min = 1},
    {SLOT(struct limits, "clientTimeout", field_duration, client_timeout), .min = 100, .max = HOUR},
};

static const struct limits default_limits = {
    .max_body_bytes = 16 << 20,
    .max_values = 1000000,
    .max_active_runs = 100000,
    .max_connections = 20000,
    .client_timeout = 30 * SECOND,
};

static const struct field tls_fields[] = {
    {SLOT(struct listener_tls, "cert", field_text, certificate), .required = true},
    {SLOT(struct listener_tls, "key", field_text, key), .required = true},
};

static bool field_limits(const struct node *node, UNUSED const struct field *field, void *slot)
{
    return fields_read(node, limit_fields, COUNT(limit_fields), slot);
}

static bool field_tls(const struct node *node, UNUSED const struct field *field, void *slot)
{
    if (json_is_object(node->value))
        return fields_read(node, tls_fields, COUNT(tls_fields), slot);
    struct listener_tls *tls = slot;
    tls->by_proxy = text_equal(json_string_value(node->value), "terminatedByProxy");
    return tls->by_proxy || node_problem(node, "must be {cert: FILE, key: FILE} or terminatedByProxy");
}

static bool field_url(const struct node *node, const struct field *field, void *slot)
{
    if (!field_text(node, field, slot))
        return false;
    char *url = *(char **)slot;
    if (!http_url_valid(url) || strpbrk(url, "?#"))
        return node_problem(node, "must be an http or https URL with no query");
    for (char *end = url + strlen(url); end[-1] == '/'; end--)
        end[-1] = '\0';
    return true;
}

static const char *const logged_runs_names[] = {"failed", "all", NULL};

// Those without a reader need the file's path.
static const struct field config_fields[] = {
    {SLOT(struct config, "listen", field_text, listen)},
    {SLOT(struct config, "publicUrl", field_url, public_url)},
    {.key = "database"},
    {SLOT(struct config, "patterns", field_texts, patterns)},
    {.key = "tokens"},
    {.key = "agents"},
    {.key = "webhooks"},
    {SLOT(struct config, "tls", field_tls, tls)},
    {SLOT(struct config, "retention", field_duration, retention), .min = SECOND},
    {SLOT(struct config, "leaseTimeout", field_duration, lease_timeout), .min = SECOND},
    {SLOT(struct config, "proxy", field_url, proxy)},
    {SLOT(struct config, "logRuns", field_choice, logged_runs), .choices = logged_runs_names},
    {SLOT(struct config, "limits", field_limits, limits)},
};

bool config_recognize(const json_t *document)
{
    if (json_object_get(document, "name") || json_object_get(document, "version"))
        return false;
    for (size_t i = 0; i < COUNT(config_fields); i++) {
        json_t *value = json_object_get(document, config_fields[i].key);
        if (value && (!text_equal(config_fields[i].key, "agents") || json_is_array(value)))
            return true;
    }
    return false;
}

static void read_agents(struct config *config, const struct node *node, const char *path)
{
    if (node->value && !json_is_array(node->value))
        node_problem(node, "must be a list of agents, not %s", json_kind(node->value));
    AUTO(map) struct map ids = {0};
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_item(node, i);
        struct node id = node_member(&item, "id");
        if (json_is_string(id.value) && map_put(&ids, json_string_value(id.value), id.value))
            node_problem(&id, "an earlier agent has the id '%s'", json_string_value(id.value));
        struct agent *agent = agent_read(&item, path);
        if (agent)
            VECTOR_PUSH(&config->agents, agent);
    }
}

// Puts text in the place of a well-formed reference to a secret. It suits any use, and equal references get
// equal text.
static void stand_in(json_t *holder, const char *key)
{
    json_t *reference = json_object_get(holder, key);
    void *only = json_object_size(reference) == 1 ? json_object_iter(reference) : NULL;
    const char *kind = json_object_iter_key(only);
    if (!json_string_length(json_object_iter_value(only)) ||
        !(text_equal(kind, "env") || text_equal(kind, "file") || text_equal(kind, "credential")))
        return;
    AUTO(buffer) struct buffer identity = {0};
    json_identity(&identity, reference);
    unsigned char digest[24];
    char text[2 * sizeof digest + 1];
    crypto_generichash(digest, sizeof digest, (unsigned char *)identity.data, identity.size, NULL, 0);
    json_object_set_new(holder, key,
                        json_sprintf("whsec_%s", sodium_bin2hex(text, sizeof text, digest, sizeof digest)));
}

static void skip_secrets(json_t *document)
{
    stand_in(document, "database");
    static const char *const places[][2] = {
        {"tokens", "token"}, {"agents", "apiKey"}, {"webhooks", "secret"}};
    for (size_t i = 0; i < COUNT(places); i++) {
        size_t index = 0;
        json_t *entry = NULL;
        json_array_foreach(json_object_get(document, places[i][0]), index, entry) {
            stand_in(entry, places[i][1]);
            json_t *headers = json_object_get(entry, "headers");
            for (void *at = json_object_iter(headers); at; at = json_object_iter_next(headers, at))
                stand_in(headers, json_object_iter_key(at));
        }
    }
}

static void replace_text(char **slot, char *text)
{
    free(*slot);
    *slot = text;
}

static json_t *folders_beside(const char *path, const json_t *given)
{
    json_t *folders = json_array();
    for (size_t i = 0; i < json_array_size(given); i++) {
        AUTO(text) char *folder = file_beside(path, json_string_value(json_array_get(given, i)));
        json_array_append_new(folders, json_string_nocheck(folder));
    }
    AUTO(text) char *usual = file_beside(path, "patterns");
    if (!given && access(usual, F_OK) == 0)
        json_array_append_new(folders, json_string_nocheck(usual));
    return folders;
}

// It may be given as a secret, since a server's URL can hold a password.
static char *read_database(const struct node *root, const struct config_source *source)
{
    if (source->database)
        return text_copy(source->database);
    struct node node = node_member(root, "database");
    AUTO(text) char *database = NULL;
    if (json_is_object(node.value))
        database = secret_read(&node, source->path);
    else if (node.value)
        field_text(&node, &(struct field){.key = "database"}, (void *)&database);
    if (database && strstr(database, "://"))
        return STEAL(database);
    return file_beside(source->path, database ? database : "convene.db");
}

static void settle_paths(struct config *config, const struct config_source *source)
{
    if (config->tls.certificate && config->tls.key) {
        replace_text(&config->tls.certificate, file_beside(source->path, config->tls.certificate));
        replace_text(&config->tls.key, file_beside(source->path, config->tls.key));
    }
    AUTO(json)
    json_t *folders = source->patterns ? folders_beside(NULL, source->patterns)
                                       : folders_beside(source->path, config->patterns);
    json_assign(&config->patterns, folders);
}

bool config_allows_address(const struct config *config, const struct socket_address *address,
                           struct error *err)
{
    return socket_address_is_local(address) || config->tls.by_proxy || config->tls.certificate ||
           error_set(err, ERR_BAD_REQUEST,
                     "other machines can reach this address, so the config needs 'tls: {cert: FILE, key: "
                     "FILE}', or 'tls: terminatedByProxy' where a proxy encrypts the traffic");
}

static void settle_address(struct config *config, const struct node *root, const char *flag)
{
    if (flag)
        replace_text(&config->listen, text_copy(flag));
    AUTO(error) struct error fault = {0};
    if (socket_address_parse(config->listen, &config->address, &fault) &&
        (json_object_get(root->value, "tls") || config_allows_address(config, &config->address, &fault)))
        return;
    struct node listen = node_member(root, "listen");
    if (flag)
        error_set(root->err, ERR_BAD_REQUEST, "--listen %s: %s", flag, fault.message);
    else
        node_problem(&listen, "%s", fault.message);
}

static struct config *read_config(const struct node *root, const struct config_source *source)
{
    AUTO(config)
    struct config *config =
        NEW(struct config, .listen = text_copy("127.0.0.1:7420"), .database = read_database(root, source),
            .lease_timeout = 10 * SECOND, .limits = default_limits);
    fields_read(root, config_fields, COUNT(config_fields), config);
    struct node tokens = node_member(root, "tokens");
    struct node agents = node_member(root, "agents");
    struct node webhooks = node_member(root, "webhooks");
    tokens_read(&config->tokens, &tokens, source->path);
    read_agents(config, &agents, source->path);
    config->webhooks = webhook_targets_read(&webhooks, source->path);
    settle_paths(config, source);
    settle_address(config, root, source->listen);

    if (root->err->problems.count) {
        document_sort_problems(root->err);
        error_summarize(root->err, ERR_BAD_REQUEST, "the config is invalid");
    }
    return root->err->code ? NULL : STEAL(config);
}

// A key with nothing after it, as when all its entries are commented out, is as good as absent.
static void drop_empty_keys(json_t *document)
{
    for (size_t i = 0; i < COUNT(config_fields); i++)
        if (json_is_null(json_object_get(document, config_fields[i].key)))
            json_object_del(document, config_fields[i].key);
}

struct config *config_load(const struct config_source *source, struct error *err)
{
    AUTO(buffer) struct buffer text = {0};
    AUTO(document) struct document *document = NULL;
    struct node root = {.err = err};
    if (source->path) {
        if (!file_read(source->path, CONFIG_MAX_BYTES, &text, err) ||
            !(document = document_parse(buffer_text(&text), text.size, err)))
            return NULL;
        root = document_root(document, err);
    }
    if (json_is_null(root.value))
        root.value = NULL;
    drop_empty_keys(root.value);
    if (source->skip_secrets)
        skip_secrets(root.value);
    return read_config(&root, source);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    free(config->listen);
    free(config->public_url);
    free(config->database);
    json_decref(config->patterns);
    tokens_cleanup(&config->tokens);
    VECTOR_EACH(agent, &config->agents)
        agent_release(*agent);
    VECTOR_FREE(&config->agents);
    if (config->webhooks)
        webhook_targets_free(config->webhooks);
    free(config->tls.certificate);
    free(config->tls.key);
    free(config->proxy);
    free(config);
}
