// The API's bearer tokens. Only a digest of each secret is kept. References belong to the event loop.
#pragma once

#include "yaml/document.h"

enum scope { SCOPE_READ, SCOPE_RUN, SCOPE_RESOLVE, SCOPE_AGENT, SCOPE_ADMIN, SCOPES };
enum { TOKEN_DIGEST_SIZE = 32 };

struct token {
    size_t references;
    char *name;
    unsigned scopes;  // a bit for each, those that are implied included
    json_t *patterns; // the names of those that it may see; NULL: all
    unsigned char digest[TOKEN_DIGEST_SIZE];
};

// A zeroed one is empty.
struct tokens {
    VECTOR(struct token *) all;
};

// Reads the config's list, reporting every problem.
void tokens_read(struct tokens *tokens, const struct node *node, const char *config_path);
// Adds the admin token that is in the file `path`, writing a new one there first if the file is absent.
bool tokens_add_from_file(struct tokens *tokens, const char *path, bool *created, struct error *err);
void tokens_cleanup(struct tokens *tokens);

// NULL for an unknown secret. The time that it takes says nothing about the known ones.
struct token *tokens_find(const struct tokens *tokens, const char *secret);

// Whether they include one with the same secret, name and rights.
bool tokens_hold_same(const struct tokens *tokens, const struct token *token);

// One with every scope and no secret.
struct token *token_new_admin(const char *name);
struct token *token_hold(struct token *token);
// Takes NULL.
void token_release(struct token *token);

static inline bool token_has(const struct token *token, enum scope scope)
{
    return token->scopes & 1U << scope;
}

// Safe on any thread.
bool token_sees(const struct token *token, const char *pattern);

const char *scope_name(enum scope scope);
