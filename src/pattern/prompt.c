// The shape of a prompt, as written and once evaluated.
#include "pattern/loader.h"

static const char *const roles[] = {"system", "user", "assistant", NULL};

static const struct field message_fields[] = {
    {"role", .required = true, .choices = roles, .help = "Who speaks."},
    {"content", .required = true, .help = "What is said. It may hold {{ expressions }}.",
     .schema = "{'type': 'string'}"},
};
const struct table message_table = TABLE("message", message_fields);

// In a prompt `as_written`, an expression may stand for any part.
static bool check_message(const struct node *node, bool as_written)
{
    if (as_written && loader_is_computed(node->value))
        return true;
    int chosen = 0;
    bool fine = fields_read(node, message_fields, COUNT(message_fields), &chosen);
    struct node role = node_member(node, "role");
    struct node content = node_member(node, "content");
    if (role.value && !(as_written && loader_is_computed(role.value)))
        fine &= field_choice(&role, &message_fields[0], &chosen);
    if (content.value && !json_is_string(content.value))
        return node_problem(&content, "must be text, not %s", json_kind(content.value));
    return fine;
}

static bool check_prompt(const struct node *node, bool as_written)
{
    if (json_is_string(node->value))
        return true;
    if (!json_is_array(node->value))
        return node_problem(node, "must be text or a list of {role, content}, not %s",
                            json_kind(node->value));
    bool fine = loader_list(node, "message");
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node message = node_item(node, i);
        fine &= check_message(&message, as_written);
    }
    return fine;
}

struct expr *prompt_read(const struct loader *loader, const struct node *node)
{
    if (node->value)
        check_prompt(node, true);
    return loader_value(loader, node);
}

bool prompt_check(const json_t *prompt, struct error *err)
{
    AUTO(error) struct error found = {0};
    struct node node = {.value = prompt ? (json_t *)prompt : json_null(), .err = &found};
    if (check_prompt(&node, false))
        return true;
    error_summarize(&found, ERR_EXPRESSION_ERROR, "the prompt is not valid");
    return error_set(err, found.code, "%s", found.message);
}
