// What the fuzz targets require of every outcome, beyond what the sanitizers watch.
#include "fuzz.h"

#include <stdio.h>

static const char variables_text[] =
    "{\"input\": {\"text\": \"Stra\\u00dfe \\ud83d\\ude00\\u0000 \", \"n\": 3, \"x\": 0.1, \"no\": null,"
    " \"big\": 9223372036854775807, \"least\": -9223372036854775808, \"huge\": 1e308},"
    " \"results\": [{\"result\": \"yes\", \"confidence\": 0.9}, {\"result\": [1, [2]], \"confidence\": 0}],"
    " \"list\": [3, 1.5, -2], \"ok\": true}";

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

json_t *fuzz_text(const uint8_t *data, size_t size)
{
    return json_stringn(size ? (const char *)data : "", size);
}

size_t fuzz_line(const uint8_t **data, size_t *size)
{
    const uint8_t *end = *size ? memchr(*data, '\n', *size) : NULL;
    size_t line = end ? (size_t)(end - *data) : *size;
    *data += line + !!end;
    *size -= line + !!end;
    return line;
}

void require_printable(const json_t *value)
{
    AUTO(buffer) struct buffer text = {0};
    json_print(&text, value);
    AUTO(json) json_t *again = json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    REQUIRE(again && json_same(again, value));
}

static void require_text(const char *text)
{
    AUTO(json) json_t *valid = json_string(text);
    REQUIRE(valid);
}

void require_explained(const struct error *err)
{
    REQUIRE(err->message ? *err->message : err->problems.count > 0);
    require_text(err->message ?: "");
    VECTOR_EACH(problem, &err->problems) {
        require_text(problem->path);
        require_text(problem->message);
    }
}

static char *allow_any(UNUSED void *context, UNUSED const char *name, UNUSED const char *field)
{
    return NULL;
}

static json_t *look_up(void *context, const char *name, const char *field)
{
    return field ? NULL : json_incref(json_object_get(context, name));
}

void require_evaluable(json_t *source, enum expr_mode mode)
{
    AUTO(error) struct error err = {0};
    struct expr *expr = expr_compile(source, mode, allow_any, NULL, &err);
    if (!expr) {
        require_explained(&err);
        return;
    }
    AUTO(json) json_t *variables = json_loads(variables_text, JSON_ALLOW_NUL, NULL);
    AUTO(json) json_t *before = json_deep_copy(variables);
    AUTO(json) json_t *value = expr_evaluate(expr, look_up, variables, &err);
    if (value) {
        AUTO(json) json_t *again = expr_evaluate(expr, look_up, variables, &err);
        REQUIRE(json_equal(value, again) && json_within_limits(value, NULL));
        require_printable(value);
    } else {
        REQUIRE(err.code == ERR_EXPRESSION_ERROR || err.code == ERR_LIMIT_EXCEEDED);
        require_explained(&err);
    }
    REQUIRE(json_equal(variables, before));
    expr_free(expr);
}
