// Writes JSON-RPC requests, and takes their responses apart.
#include "agents/rpc.h"

#include "base/text.h"
#include "json/print.h"

#include <inttypes.h>

void rpc_open(struct buffer *out, const char *id, const char *method)
{
    buffer_add_text(out, "{\"jsonrpc\":\"2.0\"");
    if (id)
        json_print_text(json_member(out, "id"), id);
    json_print_text(json_member(out, "method"), method);
    buffer_add_char(json_member(out, "params"), '{');
}

void rpc_close(struct buffer *out)
{
    buffer_add_text(out, "}}");
}

int64_t rpc_error_code(const json_t *response)
{
    return json_integer_value(json_object_get(json_object_get(response, "error"), "code"));
}

json_t *rpc_result(struct talk *talk, const struct reply *reply, const json_t *response, enum next *next)
{
    json_t *result = json_object_get(response, "result");
    const json_t *error = json_object_get(response, "error");
    if (!reply_succeeded(reply)) {
        *next = talk_refused(talk, reply);
    } else if (json_is_object(error)) {
        AUTO(text) char *what = text_format("JSON-RPC error %" PRId64, rpc_error_code(response));
        *next = talk_fail_showing(talk, what, json_object_get(error, "message"));
    } else if (!json_is_object(result) && reply->broken) {
        talk_fail(talk, reply->broken);
        *next = NEXT_RETRY;
    } else if (!json_is_object(result)) {
        *next = talk_fail_reply(talk, reply, "the reply holds no JSON-RPC result");
    } else {
        return result;
    }
    return NULL;
}
