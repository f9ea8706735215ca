// The clocks.
#pragma once

#include "base/time.h"

// Milliseconds since 1970.
int64_t clock_now(void);
// Milliseconds from some start. Nobody can set it, and it goes on while the machine is suspended.
int64_t clock_elapsed(void);
