// Lists, shows, publishes and deletes patterns.
#include "api/request.h"

#include "base/text.h"
#include "json/print.h"

void patterns_list(struct request *request)
{
    struct catalog *catalog = request->api->options.catalog;
    AUTO(json) json_t *all = catalog_list(catalog);
    json_t *visible = json_array();
    size_t index = 0;
    json_t *entry = NULL;
    json_array_foreach(all, index, entry)
        if (token_sees(request->token, json_string_value(json_object_get(entry, "name"))))
            json_array_append(visible, entry);
    // A broken file may be of any pattern, so only a token that sees them all sees these.
    json_t *errors = request->token->patterns ? json_array() : catalog_errors(catalog);
    request_reply_json(request, 200, json_pack("{so so}", "patterns", visible, "errors", errors));
}

static void print_pattern(struct buffer *out, const struct pattern *pattern, const char *source)
{
    buffer_add_char(out, '{');
    json_print_text(json_member(out, "name"), pattern->name);
    json_print_text(json_member(out, "version"), pattern->version);
    json_print_text(json_member(out, "source"), source);
    json_print(json_member(out, "definition"), pattern->definition);
    json_print_string(json_member(out, "text"), pattern->text, pattern->size);
    buffer_add_char(out, '}');
}

static void reply_with_pattern(struct request *request, unsigned status, const char *name, const char *range)
{
    struct catalog *catalog = request->api->options.catalog;
    const struct pattern *pattern = catalog_find(catalog, name, range, &request->err);
    if (!pattern) {
        request_fail(request, &request->err);
        return;
    }
    print_pattern(&request->out, pattern, catalog_source(catalog, pattern));
    request_reply_out(request, status);
}

void patterns_show(struct request *request)
{
    if (request_check_pattern(request, request->parts[0]))
        reply_with_pattern(request, 200, request->parts[0], request->query[PARAMETER_VERSION]);
}

static void release_pattern(void *pattern)
{
    pattern_release(pattern);
}

static void load(void *context, UNUSED size_t thread)
{
    struct request *request = context;
    request->own = pattern_load(buffer_text(&request->http->body), request->http->body.size, &request->err);
    request->release = request->own ? release_pattern : NULL;
}

static void on_published(void *context, const struct error *err, bool changed)
{
    struct request *request = context;
    const struct pattern *pattern = request->own;
    if (err)
        request_fail(request, err);
    else
        reply_with_pattern(request, changed ? 201 : 200, pattern->name, pattern->version);
}

// A pattern's runs show all that its sub-patterns do, so a token may only build on those that it sees.
static char *first_hidden(const struct token *token, const struct pattern *pattern)
{
    if (!token_sees(token, pattern->name))
        return text_copy(pattern->name);
    VECTOR_EACH(use, &pattern->uses) {
        AUTO(text) char *name = text_copy_sized(*use, strcspn(*use, "@"));
        if (!token_sees(token, name))
            return STEAL(name);
    }
    return NULL;
}

static void on_loaded(void *context)
{
    struct request *request = context;
    struct pattern *pattern = request->own;
    AUTO(text) char *hidden = pattern ? first_hidden(request->token, pattern) : NULL;
    if (!pattern) {
        request_fail(request, &request->err);
    } else if (hidden) {
        request_refuse(request, ERR_FORBIDDEN, "'%s' is not among this token's patterns", hidden);
    } else if (text_equal(request->query[PARAMETER_DRY_RUN], "true")) {
        print_pattern(&request->out, pattern, "api");
        request_reply_out(request, 200);
    } else {
        catalog_publish(request->api->options.catalog, pattern, on_published, request);
    }
}

void patterns_publish(struct request *request)
{
    const char *dry_run = request->query[PARAMETER_DRY_RUN];
    if (dry_run && !text_equal(dry_run, "true") && !text_equal(dry_run, "false"))
        request_refuse(request, ERR_BAD_REQUEST, "dryRun must be true or false, not '%s'", dry_run);
    else // whatever its size, since a few aliases can make much work of a short text
        workers_run(request->api->options.workers, load, on_loaded, request);
}

static void on_deleted(void *context, const struct error *err, UNUSED bool changed)
{
    if (err)
        request_fail(context, err);
    else
        request_reply_out(context, 204);
}

void patterns_delete(struct request *request)
{
    if (request_check_pattern(request, request->parts[0]))
        catalog_delete(request->api->options.catalog, request->parts[0], request->parts[1], on_deleted,
                       request);
}
