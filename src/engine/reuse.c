// What a retry of a run gets free: the outcomes of the stages that passed.
#include "engine/state.h"

#include <sodium.h>

enum { DIGEST_SIZE = 16, KEY_SIZE = 2 * DIGEST_SIZE + 1 };

// Equal for the same place, pass, input, prompt and computed choice of agents.
static void key_of(const struct frame *frame, char key[KEY_SIZE])
{
    AUTO(buffer) struct buffer bytes = {0};
    buffer_add(&bytes, &frame->visit, sizeof frame->visit);
    json_identity(&bytes, frame->value ?: json_null());
    const struct question *question = frame->stage.question; // a damaged journal may have given it none
    json_identity(&bytes, question && question->prompt ? question->prompt : json_null());
    if (frame->stage.evaluated)
        json_identity(&bytes, frame->stage.evaluated);
    unsigned char digest[DIGEST_SIZE];
    crypto_generichash(digest, sizeof digest, (const unsigned char *)bytes.data, bytes.size, NULL, 0);
    sodium_bin2hex(key, KEY_SIZE, digest, sizeof digest);
}

bool reuse_outcome(struct frame *frame)
{
    // A later attempt is there to get another answer.
    if (!json_object_size(frame->run->reusable) || handling_attempt(frame) > 1)
        return false;
    char key[KEY_SIZE];
    key_of(frame, key);
    AUTO(json) json_t *earlier = json_incref(json_object_get(frame->run->reusable, key));
    if (!earlier)
        return false;
    struct record outcome = outcome_of(frame, json_object_get(earlier, "result"),
                                       json_number_value(json_object_get(earlier, "confidence")),
                                       json_object_get(earlier, "detail"));
    outcome.panel = &(struct panel){.results = json_object_get(earlier, "results")};
    // A check may read variables that have come out differently this time.
    AUTO(error) struct error err = {0};
    if (!outcome_validate(frame, &outcome, &err))
        return false;
    outcome_accept(frame, &outcome, FACT_REUSED);
    return true;
}

json_t *reuse_origin(const struct frame *frame)
{
    char key[KEY_SIZE];
    key_of(frame, key);
    json_t *name = json_object_get(json_object_get(frame->run->reusable, key), "vote");
    return json_is_string(name) ? name : NULL;
}

static void note_stage(struct frame *frame, const struct record *record)
{
    char key[KEY_SIZE];
    key_of(frame, key);
    // From here on this run decides what becomes of it.
    json_object_del(frame->run->reusable, key);
    json_decref(frame->passed);
    frame->passed = json_pack("{s{sO? sf sO* so so*}}", key, "result", record->result, "confidence",
                              record->confidence, "detail", record->detail, "results",
                              panel_results(record->panel), "vote", feedback_vote_name(frame));
}

// Outcomes move up as frames close, and are dropped by a frame that they must not outlive.
void reuse_note(struct frame *frame, const struct record *record, const struct fact *fact)
{
    struct frame *parent = frame->parent;
    if (fact->flags & FACT_REJECTED || parent->handling.cause)
        return;
    if (frame->kind == STEP_STAGE && frame->begun && record->status == STEP_COMPLETED &&
        !(fact->flags & FACT_FALLBACK) && !frame->instance->talks)
        note_stage(frame, record);
    if (parent->passed)
        json_object_update(parent->passed, frame->passed);
    else
        parent->passed = STEAL(frame->passed);
}

json_t *reuse_table(const struct run *run)
{
    AUTO(json) json_t *table = json_object();
    json_object_update(table, run->reusable);
    json_object_update(table, run->root->passed);
    return json_object_size(table) ? STEAL(table) : NULL;
}
