// Failures as runs show them, and as agents are told of them.
#include "engine/state.h"

#include "json/print.h"

enum { LONGEST_MESSAGE = 8192, LONGEST_QUOTE = 200, MOST_QUOTES = 10 };

static const char answers_heading[] = ". Answers: ";

// The sub-patterns, items and passes around a frame, outermost first: a step's name alone is in all of them.
static void add_surroundings(json_t *list, const struct frame *frame)
{
    if (!frame || !frame->parent)
        return;
    add_surroundings(list, frame->parent);
    const char *step = frame_name(frame);
    if (frame->kind == STEP_PATTERN)
        json_array_append_new(list,
                              json_pack("{ss ss}", "step", step, "pattern", frame->instance->pattern->name));
    else if (frame->kind == FRAME_ITEM)
        json_array_append_new(list, json_pack("{ss sI}", "step", step, "index", (json_int_t)frame->position));
    else if (frame->kind == STEP_LOOP)
        json_array_append_new(list,
                              json_pack("{ss sI}", "step", step, "iteration", (json_int_t)frame->iteration));
}

// How the first answer that broke agents.schema did so, or NULL.
static json_t *find_mismatch(const struct frame *frame)
{
    VECTOR_EACH(failure, &frame->stage.failures)
        if (text_starts_with(json_string_value(failure->error) ?: "", SCHEMA_MISMATCH))
            return failure->error;
    return NULL;
}

json_t *failure_new(const struct frame *frame, const struct error *err)
{
    AUTO(buffer) struct buffer message = {0};
    if (strlen(err->message) > LONGEST_MESSAGE)
        text_excerpt(&message, err->message, strlen(err->message), LONGEST_MESSAGE);
    else
        buffer_add_text(&message, err->message);
    json_t *details = json_object();
    if (err->problems.count)
        json_object_set_new(details, "errors", json_from_problems(err));
    if (frame->kind == STEP_STAGE && err->code == ERR_INSUFFICIENT_RESULTS && find_mismatch(frame))
        json_object_set(details, "mismatch", find_mismatch(frame));
    AUTO(json) json_t *within = json_array();
    add_surroundings(within, frame->parent);
    if (json_array_size(within))
        json_object_set(details, "within", within);
    return memory_check(json_pack("{ss so ss so}", "code", error_name(err->code), "message",
                                  json_from_buffer(&message), "step", frame_name(frame), "details", details));
}

enum error_code failure_code(const json_t *failure)
{
    return error_from_name(json_string_value(json_object_get(failure, "code")));
}

const char *failure_message(const json_t *failure)
{
    const char *message = json_string_value(json_object_get(failure, "message"));
    return message ? message : "";
}

// Starts the next entry, unless there are enough.
static bool begin_quote(struct buffer *out, size_t *count, const char *agent, const char *verb)
{
    if (++*count > MOST_QUOTES)
        return false;
    buffer_printf(out, "%s%s %s", *count > 1 ? "; " : answers_heading, agent, verb);
    return true;
}

void failure_tell_answers(const struct frame *frame, struct error *err)
{
    const struct panel *panel = frame->stage.panel;
    AUTO(buffer) struct buffer told = {0};
    size_t count = 0;
    for (size_t i = 0; panel && i < panel->count; i++) {
        const struct panel_seat *seat = &panel->seats[i];
        if (seat->result && begin_quote(&told, &count, seat->agent, "said ")) {
            json_print_excerpt(&told, seat->result, LONGEST_QUOTE);
            buffer_printf(&told, " (%.3g)", seat->confidence);
        } else if (seat->state == SEAT_ASKED) {
            begin_quote(&told, &count, seat->agent, "had not answered");
        }
    }
    VECTOR_EACH(failure, &frame->stage.failures)
        if (begin_quote(&told, &count, failure->agent, "failed: "))
            text_excerpt(&told, json_string_value(failure->error), json_string_length(failure->error),
                         (size_t)2 * LONGEST_QUOTE);
    if (count > MOST_QUOTES)
        buffer_printf(&told, "; and %zu more", count - MOST_QUOTES);
    error_set(err, err->code, "%s%s", err->message, buffer_text(&told));
}

json_t *failure_feedback(const json_t *failure)
{
    const char *message = failure_message(failure);
    const char *answers = strstr(message, answers_heading);
    const char *mismatch =
        json_string_value(json_object_get(json_object_get(failure, "details"), "mismatch"));
    AUTO(buffer) struct buffer text = {0};
    buffer_add(&text, message, answers ? (size_t)(answers - message) : strlen(message));
    if (mismatch)
        buffer_printf(&text, ": %s", mismatch);
    return json_from_buffer(&text);
}
