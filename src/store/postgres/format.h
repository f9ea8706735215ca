// The schema `convene`: its tables, how to recognise them, and how to bring older ones up to date.
#pragma once

#include "store/postgres/pg.h"

// The SQLSTATEs that statements raise through refuse().
#define STATE_MISSING "CV001"
#define STATE_FENCED "CV002"
#define STATE_UNFINISHED "CV003"
#define STATE_ENDED "CV004" // the node's lease

// While a table is small, any index that has a column looks as good to the planner as the right one, and the
// plan is kept as the table grows. So each condition is written to suit one index alone, if need be with `+
// 0`. These two are those of partial indexes.
#define FORMAT_UNFINISHED "finished_at = 0"
#define FORMAT_ESCALATION "kind = 5"
#define FORMAT_WEBHOOK "kind + 0 = 6"

#define FORMAT_NOW "(date_part('epoch', clock_timestamp()) * 1000)::bigint"
// Of the runs that no node holds, or NEVER.
#define FORMAT_NEXT_WAKE_AT                                                                                  \
    "coalesce((SELECT min(wake_at) FROM runs WHERE " FORMAT_UNFINISHED                                       \
    " AND holder = 0), 9223372036854775807)"
// A key can be longer than an index entry.
#define FORMAT_RECORD_IS "kind = $1 AND sha256(key) = sha256($2)"
// Joins `number` to a list. Unlike =, it leaves the planner no way but to look each one up.
#define FORMAT_NUMBER_IS(value) "number BETWEEN " value " AND " value

// Creates or upgrades the tables inside the caller's transaction, which keeps other nodes from doing the
// same. A foreign or newer schema is refused untouched.
bool format_prepare_schema(struct pg *pg, struct error *err);
