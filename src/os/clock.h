// The wall clock.
#pragma once

#include "base/time.h"

// Milliseconds since 1970.
int64_t clock_now(void);
