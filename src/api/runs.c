// Starts, shows, cancels, retries, judges and erases runs.
#include "api/follow.h"

#include "api/command.h"
#include "json/print.h"

enum { MAX_METADATA_BYTES = 64 << 10 };

struct run_options {
    struct submission submission;
    struct budget budget;
};

static bool field_budget(const struct node *node, UNUSED const struct field *field, void *slot)
{
    struct run_options *options = slot;
    options->submission.budget = &options->budget;
    return budget_read(node, &options->budget);
}

static bool field_metadata(const struct node *node, const struct field *field, void *slot)
{
    return json_is_object(node->value)
               ? field_borrowed_json(node, field, slot)
               : node_problem(node, "must be an object, not %s", json_kind(node->value));
}

#define SUBMISSION(member) .offset = offsetof(struct run_options, submission.member)

enum { RETRY_FIELDS = 2 }; // the first of these
static const struct field submission_fields[] = {
    {.key = "timeout", .read = field_duration, SUBMISSION(timeout), .min = 1},
    {.key = "budget", .read = field_budget},
    {.key = "input", .read = field_borrowed_json, SUBMISSION(input)},
    {.key = "version", .read = field_borrowed_text, SUBMISSION(version)},
    {.key = "metadata", .read = field_metadata, SUBMISSION(metadata)},
    {.key = "webhook", .read = field_borrowed_text, SUBMISSION(webhook)},
};

static bool check_metadata(struct request *request, const json_t *metadata)
{
    AUTO(buffer) struct buffer text = {0};
    if (metadata)
        json_print(&text, metadata);
    return text.size <= MAX_METADATA_BYTES ||
           request_refuse(request, ERR_TOO_LARGE, "metadata is larger than %d bytes", MAX_METADATA_BYTES);
}

void runs_submit(struct request *request)
{
    struct run_options options = {.submission.pattern = request->parts[0]};
    if (request_check_pattern(request, request->parts[0]) &&
        request_fields(request, submission_fields, COUNT(submission_fields), &options) &&
        check_metadata(request, options.submission.metadata))
        follow_submission(request, &options.submission);
}

void runs_retry(struct request *request)
{
    struct run_options options = {0};
    if (!request_find_run(request) || !request_fields(request, submission_fields, RETRY_FIELDS, &options))
        return;
    options.submission.retry_of = request->run;
    follow_submission(request, &options.submission);
}

void runs_show(struct request *request)
{
    if (request_find_run(request))
        follow_run(request);
}

void runs_cancel(struct request *request)
{
    command_give(request, (struct command){.kind = COMMAND_CANCEL});
}

void runs_delete(struct request *request)
{
    command_give(request, (struct command){.kind = COMMAND_DELETE});
}

void runs_feedback(struct request *request)
{
    static const struct field fields[] = {
        {.key = "result",
         .read = field_borrowed_json,
         .offset = offsetof(struct command, value),
         .required = true},
        {.key = "step", .read = field_borrowed_text, .offset = offsetof(struct command, target)},
    };
    struct command command = {.kind = COMMAND_FEEDBACK};
    if (request_fields(request, fields, COUNT(fields), &command))
        command_give(request, command);
}
