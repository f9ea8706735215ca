// Decides who is calling, and whether they may. Both refuse the request when they return false.
#pragma once

#include "api/request.h"

// Sets the request's token.
bool access_authenticate(struct request *request);
// Checks the caller against the request's route. For a task's route it sets `run` and `task`.
bool access_check(struct request *request);
