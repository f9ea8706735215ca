// Fuzzes text with {{ }} in it, alone and inside any JSON value.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(json)
    json_t *source = json_parse((const char *)data, size, FUZZ_MAX_VALUES, NULL) ?: fuzz_text(data, size);
    if (source)
        require_evaluable(source, EXPR_VALUE);
    return 0;
}
