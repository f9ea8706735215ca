// Counts references to a pattern, and frees it with all its steps, however far it was read.
#include "pattern/pattern.h"

#include <stdatomic.h>

static void free_step(struct step *step);

static void free_steps(struct steps *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        free_step(&steps->items[i]);
    free(steps->items);
}

static void free_validation(struct validation *validation)
{
    schema_free(validation->schema);
    VECTOR_EACH(check, &validation->checks) {
        free(check->name);
        expr_free(check->condition);
    }
    VECTOR_FREE(&validation->checks);
    expr_free(validation->fallback.value);
    free(validation->fallback.pattern);
    free(validation->fallback.to);
}

static void free_stage(struct stage *stage)
{
    expr_free(stage->capabilities);
    expr_free(stage->only);
    expr_free(stage->exclude);
    expr_free(stage->prefer);
    expr_free(stage->prompt);
    schema_free(stage->schema);
    json_decref(stage->channels);
    free(stage->aggregation.field);
    free(stage->aggregation.deduplication_key);
    json_decref(stage->aggregation.fields);
    json_decref(stage->aggregation.weights);
    json_decref(stage->aggregation.tolerance);
    json_decref(stage->aggregation.judge);
}

static void free_step(struct step *step)
{
    free(step->name);
    free(step->id);
    free(step->binds);
    expr_free(step->condition);
    expr_free(step->input);
    expr_free(step->value);
    free_validation(&step->validation);
    free_steps(&step->steps);
    switch (step->kind) {
    case STEP_STAGE:
        free_stage(&step->stage);
        break;
    case STEP_PATTERN:
        free(step->pattern);
        break;
    case STEP_GROUP:
        expr_free(step->group.confidence);
        break;
    case STEP_FOR_EACH:
        free(step->each.as);
        break;
    case STEP_SWITCH:
        VECTOR_EACH(each, &step->choice.cases) {
            free(each->key);
            free_steps(&each->steps);
        }
        VECTOR_FREE(&step->choice.cases);
        break;
    case STEP_SEND:
    case STEP_RECV:
    case STEP_TRY_RECV:
        free(step->channel);
        break;
    default:
        break;
    }
}

struct pattern *pattern_hold(struct pattern *pattern)
{
    atomic_fetch_add(&pattern->references, 1);
    return pattern;
}

void pattern_release(struct pattern *pattern)
{
    if (!pattern || atomic_fetch_sub(&pattern->references, 1) > 1)
        return;
    free_step(&pattern->top);
    VECTOR_EACH(channel, &pattern->channels) {
        free(channel->name);
        schema_free(channel->schema);
    }
    VECTOR_FREE(&pattern->channels);
    VECTOR_FREE(&pattern->uses);
    expr_free(pattern->output);
    schema_free(pattern->input);
    json_decref(pattern->definition);
    free(pattern->name);
    free(pattern->version);
    free(pattern->description);
    free(pattern->text);
    free(pattern);
}
