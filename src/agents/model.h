// What the protocols of language models share: the settings, the conversation, and reading the answer.
#pragma once

#include "agents/protocol.h"

// Writes the agent's preamble: an open object with the model and its `params`. Those in `reserved` are
// refused, and `apart`, which may be NULL, is left for the protocol to write.
bool model_prepare(struct agent *agent, const struct node *node, const char *const *reserved,
                   const char *apart);

// Writes the preamble and `messages`. With `system_apart`, what is said as the system goes into `system`.
void model_write_conversation(const struct talk *talk, struct http_request *request, bool system_apart);
// The stage's schema in standard form, or NULL.
json_t *model_result_schema(const struct talk *talk);

// False for a reply that is no success, or holds an error or no JSON; `next` then says how the call goes on.
bool model_accept_reply(struct talk *talk, const struct reply *reply, enum next *next);
// For an error inside a 200. Returns NEXT_END.
enum next model_report_error(struct talk *talk, const json_t *error);
// The next request tells the model the fault, quoting the bytes. Returns NEXT_ASK_AGAIN.
enum next model_ask_again(struct talk *talk, const char *fault, const char *bytes, size_t size);
// Reads the answer from a text or a list of text parts, and asks again if it is unusable.
enum next model_read_content(struct talk *talk, const json_t *content);
