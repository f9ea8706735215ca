// Reads a server's hints about retries, and spaces retries out.
#include "agents/backoff.h"

#include "base/text.h"
#include "base/time.h"

#include <curl/curl.h>
#include <math.h>

enum { FIRST_DELAY = 100, LONGEST_DELAY = 10000 };

static bool read_amount(const char *text, int64_t unit, int64_t *wait)
{
    char *end = NULL;
    double amount = text ? strtod(text, &end) : 0;
    if (!text || end == text || *end || !(amount >= 0))
        return false;
    *wait = (int64_t)ceil(MIN(amount * (double)unit, (double)LONGEST_DURATION));
    return true;
}

struct retry_advice retry_advise(long status, const char *should_retry, const char *after_ms,
                                 const char *after, int64_t now)
{
    struct retry_advice advice = {.free = status == 429};
    bool passing = status == 408 || status == 429 || status >= 500;
    advice.retry = text_equal(should_retry, "true") || (passing && !text_equal(should_retry, "false"));
    if (!read_amount(after_ms, 1, &advice.after) && !read_amount(after, SECOND, &advice.after) && after) {
        int64_t date = curl_getdate(after, NULL);
        advice.after = MAX(date * SECOND - now, 0);
    }
    return advice;
}

int64_t backoff_delay(int64_t earlier, uint64_t chance)
{
    int64_t least = MIN((int64_t)FIRST_DELAY << MIN(earlier, 16), LONGEST_DELAY * 2 / 3);
    return least + (int64_t)(chance % (uint64_t)(least / 2));
}
