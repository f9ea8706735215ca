// The HTTP client against a server of the test's own on loopback.
#include "base/text.h"
#include "net/client.h"
#include "unit.h"

#include <arpa/inet.h>
#include <microhttpd.h>

struct fixture {
    struct MHD_Daemon *server;
    _Atomic int connections;
    struct ev_loop *loop;
    struct http_client *client;
    struct http_endpoint *endpoint;
    size_t pending;
};

struct outcome {
    struct fixture *fixture;
    long status;
    struct buffer text; // the body, or the error
};

static enum MHD_Result echo(UNUSED void *context, struct MHD_Connection *connection, UNUSED const char *url,
                            const char *method, UNUSED const char *version, const char *data, size_t *size,
                            void **state)
{
    struct buffer *body = *state;
    if (!body || *size) {
        *state = body = body ?: NEW(struct buffer, 0);
        buffer_add(body, data, *size);
        *size = 0;
        return MHD_YES;
    }
    buffer_add_text(body, method);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body->size, body->data, MHD_RESPMEM_MUST_FREE);
    free(body);
    enum MHD_Result queued = MHD_queue_response(connection, 200, response);
    MHD_destroy_response(response);
    return queued;
}

static void count(void *context, UNUSED struct MHD_Connection *connection, UNUSED void **state,
                  enum MHD_ConnectionNotificationCode what)
{
    ((struct fixture *)context)->connections += what == MHD_CONNECTION_NOTIFY_STARTED;
}

static void start(struct fixture *fixture, size_t max_connections)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    fixture->server = MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, echo, NULL,
                                       MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_NOTIFY_CONNECTION, count,
                                       fixture, MHD_OPTION_END);
    AUTO(text)
    char *url = text_format("http://127.0.0.1:%d/",
                            MHD_get_daemon_info(fixture->server, MHD_DAEMON_INFO_BIND_PORT)->port);
    fixture->endpoint = http_endpoint_new(url, NULL, NULL);
    fixture->loop = ev_loop_new(0);
    fixture->client = http_client_new(fixture->loop, max_connections, NULL);
}

static void stop(struct fixture *fixture)
{
    http_client_free(fixture->client);
    http_endpoint_release(fixture->endpoint);
    ev_loop_destroy(fixture->loop);
    MHD_stop_daemon(fixture->server);
}

static void record(void *context, const struct http_reply *reply)
{
    struct outcome *outcome = context;
    outcome->status = reply->status;
    buffer_add_text(&outcome->text, reply->status ? buffer_text(reply->body) : reply->error);
    if (!--outcome->fixture->pending)
        ev_break(outcome->fixture->loop, EVBREAK_ONE);
}

static struct http_exchange *post(struct fixture *fixture, struct outcome *outcome,
                                  const struct buffer *middle, size_t reply_limit)
{
    struct http_request request = {.endpoint = fixture->endpoint, .reply_limit = reply_limit};
    if (middle) {
        buffer_add_char(&request.body, '<');
        http_body_share(&request, middle);
        buffer_add_char(&request.body, '>');
    }
    *outcome = (struct outcome){.fixture = fixture};
    fixture->pending++;
    return http_send(fixture->client, &request, record, outcome);
}

static void assert_outcome(struct outcome *outcome, long status, const char *text)
{
    ck_assert_int_eq(outcome->status, status);
    ck_assert(text_equal(buffer_text(&outcome->text), text));
    buffer_cleanup(&outcome->text);
}

START_TEST(test_one_connection_carries_every_kind_of_request)
{
    struct fixture fixture = {0};
    start(&fixture, 100);
    const size_t sizes[] = {10, 2000000, 0, 20000, 10};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        AUTO(buffer) struct buffer middle = {0};
        while (middle.size < sizes[i])
            buffer_add_integer(&middle, (int64_t)middle.size);
        struct outcome outcome;
        post(&fixture, &outcome, sizes[i] ? &middle : NULL, SIZE_MAX);
        ev_run(fixture.loop, 0);
        AUTO(text) char *expected = sizes[i] ? text_format("<%s>POST", middle.data) : text_copy("GET");
        assert_outcome(&outcome, 200, expected);
    }
    ck_assert_int_eq(fixture.connections, 1);
    stop(&fixture);
}
END_TEST

START_TEST(test_requests_past_the_cap_wait_their_turn)
{
    struct fixture fixture = {0};
    start(&fixture, 10);
    struct outcome outcomes[200];
    for (size_t i = 0; i < COUNT(outcomes); i++) {
        struct http_exchange *exchange = post(&fixture, &outcomes[i], NULL, SIZE_MAX);
        if (i % 3 == 0) {
            http_cancel(exchange);
            fixture.pending--;
        }
    }
    ck_assert(!http_client_has_room(fixture.client, 1));
    ev_run(fixture.loop, 0);
    for (size_t i = 0; i < COUNT(outcomes); i++)
        assert_outcome(&outcomes[i], i % 3 ? 200 : 0, i % 3 ? "GET" : "");
    ck_assert_int_le(fixture.connections, 10);
    stop(&fixture);
}
END_TEST

START_TEST(test_an_idle_site_makes_room_for_another)
{
    struct fixture fixture = {0};
    start(&fixture, 3);
    struct outcome first;
    struct outcome second;
    post(&fixture, &first, NULL, SIZE_MAX);
    AUTO(http_endpoint) struct http_endpoint *plain = fixture.endpoint;
    fixture.endpoint = http_endpoint_new(plain->origin, &(struct http_route){.guarded = true}, NULL);
    post(&fixture, &second, NULL, SIZE_MAX);
    ev_run(fixture.loop, 0);
    assert_outcome(&first, 200, "GET");
    assert_outcome(&second, 200, "GET");
    ck_assert_int_eq(fixture.connections, 2);
    stop(&fixture);
}
END_TEST

START_TEST(test_the_reply_limit_and_a_malformed_url)
{
    struct fixture fixture = {0};
    start(&fixture, 100);
    struct outcome fits;
    struct outcome over;
    struct outcome malformed = {.fixture = &fixture};
    post(&fixture, &fits, NULL, 3);
    post(&fixture, &over, NULL, 2);
    fixture.pending++;
    http_post(fixture.client, "no URL", NULL, "1", 1, 0, record, &malformed);
    ev_run(fixture.loop, 0);
    assert_outcome(&fits, 200, "GET");
    assert_outcome(&over, 0, "the reply is larger than 2 bytes");
    assert_outcome(&malformed, 0, "the URL is malformed");
    stop(&fixture);
}
END_TEST

UNIT_MAIN("http client", test_one_connection_carries_every_kind_of_request,
          test_requests_past_the_cap_wait_their_turn, test_an_idle_site_makes_room_for_another,
          test_the_reply_limit_and_a_malformed_url)
