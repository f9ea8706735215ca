// JSON-RPC 2.0, which carries A2A and MCP.
#pragma once

#include "agents/protocol.h"

// Write a request up to the inside of its params, and from there on. With a NULL id it is a notification.
void rpc_open(struct buffer *out, const char *id, const char *method);
void rpc_close(struct buffer *out);

// 0 for a response that is no error.
int64_t rpc_error_code(const json_t *response);

// The result in `response`, which was found in the reply and may be NULL. If there is none, sets the answer's
// error and `next`, and returns NULL.
json_t *rpc_result(struct talk *talk, const struct reply *reply, const json_t *response, enum next *next);
