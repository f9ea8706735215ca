// Lists stored runs, a page at a time.
#include "api/request.h"

#include "base/text.h"
#include "runtime/history.h"
#include "json/print.h"

enum { DEFAULT_LIMIT = 50 };

struct listing {
    struct run_filter filter; // its limit is one more than the page's, to tell whether another follows
    size_t count;
    int64_t last;
    bool more;
    const char *patterns[];
};

static bool add_run(void *context, const struct stored_run *run)
{
    struct request *request = context;
    struct listing *listing = request->own;
    listing->more = listing->count + 1 == listing->filter.limit || request->out.size > PAGE_MAX_BYTES;
    if (listing->more)
        return false;
    listing->count++;
    listing->last = run->number;
    return history_print_run(request->reader, run, 0, json_item(&request->out), &request->err);
}

static void read_page(struct request *request)
{
    struct listing *listing = request->own;
    buffer_add_text(&request->out, "{\"runs\":[");
    if (!listing->filter.patterns || listing->filter.pattern_count)
        reader_runs(request->reader, &listing->filter, add_run, request);
    buffer_add_char(&request->out, ']');
}

static void reply_with_page(struct request *request)
{
    struct listing *listing = request->own;
    char next[RUN_ID_SIZE + 1];
    if (listing->more)
        runtime_run_id(request->api->runtime, listing->last, next);
    json_print_text(json_member(&request->out, "next"), listing->more ? next : NULL);
    buffer_add_char(&request->out, '}');
    request_reply_read(request);
}

// As the first number that a run created then could have.
static bool read_time(struct request *request, enum parameter parameter, int64_t *number)
{
    const char *text = request->query[parameter];
    int64_t time = 0;
    if (text && !timestamp_parse(text, &time))
        return request_refuse(
            request, ERR_BAD_REQUEST,
            "%s must be a date or a time such as 2027-01-02T10:00:00Z (in a URL, + is %%2B), "
            "not '%s'",
            route_parameters[parameter].name, text);
    if (text)
        *number = MIN(MAX(time, 0), INT64_MAX >> RUN_NUMBER_TIME_SHIFT) << RUN_NUMBER_TIME_SHIFT;
    return true;
}

static bool read_status(struct request *request, int *status)
{
    const char *name = request->query[PARAMETER_STATUS];
    for (enum run_status known = 0; known < RUN_STATUSES; known++)
        if (text_equal(name, run_status_name(known)))
            *status = (int)known;
    return !name || *status >= 0 ||
           request_refuse(request, ERR_BAD_REQUEST,
                          "status must be running, waiting, completed, failed or cancelled, not '%s'", name);
}

static bool read_cursor(struct request *request, int64_t *below)
{
    const char *cursor = request->query[PARAMETER_CURSOR];
    int64_t last = cursor ? runtime_run_number(request->api->runtime, cursor) : INT64_MAX;
    *below = MIN(*below, last);
    return last || request_refuse(request, ERR_BAD_REQUEST, "cursor must be the 'next' of an earlier page");
}

static void choose_patterns(struct listing *listing, const struct token *token, const char *wanted)
{
    if (!wanted && !token->patterns)
        return;
    listing->filter.patterns = listing->patterns;
    if (wanted && token_sees(token, wanted))
        listing->patterns[listing->filter.pattern_count++] = wanted;
    AUTO(map) struct map seen = {0};
    for (size_t i = 0; !wanted && i < json_array_size(token->patterns); i++) {
        json_t *name = json_array_get(token->patterns, i);
        if (!map_put(&seen, json_string_value(name), name))
            listing->patterns[listing->filter.pattern_count++] = json_string_value(name);
    }
}

void listing_runs(struct request *request)
{
    struct run_filter filter = {.below = INT64_MAX, .status = -1};
    int64_t limit = DEFAULT_LIMIT;
    if (!read_time(request, PARAMETER_SINCE, &filter.from) ||
        !read_time(request, PARAMETER_UNTIL, &filter.below) || !read_cursor(request, &filter.below) ||
        !read_status(request, &filter.status) ||
        !request_number(request, "limit", request->query[PARAMETER_LIMIT], 1, PAGE_MAX_ITEMS, &limit))
        return;
    filter.limit = (size_t)limit + 1;
    size_t names = json_array_size(request->token->patterns) + 1;
    struct listing *listing = memory_zeroed(1, sizeof *listing + names * sizeof(char *));
    listing->filter = filter;
    choose_patterns(listing, request->token, request->query[PARAMETER_PATTERN]);
    request->own = listing;
    request->release = free;
    request_read(request, read_page, reply_with_page);
}
