// Gives files to a fuzz target once each, for builds without libFuzzer.
#include "fuzz.h"

#include "os/file.h"

#include <stdio.h>

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        AUTO(buffer) struct buffer bytes = {0};
        REQUIRE(file_read(arguments[i], JSON_MAX_BYTES, &bytes, NULL));
        // With no NUL after them, so that reading past the end is seen.
        AUTO(memory) uint8_t *data = memory_copy(buffer_text(&bytes), bytes.size);
        LLVMFuzzerTestOneInput(data, bytes.size);
    }
    printf("ok   %s (%d)\n", arguments[0], count - 1);
    return 0;
}
