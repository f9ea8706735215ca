// Durations and timestamps as text.
#include "base/time.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

static const struct {
    const char *name;
    int64_t size;
} units[] = {{"d", DAY}, {"h", HOUR}, {"m", MINUTE}, {"s", SECOND}, {"ms", 1}, {"", 1}};

bool duration_parse(const char *text, int64_t *duration)
{
    char *unit = NULL;
    double amount = strtod(text, &unit);
    if (unit == text || unit != text + strspn(text, "0123456789."))
        return false;
    for (size_t i = 0; i < COUNT(units); i++) {
        double total = amount * (double)units[i].size;
        if (text_equal(unit, units[i].name) && total <= (double)LONGEST_DURATION) {
            *duration = llround(total);
            return true;
        }
    }
    return false;
}

char *duration_text(int64_t duration)
{
    size_t i = 0;
    while (units[i].size > 1 && (!duration || duration % units[i].size))
        i++;
    return text_format("%" PRId64 "%s", duration / units[i].size, units[i].name);
}

bool timestamp_parse(const char *text, int64_t *timestamp)
{
    struct tm parts = {0};
    double fraction = 0;
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (rest && *rest) {
        rest = strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
        if (rest && *rest == '.') {
            fraction = strtod(rest, NULL);
            rest += 1 + strspn(rest + 1, "0123456789");
        }
        rest = rest ? strptime(rest, "%z", &parts) : NULL;
    }
    if (!rest || *rest || fraction >= 1)
        return false;
    long offset = parts.tm_gmtoff;
    int day = parts.tm_mday;
    *timestamp = (timegm(&parts) - offset) * SECOND + llround(fraction * 1000);
    return parts.tm_mday == day; // timegm() turns 30 February into March
}

static void put_digits(char *end, int number)
{
    for (; number; number /= 10)
        *end-- = (char)('0' + number % 10);
}

void timestamp_print(struct buffer *out, int64_t timestamp)
{
    char text[] = "0000-00-00T00:00:00.000Z";
    time_t seconds = timestamp / SECOND;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    put_digits(text + 3, (parts.tm_year + 1900) % 10000);
    put_digits(text + 6, parts.tm_mon + 1);
    put_digits(text + 9, parts.tm_mday);
    put_digits(text + 12, parts.tm_hour);
    put_digits(text + 15, parts.tm_min);
    put_digits(text + 18, parts.tm_sec);
    put_digits(text + 22, (int)(timestamp % SECOND));
    buffer_add(out, text, sizeof text - 1);
}
