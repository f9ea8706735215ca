// Metrics in Prometheus's text format. No label takes its value from a request, and each has few values.
#include "api/metrics.h"

#include "api/request.h"
#include "base/text.h"
#include "os/clock.h"
#include "json/print.h"

enum { MAX_PATTERNS = 200, STATUS_CLASSES = 6 };

// Stands for the patterns past the first MAX_PATTERNS. No pattern can have this name.
static const char other_patterns[] = "(other)";

static const int64_t duration_bounds[] = {10,          50,     250,        SECOND, 5 * SECOND,
                                          15 * SECOND, MINUTE, 5 * MINUTE, HOUR,   DAY};

struct tally {
    uint64_t runs[RUN_STATUSES];
    uint64_t durations[COUNT(duration_bounds) + 1];
    double seconds, calls, input_tokens, output_tokens, cost;
};

struct metrics {
    int64_t started_at;
    struct map patterns; // name → tally
    uint64_t failures[ERR_COUNT];
    uint64_t replies[][STATUS_CLASSES]; // by route, with one more for no route
};

struct metrics *metrics_new(void)
{
    struct metrics *metrics =
        memory_zeroed(1, sizeof *metrics + (route_count + 1) * sizeof *metrics->replies);
    metrics->started_at = clock_now();
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    map_free_values(&metrics->patterns);
    free(metrics);
}

void metrics_count_reply(struct metrics *metrics, const struct route *route, unsigned status)
{
    metrics->replies[route ? (size_t)(route - routes) : route_count][status / 100]++;
}

static struct tally *tally_of(struct metrics *metrics, const char *pattern)
{
    struct tally *tally = map_get(&metrics->patterns, pattern);
    if (!tally && metrics->patterns.count >= MAX_PATTERNS) {
        pattern = other_patterns;
        tally = map_get(&metrics->patterns, pattern);
    }
    if (!tally)
        map_put(&metrics->patterns, pattern, tally = memory_zeroed(1, sizeof *tally));
    return tally;
}

void metrics_count_run(struct metrics *metrics, const struct run_report *report)
{
    struct tally *tally = tally_of(metrics, report->pattern);
    size_t bucket = 0;
    while (bucket < COUNT(duration_bounds) && report->duration > duration_bounds[bucket])
        bucket++;
    tally->runs[report->status]++;
    tally->durations[bucket]++;
    tally->seconds += (double)report->duration / 1000;
    tally->calls += (double)report->calls;
    tally->input_tokens += (double)report->usage.input_tokens;
    tally->output_tokens += (double)report->usage.output_tokens;
    tally->cost += report->usage.cost;
    if (report->status == RUN_FAILED)
        metrics->failures[error_from_name(json_string_value(json_object_get(report->error, "code")))]++;
}

// The text being written, and the family that its next samples belong to.
struct page {
    struct buffer *out;
    const char *family;
};

static void family(struct page *page, const char *name, const char *help)
{
    const char *suffix = strrchr(name, '_');
    const char *type = text_equal(suffix, "_total")        ? "counter"
                       : strstr(name, "_duration_seconds") ? "histogram"
                                                           : "gauge";
    buffer_printf(page->out, "# HELP convene_%s %s\n# TYPE convene_%s %s\n", name, help, name, type);
    page->family = name;
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

// `labels` is name, value, …, NULL; or NULL. No value has a control character, so JSON's quoting fits.
static void sample_of(struct page *page, const char *suffix, const char *const *labels, double value)
{
    buffer_printf(page->out, "convene_%s%s", page->family, suffix);
    for (const char *const *label = labels; label && *label; label += 2) {
        buffer_printf(page->out, "%c%s=", label == labels ? '{' : ',', *label);
        json_print_text(page->out, label[1]);
    }
    buffer_printf(page->out, "%s %.15g\n", labels ? "}" : "", value);
}

static void sample(struct page *page, const char *const *labels, double value)
{
    sample_of(page, "", labels, value);
}

static void single(struct page *page, const char *name, const char *help, double value)
{
    family(page, name, help);
    sample(page, NULL, value);
}

static void print_daemon(struct page *page, const struct api *api)
{
    struct runtime_stats runtime = runtime_stats(api->runtime);
    struct server_stats server = server_stats(api->server);
    AUTO(json) json_t *errors = catalog_errors(api->options.catalog);
    family(page, "build_info", "Always 1; the label is the daemon's version.");
    sample(page, LABELS("version", CONVENE_VERSION), 1);
    single(page, "start_time_seconds", "When the daemon started.", (double)api->metrics->started_at / 1000);
    single(page, "runs_started_total", "Runs submitted.", (double)runtime.started);
    single(page, "runs_active", "Runs that count against maxActiveRuns.", (double)runtime.active_runs);
    single(page, "runs_resident", "Runs in memory.", (double)runtime.resident_runs);
    single(page, "calls_open", "Calls to agents that have not ended.", (double)runtime.open_calls);
    single(page, "store_writable", "0 while commits fail, as on a full disk.", runtime.writable);
    single(page, "store_commits_total", "Commits of runs.", (double)runtime.commits);
    single(page, "store_commit_failures_total", "Commits that failed.", (double)runtime.commit_failures);
    single(page, "store_commit_seconds_total", "Time spent waiting for commits.", runtime.commit_seconds);
    single(page, "pattern_errors", "Problems in the files of the pattern folders.",
           (double)json_array_size(errors));
    single(page, "http_connections", "Open connections from clients.", (double)server.connections);
    single(page, "http_connections_limit", "The most connections that are served.",
           (double)server.max_connections);
    single(page, "http_refused_total", "Requests refused for lack of connections or memory.",
           (double)server.refused);
    single(page, "http_timeouts_total", "Requests cut off for a slow client.", (double)server.timed_out);

    family(page, "http_requests_total", "Replies, by route and class of status.");
    for (size_t route = 0; route <= route_count; route++)
        for (size_t class = 0; class < STATUS_CLASSES; class ++)
            if (api->metrics->replies[route][class])
                sample(page,
                       LABELS("route", route < route_count ? routes[route].name : "none", "code",
                              (char[]){(char)('0' + class), 'x', 'x', '\0'}),
                       (double)api->metrics->replies[route][class]);
    family(page, "run_failures_total", "Runs that failed, by error code.");
    for (enum error_code code = 0; code < ERR_COUNT; code++)
        if (api->metrics->failures[code])
            sample(page, LABELS("code", error_name(code)), (double)api->metrics->failures[code]);
}

static void print_node(struct page *page, struct node_state node)
{
    if (!node.shared)
        return;
    single(page, "node_available", "1 while this node holds its lease and reaches the database.",
           node.available);
    single(page, "node_id", "The number of this node's lease, or 0 without one.", (double)node.id);
    single(page, "nodes", "Nodes that hold a lease, as this one last saw.", (double)node.nodes);
    single(page, "node_lapses_total", "Leases that this node has lost.", (double)node.lapses);
    single(page, "node_forwards_total", "Requests passed to the node that drives their run.",
           (double)node.forwards);
}

static void print_finished(struct page *page, const char *pattern, const struct tally *tally)
{
    for (enum run_status status = RUN_COMPLETED; status < RUN_STATUSES; status++)
        sample(page, LABELS("pattern", pattern, "status", run_status_name(status)),
               (double)tally->runs[status]);
}

static void print_durations(struct page *page, const char *pattern, const struct tally *tally)
{
    double count = 0;
    for (size_t i = 0; i < COUNT(tally->durations); i++) {
        AUTO(text)
        char *bound = i < COUNT(duration_bounds) ? text_format("%g", (double)duration_bounds[i] / 1000)
                                                 : text_copy("+Inf");
        count += (double)tally->durations[i];
        sample_of(page, "_bucket", LABELS("pattern", pattern, "le", bound), count);
    }
    sample_of(page, "_sum", LABELS("pattern", pattern), tally->seconds);
    sample_of(page, "_count", LABELS("pattern", pattern), count);
}

static void print_calls(struct page *page, const char *pattern, const struct tally *tally)
{
    sample(page, LABELS("pattern", pattern), tally->calls);
}

static void print_tokens(struct page *page, const char *pattern, const struct tally *tally)
{
    sample(page, LABELS("pattern", pattern, "direction", "input"), tally->input_tokens);
    sample(page, LABELS("pattern", pattern, "direction", "output"), tally->output_tokens);
}

static void print_cost(struct page *page, const char *pattern, const struct tally *tally)
{
    sample(page, LABELS("pattern", pattern), tally->cost);
}

static void print_patterns(struct page *page, const struct metrics *metrics, const struct token *token)
{
    static const struct {
        const char *name, *help;
        void (*print)(struct page *page, const char *pattern, const struct tally *tally);
    } families[] = {
        {"runs_finished_total", "Runs that ended.", print_finished},
        {"run_duration_seconds", "Time from a run's submission to its end.", print_durations},
        {"run_calls_total", "Calls made by the runs that ended.", print_calls},
        {"run_tokens_total", "Model tokens used by the runs that ended.", print_tokens},
        {"run_cost_total", "Cost of the runs that ended, in the unit of the agents' prices.", print_cost},
    };
    for (size_t i = 0; i < COUNT(families); i++) {
        family(page, families[i].name, families[i].help);
        MAP_EACH(entry, &metrics->patterns)
            if (token_sees(token, map_key(entry)))
                families[i].print(page, map_key(entry), entry->value);
    }
}

// Only the config's agents have series of their own: registered ones can come and go under any ids.
static void print_agents(struct page *page, const struct api *api)
{
    static const char *const families[][2] = {
        {"agent_healthy", "0 after five failed calls in a row, until one succeeds."},
        {"agent_calls_open", "Calls to the agent that have not ended."},
        {"agent_calls_total", "Calls that the agent answered or failed."},
        {"agent_failures_total", "Calls to the agent that failed."},
        {"agent_call_seconds_total", "Time that those calls took."},
    };
    single(page, "agents_registered", "Agents given through the API.", (double)api->registrations.count);
    for (size_t i = 0; i < COUNT(families); i++) {
        family(page, families[i][0], families[i][1]);
        VECTOR_EACH(agent, &api->options.config->agents) {
            const struct member *member = roster_find(pool_roster(api->options.pool), agent_id(*agent));
            if (!member)
                continue;
            double values[COUNT(families)] = {member_healthy(member), (double)member->in_flight,
                                              (double)member->calls, (double)member->failures,
                                              (double)member->duration_ms / 1000};
            sample(page, LABELS("agent", member->id), values[i]);
        }
    }
}

void metrics_show(struct request *request)
{
    struct page page = {.out = &request->out};
    print_patterns(&page, request->api->metrics, request->token);
    // The rest count the runs of every pattern together.
    if (!request->token->patterns) {
        print_daemon(&page, request->api);
        print_node(&page, store_node(request->api->options.store));
        print_agents(&page, request->api);
    }
    request_reply(request, &(struct server_reply){.status = 200,
                                                  .type = "text/plain; version=0.0.4; charset=utf-8",
                                                  .body = &request->out});
}
