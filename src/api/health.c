// Tells probes whether the daemon is alive, and whether it is ready.
#include "api/request.h"

// A full disk leaves it ready, since reads and the deletions that make room must still reach it.
void health_live(struct request *request)
{
    request_reply_json(request, 200,
                       json_pack("{ss ss sb}", "status", "ok", "version", CONVENE_VERSION, "writable",
                                 runtime_stats(request->api->runtime).writable));
}

void health_ready(struct request *request)
{
    if (request->api->draining)
        request_refuse(request, ERR_UNAVAILABLE, "the daemon is stopping");
    else if (!pool_ready(request->api->options.pool))
        request_refuse(request, ERR_UNAVAILABLE, "the daemon is still asking agents for their capabilities");
    else
        health_live(request);
}
