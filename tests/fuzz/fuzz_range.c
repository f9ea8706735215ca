// Fuzzes versions and ranges. The input is a range and two versions, a line each.
#include "fuzz.h"

#include "semver/semver.h"

static char *take_line(const uint8_t **data, size_t *size)
{
    const char *start = (const char *)*data;
    return text_copy_sized(start, fuzz_line(data, size));
}

static char *take_version(const uint8_t **data, size_t *size)
{
    AUTO(text) char *text = take_line(data, size);
    char *version = semver_complete(text) ?: text_copy("1.2.3");
    AUTO(text) char *again = semver_complete(version);
    REQUIRE(text_equal(version, again) && !semver_compare(version, version));
    return version;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(text) char *range = take_line(&data, &size);
    AUTO(text) char *left = take_version(&data, &size);
    AUTO(text) char *right = take_version(&data, &size);
    int order = semver_compare(left, right);
    int reverse = semver_compare(right, left);
    REQUIRE((order < 0) == (reverse > 0) && !order == !reverse);
    bool satisfied = semver_satisfies(left, range);
    REQUIRE(!satisfied || semver_range_valid(range));
    REQUIRE(order || satisfied == semver_satisfies(right, range));
    return 0;
}
