// Fuzzes the reader of Server-Sent Events.
#include "fuzz.h"

#include "agents/sse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    AUTO(sse_reader) struct sse_reader reader = {.at = bytes, .left = size};
    for (size_t left = size; sse_next(&reader); left = reader.left) {
        REQUIRE(reader.left < left && reader.data.size <= left - reader.left);
        REQUIRE(!memchr(buffer_text(&reader.data), '\r', reader.data.size));
        REQUIRE(!reader.id_size || (reader.id >= bytes && reader.id + reader.id_size <= bytes + size));
    }
    REQUIRE(reader.retry >= 0);
    return 0;
}
