// Stored runs as the API shows them: views of their summaries, records and journals.
#include "runtime/history.h"

#include "runtime/state.h"
#include "json/print.h"

// A pass over a journal. `visit` gets each fact without its values, and returns whether to go on.
struct scan {
    struct reader *reader;
    int64_t run;
    char id[RUN_ID_SIZE + 1];
    bool (*visit)(struct scan *scan, const struct fact *fact);
    struct journal_reader journal;
    int64_t seq; // of the last event
};

static bool read_blob(void *context, int64_t number, struct buffer *out)
{
    const struct scan *scan = context;
    return reader_blob(scan->reader, scan->run, number, out);
}

static bool scan_row(void *context, int64_t first_seq, UNUSED int64_t part, const char *facts, size_t size)
{
    struct scan *scan = context;
    scan->seq = first_seq - 1;
    journal_read_row(&scan->journal, facts, size);
    for (const struct fact *fact = NULL; (fact = journal_read_fact(&scan->journal));) {
        scan->seq += fact_event_type(fact) != NULL;
        if (!scan->visit(scan, fact))
            return false;
    }
    return !scan->journal.damaged;
}

static bool scan_journal(struct scan *scan, int64_t from_seq, struct error *err)
{
    scan->journal = (struct journal_reader){.source = read_blob, .context = scan};
    reader_journal(scan->reader, scan->run, from_seq, scan_row, scan);
    journal_reader_cleanup(&scan->journal);
    return !scan->journal.damaged ||
           error_set(err, ERR_UNAVAILABLE, "the run's journal is from a later release, or is damaged");
}

// A summary starts with the run's id.
static bool take_id(void *context, const struct stored_run *run)
{
    struct scan *scan = context;
    size_t start = strlen("{\"id\":\"");
    if (run->summary_size > start + RUN_ID_SIZE)
        memcpy(scan->id, run->summary + start, RUN_ID_SIZE);
    return false;
}

struct event_scan {
    struct scan scan;
    int64_t after;
    event_visitor *visit;
    void *context;
    struct buffer json;
};

static bool visit_event(struct scan *scan, const struct fact *fact)
{
    struct event_scan *events = CONTAINER_OF(scan, struct event_scan, scan);
    const char *type = fact_event_type(fact);
    if (!type || scan->seq <= events->after)
        return true;
    if (!journal_read_values(&scan->journal))
        return false;
    buffer_truncate(&events->json, 0);
    fact_print_event(&events->json, fact, scan->id, scan->seq);
    return events->visit(events->context, scan->seq, type, &events->json);
}

bool history_events(struct reader *reader, int64_t run, int64_t after, event_visitor *visit, void *context,
                    struct error *err)
{
    struct event_scan events = {{reader, run, .visit = visit_event}, after, visit, .context = context};
    reader_run(reader, run, take_id, &events.scan);
    bool read = scan_journal(&events.scan, after + 1, err);
    buffer_cleanup(&events.json);
    return read;
}

// Each call's JSON is left open until its end is found.
struct detail_scan {
    struct scan scan;
    unsigned include;
    struct buffer *out;
    VECTOR(struct shown_call {
        struct buffer json;
        bool ended;
    })
    calls;
    size_t ended, bytes;
};

static void begin_call(struct detail_scan *details, const struct fact *fact)
{
    struct buffer *out = &VECTOR_PUSH(&details->calls, (struct shown_call){0})->json;
    char id[TASK_ID_SIZE + 1];
    fact_task_id(id, details->scan.id, fact->task);
    buffer_add_char(out, '{');
    json_print_text(json_member(out, "taskId"), id);
    json_print_text(json_member(out, "step"), fact->step);
    json_print_text(json_member(out, "agent"), fact->agent);
    buffer_add_integer(json_member(out, "attempt"), fact->attempt);
    json_print_timestamp(json_member(out, "startedAt"), fact->at);
}

static const char *status_after(enum fact_kind kind)
{
    return kind == FACT_CALL_COMPLETED   ? "completed"
           : kind == FACT_CALL_FAILED    ? "failed"
           : kind == FACT_CALL_CANCELLED ? "cancelled"
                                         : NULL;
}

static void end_call(struct detail_scan *details, struct shown_call *call, const struct fact *fact)
{
    // Answers are left out, and not even read, once there are a page's worth. Errors are short.
    bool omitted = fact->kind == FACT_CALL_COMPLETED && details->bytes > PAGE_MAX_BYTES;
    if (!omitted && !journal_read_values(&details->scan.journal))
        return;
    json_print_text(json_member(&call->json, "status"), status_after(fact->kind));
    fact_print_call_end(&call->json, fact);
    if (omitted)
        buffer_add_text(json_member(&call->json, "omitted"), "true");
    call->ended = true;
    details->ended++;
    details->bytes += call->json.size;
}

static bool visit_detail(struct scan *scan, const struct fact *fact)
{
    struct detail_scan *details = CONTAINER_OF(scan, struct detail_scan, scan);
    size_t index = (size_t)fact->task - 1;
    if (fact->kind == FACT_RUN_STARTED && details->include & INCLUDE_INPUT &&
        journal_read_values(&scan->journal)) {
        json_print(json_member(details->out, "input"), fact->value);
    } else if (fact->kind == FACT_CALL_STARTED && details->calls.count < PAGE_MAX_ITEMS) {
        begin_call(details, fact);
    } else if (status_after(fact->kind) && index < details->calls.count) {
        end_call(details, &details->calls.items[index], fact);
    }
    return details->include & INCLUDE_CALLS && details->ended < PAGE_MAX_ITEMS;
}

static bool print_details(struct reader *reader, const struct stored_run *run, unsigned include,
                          struct buffer *out, struct error *err)
{
    struct detail_scan details = {{reader, run->number, .visit = visit_detail}, include, .out = out};
    take_id(&details.scan, run);
    bool read = scan_journal(&details.scan, 0, err);
    if (include & INCLUDE_CALLS)
        buffer_add_char(json_member(out, "calls"), '[');
    VECTOR_EACH(call, &details.calls) {
        buffer_add(json_item(out), call->json.data, call->json.size);
        buffer_add_text(out, call->ended
                                 ? "}"
                                 : ",\"status\":\"running\",\"result\":null,\"confidence\":null,"
                                   "\"reasoning\":null,\"error\":null,\"usage\":null,\"durationMs\":null}");
        buffer_cleanup(&call->json);
    }
    VECTOR_FREE(&details.calls);
    if (include & INCLUDE_CALLS)
        buffer_add_char(out, ']');
    return read;
}

struct escalation_list {
    const struct escalation_page *page;
    struct buffer *out;
    size_t count, bytes;
    struct buffer last; // key
    bool more;
};

static void escalation_list_cleanup(struct escalation_list *list)
{
    buffer_cleanup(&list->last);
}

static bool add_escalation(void *context, const struct stored_record *record)
{
    struct escalation_list *list = context;
    const struct escalation_page *page = list->page;
    const char *end = record->value + record->size;
    const char *pattern_end = memchr(record->value, 0, record->size);
    const char *to_end = pattern_end ? memchr(pattern_end + 1, 0, (size_t)(end - pattern_end - 1)) : NULL;
    if (!to_end || !pattern_is_visible(page->visible, record->value) ||
        (page->to && !text_equal(page->to, pattern_end + 1)))
        return true;
    list->more = list->count++ == page->limit || list->bytes > PAGE_MAX_BYTES;
    if (list->more)
        return false;
    buffer_add(json_item(list->out), to_end + 1, (size_t)(end - to_end - 1));
    list->bytes += record->size;
    buffer_truncate(&list->last, 0);
    buffer_add_text(&list->last, record->key);
    return true;
}

char *history_print_escalations(struct reader *reader, const struct escalation_page *page, struct buffer *out)
{
    AUTO(escalation_list) struct escalation_list list = {page, .out = out};
    buffer_add_char(out, '[');
    reader_escalations(reader, page->after, add_escalation, &list);
    buffer_add_char(out, ']');
    return list.more ? buffer_take(&list.last) : NULL;
}

static void print_own_escalations(struct reader *reader, int64_t run, struct buffer *out)
{
    AUTO(escalation_list)
    struct escalation_list list = {&(struct escalation_page){.limit = PAGE_MAX_ITEMS}, .out = out};
    buffer_add_char(out, '[');
    reader_records(reader, RECORD_ESCALATION, run, add_escalation, &list);
    buffer_add_char(out, ']');
}

bool history_print_run(struct reader *reader, const struct stored_run *run, unsigned include,
                       struct buffer *out, struct error *err)
{
    buffer_add(out, run->summary, run->summary_size ? run->summary_size - 1 : 0);
    if (run->status == RUN_WAITING)
        print_own_escalations(reader, run->number, json_member(out, "escalations"));
    bool read = !include || print_details(reader, run, include, out, err);
    buffer_add_char(out, '}');
    return read;
}
