// The values of the variables that expressions use.
#include "engine/state.h"

static const struct record *latest_stage(const struct view *view)
{
    if (view->outcome && view->outcome->step && view->outcome->step->kind == STEP_STAGE)
        return view->outcome;
    const struct scope *scope = view->frame->scope;
    while (scope && !scope->stage)
        scope = scope->parent;
    return scope ? scope->stage : NULL;
}

static json_t *valid_results(const struct record *stage)
{
    AUTO(json) json_t *all = panel_results(stage->panel);
    json_t *valid = json_array();
    size_t index = 0;
    json_t *answer = NULL;
    json_array_foreach(all, index, answer)
        if (json_number_value(json_object_get(answer, "confidence")) >=
            stage->step->stage.valid_confidence - CONFIDENCE_SLACK)
            json_array_append(valid, answer);
    return valid;
}

static bool aggregates_by(const struct record *stage, enum aggregation_strategy strategy)
{
    return stage && stage->step->stage.aggregation.strategy == strategy;
}

// What stands beside the result where too few answers came to tell.
static json_t *blank_detail(enum aggregation_strategy strategy)
{
    return strategy == AGGREGATE_VOTING      ? json_pack("{s{} sb}", "distribution", "unanimous", false)
           : strategy == AGGREGATE_CONSENSUS ? json_pack("{si sb}", "agreement", 0, "reached", false)
                                             : json_pack("{sn}", "agent");
}

// $vote, $consensus or $first; NULL unless the stage has that strategy.
static json_t *aggregate(const struct record *stage, enum aggregation_strategy strategy, const char *field)
{
    if (!aggregates_by(stage, strategy))
        return NULL;
    if (text_equal(field, "result"))
        return json_or_null(stage->result);
    if (text_equal(field, "confidence"))
        return json_from_double(stage->confidence);
    AUTO(json) json_t *detail = json_incref(stage->detail) ?: blank_detail(strategy);
    if (field)
        return json_or_null(json_object_get(detail, field));
    json_t *whole = json_pack("{so so}", "result", json_or_null(stage->result), "confidence",
                              json_from_double(stage->confidence));
    json_object_update(whole, detail);
    return whole;
}

static void describe_stage(json_t *out, const struct record *stage)
{
    json_t *results = panel_results(stage->panel);
    size_t index = 0;
    json_t *answer = NULL;
    json_array_foreach(results, index, answer)
        json_array_append(json_object_get(out, "agents"), json_object_get(answer, "agent"));
    json_object_set_new(out, "results", results);
    json_object_set_new(out, "validResults", valid_results(stage));
    json_object_set_new(out, "vote", aggregate(stage, AGGREGATE_VOTING, NULL) ?: json_null());
    json_object_set_new(out, "consensus", aggregate(stage, AGGREGATE_CONSENSUS, NULL) ?: json_null());
}

static json_t *describe_step(const struct record *record)
{
    bool failed = record->status == STEP_FAILED;
    json_t *out = json_pack("{ss so so s[] so so}", "status", step_status_name(record->status), "result",
                            json_or_null(record->result), "confidence", json_from_double(record->confidence),
                            "agents", "error", json_or_null(failed ? record->error : NULL), "iterations",
                            record->iterations ? json_integer(record->iterations) : json_null());
    if (record->step->kind == STEP_STAGE)
        describe_stage(out, record);
    for (void *at = json_object_iter(record->agents); at; at = json_object_iter_next(record->agents, at))
        json_array_append_new(json_object_get(out, "agents"), json_string_nocheck(json_object_iter_key(at)));
    return out;
}

static json_t *get_steps(const struct view *view, const char *id)
{
    json_t *all = id ? json_null() : json_object();
    for (const struct scope *scope = view->frame->scope; scope; scope = scope->parent) {
        if (id && map_get(&scope->steps, id))
            return describe_step(map_get(&scope->steps, id));
        if (!id)
            MAP_EACH(entry, &scope->steps)
                if (!json_object_get(all, map_key(entry)))
                    json_object_set_new(all, map_key(entry), describe_step(entry->value));
    }
    return all;
}

static json_t *get_vote(const struct view *view, const char *field)
{
    return aggregate(latest_stage(view), AGGREGATE_VOTING, field);
}

static json_t *get_consensus(const struct view *view, const char *field)
{
    return aggregate(latest_stage(view), AGGREGATE_CONSENSUS, field);
}

static json_t *get_first(const struct view *view, const char *field)
{
    return aggregate(latest_stage(view), AGGREGATE_FIRST, field);
}

static json_t *get_merged(const struct view *view)
{
    return aggregate(latest_stage(view), AGGREGATE_MERGE, "result");
}

static json_t *get_input(const struct view *view)
{
    return json_incref(view->frame->instance->input);
}

static json_t *get_previous(const struct view *view)
{
    return json_incref(view->frame->previous);
}

static json_t *get_result(const struct view *view)
{
    return view->outcome ? json_incref(view->outcome->result) : NULL;
}

static json_t *get_confidence(const struct view *view)
{
    return view->outcome ? json_from_double(view->outcome->confidence) : NULL;
}

static json_t *get_results(const struct view *view)
{
    const struct record *stage = latest_stage(view);
    return view->results ? json_incref(view->results) : stage ? panel_results(stage->panel) : NULL;
}

static json_t *get_valid_results(const struct view *view)
{
    const struct record *stage = latest_stage(view);
    return stage ? valid_results(stage) : NULL;
}

static json_t *get_execution(const struct view *view)
{
    const struct instance *instance = view->frame->instance;
    const struct run *run = view->frame->run;
    return json_pack("{ss sI sI sI}", "id", run->id, "duration",
                     (json_int_t)MAX(run->host->now - instance->started_at, 0), "agentCount",
                     (json_int_t)instance->agents.count, "calls", (json_int_t)instance->calls);
}

static json_t *get_validation(const struct view *view)
{
    const struct scope *scope = view->frame->scope;
    while (scope && !scope->validated)
        scope = scope->parent;
    // An outcome that is not shared yet is the one being validated.
    const struct record *record = view->outcome && !view->outcome->references ? view->outcome
                                  : scope                                     ? scope->validated
                                                                              : NULL;
    return json_pack("{sb sI so}", "passed", !record || !record->error, "retryCount",
                     (json_int_t)(record ? record->retries : 0), "error",
                     json_or_null(record ? record->error : NULL));
}

static json_t *item_of(const struct frame *frame)
{
    return frame->item ? json_array_get(frame->item->parent->value, frame->item->position) : NULL;
}

static json_t *get_item(const struct view *view)
{
    return json_incref(item_of(view->frame));
}

static json_t *get_index(const struct view *view)
{
    return view->frame->item ? json_integer((json_int_t)view->frame->item->position) : NULL;
}

static json_t *get_iteration(const struct view *view)
{
    return view->frame->loop ? json_integer(view->frame->loop->iteration) : NULL;
}

static const struct {
    const char *name;
    json_t *(*whole)(const struct view *view);
    json_t *(*by_field)(const struct view *view, const char *field); // where a field is cheaper to make
} builtins[] = {
    {"input", get_input, NULL},
    {"previous", get_previous, NULL},
    {"result", get_result, NULL},
    {"confidence", get_confidence, NULL},
    {"vote", NULL, get_vote},
    {"item", get_item, NULL},
    {"index", get_index, NULL},
    {"iteration", get_iteration, NULL},
    {"steps", NULL, get_steps},
    {"results", get_results, NULL},
    {"validResults", get_valid_results, NULL},
    {"consensus", NULL, get_consensus},
    {"merged", get_merged, NULL},
    {"first", NULL, get_first},
    {"execution", get_execution, NULL},
    {"validation", get_validation, NULL},
};

static json_t *get_named(const struct record *record, const char *field)
{
    if (!field)
        return json_incref(record->result);
    if (!record->step || json_object_get(record->result, field))
        return NULL;
    if (text_equal(field, "result"))
        return json_or_null(record->result);
    return text_equal(field, "confidence") ? json_from_double(record->confidence) : NULL;
}

static json_t *look_up(void *context, const char *name, const char *field)
{
    const struct view *view = context;
    for (size_t i = 0; i < COUNT(builtins); i++) {
        if (*name != *builtins[i].name || !text_equal(name, builtins[i].name))
            continue;
        if (builtins[i].by_field)
            return builtins[i].by_field(view, field);
        return field ? NULL : builtins[i].whole(view);
    }
    for (const struct scope *scope = view->frame->scope; scope; scope = scope->parent) {
        const struct record *record = map_get(&scope->variables, name);
        if (record)
            return get_named(record, field);
    }
    return NULL;
}

json_t *view_evaluate(struct view view, const struct expr *expr, struct error *err)
{
    return expr_evaluate(expr, look_up, &view, err);
}

bool view_test(struct view view, const struct expr *expr, bool *holds, struct error *err)
{
    return expr_test(expr, look_up, &view, holds, err);
}

json_t *frame_default_input(const struct frame *frame)
{
    switch (frame->step->default_input) {
    case INPUT_ITEM:
        return item_of(frame);
    case INPUT_PREVIOUS:
        return frame->parent->previous;
    default:
        return frame->instance->input;
    }
}
