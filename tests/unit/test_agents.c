// Agents' settings, redaction, retry hints, turns and the guard on addresses.
#include "agents/backoff.h"
#include "agents/settings.h"
#include "agents/turns.h"
#include "base/text.h"
#include "base/time.h"
#include "os/secret.h"
#include "unit.h"

#include <arpa/inet.h>
#include <unistd.h>

static bool link_local(const char *text)
{
    struct sockaddr_in four = {.sin_family = AF_INET};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6};
    if (inet_pton(AF_INET, text, &four.sin_addr) == 1)
        return address_is_link_local((struct sockaddr *)&four);
    ck_assert_int_eq(inet_pton(AF_INET6, text, &six.sin6_addr), 1);
    return address_is_link_local((struct sockaddr *)&six);
}

START_TEST(test_link_local_addresses)
{
    const char *inside[] = {"169.254.0.1",   "169.254.255.255",    "fe80::1",        "febf::1",
                            "::169.254.0.1", "::ffff:169.254.0.1", "64:ff9b::a9fe:1"};
    const char *outside[] = {"169.253.255.255", "169.255.0.0",     "127.0.0.1",       "::1",
                             "fec0::1",         "::ffff:10.0.0.1", "2001:db8::a9fe:1"};
    for (size_t i = 0; i < COUNT(inside); i++)
        ck_assert_msg(link_local(inside[i]), "%s", inside[i]);
    for (size_t i = 0; i < COUNT(outside); i++)
        ck_assert_msg(!link_local(outside[i]), "%s", outside[i]);
}
END_TEST

START_TEST(test_urls)
{
    const char *bad[] = {"",        "localhost:80", "ftp://host/",   "file:///x",
                         "http://", "http://a b/",  "http://h:99999"};
    for (size_t i = 0; i < COUNT(bad); i++)
        ck_assert_msg(!http_url_valid(bad[i]), "%s", bad[i]);
    AUTO(http_endpoint) struct http_endpoint *endpoint = http_endpoint_new("HTTPS://Host/v1?a=b", NULL, NULL);
    ck_assert_str_eq(endpoint->origin, "https://host:443");
}
END_TEST

// Reads settings, which opens no connection.
static char *problem_with(const char *more, const char *config_path)
{
    AUTO(json) json_t *settings = unit_json("{'id': 'a', 'url': 'http://127.0.0.1/', 'capabilities': ['x']}");
    AUTO(json) json_t *changes = unit_json(more);
    json_object_update(settings, changes);
    AUTO(error) struct error err = {0};
    struct agent *agent = agent_read(&(struct node){.value = settings, .err = &err}, config_path);
    ck_assert((agent != NULL) == (err.problems.count == 0));
    agent_release(agent);
    if (agent)
        return text_copy("none");
    return text_format("%s: %s", err.problems.items[0].path, err.problems.items[0].message);
}

START_TEST(test_settings_that_are_refused)
{
    static const struct {
        const char *settings, *config_path, *problem;
    } cases[] = {
        {"{'retries': 0, 'weight': 0, 'ttl': '5s'}", NULL, "none"},
        {"{'retries': -1}", NULL, "/retries: "},
        {"{'id': 'a#1'}", NULL, "/id: an id has"},
        {"{'capabilities': []}", NULL, "/capabilities: "},
        {"{'url': 'http://me:pw@127.0.0.1/'}", NULL, "/url: the URL holds a user name"},
        {"{'url': 'http://169.254.0.1/'}", NULL, "link-local"},
        {"{'url': 'http://2851995649/'}", NULL, "link-local"},
        {"{'url': 'http://[fe80::1]/'}", NULL, "link-local"},
        {"{'headers': {'X-A': 'b\\r\\nX-C: d'}}", NULL, "/headers/X-A: the secret holds a line break"},
        {"{'headers': {'X A': 'b'}}", NULL, "not a valid name"},
        {"{'headers': {'content-length': '1'}}", NULL, "set by convene"},
        {"{'headers': {'authorization': 'x'}, 'apiKey': 'y'}", NULL, "/apiKey: "},
        {"{'apiKey': {'env': 'PATH'}}", NULL, "must be plain text"},
        {"{'tls': {}}", NULL, "/tls: tls can only be set in the config"},
        {"{'tls': {'ca': 'absent.pem'}}", "convene.yaml", "/tls/ca: "},
        {"{'ttl': '5s'}", "convene.yaml", "/ttl: "},
        {"{'cost': {'perToken': 1}}", NULL, "/cost/perToken: "},
        {"{'model': 'small'}", NULL, "/model: the protocol http has no model"},
        {"{'protocol': 'openai'}", NULL, "needs a model"},
        {"{'protocol': 'openai', 'model': 'm', 'params': {'stream': true}}", NULL, "/params/stream: "},
        {"{'protocol': 'mcp'}", NULL, "needs a tool"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(text) char *problem = problem_with(cases[i].settings, cases[i].config_path);
        assert_contains(problem, cases[i].problem);
    }
}
END_TEST

START_TEST(test_a_secret_file_as_an_editor_saves_it)
{
    static const char contents[] = "\ufeffopen sesame\r\n\r\n";
    char path[] = "/tmp/convene-secret-XXXXXX";
    int file = mkstemp(path);
    ck_assert_int_eq(write(file, contents, strlen(contents)), (ssize_t)strlen(contents));
    close(file);
    AUTO(error) struct error err = {0};
    AUTO(json) json_t *source = json_pack("{ss}", "file", path);
    AUTO(text) char *secret = secret_read(&(struct node){.value = source, .err = &err}, "convene.yaml");
    unlink(path);
    ck_assert_str_eq(secret, "open sesame");
}
END_TEST

static char *const credentials[] = {"sk/live\"key\\0123456789abcdef"};
static const struct secrets secrets = {credentials, 1, "callback-token"};

START_TEST(test_echoes_in_bytes)
{
    static const char *const cases[][2] = {
        {"<sk/live\"key\\0123456789abcdef>", "<[redacted]>"},
        {"<sk\\/live\\\"key\\\\0123456789abcdef>", "<[redacted]>"},
        {"<sk\\\\\\/live\\\\\\\"key\\\\\\\\0123456789abcdef>", "<[redacted]>"},
        {"<\\u0073k\\u002Flive\\u0022key\\u005c0123456789abcdef>", "<[redacted]>"},
        {"cut: sk/live\"key\\0123...", "cut: [redacted]..."},
        {"sk/live\"key is too little", "sk/live\"key is too little"},
        {"callback-tokencallback-token", "[redacted][redacted]"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(buffer) struct buffer out = {0};
        redact_excerpt(&secrets, cases[i][0], strlen(cases[i][0]), &out);
        ck_assert_str_eq(out.data, cases[i][1]);
    }
}
END_TEST

START_TEST(test_an_excerpt_never_cuts_an_echo)
{
    for (int padding = 470; padding < 510; padding++) {
        AUTO(text) char *body = text_format("%*s%s", padding, "", credentials[0]);
        AUTO(buffer) struct buffer out = {0};
        redact_excerpt(&secrets, body, strlen(body), &out);
        ck_assert_ptr_null(strchr(out.data, 's'));
    }
}
END_TEST

START_TEST(test_echoes_in_values_and_keys)
{
    static const char original[] =
        "{'a': [1, 'my callback-token'], 'callback-token': {'b': 2}, 'c': {'d': 3}}";
    AUTO(json) json_t *value = unit_json(original);
    AUTO(json) json_t *clean = redact_json(&secrets, value);
    assert_json(clean, "{'a': [1, 'my [redacted]'], '[redacted]': {'b': 2}, 'c': {'d': 3}}");
    assert_json(value, original);
    AUTO(json) json_t *same = redact_json(&secrets, clean);
    ck_assert_ptr_eq(same, clean);
}
END_TEST

START_TEST(test_retry_hints)
{
    ck_assert(!retry_advise(404, NULL, NULL, "1", 0).retry);
    ck_assert(retry_advise(400, "true", NULL, NULL, 0).retry);
    ck_assert(!retry_advise(503, "false", NULL, NULL, 0).retry);
    ck_assert(retry_advise(429, NULL, NULL, NULL, 0).free);
    ck_assert_int_eq(retry_advise(503, NULL, NULL, "0.25", 0).after, 250);
    ck_assert_int_eq(retry_advise(503, NULL, "40", "60", 0).after, 40);
    ck_assert_int_eq(retry_advise(503, NULL, NULL, "Thu, 01 Jan 1970 00:00:09 GMT", 1500).after, 7500);
    ck_assert_int_eq(retry_advise(503, NULL, "nan", "-3", 0).after, 0);
    ck_assert_int_eq(retry_advise(503, NULL, NULL, "1e300", 0).after, LONGEST_DURATION);

    uint64_t state = 1;
    for (int64_t earlier = 0; earlier < 100; earlier++) {
        int64_t delay = backoff_delay(earlier, unit_random(&state, UINT32_MAX));
        ck_assert_int_ge(delay, earlier < 7 ? 100 << earlier : 6000);
        ck_assert_int_le(delay, earlier < 6 ? 150 << earlier : 10000);
    }
}
END_TEST

START_TEST(test_runs_take_turns)
{
    const char *runs[] = {"wide", "wide", "wide", "wide", "b", "c", "b"};
    struct ticket tickets[COUNT(runs)] = {0};
    struct fair_queue queue = {0};
    for (size_t i = 0; i < COUNT(runs); i++)
        fair_queue_add(&queue, runs[i], &tickets[i]);
    fair_queue_remove(&queue, &tickets[2]);
    AUTO(buffer) struct buffer order = {0};
    while (!fair_queue_empty(&queue))
        buffer_add_integer(&order, fair_queue_next(&queue) - tickets);
    ck_assert_str_eq(order.data, "045163");
}
END_TEST

START_TEST(test_no_minute_holds_more_than_the_limit)
{
    enum { LIMIT = 7 };
    struct rate_window window = {0};
    int64_t sent[500];
    int64_t now = 0;
    uint64_t state = 1;
    for (size_t i = 0; i < COUNT(sent); i++) {
        now += (int64_t)unit_random(&state, 15 * SECOND);
        int64_t earliest = i < LIMIT ? now : MAX(now, sent[i - LIMIT] + MINUTE);
        now += rate_window_wait(&window, LIMIT, now);
        ck_assert_int_eq(now, earliest);
        rate_window_add(&window, sent[i] = now);
    }
    ck_assert_uint_le(window.times.capacity, 32);
    VECTOR_FREE(&window.times);
}
END_TEST

UNIT_MAIN("agents", test_link_local_addresses, test_urls, test_settings_that_are_refused,
          test_a_secret_file_as_an_editor_saves_it, test_echoes_in_bytes, test_an_excerpt_never_cuts_an_echo,
          test_echoes_in_values_and_keys, test_retry_hints, test_runs_take_turns,
          test_no_minute_holds_more_than_the_limit)
