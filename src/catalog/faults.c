// Lists and logs what is wrong with the catalog's sources.
#include "catalog/faults.h"

#include "base/map.h"
#include "base/text.h"
#include "os/log.h"

// A file's name, and so a message about it, need not be UTF-8.
static json_t *printable(const char *text)
{
    AUTO(buffer) struct buffer clean = {0};
    text_excerpt(&clean, text, strlen(text), SIZE_MAX);
    return json_from_buffer(&clean);
}

static json_t *position(size_t number)
{
    return number ? json_integer((json_int_t)number) : json_null();
}

static void add_fault(json_t *faults, const char *file, const struct problem *problem)
{
    json_array_append_new(faults,
                          json_pack("{s:o,s:o,s:o,s:o,s:o}", "file", printable(file), "path",
                                    printable(problem->path), "message", printable(problem->message), "line",
                                    position(problem->line), "column", position(problem->column)));
}

void faults_add(json_t *faults, const char *file, const struct error *err)
{
    VECTOR_EACH(problem, &err->problems)
        add_fault(faults, file, problem);
    if (!err->problems.count)
        add_fault(faults, file, &(struct problem){.path = "", .message = err->message});
}

static char *describe(const json_t *fault)
{
    struct buffer text = {0};
    buffer_add_text(&text, json_string_value(json_object_get(fault, "file")));
    json_int_t line = json_integer_value(json_object_get(fault, "line"));
    if (line)
        buffer_printf(&text, ":%lld:%lld", line, json_integer_value(json_object_get(fault, "column")));
    const char *path = json_string_value(json_object_get(fault, "path"));
    buffer_printf(&text, "%s%s: %s", *path ? ": " : "", path,
                  json_string_value(json_object_get(fault, "message")));
    return buffer_take(&text);
}

void faults_log(const json_t *faults, const json_t *known)
{
    AUTO(map) struct map logged = {0};
    size_t index = 0;
    json_t *fault = NULL;
    json_array_foreach(known, index, fault) {
        AUTO(text) char *text = describe(fault);
        map_put(&logged, text, fault);
    }
    json_array_foreach(faults, index, fault) {
        AUTO(text) char *text = describe(fault);
        if (!map_get(&logged, text))
            log_message(LOG_WARNING, "%s", text);
    }
}
