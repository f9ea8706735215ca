// Reads and checks one agent's settings.
#include "agents/protocol.h"
#include "base/text.h"
#include "base/time.h"
#include "os/file.h"
#include "os/secret.h"
#include "yaml/fields.h"

#include <curl/curl.h>

enum { LONGEST_ID = 128, LARGEST_PEM_FILE = 16 << 20 };
#define AT(member) offsetof(struct agent, member)

static const struct protocol *const protocols[] = {&protocol_native,    &protocol_json, &protocol_openai,
                                                   &protocol_anthropic, &protocol_a2a,  &protocol_mcp};

static const struct field fields[] = {
    {.key = "id", .read = field_text, .offset = AT(id), .required = true},
    {.key = "url", .required = true},
    {.key = "capabilities", .read = field_texts, .offset = AT(profile.capabilities)},
    {.key = "protocol"},
    {.key = "apiKey"},
    {.key = "headers"},
    {.key = "tls"},
    {.key = "proxy"},
    {.key = "replicas", .read = field_integer, .offset = AT(profile.replicas), .min = 1, .max = 10000},
    {.key = "maxConcurrency", .read = field_integer, .offset = AT(max_concurrency), .min = 1},
    {.key = "requestsPerMinute", .read = field_integer, .offset = AT(requests_per_minute), .min = 1},
    {.key = "retries", .read = field_integer, .offset = AT(retries), .max = 100},
    {.key = "defaultConfidence", .read = field_number, .offset = AT(profile.default_confidence), .max = 1},
    {.key = "weight", .read = field_number, .offset = AT(profile.weight), .max = 1e9},
    {.key = "cost"},
    {.key = "ttl", .read = field_duration, .offset = AT(ttl), .min = 1},
    {.key = "model", .read = field_text, .offset = AT(model)},
    {.key = "system", .read = field_text, .offset = AT(system)},
    {.key = "params", .read = field_json, .offset = AT(params)},
    {.key = "structuredOutput", .read = field_boolean, .offset = AT(structured_output)},
    {.key = "tool", .read = field_text, .offset = AT(tool)},
};

static const struct field tls_fields[] = {
    {.key = "ca", .read = field_text, .offset = offsetof(struct http_route, ca)},
    {.key = "cert", .read = field_text, .offset = offsetof(struct http_route, cert)},
    {.key = "key", .read = field_text, .offset = offsetof(struct http_route, key)},
};

static bool read_protocol(struct agent *agent, const struct node *parent)
{
    struct node node = node_member(parent, "protocol");
    AUTO(buffer) struct buffer names = {0};
    for (size_t i = 0; i < COUNT(protocols); i++) {
        if (!node.value || text_equal(json_string_value(node.value), protocols[i]->name)) {
            agent->protocol = protocols[i];
            return true;
        }
        buffer_printf(&names, "%s%s", i ? ", " : "", protocols[i]->name);
    }
    return node_problem(&node, "protocol must be one of %s", names.data);
}

static bool check_own_keys(const struct agent *agent, const struct node *parent)
{
    const struct protocol *protocol = agent->protocol;
    bool good = true;
    for (size_t i = 0; i < COUNT(protocols); i++) {
        for (const char *const *key = protocols[i]->keys; key && *key; key++) {
            struct node node = node_member(parent, *key);
            if (node.value && !text_is_among(*key, protocol->keys))
                good = node_key_problem(&node, "the protocol %s has no %s", protocol->name, *key);
        }
    }
    if (protocol->keys && !json_object_get(parent->value, protocol->keys[0])) {
        struct node node = node_member(parent, protocol->keys[0]);
        good = node_problem(&node, "the protocol %s needs a %s", protocol->name, protocol->keys[0]);
    }
    struct node capabilities = node_member(parent, "capabilities");
    if (!capabilities.value && !protocol->finds_capabilities)
        good = node_problem(&capabilities, "capabilities is required");
    if (json_is_array(capabilities.value) && !json_array_size(capabilities.value))
        good = node_problem(&capabilities, "capabilities must name at least one");
    return good;
}

// Turns the name of a file into its path, which is opened for each new connection.
static bool find_pem_file(const struct node *tls, const char *key, const char *config_path, char **path)
{
    if (!*path)
        return true;
    AUTO(text) char *name = *path;
    *path = file_beside(config_path, name);
    struct node node = node_member(tls, key);
    AUTO(buffer) struct buffer contents = {0};
    AUTO(error) struct error err = {0};
    if (!file_read(*path, LARGEST_PEM_FILE, &contents, &err))
        return node_problem(&node, "%s", err.message);
    return strstr(buffer_text(&contents), "-----BEGIN ") ||
           node_problem(&node, "%s is not a PEM file", *path);
}

static bool read_route(const struct node *parent, const char *config_path, struct http_route *route)
{
    struct node proxy = node_member(parent, "proxy");
    struct node tls = node_member(parent, "tls");
    bool good = true;
    route->guarded = !config_path;
    route->direct = json_is_false(proxy.value);
    if (proxy.value && !config_path)
        good = node_key_problem(&proxy, "proxy can only be set in the config file");
    else if (proxy.value && !json_is_boolean(proxy.value))
        good = node_problem(&proxy, "an agent's proxy is true or false; the address is a top-level key");
    if (!tls.value)
        return good;
    if (!config_path)
        return node_key_problem(&tls, "tls can only be set in the config file");
    good &= fields_read(&tls, tls_fields, COUNT(tls_fields), route);
    good &= find_pem_file(&tls, "ca", config_path, &route->ca);
    good &= find_pem_file(&tls, "cert", config_path, &route->cert);
    good &= find_pem_file(&tls, "key", config_path, &route->key);
    if (!route->cert != !route->key)
        good = node_problem(&tls, "cert and key go together");
    return good;
}

static bool read_endpoint(struct agent *agent, const struct node *parent, const char *config_path)
{
    struct http_route route = {0};
    bool good = read_route(parent, config_path, &route);
    AUTO(text) char *ca = route.ca;
    AUTO(text) char *cert = route.cert;
    AUTO(text) char *key = route.key;
    struct node node = node_member(parent, "url");
    AUTO(text) char *url = NULL;
    if (!node.value || !field_text(&node, &(struct field){.key = "url"}, &url))
        return false;

    AUTO(error) struct error err = {0};
    AUTO(http_endpoint) struct http_endpoint *endpoint = http_endpoint_new(url, &route, &err);
    if (!endpoint)
        return node_problem(&node, "%s", err.message);
    if (endpoint->has_login)
        return node_problem(&node, "the URL holds a user name or password; use apiKey or headers");
    if (!endpoint->secure && (ca || cert || key))
        return node_problem(&node, "tls is set, so the URL must start with https://");
    const struct protocol *protocol = agent->protocol;
    agent->endpoint = protocol && protocol->locate ? protocol->locate(endpoint) : STEAL(endpoint);
    return good;
}

static void note_credential(struct agent *agent, const char *value)
{
    // In `Bearer TOKEN`, the token may be echoed alone.
    const char *space = strchr(value, ' ');
    if (strlen(value) >= SHORTEST_SECRET)
        VECTOR_PUSH(&agent->credentials, text_copy(value));
    if (space && strlen(space + 1) >= SHORTEST_SECRET)
        VECTOR_PUSH(&agent->credentials, text_copy(space + 1));
}

// By its ending, since the value of an `author` or a `keyword` may well belong in an answer.
static bool is_secret_parameter(const char *name)
{
    static const char *const endings[] = {"auth", "key", "token", "secret", "password", "sig", "signature"};
    size_t size = strlen(name);
    for (size_t i = 0; i < COUNT(endings); i++) {
        if (strcasecmp(name + size - MIN(size, strlen(endings[i])), endings[i]) == 0)
            return true;
    }
    return false;
}

// An error page may quote the URL, with its query as it was sent or decoded.
static void note_query_credentials(struct agent *agent, const char *url)
{
    AUTO(text) char *copy = text_copy_sized(url, strcspn(url, "#"));
    char *rest = copy;
    strsep(&rest, "?");
    while (rest) {
        char *value = strsep(&rest, "&");
        const char *name = strsep(&value, "=");
        if (!value || !is_secret_parameter(name))
            continue;
        char *decoded = memory_check(curl_easy_unescape(NULL, value, 0, NULL));
        note_credential(agent, value);
        if (!text_equal(decoded, value))
            note_credential(agent, decoded);
        curl_free(decoded);
    }
}

static bool has_header(const struct agent *agent, const char *name)
{
    size_t size = strlen(name);
    for (size_t at = 0; at < agent->headers.size; at += strlen(agent->headers.data + at) + 1) {
        const char *line = agent->headers.data + at;
        if (strncasecmp(line, name, size) == 0 && line[size] == ':')
            return true;
    }
    return false;
}

static bool read_header(struct agent *agent, const struct node *node, const char *config_path)
{
    static const char *const reserved[] = {"Connection",      "Content-Length",    "Expect",  "traceparent",
                                           "Idempotency-Key", "Transfer-Encoding", "Upgrade", NULL};
    const char *name = node->key;
    if (!http_header_name_valid(name))
        return node_key_problem(node, "this is not a valid name for a header");
    if (text_is_among(name, reserved))
        return node_key_problem(node, "the header %s is set by convene", name);
    if (has_header(agent, name))
        return node_key_problem(node, "the header %s is given twice", name);
    AUTO(text) char *value = secret_read(node, config_path);
    if (!value)
        return false;
    http_header_add(&agent->headers, name, value);
    if (!json_is_string(node->value) || strcasestr(name, "auth") || strcasestr(name, "key") ||
        strcasestr(name, "token") || strcasestr(name, "secret") || strcasestr(name, "cookie"))
        note_credential(agent, value);
    return true;
}

static bool read_api_key(struct agent *agent, const struct node *node, const char *config_path)
{
    AUTO(text) char *key = secret_read(node, config_path);
    if (!key)
        return false;
    if (has_header(agent, "Authorization"))
        return node_key_problem(node, "apiKey is sent as Authorization, which headers also has");
    AUTO(text) char *value = text_format("Bearer %s", key);
    http_header_add(&agent->headers, "Authorization", value);
    note_credential(agent, key);
    return true;
}

void agent_default_header(struct agent *agent, const char *name, const char *value)
{
    if (!has_header(agent, name))
        http_header_add(&agent->headers, name, value);
}

static bool read_headers(struct agent *agent, const struct node *parent, const char *config_path)
{
    struct node headers = node_member(parent, "headers");
    struct node api_key = node_member(parent, "apiKey");
    bool good = !headers.value || json_is_object(headers.value) ||
                node_problem(&headers, "headers must be a mapping from names to values");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(headers.value, name, value) {
        struct node header = node_member(&headers, name);
        good &= read_header(agent, &header, config_path);
    }
    if (api_key.value)
        good &= read_api_key(agent, &api_key, config_path);
    agent_default_header(agent, "Content-Type", "application/json");
    agent_default_header(agent, "User-Agent", "convene/" CONVENE_VERSION);
    return good;
}

static bool read_rest(struct agent *agent, const struct node *node, const char *config_path)
{
    struct node id = node_member(node, "id");
    struct node ttl = node_member(node, "ttl");
    struct node cost = node_member(node, "cost");
    bool good = true;
    if (agent->id && (!text_is_made_of(agent->id, "-_.:") || strlen(agent->id) > LONGEST_ID))
        good = node_problem(&id, "an id has up to %d letters, digits and the marks - _ . :", LONGEST_ID);
    if (ttl.value && config_path)
        good = node_key_problem(&ttl, "only an agent that is given through the API can have a ttl");
    good &= price_read(&cost, &agent->profile.price);
    agent->profile.confidence_stated = json_object_get(node->value, "defaultConfidence") != NULL;
    return good;
}

static json_t *without_secrets(const struct agent *agent, json_t *settings)
{
    json_t *shown = json_copy(settings);
    json_object_del(shown, "apiKey");
    json_object_del(shown, "headers");
    json_object_del(shown, "tls");
    // Some services take their key as a query parameter.
    const char *url = json_string_value(json_object_get(settings, "url"));
    json_object_set_new(shown, "url", json_stringn(url, strcspn(url, "?")));
    json_object_set_new(shown, "protocol", json_string(agent->protocol->name));
    json_object_set_new(shown, "replicas", json_integer(agent->profile.replicas));
    return shown;
}

struct agent *agent_read(const struct node *node, const char *config_path)
{
    struct agent *agent = NEW(struct agent, .references = 1, .retries = 2, .structured_output = true,
                              .profile = PROFILE_DEFAULTS);
    bool good = fields_read(node, fields, COUNT(fields), agent);
    if (json_is_object(node->value)) {
        good &= read_protocol(agent, node) && check_own_keys(agent, node);
        good &= read_endpoint(agent, node, config_path);
        good &= read_headers(agent, node, config_path);
        good &= read_rest(agent, node, config_path);
        if (agent->protocol && agent->protocol->prepare)
            good &= agent->protocol->prepare(agent, node);
    }
    if (!good) {
        agent_release(agent);
        return NULL;
    }
    agent->settings = json_incref(node->value);
    note_query_credentials(agent, text_at(node->value, "url"));
    agent->shown = without_secrets(agent, node->value);
    return agent;
}

struct agent *agent_hold(struct agent *agent)
{
    agent->references++;
    return agent;
}

void agent_release(struct agent *agent)
{
    if (!agent || --agent->references)
        return;
    VECTOR_EACH(credential, &agent->credentials)
        free(*credential);
    VECTOR_FREE(&agent->credentials);
    http_endpoint_release(agent->endpoint);
    buffer_cleanup(&agent->headers);
    buffer_cleanup(&agent->preamble);
    json_decref(agent->settings);
    json_decref(agent->shown);
    json_decref(agent->params);
    json_decref(agent->profile.capabilities);
    free(agent->id);
    free(agent->model);
    free(agent->system);
    free(agent->tool);
    free(agent);
}

const char *agent_id(const struct agent *agent)
{
    return agent->id;
}

int64_t agent_ttl(const struct agent *agent)
{
    return agent->ttl;
}

bool agent_same(const struct agent *left, const struct agent *right)
{
    // A secret's file may have changed under the same settings.
    return json_same(left->settings, right->settings) && left->headers.size == right->headers.size &&
           memcmp(left->headers.data, right->headers.data, left->headers.size) == 0 &&
           text_equal(left->endpoint->key, right->endpoint->key);
}

struct secrets agent_secrets(const struct agent *agent, const char *callback_token)
{
    return (struct secrets){.credentials = agent ? agent->credentials.items : NULL,
                            .count = agent ? agent->credentials.count : 0,
                            .token = callback_token};
}
