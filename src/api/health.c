// Tells probes whether the daemon is alive, and whether it is ready.
#include "api/request.h"

// A full disk leaves it ready, since reads and the deletions that make room must still reach it.
void health_live(struct request *request)
{
    struct node_state node = store_node(request->api->options.store);
    json_t *health = json_pack("{ss ss sb}", "status", "ok", "version", CONVENE_VERSION, "writable",
                               node.available && runtime_stats(request->api->runtime).writable);
    if (node.shared)
        json_object_set_new(health, "node",
                            json_pack("{sI sI}", "id", (json_int_t)node.id, "nodes", (json_int_t)node.nodes));
    request_reply_json(request, 200, health);
}

void health_ready(struct request *request)
{
    if (request->api->draining)
        request_refuse(request, ERR_UNAVAILABLE, "the daemon is stopping");
    else if (!store_node(request->api->options.store).available)
        request_refuse(request, ERR_UNAVAILABLE, "this node cannot reach the database, or has no lease yet");
    else if (!pool_ready(request->api->options.pool))
        request_refuse(request, ERR_UNAVAILABLE, "the daemon is still asking agents for their capabilities");
    else
        health_live(request);
}
