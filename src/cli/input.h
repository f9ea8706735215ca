// JSON values from the command line. Each gives a new reference, or NULL with the cause in the remote.
#pragma once

#include "cli/remote.h"

// JSON itself, `@FILE`, or `-` for standard input. `what` names it in a message.
json_t *input_json(struct remote *remote, const char *what, const char *word);
// The same, but a word that does not look like JSON is text.
json_t *input_value(struct remote *remote, const char *what, const char *word);

// Adds the field that `KEY=VALUE` or `KEY:=JSON` gives to an object. A VALUE is text where the pattern's
// `declared` input allows text; elsewhere it is JSON if it reads as that.
bool input_add_field(struct remote *remote, json_t *object, const json_t *declared, const char *word);
// Whether a word has one of those two forms.
bool input_is_field(const char *word);
