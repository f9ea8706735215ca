// Makes and frees whole schemas: a plain one, or a pattern's input.
#include "base/text.h"
#include "schema/node.h"

#include <ctype.h>

void *compiler_fail(struct compiler *compiler, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(text) char *message = text_vformat(format, arguments);
    va_end(arguments);
    compiler->failed = true;
    error_add_problem(compiler->err, buffer_text(&compiler->path), 0, 0, "%s", message);
    return NULL;
}

struct node *compiler_add_node(struct compiler *compiler)
{
    struct node *node =
        NEW(struct node, .path = text_copy(buffer_text(&compiler->path)), .types = TYPE_ANY,
            .length.most = SIZE_MAX, .item_count.most = SIZE_MAX, .property_count.most = SIZE_MAX);
    VECTOR_PUSH(&compiler->schema->nodes, node);
    return node;
}

static struct compiler compiler_start(json_t *source, struct error *err)
{
    return (struct compiler){.schema = NEW(struct schema, .source = json_incref(source)), .err = err};
}

static void compiler_cleanup(struct compiler *compiler)
{
    VECTOR_EACH(reference, &compiler->references)
        free(reference->to);
    VECTOR_FREE(&compiler->references);
    buffer_cleanup(&compiler->path);
    buffer_cleanup(&compiler->base);
    schema_free(compiler->schema);
}

struct schema *schema_compile(json_t *source, struct error *err)
{
    AUTO(compiler) struct compiler compiler = compiler_start(source, err);
    compiler.schema->standard = compiler_read(&compiler, source, false, &compiler.schema->root);
    references_resolve(&compiler);
    return compiler.failed ? NULL : STEAL(compiler.schema);
}

// Makes `#` mean the field at the compiler's path.
static void enter_field(struct compiler *compiler, bool nullable)
{
    compiler->root_size = compiler->path.size;
    buffer_truncate(&compiler->base, 0);
    buffer_add_text(&compiler->base, "/properties");
    for (const char *at = compiler->path.data; *at; at++) {
        bool plain = isalnum((unsigned char)*at) || strchr("/~-._$", *at);
        buffer_printf(&compiler->base, plain ? "%c" : "%%%02X", (unsigned char)*at);
    }
    buffer_add_text(&compiler->base, nullable ? "/anyOf/0" : "");
}

// Takes a field's standard form and returns one that also allows null, with the notes on the outside.
static json_t *or_null(json_t *standard)
{
    static const char *const notes[] = {"title", "description", "default", "examples", "deprecated"};
    json_t *either = json_pack("{s:[o,{s:s}]}", "anyOf", standard, "type", "null");
    for (size_t i = 0; i < COUNT(notes); i++)
        if (json_object_set(either, notes[i], json_object_get(standard, notes[i])) == 0)
            json_object_del(standard, notes[i]);
    return either;
}

static json_t *read_input_field(struct compiler *compiler, const char *name, json_t *source)
{
    struct node *root = compiler->schema->root;
    const json_t *flag = json_object_get(source, "required");
    bool optional = json_is_false(flag) || json_object_get(source, "default");
    bool nullable = optional && !json_is_true(flag);
    json_pointer_add(&compiler->path, name);
    enter_field(compiler, nullable);
    if (json_is_null(source))
        compiler_fail(compiler, "needs a schema, such as `string` or `any`");

    struct node *node = NULL;
    json_t *standard = compiler_read(compiler, source, true, &node);
    buffer_truncate(&compiler->path, 0);
    // A `$ref` to `#` means the schema as written, so null is let through by a node around it.
    if (nullable) {
        struct node *inner = node;
        node = compiler_add_node(compiler);
        node->nullable = true;
        node->fills = inner->fills;
        node->default_value = STEAL(inner->default_value);
        VECTOR_PUSH(&node->all_of, inner);
        free(node->path);
        node->path = text_copy(inner->path);
    }
    map_put(&root->property_map, name, node);
    if (!optional)
        json_array_append_new(root->required, json_string(name));
    return nullable ? or_null(standard) : standard;
}

struct schema *schema_compile_input(json_t *fields, struct error *err)
{
    AUTO(compiler) struct compiler compiler = compiler_start(fields, err);
    if (!json_is_object(fields))
        return compiler_fail(&compiler, "must be a mapping from field names to schemas, not %s",
                             json_kind(fields));
    struct node *root = compiler.schema->root = compiler_add_node(&compiler);
    root->types = TYPE_OBJECT;
    root->fills = true;
    root->properties = fields;
    root->required = json_array();
    root->additional = compiler_add_node(&compiler);
    root->additional->types = 0;

    json_t *properties = json_object();
    const char *name = NULL;
    json_t *source = NULL;
    json_object_foreach(fields, name, source)
        json_object_set_new(properties, name, read_input_field(&compiler, name, source));
    compiler.schema->standard = json_pack("{s:s,s:o,s:O,s:b}", "type", "object", "properties", properties,
                                          "required", root->required, "additionalProperties", false);
    if (compiler.failed && text_equal(json_string_value(json_object_get(fields, "type")), "object") &&
        json_is_object(json_object_get(fields, "properties")))
        compiler_fail(&compiler,
                      "must map each field's name to its schema; put what is under `properties` here");
    references_resolve(&compiler);
    if (!compiler.failed)
        defaults_check(&compiler);
    return compiler.failed ? NULL : STEAL(compiler.schema);
}

static void node_free(struct node *node)
{
    free(node->path);
    map_cleanup(&node->text_choices);
    map_cleanup(&node->other_choices);
    map_cleanup(&node->property_map);
    if (node->regex)
        regex_free(node->regex);
    json_decref(node->required);
    VECTOR_FREE(&node->prefix_items);
    VECTOR_FREE(&node->all_of);
    VECTOR_FREE(&node->any_of);
    VECTOR_FREE(&node->one_of);
    free(node);
}

void schema_free(struct schema *schema)
{
    if (!schema)
        return;
    VECTOR_EACH(node, &schema->nodes)
        node_free(*node);
    VECTOR_FREE(&schema->nodes);
    json_decref(schema->standard);
    json_decref(schema->source);
    free(schema);
}

json_t *schema_json(const struct schema *schema)
{
    return schema->standard;
}
