// Plays schedules: for each seed one without a planned crash, and then one for each side of each commit.
#include "world.h"

#include "engine/state.h"
#include "os/clock.h"
#include "os/log.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define DAWN ((int64_t)1800000000000)

struct world world;
static char epitaph[100];

void world_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fputs("Broken: ", stderr);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\n%s", epitaph);
    _exit(1);
}

static void on_death(int number)
{
    signal(number, SIG_DFL);
    if (write(STDERR_FILENO, epitaph, strlen(epitaph)))
        raise(number);
}

// So that what the sanitizers find names its seed too.
#define SANITIZER_OPTIONS(name)                                                                              \
    const char *name(void);                                                                                  \
    const char *name(void)                                                                                   \
    {                                                                                                        \
        return "abort_on_error=1";                                                                           \
    }
SANITIZER_OPTIONS(__asan_default_options)
SANITIZER_OPTIONS(__ubsan_default_options)

void world_trace(const char *format, ...)
{
    if (!world.verbose)
        return;
    va_list arguments;
    va_start(arguments, format);
    printf("%8" PRId64 " ", world.elapsed);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

void log_message(UNUSED int level, const char *format, ...)
{
    world_trace("log: %s", format);
}

void log_run(UNUSED int level, const char *run_id, const char *format, ...)
{
    world_fail("%s cannot be read back: %s", run_id, format);
}

int64_t random_below(int64_t bound)
{
    return (int64_t)(place_within(world.random++, 0) % (uint64_t)bound);
}

uint32_t randombytes_random(void)
{
    return (uint32_t)random_below(UINT32_MAX);
}

bool one_in(int64_t odds)
{
    return !random_below(odds);
}

int64_t random_delay(void)
{
    return random_below(one_in(8) ? 6 * SECOND : one_in(4) ? 200 : 8);
}

void world_after(int64_t delay, sim_action *action, void *context, int64_t number)
{
    agenda_add(&world.agenda, (struct appointment){world.elapsed + delay, 0, action, context, number});
}

void *world_keep(void *memory)
{
    return *VECTOR_PUSH(&world.kept, memory);
}

void world_note_trouble(void)
{
    world.troubled_at = MAX(world.troubled_at, clock_now());
}

static void make_trouble(UNUSED void *context, UNUSED int64_t number)
{
    int64_t kind = random_below(6);
    world_note_trouble();
    if (kind == 0) {
        daemon_crash();
    } else if (kind == 1) {
        daemon_stop();
    } else if (kind == 2) {
        disk_spoil_next_read();
    } else if (kind == 3) {
        world.skew += random_below(20 * SECOND) - 10 * SECOND;
        world_trace("the clock jumps");
        world_note_trouble();
    } else {
        disk_fill(random_delay() / 4 + 1);
    }
}

// Returns how many commits it had.
static int64_t play(struct schedule schedule, struct plan *plan)
{
    world = (struct world){
        schedule, ~place_within(schedule.seed, 1), world.verbose, world.totals, .skew = DAWN, .plan = plan};
    snprintf(epitaph, sizeof epitaph, "To see it again: ./dev prove sim --show %" PRIu64 " %" PRId64 "\n",
             schedule.seed, schedule.point);
    agents_hire();
    daemon_start(NULL, 0);
    clients_begin();
    for (int64_t troubles = random_below(5); troubles; troubles--)
        world_after(random_delay() + random_delay(), make_trouble, NULL, 0);
    loop_run();
    REQUIRE(!world.waiting, "%" PRId64 " requests got no reply", world.waiting);
    book_close();
    daemon_retire();
    agents_dismiss();
    clients_clear();
    disk_clear();
    VECTOR_EACH(memory, &world.kept)
        free(*memory);
    VECTOR_FREE(&world.kept);
    agenda_cleanup(&world.agenda);
    world.totals.schedules++;
    return world.commits;
}

static struct plan *plan_for(uint64_t seed)
{
    world.random = place_within(seed, 0);
    snprintf(epitaph, sizeof epitaph, "The seed is %" PRIu64 ".\n", seed);
    return random_plan();
}

static void sweep(uint64_t seed)
{
    AUTO(plan) struct plan *plan = plan_for(seed);
    int64_t commits = play((struct schedule){seed, 0}, plan);
    for (int64_t point = 1; point <= 2 * commits; point++)
        play((struct schedule){seed, point}, plan);
}

// A generator that stopped making some kind of thing would prove nothing about it.
static void require_variety(const struct totals *totals)
{
    *epitaph = '\0';
    for (int kind = FACT_RUN_STARTED; kind < FACT_KINDS; kind++)
        REQUIRE(totals->facts[kind], "no schedule had a fact of kind %d; play more of them", kind);
    for (unsigned kind = 0; kind < STEP_KINDS; kind++)
        REQUIRE(totals->steps[kind], "no schedule had a %s step; play more of them", frame_kind(kind)->name);
}

static void report(const struct totals *totals, uint64_t seeds)
{
    printf("%" PRId64 " schedules from %" PRIu64 " seeds held: %" PRId64 " crashes, %" PRId64
           " commits and %" PRId64 " failed ones, %" PRId64 " calls, %" PRId64 " messages, %" PRId64
           " states compared.\nOf %" PRId64 " runs, %" PRId64 " completed, %" PRId64 " failed and %" PRId64
           " were cancelled; the store gave one back %" PRId64 " times.\n",
           totals->schedules, seeds, totals->crashes, totals->commits, totals->failed_commits, totals->calls,
           totals->messages, totals->comparisons, totals->runs, totals->endings[RUN_COMPLETED],
           totals->endings[RUN_FAILED], totals->endings[RUN_CANCELLED], totals->loads);
}

int main(int count, char **arguments)
{
    signal(SIGABRT, on_death);
#ifndef __SANITIZE_ADDRESS__
    signal(SIGSEGV, on_death);
#endif
    json_object_seed(1);
    if (count == 4 && text_equal(arguments[1], "--show")) {
        struct schedule schedule = {strtoull(arguments[2], NULL, 10), strtoll(arguments[3], NULL, 10)};
        world.verbose = true;
        setlinebuf(stdout);
        AUTO(plan) struct plan *plan = plan_for(schedule.seed);
        play(schedule, plan);
        return 0;
    }
    int64_t schedules = count == 2 || count == 3 ? strtoll(arguments[1], NULL, 10) : 0;
    if (schedules < 1) {
        fputs("Usage: sim SCHEDULES [FIRST_SEED]\n       sim --show SEED POINT\n", stderr);
        return 2;
    }
    uint64_t first = count == 3 ? strtoull(arguments[2], NULL, 10) : 1;
    uint64_t seed = first;
    while (world.totals.schedules < schedules)
        sweep(seed++);
    require_variety(&world.totals);
    report(&world.totals, seed - first);
    return 0;
}
