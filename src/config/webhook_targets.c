// The receivers of webhooks that the config names, and their signatures.
#include "config/webhook_targets.h"

#include "base/text.h"
#include "net/client.h"
#include "os/secret.h"
#include "yaml/fields.h"

#include <inttypes.h>
#include <sodium.h>

enum { SHORTEST_KEY = 24 }; // the standard's

struct webhook_targets {
    VECTOR(struct webhook_target) list;
};

static const struct field target_fields[] = {
    {.key = "name", .read = field_text, .offset = offsetof(struct webhook_target, name), .required = true},
    {.key = "url", .read = field_text, .offset = offsetof(struct webhook_target, url), .required = true},
    {.key = "secret", .required = true},
};

static bool read_key(const struct node *node, const char *config_path, struct buffer *key)
{
    AUTO(text) char *secret = secret_read(node, config_path);
    if (!secret)
        return false;
    const char *encoded = secret + (text_starts_with(secret, "whsec_") ? strlen("whsec_") : 0);
    size_t size = strlen(encoded);
    buffer_reserve(key, size);
    if (sodium_base642bin((unsigned char *)key->data, size, encoded, size, "=", &key->size, NULL,
                          sodium_base64_VARIANT_ORIGINAL_NO_PADDING) == 0 &&
        key->size >= SHORTEST_KEY)
        return true;
    return node_problem(
        node,
        "a webhook's secret is whsec_ and then at least %d random bytes in base64; make one with:"
        " echo whsec_$(openssl rand -base64 32)",
        SHORTEST_KEY);
}

static bool read_target(const struct node *node, const char *config_path, struct webhook_targets *targets)
{
    struct webhook_target target = {0};
    bool valid = fields_read(node, target_fields, COUNT(target_fields), &target);
    struct node name = node_member(node, "name");
    struct node url = node_member(node, "url");
    struct node secret = node_member(node, "secret");
    if (target.name && webhook_target_find(targets, target.name))
        valid = node_problem(&name, "there is already a webhook named %s", target.name);
    if (target.url && !http_url_valid(target.url))
        valid = node_problem(&url, "must be an http or https URL");
    if (secret.value && !read_key(&secret, config_path, &target.key))
        valid = false;
    VECTOR_PUSH(&targets->list, target);
    return valid;
}

struct webhook_targets *webhook_targets_read(const struct node *node, const char *config_path)
{
    struct webhook_targets *targets = memory_zeroed(1, sizeof *targets);
    bool valid = !node->value || json_is_array(node->value) ||
                 node_problem(node, "must be a list of {name, url, secret}");
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_item(node, i);
        valid &= read_target(&item, config_path, targets);
    }
    if (valid)
        return targets;
    webhook_targets_free(targets);
    return NULL;
}

void webhook_targets_free(struct webhook_targets *targets)
{
    if (!targets)
        return;
    VECTOR_EACH(target, &targets->list) {
        free(target->name);
        free(target->url);
        buffer_cleanup(&target->key);
    }
    VECTOR_FREE(&targets->list);
    free(targets);
}

const struct webhook_target *webhook_target_find(const struct webhook_targets *targets, const char *name)
{
    if (!targets)
        return NULL;
    VECTOR_EACH(target, &targets->list)
        if (text_equal(target->name, name))
            return target;
    return NULL;
}

char *webhook_signature(const struct webhook_target *target, const char *id, int64_t seconds,
                        const char *body, size_t size)
{
    AUTO(text) char *lead = text_format("%s.%" PRId64 ".", id, seconds);
    unsigned char digest[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)target->key.data, target->key.size);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)lead, strlen(lead));
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)body, size);
    crypto_auth_hmacsha256_final(&state, digest);
    char encoded[2 * sizeof digest];
    return text_format("v1,%s", sodium_bin2base64(encoded, sizeof encoded, digest, sizeof digest,
                                                  sodium_base64_VARIANT_ORIGINAL));
}
