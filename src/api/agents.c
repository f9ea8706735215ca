// Lists, shows, registers and removes agents.
#include "api/registrations.h"

#include "base/text.h"

// NULL for an unknown id.
static json_t *describe(const struct request *request, const char *id)
{
    json_t *description = pool_describe(request->api->options.pool, id);
    if (!description)
        return NULL;
    AUTO(json) json_t *all = runtime_accuracy(request->api->runtime, id);
    json_t *accuracy = json_array();
    size_t index = 0;
    json_t *entry = NULL;
    json_array_foreach(all, index, entry)
        if (token_has(request->token, SCOPE_READ) &&
            token_sees(request->token, json_string_value(json_object_get(entry, "pattern"))))
            json_array_append(accuracy, entry);
    json_object_set_new(description, "accuracy", accuracy);
    return description;
}

static bool has_capability(const json_t *description, const char *wanted)
{
    size_t index = 0;
    json_t *capability = NULL;
    json_array_foreach(json_object_get(description, "capabilities"), index, capability)
        if (text_equal(json_string_value(capability), wanted))
            return true;
    return false;
}

static int compare_ids(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void agents_list(struct request *request)
{
    const struct api *api = request->api;
    const char *wanted = request->query[PARAMETER_CAPABILITY];
    size_t count = 0;
    AUTO(memory)
    const char **ids =
        memory_zeroed(api->options.config->agents.count + api->registrations.count + 1, sizeof *ids);
    VECTOR_EACH(agent, &api->options.config->agents)
        ids[count++] = agent_id(*agent);
    MAP_EACH(entry, &api->registrations)
        if (pool_source(api->options.pool, map_key(entry)) == AGENT_FROM_API)
            ids[count++] = map_key(entry);
    qsort((void *)ids, count, sizeof *ids, compare_ids);

    json_t *agents = json_array();
    for (size_t i = 0; i < count; i++) {
        AUTO(json) json_t *description = describe(request, ids[i]);
        if (!wanted || has_capability(description, wanted))
            json_array_append(agents, description);
    }
    request_reply_json(request, 200, json_pack("{so}", "agents", agents));
}

static void refuse_absent(struct request *request)
{
    request_refuse(request, ERR_NOT_FOUND, "there is no agent '%s'", request->parts[0]);
}

static void reply_with_agent(struct request *request, unsigned status)
{
    json_t *description = describe(request, request->parts[0]);
    if (description)
        request_reply_json(request, status, description);
    else
        refuse_absent(request);
}

void agents_show(struct request *request)
{
    reply_with_agent(request, 200);
}

static bool check_changeable(struct request *request)
{
    return pool_source(request->api->options.pool, request->parts[0]) != AGENT_FROM_CONFIG ||
           request_refuse(request, ERR_CONFLICT, "the agent '%s' comes from the config; change it there",
                          request->parts[0]);
}

static void on_put(void *context, const struct error *err, bool existed)
{
    if (err)
        request_fail(context, err);
    else
        reply_with_agent(context, existed ? 200 : 201);
}

void agents_put(struct request *request)
{
    const char *id = request->parts[0];
    if (!check_changeable(request))
        return;
    if (!json_is_object(request->body)) {
        request_refuse(request, ERR_BAD_REQUEST, "the body must be a JSON object with the agent's settings");
        return;
    }
    struct node root = {.value = request->body, .err = &request->err};
    struct node given = node_member(&root, "id");
    if (given.value && !text_equal(json_string_value(given.value), id))
        node_problem(&given, "must be '%s', as in the URL, or be left out", id);
    json_object_set_new(request->body, "id", json_string(id));
    struct agent *agent = agent_read(&root, NULL);
    if (agent && !request->err.problems.count) {
        registrations_change(request->api, id, agent, request->body, on_put, request);
        return;
    }
    if (agent)
        agent_release(agent);
    error_summarize(&request->err, ERR_INVALID_AGENT, "the agent is invalid");
    request_fail(request, &request->err);
}

static void on_deleted(void *context, const struct error *err, bool existed)
{
    if (err)
        request_fail(context, err);
    else if (existed)
        request_reply_out(context, 204);
    else
        refuse_absent(context);
}

void agents_delete(struct request *request)
{
    if (check_changeable(request))
        registrations_change(request->api, request->parts[0], NULL, NULL, on_deleted, request);
}
