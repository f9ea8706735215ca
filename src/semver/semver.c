// Semantic versions and npm's ranges.
#include "semver/semver.h"

#include "base/text.h"

#define DIGITS "0123456789"
#define SPACE " \t\r\n"
#define IDENTIFIER DIGITS "-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// npm's limits.
enum { LONGEST_VERSION = 256 };
static const uint64_t largest_part = ((uint64_t)1 << 53) - 1;

struct version {
    uint64_t parts[3];
    size_t given;    // how many parts there are before the end or a wildcard; the others are 0
    const char *pre; // the pre-release, inside the text that was read; NULL: none
};

static bool accept(const char **at, const char *token)
{
    bool found = text_starts_with(*at, token);
    *at += found ? strlen(token) : 0;
    return found;
}

static bool skip_space(const char **at)
{
    size_t size = strspn(*at, SPACE);
    *at += size;
    return size > 0;
}

static bool read_part(const char **at, uint64_t *part)
{
    size_t size = strspn(*at, DIGITS);
    if (!size || (size > 1 && **at == '0'))
        return false;
    *part = strtoull(*at, NULL, 10);
    *at += size;
    return *part <= largest_part;
}

static bool read_identifiers(const char **at, bool zeros_may_lead)
{
    do {
        size_t size = strspn(*at, IDENTIFIER);
        if (!size || (!zeros_may_lead && size > 1 && **at == '0' && strspn(*at, DIGITS) == size))
            return false;
        *at += size;
    } while (accept(at, "."));
    return true;
}

// Reads one to three parts and, after three, a pre-release and a build.
static bool read_version(const char **at, bool wildcards, struct version *version)
{
    *version = (struct version){0};
    size_t count = 0;
    do {
        uint64_t part = 0;
        bool wild = wildcards && (accept(at, "x") || accept(at, "X") || accept(at, "*"));
        if (!wild && !read_part(at, &part))
            return false;
        if (!wild && version->given == count)
            version->parts[version->given++] = part;
    } while (++count < 3 && accept(at, "."));
    if (count < 3)
        return true;
    if (accept(at, "-")) {
        version->pre = version->given == 3 ? *at : NULL;
        if (!read_identifiers(at, false))
            return false;
    }
    return !accept(at, "+") || read_identifiers(at, true);
}

// Orders by the first `count` parts.
static int compare_parts(const struct version *left, const struct version *right, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (left->parts[i] != right->parts[i])
            return left->parts[i] < right->parts[i] ? -1 : 1;
    return 0;
}

static int compare_pre_releases(const char *left, const char *right)
{
    for (;;) {
        size_t left_size = strspn(left, IDENTIFIER);
        size_t right_size = strspn(right, IDENTIFIER);
        bool left_numeric = strspn(left, DIGITS) == left_size;
        bool right_numeric = strspn(right, DIGITS) == right_size;
        if (left_numeric != right_numeric)
            return left_numeric ? -1 : 1;
        int by_size = (left_size > right_size) - (left_size < right_size);
        int by_text = memcmp(left, right, MIN(left_size, right_size));
        if (by_size || by_text)
            return by_size && (left_numeric || !by_text) ? by_size : by_text;
        left += left_size;
        right += right_size;
        if (*left != '.' || *right != '.')
            return (*left == '.') - (*right == '.');
        left++;
        right++;
    }
}

static int compare(const struct version *left, const struct version *right)
{
    int order = compare_parts(left, right, 3);
    if (order)
        return order;
    return left->pre && right->pre ? compare_pre_releases(left->pre, right->pre) : !left->pre - !right->pre;
}

char *semver_complete(const char *text)
{
    static const char *const missing[] = {[1] = ".0.0", [2] = ".0", [3] = ""};
    struct version version;
    const char *end = text;
    if (!read_version(&end, false, &version) || *end || end - text > LONGEST_VERSION)
        return NULL;
    return text_format("%s%s", text, missing[version.given]);
}

int semver_compare(const char *left, const char *right)
{
    struct version versions[2];
    read_version(&left, false, &versions[0]);
    read_version(&right, false, &versions[1]);
    return compare(&versions[0], &versions[1]);
}

// A version held against one set of comparators, all of which must hold.
struct trial {
    const struct version *version;
    bool holds;
    bool named; // a comparator names a pre-release with the version's three parts
};

// A bound with parts left out stands for all the versions that start with it.
static int place(const struct version *version, const struct version *bound)
{
    return bound->given == 3 ? compare(version, bound) : compare_parts(version, bound, bound->given);
}

// How many parts `^` keeps fixed: all up to the first that is not 0.
static size_t caret_parts(const struct version *bound)
{
    size_t zeros = 0;
    while (zeros < bound->given && !bound->parts[zeros])
        zeros++;
    return MIN(zeros + 1, bound->given);
}

static void apply(struct trial *trial, const char *sign, const struct version *bound)
{
    const struct version *version = trial->version;
    int order = place(version, bound);
    // A partial lower bound starts at a release: >=1.2 is >=1.2.0, and >1.2 is >=1.3.0.
    struct version lowest = *bound;
    if (text_equal(sign, ">") && bound->given && bound->given < 3)
        lowest.parts[bound->given - 1]++;
    bool reached = !bound->given || compare(version, &lowest) >= 0;

    if (*sign == '<')
        trial->holds &= order < 0 || (order == 0 && sign[1] == '=');
    else if (*sign == '>')
        trial->holds &= reached && (order > 0 || sign[1] == '=');
    else if (*sign == '~')
        trial->holds &= reached && compare_parts(version, bound, MIN(bound->given, 2)) == 0;
    else if (*sign == '^')
        trial->holds &= reached && compare_parts(version, bound, caret_parts(bound)) == 0;
    else
        trial->holds &= reached && order == 0;
    trial->named |= bound->pre && compare_parts(version, bound, 3) == 0;
}

static const char *read_sign(const char **at)
{
    static const char *const signs[] = {"<=", ">=", "<", ">", "=", "~>", "~", "^"};
    for (size_t i = 0; i < COUNT(signs); i++)
        if (accept(at, signs[i]))
            return signs[i];
    return "";
}

static bool read_bound(const char **at, struct version *bound)
{
    skip_space(at);
    accept(at, "v");
    return read_version(at, true, bound) && (skip_space(at) || !**at || **at == '|');
}

// Reads comparators, or one hyphen range, up to `||` or the end.
static bool read_set(const char **at, struct trial *trial)
{
    skip_space(at);
    for (bool first = true; **at && **at != '|'; first = false) {
        const char *sign = read_sign(at);
        struct version bound;
        if (!read_bound(at, &bound))
            return false;
        if (first && !*sign && accept(at, "-")) {
            apply(trial, ">=", &bound);
            if (!skip_space(at) || !read_bound(at, &bound))
                return false;
            apply(trial, "<=", &bound);
            return true;
        }
        apply(trial, sign, &bound);
    }
    return true;
}

// Returns whether the range is well formed.
static bool read_range(const char *range, const struct version *version, bool *satisfied)
{
    const char *at = text_equal(range, "latest") ? "" : range;
    do {
        struct trial trial = {.version = version, .holds = true};
        if (!read_set(&at, &trial))
            return false;
        *satisfied |= trial.holds && (!version->pre || trial.named);
    } while (accept(&at, "||"));
    return !*at;
}

bool semver_range_valid(const char *range)
{
    bool satisfied = false;
    return read_range(range, &(struct version){0}, &satisfied);
}

bool semver_satisfies(const char *version, const char *range)
{
    struct version read;
    bool satisfied = false;
    return read_version(&version, false, &read) && read_range(range, &read, &satisfied) && satisfied;
}
