// `convene eval`: compares patterns on cases with known answers.
#include "cli/eval.h"

#include "base/text.h"
#include "cli/remote.h"
#include "cli/shelf.h"
#include "os/file.h"
#include "sim/replay.h"
#include "json/print.h"

#define CASES_MAX_BYTES ((size_t)1 << 30)

struct lineup {
    VECTOR(struct plan *) plans;
};

static void lineup_cleanup(struct lineup *lineup)
{
    VECTOR_EACH(plan, &lineup->plans)
        plan_release(*plan);
    VECTOR_FREE(&lineup->plans);
}

static const char *cases_path(const struct cli_arguments *arguments)
{
    return arguments->operands[arguments->operand_count - 1];
}

enum exit_status eval_refuse_cases(const struct cli_arguments *arguments, const struct error *err)
{
    cli_print_problems(stderr, cases_path(arguments), err);
    return EXIT_FAILED;
}

static enum exit_status replay(const struct cli_arguments *arguments, struct cases *cases,
                               struct scoreboard *board)
{
    AUTO(shelf) struct shelf shelf = {.arguments = arguments};
    AUTO(lineup) struct lineup lineup = {0};
    for (size_t i = 0; i + 1 < arguments->operand_count; i++) {
        struct plan *plan = shelf_plan(&shelf, arguments->operands[i], NULL, stderr);
        if (!plan)
            return EXIT_FAILED;
        VECTOR_PUSH(&lineup.plans, plan);
    }
    AUTO(error) struct error err = {0};
    if (replay_cases(cases, lineup.plans.items, lineup.plans.count, board, &err))
        return EXIT_DONE;
    return eval_refuse_cases(arguments, &err);
}

static void print_report(const struct cli_arguments *arguments, const struct scoreboard *board)
{
    AUTO(json) json_t *report = scoreboard_report(board);
    if (!cli_value(arguments, "json")) {
        eval_print_report(report);
        return;
    }
    AUTO(buffer) struct buffer text = {0};
    json_print(&text, report);
    puts(text.data);
}

// The first option that would have no effect, or NULL.
static const char *idle_option(const struct cli_arguments *arguments, bool live)
{
    VECTOR_EACH(given, &arguments->options) {
        bool for_both = text_equal(given->name, "field") || text_equal(given->name, "json");
        if (!for_both && live == text_equal(given->name, "patterns"))
            return given->name;
    }
    return NULL;
}

static enum exit_status eval(const struct cli_arguments *arguments)
{
    bool live = cli_value(arguments, "live");
    const char *idle = idle_option(arguments, live);
    if (idle)
        return cli_misuse(arguments->command, "--%s %s --live", idle, live ? "does not go with" : "needs");
    AUTO(error) struct error err = {0};
    AUTO(buffer) struct buffer text = {0};
    bool read = file_read(cases_path(arguments), CASES_MAX_BYTES, &text, &err);
    AUTO(cases) struct cases cases = {.text = buffer_text(&text), .size = text.size};
    if (!read || !cases_check(&cases, !live, &err))
        return eval_refuse_cases(arguments, &err);
    AUTO(scoreboard) struct scoreboard *board = scoreboard_new(cli_value(arguments, "field"));
    enum exit_status status = (live ? eval_live : replay)(arguments, &cases, board);
    if (status == EXIT_DONE)
        print_report(arguments, board);
    return status;
}

const struct cli_command eval_command = {
    .name = "eval",
    .operands = "PATTERN... CASES.jsonl",
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .summary = "Compare patterns' accuracy and cost on cases with known answers",
    .options =
        (const struct cli_option[]){
            {"field", "PATH", "judge this dotted path of each output"},
            SHELF_OPTION,
            {"json", NULL, "print the report as JSON"},
            {"live", NULL, "run the cases on a daemon; each PATTERN is then NAME[@RANGE], not a file"},
            {"save", "FILE", "with --live: record the answers in this new file, for replay"},
            {"concurrency", "N", "with --live: how many cases run at once (default 4)"},
            {"batch", "NAME", "with --live: what to resume (default: a new one)"},
            REMOTE_OPTIONS,
            {0},
        },
    .run = eval,
};
