// What a test expects of a run, a task or an action, and whether that came true.
#pragma once

#include "yaml/document.h"

enum subject { OF_RUN, OF_TASK, OF_REPLY, OF_MESSAGE, OF_ESCALATION };

// Checks an `expect` mapping, which may be absent.
bool expect_read(const struct node *node, enum subject subject);

// Holds each member of a checked `expect`, which is at `path` and may be NULL, against that member of
// `actual`. Adds a problem, without a line, for each that differs.
void expect_check(json_t *expect, const char *path, const json_t *actual, struct error *err);
