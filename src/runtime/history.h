// Stored runs as the API shows them. These run inside a store_read() job.
#pragma once

#include "store/reader.h"
#include "json/value.h"

enum { INCLUDE_INPUT = 1, INCLUDE_CALLS = 2 };

// A list of runs, events, calls or escalations grows no further once it has either.
enum { PAGE_MAX_ITEMS = 1000, PAGE_MAX_BYTES = 32 << 20 };

// Appends the run as JSON, with its open escalations and what `include` asks for. It may be called from a
// run_visitor. Fails with ERR_UNAVAILABLE for a journal that this release cannot read.
bool history_print_run(struct reader *reader, const struct stored_run *run, unsigned include,
                       struct buffer *out, struct error *err);

// Visits the run's events after `after`, in order, while `visit` returns true. `json` is the whole event, on
// one line.
typedef bool event_visitor(void *context, int64_t seq, const char *type, const struct buffer *json);
bool history_events(struct reader *reader, int64_t run, int64_t after, event_visitor *visit, void *context,
                    struct error *err);

struct escalation_page {
    const char *to;        // NULL: any
    const json_t *visible; // the names of patterns; NULL: any
    const char *after;     // a key; "": from the oldest
    size_t limit;
};
// Appends a list of open escalations, oldest first. If more follow, it returns the key of its last one, to be
// released with free().
char *history_print_escalations(struct reader *reader, const struct escalation_page *page,
                                struct buffer *out);
