// The simulated world around the real engine, journal, runtime and store front: what its parts share.
//
// The parts stand in for the event loop, the clock, the threads, the database, the agent pool and the catalog
// by having their names, so the product needs no hooks. Those functions take no context; hence the one
// global.
#pragma once

#include "runtime/state.h"
#include "sim/agenda.h"

// One history of the world. Up to the crash, it is the history that the seed gives without one.
struct schedule {
    uint64_t seed;
    int64_t point; // 0: no planned crash; 2N - 1: just before commit N is durable; 2N: just after
};

// The daemon is `doomed` from a crash until its memory has been freed: nothing that it does then counts.
enum daemon_state { DAEMON_DOWN, DAEMON_UP, DAEMON_STOPPING, DAEMON_DOOMED };

struct totals {
    int64_t schedules, crashes, commits, failed_commits, runs, loads, calls, messages, comparisons;
    int64_t facts[FACT_KINDS], steps[STEP_KINDS], endings[RUN_STATUSES];
};

struct world {
    struct schedule schedule;
    uint64_t random;
    bool verbose;
    struct totals totals;

    int64_t elapsed, skew; // the time of day is their sum
    struct agenda agenda;
    int64_t troubled_at; // the last time of day at which the daemon had an excuse to be late

    struct plan *plan;
    struct runtime *runtime;
    enum daemon_state daemon;
    int64_t life;    // counts the daemon's starts
    int64_t commits; // that were about to be durable
    int64_t waiting; // requests that have had no reply
    VECTOR(void *) kept;
};
extern struct world world;

#define REQUIRE(condition, ...) ((condition) ? (void)0 : world_fail(__VA_ARGS__))

// world.c

_Noreturn void world_fail(const char *format, ...) PRINTF(1, 2);
void world_trace(const char *format, ...) PRINTF(1, 2);
int64_t random_below(int64_t bound);
bool one_in(int64_t odds);
#define ONE_OF(...)                                                                                          \
    ((const char *[]){__VA_ARGS__})[random_below((int64_t)COUNT(((const char *[]){__VA_ARGS__})))]
// Mostly a moment, and sometimes long enough for a waiting run to be dropped from memory.
int64_t random_delay(void);
void world_after(int64_t delay, sim_action *action, void *context, int64_t number);
// Returns its argument, which is freed when the schedule ends.
void *world_keep(void *memory);
void world_note_trouble(void);

// loop.c

// Turns the loop until nothing is left to happen.
void loop_run(void);

// daemon.c

void daemon_start(void *context, int64_t number);
// These two are followed by a start.
void daemon_crash(void);
void daemon_stop(void);
// For the end of a schedule.
void daemon_retire(void);

// disk.c

struct disk_row {
    int64_t first_seq, part;
    struct buffer facts;
};

struct disk_run {
    int64_t number, wake_at;
    enum run_status status;
    struct buffer summary;
    VECTOR(struct disk_row) rows;
    VECTOR(struct blob) blobs;
};

// NULL if it is not stored.
struct disk_run *disk_find(int64_t run);
size_t disk_count_records(enum record_kind kind, int64_t run);
bool disk_has_record(enum record_kind kind, const char *key);
void disk_fill(int64_t duration);
void disk_spoil_next_read(void);
// A blob_source whose context is a store_change: that change's blobs, and those stored for its run.
bool disk_read_blob(void *change, int64_t number, struct buffer *out);
void disk_clear(void);

// patterns.c

// A new reference to a plan made from the next random numbers.
struct plan *random_plan(void);

// agents.c

void agents_hire(void);
void agents_dismiss(void);

// clients.c

// Who receives: a client by its number, or else an agent or a step.
enum { CLIENTS = 3, AUDITOR = CLIENTS - 1, INSIDER = CLIENTS };
enum { TOP_CHANNELS = 3 };
extern const char *const channel_names[TOP_CHANNELS]; // by enum channel_mode

// A command, which is repeated until it has an answer where that is safe.
struct request {
    struct command command;
    char key[24];
    int client;
    int64_t errand; // what the book knows it by: a send's value, and any key
    bool open, hung_up, accepted;
    void (*then)(struct request *request, const struct error *err, const json_t *reply); // may be NULL
    void *context;
};

// They last until the schedule ends.
struct request *request_new(enum command_kind kind, int64_t run);
struct request *request_on_channel(int64_t run, int64_t task, bool keyed);
// A sim_action.
void request_make(void *context, int64_t number);
void clients_begin(void);
// What people do on seeing the store.
void clients_see_escalation(int64_t run, const char *id, bool times_out);
void clients_see_end(int64_t run);
void clients_clear(void);

// book.c: what is durable, worked out from the facts in each commit and by none of the engine's code.

struct booked_call {
    char *agent;
    enum fact_kind end; // 0 while it is open
    bool accepted;
    json_t *answer;
    // As the agent knows it.
    int64_t sent_in_life;
    json_t *question, *answers;
};

struct booked_message {
    json_t *value;
    int sender;
    unsigned receivers; // a bit for each
    bool taken;
    int64_t taken_by_task;
};

struct booked_channel {
    VECTOR(struct booked_message) messages;
    size_t cursors[CLIENTS];
};

struct booked_step {
    bool open;
    int64_t sleeps_until;
};

struct account {
    int64_t run, seq, rows, submission;
    enum run_status status;
    bool erased, has_webhook, reported, audited;
    VECTOR(struct booked_call) calls;
    VECTOR(struct booked_step) steps; // by frame
    struct booked_channel channels[TOP_CHANNELS];
    json_t *resolved; // the ids of escalations
};

// A submission, a send or a keyed recv.
struct errand_entry {
    int64_t run;
    int happened; // how often
    bool denied;  // its client was told that it did not
};

// Fails for a run that was never durable.
struct account *book_account(int64_t run);
struct booked_call *book_call(int64_t run, int64_t task);
int64_t book_new_errand(void);
struct errand_entry *book_errand(int64_t errand);
void book_commit(const struct store_change *change);
// Makes the checks that need the whole history, and empties the book.
void book_close(void);

// recovery.c

// The run that the store would give back after this change must be the live one.
void recovery_compare(const struct store_change *change, struct run *live);
