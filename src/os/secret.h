// Secrets in the config: text, {env: NAME}, {file: PATH} or {credential: NAME}, which systemd provides.
#pragma once

#include "yaml/document.h"

// `config_path` is the file that relative paths start from. Where it is NULL the node came through the API,
// and only text is allowed. Returns the secret, released with free(), or NULL after adding a problem that
// does not quote it. It is never empty and holds no control character.
char *secret_read(const struct node *node, const char *config_path);
