// The agents that a stage can seat, indexed by capability.
#include "engine/roster.h"

#include "base/text.h"
#include "base/time.h"
#include "yaml/fields.h"

enum { UNHEALTHY_AFTER = 5 };
#define TRIAL_INTERVAL (30 * SECOND)

static const struct field price_fields[] = {
    {.key = "perCall", .read = field_number, .offset = offsetof(struct price, per_call), .max = 1e9},
    {.key = "perMillionInputTokens",
     .read = field_number,
     .offset = offsetof(struct price, per_million_input),
     .max = 1e9},
    {.key = "perMillionOutputTokens",
     .read = field_number,
     .offset = offsetof(struct price, per_million_output),
     .max = 1e9},
};

bool price_read(const struct node *node, struct price *price)
{
    price->known = node->value;
    return fields_read(node, price_fields, COUNT(price_fields), price);
}

static void unindex(struct roster *roster, const struct member *member)
{
    size_t i = 0;
    json_t *capability = NULL;
    json_array_foreach(member->profile.capabilities, i, capability) {
        struct map *members = map_get(&roster->candidates, json_string_value(capability));
        if (members && map_put(members, member->id, NULL) && !members->count) {
            map_cleanup(members);
            free(map_put(&roster->candidates, json_string_value(capability), NULL));
        }
    }
}

struct member *roster_put(struct roster *roster, const char *id, const struct profile *profile)
{
    struct member *member = map_get(&roster->members, id);
    if (!member) {
        member = NEW(struct member, .references = 1, .id = text_copy(id));
        map_put(&roster->members, id, member);
    }
    unindex(roster, member);
    json_assign(&member->profile.capabilities, profile->capabilities);
    member->profile = *profile;

    size_t i = 0;
    json_t *capability = NULL;
    json_array_foreach(profile->capabilities, i, capability) {
        struct map *members = map_get(&roster->candidates, json_string_value(capability));
        if (!members) {
            members = NEW(struct map, 0);
            map_put(&roster->candidates, json_string_value(capability), members);
        }
        map_put(members, id, member);
    }
    return member;
}

void roster_remove(struct roster *roster, const char *id)
{
    struct member *member = map_put(&roster->members, id, NULL);
    if (member)
        unindex(roster, member);
    member_release(member);
}

struct member *roster_find(const struct roster *roster, const char *name)
{
    return map_get_bytes(&roster->members, name, strcspn(name, "#"));
}

const struct map *roster_with(const struct roster *roster, const char *capability)
{
    static const struct map nobody;
    const struct map *members = map_get(&roster->candidates, capability);
    return members ? members : &nobody;
}

void roster_cleanup(struct roster *roster)
{
    MAP_EACH(entry, &roster->members) {
        unindex(roster, entry->value);
        member_release(entry->value);
    }
    map_cleanup(&roster->members);
    map_cleanup(&roster->candidates);
}

struct member *member_hold(struct member *member)
{
    if (member)
        member->references++;
    return member;
}

void member_release(struct member *member)
{
    if (!member || --member->references)
        return;
    json_decref(member->profile.capabilities);
    free(member->id);
    free(member);
}

bool member_healthy(const struct member *member)
{
    return member->failures_in_a_row < UNHEALTHY_AFTER;
}

void member_seated(struct member *member, struct roster *roster, int64_t now)
{
    member->turn = ++roster->turn;
    if (member->trial_at <= now)
        member->trial_at = now + TRIAL_INTERVAL;
}

void member_answered(struct member *member, bool failed, int64_t duration, int64_t now)
{
    member->calls++;
    member->failures += failed;
    member->duration_ms += duration;
    member->failures_in_a_row = failed ? member->failures_in_a_row + 1 : 0;
    member->trial_at = now + TRIAL_INTERVAL;
}
