// Answers a request with a run: at once or, with `wait`, when the run ends or escalates or the wait is over.
#pragma once

#include "api/request.h"

// Submits on behalf of the request's token, with its Idempotency-Key and traceparent. The request is then
// answered with the run, or with why there is none.
void follow_submission(struct request *request, const struct submission *submission);
// For the request's `run`.
void follow_run(struct request *request);
