// A run as the API shows it.
#include "engine/state.h"

#include "json/print.h"

enum { USUAL_SIZE = 500 };

static void print_usage(struct buffer *out, const struct run_overview *overview)
{
    double cost = overview->usage.cost;
    buffer_add_char(out, '{');
    buffer_add_integer(json_member(out, "calls"), overview->calls);
    buffer_add_integer(json_member(out, "inputTokens"), overview->usage.input_tokens);
    buffer_add_integer(json_member(out, "outputTokens"), overview->usage.output_tokens);
    // A sum of prices would otherwise show its rounding errors.
    json_print_number(json_member(out, "cost"), cost < 1e3 ? round(cost * 1e12) / 1e12 : cost);
    buffer_add_char(out, '}');
}

static void print_or(struct buffer *out, const json_t *value, const char *otherwise)
{
    if (value)
        json_print(out, value);
    else
        buffer_add_text(out, otherwise);
}

static void print_times(struct buffer *out, const struct run_overview *overview)
{
    json_print_timestamp(json_member(out, "createdAt"), overview->created_at);
    if (!run_status_finished(overview->status)) {
        buffer_add_text(out, ",\"finishedAt\":null,\"durationMs\":null");
        return;
    }
    json_print_timestamp(json_member(out, "finishedAt"), overview->finished_at);
    buffer_add_integer(json_member(out, "durationMs"), overview->finished_at - overview->created_at);
}

void run_print(struct buffer *out, const struct run *run, size_t escalations)
{
    const struct run_overview *overview = &run->overview;
    buffer_reserve(out, USUAL_SIZE);
    buffer_add_char(out, '{');
    json_print_text(json_member(out, "id"), run->id);
    json_print_text(json_member(out, "pattern"), run->plan->top->name);
    json_print_text(json_member(out, "version"), run->plan->top->version);
    json_print_text(json_member(out, "definitionHash"), run->plan->hash);
    json_print_text(json_member(out, "status"), run_status_name(overview->status));
    json_print(json_member(out, "output"), overview->output);
    json_print_number(json_member(out, "confidence"), overview->confidence);
    json_print(json_member(out, "fallback"), overview->fallback);
    json_print(json_member(out, "error"), overview->error);
    print_or(json_member(out, "warnings"), overview->warnings, "[]");
    print_usage(json_member(out, "usage"), overview);
    print_or(json_member(out, "metadata"), overview->metadata, "{}");
    print_times(out, overview);
    if (overview->retry_of)
        json_print_text(json_member(out, "retryOf"), overview->retry_of);
    if (escalations && run->escalations.count) {
        buffer_add_char(json_member(out, "escalations"), '[');
        struct link *link = run->escalations.last;
        for (size_t taken = 1; taken < MIN(escalations, run->escalations.count); taken++)
            link = link->previous;
        for (; link; link = link->next)
            json_print(json_item(out), CONTAINER_OF(link, struct frame, handling.link)->handling.escalation);
        buffer_add_char(out, ']');
    }
    buffer_add_char(out, '}');
}
