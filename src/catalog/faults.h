// What is wrong with the catalog's sources, as lists of {file, path, message, line, column}.
#pragma once

#include "json/value.h"

// Appends each of the error's problems or, if it has none, its message.
void faults_add(json_t *faults, const char *file, const struct error *err);
// Logs those that are not among `known`, which may be NULL.
void faults_log(const json_t *faults, const json_t *known);
