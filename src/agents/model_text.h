// Finds the answer in what a model wrote. No I/O; safe on any thread.
#pragma once

#include "json/value.h"

// Takes valid UTF-8, and time in proportion to it. Returns a new reference to the JSON that the text is or,
// amid prose, to the last object with a `result`; failing that, to the text itself. Thinking is left out.
// Fails for a text that is empty, that is broken JSON or that holds a broken answer.
json_t *model_text_read(const char *text, size_t size, size_t max_values, struct error *err);
