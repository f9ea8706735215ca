// libconvene's JSON scanner, against jansson.
#include "unit.h"

#include "client/scan.h"

static const char *const pieces[] = {
    "{",     "}",     "[",      "]",       ",",  ":",   " ",       "\n",
    "\"",    "\"k\"", "\"k\":", "{\"k\":", "\\", "\\n", "\\u00e9", "\\ud83d\\ude00",
    "\\u12", "é",     "0",      "1",       "-",  ".",   "e",       "E-",
    "true",  "null",  "nul",    "\x01",
};

static char *random_text(uint64_t *state, bool quoted)
{
    struct buffer text = {0};
    buffer_add_text(&text, quoted ? "\"" : "");
    for (uint64_t count = unit_random(state, 7); count > 0; count--)
        buffer_add_text(&text, pieces[unit_random(state, COUNT(pieces))]);
    buffer_add_text(&text, quoted ? "\"" : "");
    return buffer_take(&text);
}

START_TEST(test_it_accepts_and_decodes_as_jansson_does)
{
    uint64_t state = 1;
    size_t valid = 0;
    for (int i = 0; i < 100000; i++) {
        AUTO(memory) char *text = random_text(&state, i % 4 == 0);
        json_error_t fault;
        AUTO(json) json_t *value = json_loads(text, JSON_DECODE_ANY, &fault);
        // The grammar allows a huge number and a lone surrogate; refusing them is left to the daemon.
        if (!value &&
            (json_error_code(&fault) == json_error_numeric_overflow || strstr(fault.text, "invalid Unicode")))
            continue;
        const char *at = text;
        if ((scan_value(&at) && !*at) != (value != NULL))
            ck_abort_msg("they disagree on %s", text);
        valid += value != NULL;
        AUTO(draft) struct draft decoded = {0};
        if (json_is_string(value) && *text == '"' &&
            (!span_decode((struct span){text, strlen(text)}, &decoded) ||
             strcmp(decoded.data, json_string_value(value)) != 0))
            ck_abort_msg("they decode %s differently", text);
    }
    ck_assert_uint_gt(valid, 5000);
}
END_TEST

START_TEST(test_members_are_found_at_the_top_only)
{
    struct span id;
    struct span absent;
    ck_assert(scan_members("{\"a\": {\"b\": 1}, \"i\": 0, \"id\" : [\"}\", 0.10] , \"ids\": 2}",
                           (const char *[]){"id", "b", NULL}, (struct span *[]){&id, &absent}));
    ck_assert_uint_eq(id.size, strlen("[\"}\", 0.10]"));
    ck_assert_mem_eq(id.start, "[\"}\", 0.10]", id.size);
    ck_assert_ptr_null(absent.start);
    ck_assert(!scan_members("{\"id\": 1,", (const char *[]){"id", NULL}, (struct span *[]){&id}));
    ck_assert_ptr_null(id.start);
}
END_TEST

START_TEST(test_deep_nesting_is_refused)
{
    enum { DEPTH = 1000000 };
    AUTO(memory) char *text = memory_zeroed(DEPTH + 1, 1);
    memset(text, '[', DEPTH);
    ck_assert(!scan_value(&(const char *){text}));
}
END_TEST

UNIT_MAIN("client scan", test_it_accepts_and_decodes_as_jansson_does, test_members_are_found_at_the_top_only,
          test_deep_nesting_is_refused)
