// Panels, records and scopes.
#include "engine/scope.h"

struct panel *panel_new(size_t count)
{
    struct panel *panel = memory_zeroed(1, sizeof *panel + count * sizeof *panel->seats);
    panel->references = 1;
    panel->count = count;
    return panel;
}

struct panel *panel_hold(struct panel *panel)
{
    if (panel)
        panel->references++;
    return panel;
}

void panel_release(struct panel *panel)
{
    if (!panel || --panel->references)
        return;
    for (size_t i = 0; i < panel->count; i++) {
        json_decref(panel->seats[i].result);
        json_decref(panel->seats[i].reasoning);
    }
    json_decref(panel->results);
    free(panel);
}

static json_t *seat_json(const struct panel_seat *seat)
{
    json_t *item = json_object();
    json_object_set_new_nocheck(item, "agent", json_string_nocheck(seat->agent));
    json_object_set_nocheck(item, "result", seat->result);
    json_object_set_new_nocheck(item, "confidence", json_from_double(seat->confidence));
    json_object_set_new_nocheck(item, "reasoning", json_or_null(seat->reasoning));
    json_object_set_new_nocheck(item, "durationMs", json_integer(seat->duration));
    return item;
}

json_t *panel_results(struct panel *panel)
{
    if (!panel)
        return json_array();
    if (!panel->results) {
        AUTO(memory) const struct panel_seat **ranked = memory_zeroed(panel->count + 1, sizeof(void *));
        for (size_t i = 0; i < panel->count; i++)
            ranked[panel->seats[i].rank] = &panel->seats[i];
        panel->results = json_array();
        for (size_t i = 0; i < panel->count; i++)
            if (ranked[i] && ranked[i]->result)
                json_array_append_new(panel->results, seat_json(ranked[i]));
    }
    return json_incref(panel->results);
}

void record_release(struct record *record)
{
    if (!record || --record->references)
        return;
    json_decref(record->result);
    json_decref(record->error);
    json_decref(record->detail);
    json_decref(record->agents);
    panel_release(record->panel);
    free(record);
}

void record_assign(struct record **slot, struct record *record)
{
    if (record)
        record->references++;
    record_release(*slot);
    *slot = record;
}

static void put_record(struct map *map, const char *name, struct record *record)
{
    record->references++;
    record_release(map_put(map, name, record));
}

void scope_set(struct scope *scope, const char *name, json_t *value)
{
    put_record(&scope->variables, name, NEW(struct record, .result = json_incref(value), .confidence = NAN));
}

static bool validates(const struct step *step)
{
    const struct validation *validation = &step->validation;
    return step->kind == STEP_STAGE || validation->has_min_confidence || validation->schema ||
           validation->checks.count || validation->max_retries || validation->fallback.type;
}

void scope_bind(struct scope *scope, struct record *record)
{
    const struct step *step = record->step;
    if (step->id)
        put_record(&scope->steps, step->id, record);
    if (record->status == STEP_SKIPPED || (record->status != STEP_COMPLETED && !record->continued))
        return;
    if (step->binds)
        put_record(&scope->variables, step->binds, record);
    if (step->kind == STEP_STAGE)
        record_assign(&scope->stage, record);
    if (validates(step))
        record_assign(&scope->validated, record);
}

static void move_records(struct map *into, struct map *from)
{
    MAP_EACH(entry, from)
        record_release(into ? map_put(into, map_key(entry), entry->value) : entry->value);
    map_cleanup(from);
}

void scope_merge(struct scope *into, struct scope *from)
{
    move_records(&into->variables, &from->variables);
    move_records(&into->steps, &from->steps);
    if (from->stage)
        record_assign(&into->stage, from->stage);
    if (from->validated)
        record_assign(&into->validated, from->validated);
    scope_unset(from);
}

void scope_unset(struct scope *scope)
{
    move_records(NULL, &scope->variables);
    record_assign(&scope->stage, NULL);
    record_assign(&scope->validated, NULL);
}

void scope_clear(struct scope *scope)
{
    scope_unset(scope);
    move_records(NULL, &scope->steps);
}
