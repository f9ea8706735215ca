// The OpenAPI document: its paths come from the route table, and the rest from documents/openapi.yaml.
#include "api/request.h"

#include "api/assets.h"
#include "base/text.h"
#include "json/print.h"

static json_t *reference(const char *kind, const char *name)
{
    return json_pack("{so}", "$ref", json_sprintf("#/components/%s/%s", kind, name));
}

// `what` is the name of a schema, or a media type of text.
static json_t *content(const char *what)
{
    return strchr(what, '/') ? json_pack("{s{s{ss}}}", what, "schema", "type", "string")
                             : json_pack("{s{so}}", "application/json", "schema", reference("schemas", what));
}

static json_t *describe_parameters(const struct route *route)
{
    json_t *all = json_array();
    for (const char *part = route->path; (part = strchr(part, '{')); part++)
        json_array_append_new(all, json_pack("{ss% ss sb s{ss}}", "name", part + 1, strcspn(part + 1, "}"),
                                             "in", "path", "required", true, "schema", "type", "string"));
    for (enum parameter parameter = 0; parameter < PARAMETERS; parameter++) {
        const struct parameter_spec *spec = &route_parameters[parameter];
        if (route->parameters & 1U << parameter)
            json_array_append_new(all, json_pack("{ss ss ss s{ss}}", "name", spec->name, "in", "query",
                                                 "description", spec->help, "schema", "type", spec->type));
    }
    if (route->keyed)
        json_array_append_new(all, reference("parameters", "IdempotencyKey"));
    return all;
}

static json_t *describe_responses(const struct route *route)
{
    json_t *all = json_object();
    for (size_t i = 0; i < COUNT(route->statuses) && route->statuses[i]; i++) {
        unsigned status = route->statuses[i];
        AUTO(text) char *key = text_format("%u", status);
        json_object_set_new(all, key,
                            json_pack("{ss so*}", "description", server_status_phrase(status), "content",
                                      status == 204 ? NULL : content(route->gives)));
    }
    json_object_set_new(all, "default", reference("responses", "Problem"));
    return all;
}

static json_t *describe_security(const struct route *route)
{
    if (route->access == ACCESS_OPEN)
        return json_array();
    if (route->access == ACCESS_TASK)
        return json_pack("[{s[]}]", "taskToken");
    return json_pack("[{s[s]}]", "token", scope_name((enum scope)route->access));
}

static json_t *describe_route(const struct route *route)
{
    json_t *body = route->takes ? json_pack("{so}", "content", content(route->takes)) : NULL;
    return json_pack("{ss ss so so so* so}", "operationId", route->name, "summary", route->summary,
                     "security", describe_security(route), "parameters", describe_parameters(route),
                     "requestBody", body, "responses", describe_responses(route));
}

// Mappings are merged, lists are joined, a null removes its key, and anything else replaces.
static void overlay(json_t *target, json_t *extra)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(extra, key, value) {
        json_t *present = json_object_get(target, key);
        if (json_is_null(value))
            json_object_del(target, key);
        else if (json_is_object(present))
            overlay(present, value);
        else if (json_is_array(present))
            json_array_extend(present, value);
        else
            json_object_set(target, key, value);
    }
}

static void print_document(struct buffer *out)
{
    AUTO(json)
    json_t *whole =
        json_pack("{ss s{ss} s{}}", "openapi", "3.1.0", "info", "version", CONVENE_VERSION, "paths");
    for (const struct route *route = routes; route < routes + route_count; route++) {
        AUTO(buffer) struct buffer method = {0};
        text_fold(&method, route->method, strlen(route->method));
        AUTO(json)
        json_t *path = json_pack("{s{s{so}}}", "paths", route->path, method.data, describe_route(route));
        overlay(whole, path);
    }
    const struct asset *source = asset_find(api_documents, "/openapi.yaml");
    AUTO(error) struct error err = {0};
    AUTO(document)
    struct document *document = memory_check(document_parse((const char *)source->bytes, source->size, &err));
    overlay(whole, document_root(document, &err).value);
    json_print(out, whole);
}

// Anyone may ask for these two, so each is made only once.
static void reply_with_document(struct request *request, const struct buffer *document)
{
    request_reply(request, &(struct server_reply){.status = 200,
                                                  .type = "application/json",
                                                  .fixed = document->data,
                                                  .fixed_size = document->size});
}

void openapi_show(struct request *request)
{
    struct buffer *document = &request->api->openapi;
    if (!document->size)
        print_document(document);
    reply_with_document(request, document);
}

void openapi_pattern_schema(struct request *request)
{
    struct buffer *document = &request->api->pattern_schema;
    if (!document->size) {
        AUTO(json) json_t *schema = pattern_schema();
        json_print(document, schema);
    }
    reply_with_document(request, document);
}
