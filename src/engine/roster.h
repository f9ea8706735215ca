// The agents that a stage can seat, with their load and health. It belongs to the engine's thread.
#pragma once

#include "base/map.h"
#include "yaml/document.h"

struct price {
    bool known;
    double per_call, per_million_input, per_million_output;
};

// Reads an agent's `cost`, which may be absent.
bool price_read(const struct node *node, struct price *price);

// What seating and accounting need to know of an agent.
struct profile {
    json_t *capabilities; // a list of texts
    int64_t replicas;     // 1 sits as `id`; more sit as `id#1`, `id#2`, …
    double weight;
    double default_confidence;
    bool confidence_stated; // the default confidence is the agent's own setting
    struct price price;
};

#define PROFILE_DEFAULTS ((struct profile){.replicas = 1, .weight = 1, .default_confidence = 0.5})

struct member {
    size_t references;
    char *id;
    struct profile profile;
    // The engine keeps the rest.
    int64_t in_flight; // calls that are seated and have not ended
    int64_t failures_in_a_row;
    int64_t trial_at;                     // when an unhealthy agent may next be seated as if it were healthy
    int64_t turn;                         // the roster's turn when it was last seated
    int64_t calls, failures, duration_ms; // totals over the calls that were answered or failed
};

// A zeroed roster is empty.
struct roster {
    struct map members;    // id → member
    struct map candidates; // capability → its members
    int64_t turn;
};

// Adds an agent, or changes its profile and keeps its counts. The profile is copied.
struct member *roster_put(struct roster *roster, const char *id, const struct profile *profile);
void roster_remove(struct roster *roster, const char *id);
// `name` is an id, or a replica's `id#N`. NULL if there is no such agent.
struct member *roster_find(const struct roster *roster, const char *name);
// The members that have a capability, by id.
const struct map *roster_with(const struct roster *roster, const char *capability);
void roster_cleanup(struct roster *roster);

bool member_healthy(const struct member *member);

// Both take NULL.
struct member *member_hold(struct member *member);
void member_release(struct member *member);

// The engine reports each call that it starts, and each that is answered or fails.
void member_seated(struct member *member, struct roster *roster, int64_t now);
void member_answered(struct member *member, bool failed, int64_t duration, int64_t now);
