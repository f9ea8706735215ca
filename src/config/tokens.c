// The API's bearer tokens.
#include "config/tokens.h"

#include "base/text.h"
#include "os/file.h"
#include "os/secret.h"
#include "pattern/pattern.h"
#include "yaml/fields.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

enum { ALL_SCOPES = (1 << SCOPES) - 1, SECRET_BYTES = 32, SHORTEST_SECRET = 12, LONGEST_TOKEN_FILE = 4096 };

static const char *const scope_names[] = {"read", "run", "resolve", "agent", "admin", NULL};
static const unsigned granted[SCOPES] = {
    [SCOPE_READ] = 1 << SCOPE_READ,
    [SCOPE_RUN] = 1 << SCOPE_RUN | 1 << SCOPE_READ,
    [SCOPE_RESOLVE] = 1 << SCOPE_RESOLVE | 1 << SCOPE_READ,
    [SCOPE_AGENT] = 1 << SCOPE_AGENT,
    [SCOPE_ADMIN] = ALL_SCOPES,
};

const char *scope_name(enum scope scope)
{
    return scope_names[scope];
}

static void digest_of(const char *secret, size_t size, unsigned char digest[TOKEN_DIGEST_SIZE])
{
    crypto_generichash(digest, TOKEN_DIGEST_SIZE, (const unsigned char *)secret, size, NULL, 0);
}

static struct token *find_digest(const struct tokens *tokens, const unsigned char digest[TOKEN_DIGEST_SIZE])
{
    struct token *found = NULL;
    VECTOR_EACH(token, &tokens->all)
        if (crypto_verify_32(digest, (*token)->digest) == 0)
            found = *token;
    return found;
}

struct token *tokens_find(const struct tokens *tokens, const char *secret)
{
    unsigned char digest[TOKEN_DIGEST_SIZE];
    digest_of(secret, strlen(secret), digest);
    return find_digest(tokens, digest);
}

bool tokens_hold_same(const struct tokens *tokens, const struct token *token)
{
    const struct token *found = find_digest(tokens, token->digest);
    return found && text_equal(found->name, token->name) && found->scopes == token->scopes &&
           (found->patterns == token->patterns || json_equal(found->patterns, token->patterns));
}

static bool field_scopes(const struct node *node, const struct field *field, void *slot)
{
    if (!json_array_size(node->value))
        return node_problem(node, "must be a list of scopes, such as [run]");
    bool fine = true;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_item(node, i);
        enum scope scope = SCOPE_READ;
        fine &= field_choice(&item, field, &scope);
        *(unsigned *)slot |= granted[scope];
    }
    return fine;
}

static const struct field token_fields[] = {
    {.key = "name", .read = field_text, .offset = offsetof(struct token, name), .required = true},
    {.key = "token", .required = true},
    {.key = "scopes",
     .read = field_scopes,
     .offset = offsetof(struct token, scopes),
     .required = true,
     .choices = scope_names},
    {.key = "patterns", .read = field_texts, .offset = offsetof(struct token, patterns)},
};

static void read_token(struct tokens *tokens, const struct node *node, const char *config_path)
{
    struct token *token = NEW(struct token, .references = 1);
    fields_read(node, token_fields, COUNT(token_fields), token);
    struct node name = node_member(node, "name");
    if (token->name && strchr(token->name, '/'))
        node_problem(&name, "must not hold '/', which sets a party's name apart from its token's");

    struct node given = node_member(node, "token");
    AUTO(text) char *secret = given.value ? secret_read(&given, config_path) : NULL;
    if (secret && strchr(secret, ' '))
        node_problem(&given, "must not hold a space");
    if (secret && strlen(secret) < SHORTEST_SECRET)
        node_problem(&given, "must have at least %d characters; `openssl rand -hex 32` makes a good one",
                     SHORTEST_SECRET);
    if (secret && tokens_find(tokens, secret))
        node_problem(&given, "is the same as an earlier token");
    if (secret)
        digest_of(secret, strlen(secret), token->digest);
    VECTOR_PUSH(&tokens->all, token);
}

void tokens_read(struct tokens *tokens, const struct node *node, const char *config_path)
{
    if (node->value && !json_is_array(node->value))
        node_problem(node, "must be a list of tokens, not %s", json_kind(node->value));
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_item(node, i);
        read_token(tokens, &item, config_path);
    }
}

// Under another name first, so that a crash leaves the whole token or none.
static bool write_token_file(const char *path, struct error *err)
{
    unsigned char random[SECRET_BYTES];
    char secret[2 * SECRET_BYTES + 1];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(secret, sizeof secret, random, sizeof random);

    AUTO(text) char *draft = text_format("%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    bool written =
        file >= 0 && dprintf(file, "%s\n", secret) > 0 && fsync(file) == 0 && rename(draft, path) == 0;
    if (!written)
        error_set(err, ERR_UNAVAILABLE, "cannot write %s: %s", path, strerror(errno));
    if (file >= 0) {
        close(file);
        unlink(draft);
    }
    return written;
}

bool tokens_add_from_file(struct tokens *tokens, const char *path, bool *created, struct error *err)
{
    *created = access(path, F_OK) != 0;
    AUTO(buffer) struct buffer contents = {0};
    if ((*created && !write_token_file(path, err)) || !file_read(path, LONGEST_TOKEN_FILE, &contents, err))
        return false;
    const char *secret = buffer_text(&contents);
    size_t size = strcspn(secret, " \t\r\n");
    if (size < SHORTEST_SECRET)
        return error_set(err, ERR_UNAVAILABLE,
                         "%s holds no token of at least %d characters; remove it to have a new one written",
                         path, SHORTEST_SECRET);
    struct token *token = *VECTOR_PUSH(&tokens->all, token_new_admin("admin"));
    digest_of(secret, size, token->digest);
    return true;
}

void tokens_cleanup(struct tokens *tokens)
{
    VECTOR_EACH(token, &tokens->all)
        token_release(*token);
    VECTOR_FREE(&tokens->all);
}

struct token *token_new_admin(const char *name)
{
    return NEW(struct token, .references = 1, .name = text_copy(name), .scopes = ALL_SCOPES);
}

struct token *token_hold(struct token *token)
{
    token->references++;
    return token;
}

void token_release(struct token *token)
{
    if (!token || --token->references)
        return;
    json_decref(token->patterns);
    free(token->name);
    free(token);
}

bool token_sees(const struct token *token, const char *pattern)
{
    return pattern_is_visible(token->patterns, pattern);
}
