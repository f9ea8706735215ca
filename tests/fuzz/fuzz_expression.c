// Fuzzes expressions.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(json) json_t *source = fuzz_text(data, size);
    if (source)
        require_evaluable(source, EXPR_CONDITION);
    return 0;
}
