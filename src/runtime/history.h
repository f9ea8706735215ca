// Stored runs as the API shows them. These run inside a store_read() job.
#pragma once

#include "store/reader.h"
#include "json/value.h"

enum { INCLUDE_INPUT = 1, INCLUDE_CALLS = 2 };

// Appends the run as JSON, with its open escalations and what `include` asks for. It may be called from a
// run_visitor. Fails with ERR_UNAVAILABLE for a journal that this release cannot read.
bool history_print_run(struct reader *reader, const struct stored_run *run, unsigned include,
                       struct buffer *out, struct error *err);

// Visits the run's events after `after`, in order, while `visit` returns true. `json` is the whole event, on
// one line.
typedef bool event_visitor(void *context, int64_t seq, const char *type, const struct buffer *json);
bool history_events(struct reader *reader, int64_t run, int64_t after, event_visitor *visit, void *context,
                    struct error *err);

// Appends a list of the open escalations, oldest first. `to` and `visible`, a list of the names of patterns,
// narrow it where they are not NULL.
void history_print_escalations(struct reader *reader, const char *to, const json_t *visible,
                               struct buffer *out);
