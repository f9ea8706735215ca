// Feedback: judges a run's votes by the right answer, and says what that adds to the ledger.
#include "engine/state.h"

#include <inttypes.h>
#include <sodium.h>

static struct vote *find_vote(const struct run *run, const char *pattern, const char *step)
{
    VECTOR_EACH(vote, &run->votes)
        if (text_equal(vote->step->name, step) && text_equal(vote->pattern->name, pattern))
            return vote;
    return NULL;
}

static void vote_cleanup(struct vote *vote)
{
    panel_release(vote->panel);
    json_decref(vote->origin);
    json_decref(vote->lesson);
}

void feedback_note_vote(struct frame *frame, bool reused)
{
    const struct pattern *pattern = frame->instance->pattern;
    if (frame->step->stage.aggregation.strategy != AGGREGATE_VOTING)
        return;
    struct vote *vote = find_vote(frame->run, pattern->name, frame->step->name)
                            ?: VECTOR_PUSH(&frame->run->votes, (struct vote){0});
    vote_cleanup(vote);
    *vote = (struct vote){pattern,
                          frame->step,
                          panel_hold(frame->stage.panel),
                          frame->number,
                          frame->handling.retries,
                          .origin = reused ? json_incref(reuse_origin(frame)) : NULL};
}

// A digest, since the ledger outlasts the erasing of the run.
static json_t *name_of(const struct run *run, const struct vote *vote)
{
    if (vote->origin)
        return json_incref(vote->origin);
    AUTO(text) char *place = text_format("%s %" PRId64 " %" PRId64, run->id, vote->frame, vote->retries);
    unsigned char digest[crypto_generichash_BYTES_MIN];
    char name[2 * sizeof digest + 1];
    crypto_generichash(digest, sizeof digest, (const unsigned char *)place, strlen(place), NULL, 0);
    return json_string(sodium_bin2hex(name, sizeof name, digest, sizeof digest));
}

json_t *feedback_vote_name(const struct frame *frame)
{
    const struct vote *vote = find_vote(frame->run, frame->instance->pattern->name, frame->step->name);
    return vote && vote->frame == frame->number ? name_of(frame->run, vote) : NULL;
}

void feedback_release(struct run *run)
{
    VECTOR_EACH(vote, &run->votes)
        vote_cleanup(vote);
    VECTOR_FREE(&run->votes);
}

// A step of a sub-pattern can also be named as PATTERN:STEP.
static char *full_name(const struct run *run, const struct vote *vote)
{
    return vote->pattern == run->plan->top ? text_copy(vote->step->name)
                                           : text_format("%s:%s", vote->pattern->name, vote->step->name);
}

static struct vote *choose_vote(const struct run *run, const char *step, struct error *err)
{
    struct vote *chosen = NULL;
    size_t matches = 0;
    AUTO(buffer) struct buffer names = {0};
    VECTOR_EACH(vote, &run->votes) {
        AUTO(text) char *name = full_name(run, vote);
        if (text_equal(step, name))
            return vote;
        buffer_printf(&names, "%s%s", names.size ? ", " : "", name);
        if (!step || text_equal(step, vote->step->name)) {
            chosen = vote;
            matches++;
        }
    }
    if (matches == 1)
        return chosen;
    if (matches)
        error_set(err, ERR_INVALID_INPUT, "several stages voted, so `step` must name one of %s", names.data);
    else if (step)
        error_set(err, ERR_INVALID_INPUT, "step '%s' did not vote in run %s%s%s", step, run->id,
                  names.size ? "; these did: " : "", buffer_text(&names));
    else
        error_set(err, ERR_INVALID_INPUT, "no stage has voted in run %s", run->id);
    return NULL;
}

static void count(json_t *lesson, const struct vote *vote, enum tally tally, const char *subject)
{
    AUTO(text) char *key = ledger_key(vote->pattern->name, vote->step->name, tally, subject);
    json_object_set_new_nocheck(lesson, key,
                                json_integer(json_integer_value(json_object_get(lesson, key)) + 1));
}

static json_t *lesson_of(const struct vote *vote, const json_t *right)
{
    const struct aggregation *rule = &vote->step->stage.aggregation;
    json_t *lesson = json_object();
    AUTO(buffer) struct buffer expected = {0};
    aggregation_key(rule, right, &expected);
    count(lesson, vote, TALLY_ANSWER, buffer_text(&expected));
    AUTO(json) json_t *results = panel_results(vote->panel);
    size_t index = 0;
    json_t *answer = NULL;
    json_array_foreach(results, index, answer) {
        const json_t *voted = aggregation_vote(rule, json_object_get(answer, "result"));
        const char *agent = json_string_value(json_object_get(answer, "agent"));
        if (!voted || !agent)
            continue;
        AUTO(text) char *id = text_copy_sized(agent, strcspn(agent, "#"));
        AUTO(buffer) struct buffer given = {0};
        aggregation_key(rule, voted, &given);
        count(lesson, vote, TALLY_JUDGED, id);
        if (text_equal(given.data, expected.data))
            count(lesson, vote, TALLY_RIGHT, id);
    }
    return lesson;
}

static void report(const struct run *run, json_t *lesson, int64_t sign)
{
    const char *key = NULL;
    json_t *change = NULL;
    json_object_foreach(lesson, key, change)
        run->host->effects->tally(run->owner, key, sign * json_integer_value(change));
}

// A vote that a retry has reused, or yet may, can be judged through any of those runs. Its lesson is then a
// single verdict, which replaces theirs.
static json_t *as_told_to_ledger(const struct run *run, const struct vote *vote, json_t *tallies)
{
    const char *earlier = json_object_iter_key(json_object_iter(vote->lesson));
    if (!vote->origin && run->overview.status == RUN_COMPLETED && !ledger_is_verdict(earlier))
        return json_incref(tallies);
    AUTO(json) json_t *name = name_of(run, vote);
    AUTO(text) char *key = ledger_verdict_key(run->host->ledger, json_string_value(name), tallies, earlier);
    json_t *lesson = json_object();
    json_object_set_new_nocheck(lesson, key, json_integer(1));
    return lesson;
}

bool run_feedback(struct run *run, const char *step, json_t *right, struct error *err)
{
    const struct vote *vote = choose_vote(run, step, err);
    if (!vote)
        return false;
    AUTO(json) json_t *tallies = lesson_of(vote, right);
    AUTO(json) json_t *lesson = as_told_to_ledger(run, vote, tallies);
    if (json_equal(lesson, vote->lesson))
        return true;
    report(run, vote->lesson, -1);
    report(run, lesson, 1);
    run_emit(run, &(struct fact){FACT_FEEDBACK, .name = vote->pattern->name, .step = vote->step->name,
                                 .value = right, .detail = lesson});
    return true;
}

bool feedback_apply(struct frame *frame, const struct fact *fact)
{
    struct vote *vote = find_vote(frame->run, fact->name, fact->step);
    if (vote)
        json_assign(&vote->lesson, fact->detail);
    return vote;
}
