// Fuzzes the reading of what a model wrote, and the redaction that comes before it.
#include "fuzz.h"

#include "agents/model_text.h"
#include "agents/redact.h"

#define SECRET "sk-0123456789/abcdef"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(buffer) struct buffer redacted = {0};
    if (redact_bytes(&(struct secrets){.token = SECRET}, (const char *)data, size, &redacted))
        REQUIRE(!memmem(redacted.data, redacted.size, SECRET, strlen(SECRET)));
    else
        REQUIRE(!memmem(data, size, SECRET, strlen(SECRET)));

    AUTO(json) json_t *text = fuzz_text(data, size);
    AUTO(error) struct error err = {0};
    AUTO(json)
    json_t *answer = text ? model_text_read((const char *)data, size, FUZZ_MAX_VALUES, &err) : NULL;
    if (answer)
        require_printable(answer);
    else if (text)
        require_explained(&err);
    return 0;
}
