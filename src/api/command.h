// Gives a command to a run on a request's behalf, and answers with its outcome.
#pragma once

#include "api/request.h"

// The run, the task, the caller, the key and the wait come from the request.
void command_give(struct request *request, struct command command);
