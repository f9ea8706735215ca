// Webhooks, against a real store and a receiver on loopback.
#include "store_fixture.h"

#include "base/text.h"
#include "os/clock.h"
#include "runtime/webhooks.h"

#include <arpa/inet.h>
#include <microhttpd.h>

#define SECRET "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"

struct scene {
    struct fixture fixture;
    struct http_client *client;
    struct webhooks *webhooks;
    struct webhook_targets *targets; // the receiver's copy
    struct MHD_Daemon *receiver;
    char *config;
    unsigned status;
    size_t received;
    struct buffer ids, body;
};

static struct webhook_targets *read_targets(const char *text, struct error *err)
{
    AUTO(json) json_t *value = unit_json(text);
    return webhook_targets_read(&(struct node){.value = value, .err = err}, "convene.yaml");
}

static void check_delivery(struct scene *scene, struct MHD_Connection *connection)
{
    const char *id = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "webhook-id");
    int64_t seconds =
        strtoll(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "webhook-timestamp"), NULL, 10);
    AUTO(text)
    char *signature = webhook_signature(webhook_target_find(scene->targets, "audit"), id, seconds,
                                        scene->body.data, scene->body.size);
    ck_assert_str_eq(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "webhook-signature"),
                     signature);
    ck_assert_int_le(llabs(seconds - clock_now() / SECOND), 300);
    buffer_printf(&scene->ids, "%s;", id);
    scene->received++;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, UNUSED const char *path,
                                  UNUSED const char *method, UNUSED const char *version, const char *bytes,
                                  size_t *size, void **upload)
{
    struct scene *scene = context;
    if (!*upload) {
        *upload = memory_zeroed(1, sizeof(struct buffer));
    } else if (*size) {
        buffer_add(*upload, bytes, *size);
        *size = 0;
    } else {
        buffer_cleanup(&scene->body);
        scene->body = *(struct buffer *)*upload;
        free(STEAL(*upload));
        check_delivery(scene, connection);
        struct MHD_Response *response = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
        MHD_queue_response(connection, scene->status, response);
        MHD_destroy_response(response);
    }
    return MHD_YES;
}

static void start_sender(struct scene *scene)
{
    fixture_open(&scene->fixture);
    scene->client = http_client_new(scene->fixture.loop, 64, NULL);
    scene->webhooks = webhooks_start(scene->fixture.loop, scene->fixture.store, scene->client,
                                     read_targets(scene->config, NULL), NULL);
    ck_assert_ptr_nonnull(scene->webhooks);
}

static void stop_sender(struct scene *scene)
{
    webhooks_stop(scene->webhooks);
    http_client_free(scene->client);
    fixture_close(&scene->fixture);
    webhooks_free(scene->webhooks);
}

static struct sockaddr_in loopback(void)
{
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// `audit` answers with `status`. `silent` is at a port of the test's choosing.
static void scene_start(struct scene *scene, unsigned status, int silent_port)
{
    struct sockaddr_in address = loopback();
    *scene = (struct scene){.fixture = fixture_new(), .status = status};
    scene->receiver = MHD_start_daemon(MHD_NO_FLAG, 0, NULL, NULL, on_request, scene, MHD_OPTION_SOCK_ADDR,
                                       &address, MHD_OPTION_END);
    int port = MHD_get_daemon_info(scene->receiver, MHD_DAEMON_INFO_BIND_PORT)->port;
    scene->config = text_format("[{'name': 'audit', 'url': 'http://127.0.0.1:%d/', 'secret': '" SECRET "'},"
                                " {'name': 'silent', 'url': 'http://127.0.0.1:%d/', 'secret': '" SECRET "'}]",
                                port, silent_port ? silent_port : port);
    scene->targets = read_targets(scene->config, NULL);
    start_sender(scene);
}

static void scene_cleanup(struct scene *scene)
{
    stop_sender(scene);
    MHD_stop_daemon(scene->receiver);
    webhook_targets_free(scene->targets);
    fixture_cleanup(&scene->fixture);
    free(scene->config);
    buffer_cleanup(&scene->ids);
    buffer_cleanup(&scene->body);
}

#define AWAIT(condition) FIXTURE_AWAIT(&scene.fixture, (MHD_run(scene.receiver), condition))
#define OUTBOX fixture_count_records(&scene.fixture, RECORD_WEBHOOK)

// Ends `count` runs, from number `first` on, each with a delivery.
static void announce(struct scene *scene, const char *name, int first, int count, int64_t at)
{
    AUTO(store_batch) struct store_batch batch = {0};
    for (int run = first; run < first + count; run++) {
        AUTO(text) char *id = text_format("msg_%d", run);
        struct store_change *change =
            VECTOR_PUSH(&batch.changes, run_change(run, "p", RUN_FAILED, 1, "{\"n\":1}"));
        VECTOR_PUSH(&change->records, webhook_record(name, id, "run.failed", run, at, &change->summary));
    }
    ck_assert(fixture_try(&scene->fixture, &batch));
    VECTOR_EACH(change, &batch.changes)
        webhooks_deliver(scene->webhooks, change->records.items);
}

// The example that the Standard Webhooks libraries are tested with.
START_TEST(the_signature_is_the_standard_one)
{
    struct webhook_targets *targets =
        read_targets("[{'name': 'a', 'url': 'https://example.com/', 'secret': '" SECRET "'}]", NULL);
    const char *body = "{\"test\": 2432232314}";
    AUTO(text)
    char *signature = webhook_signature(webhook_target_find(targets, "a"), "msg_p5jXN8AQM9LWM0D4loKWxJek",
                                        1614265330, body, strlen(body));
    ck_assert_str_eq(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    webhook_targets_free(targets);
}

START_TEST(every_problem_of_the_config_is_reported)
{
    AUTO(error) struct error err = {0};
    ck_assert_ptr_null(read_targets(
        "[{'name': 'a', 'url': 'ftp://example.com/', 'secret': 'whsec_c2hvcnQ='},"
        " {'name': 'a', 'url': 'https://example.com/', 'secret': 'not base64, though long enough to be'},"
        " {'name': 'b', 'url': 'https://example.com/', 'secret': "
        "'whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY='}]",
        &err));
    AUTO(buffer) struct buffer paths = {0};
    VECTOR_EACH(problem, &err.problems)
        buffer_printf(&paths, "%s ", problem->path);
    ck_assert_str_eq(paths.data, "/0/url /0/secret /1/name /1/secret ");
    ck_assert_ptr_null(read_targets("{}", &err));
    ck_assert_ptr_null(read_targets("[{'name': 'a', 'url': 'https://example.com/'}]", &err));
    ck_assert_ptr_null(read_targets("[7]", &err));
}

START_TEST(a_delivery_is_retried_unless_its_run_is_erased)
{
    AUTO(scene) struct scene scene;
    scene_start(&scene, 500, 0);
    ck_assert(webhooks_has(scene.webhooks, "audit") && !webhooks_has(scene.webhooks, "other"));
    announce(&scene, "audit", 1, 1, clock_now());
    AWAIT(scene.received == 1);
    ck_assert_int_eq(fixture_apply(&scene.fixture, (struct store_change){.run = 1, .erase = true}), STORE_OK);
    announce(&scene, "audit", 2, 1, clock_now());
    AWAIT(scene.received == 2);
    scene.status = 204;
    AWAIT(OUTBOX == 0);
    ck_assert_str_eq(scene.ids.data, "msg_1;msg_2;msg_2;");
}

START_TEST(deliveries_go_on_after_a_restart)
{
    AUTO(scene) struct scene scene;
    scene_start(&scene, 503, 0);
    announce(&scene, "audit", 1, 100, clock_now());
    AWAIT(scene.received >= 100);
    stop_sender(&scene);
    start_sender(&scene);
    stop_sender(&scene); // while the bodies are being read
    scene.status = 200;
    start_sender(&scene);
    AWAIT(OUTBOX == 0);
    ck_assert_uint_ge(scene.received, 200);
}

START_TEST(a_delivery_is_given_up_after_a_day)
{
    AUTO(scene) struct scene scene;
    scene_start(&scene, 302, 0);
    announce(&scene, "audit", 1, 1, 0);
    announce(&scene, "removed from the config", 2, 1, 0);
    AWAIT(OUTBOX == 0);
    ck_assert_str_eq(scene.ids.data, "msg_1;");
    ck_assert_str_eq(
        scene.body.data,
        "{\"type\":\"run.failed\",\"timestamp\":\"1970-01-01T00:00:00.000Z\",\"data\":{\"n\":1}}");
}

START_TEST(a_silent_receiver_holds_up_no_other)
{
    struct sockaddr_in address = loopback();
    socklen_t size = sizeof address;
    int silent = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    ck_assert(bind(silent, (void *)&address, size) == 0 && listen(silent, 500) == 0 &&
              getsockname(silent, (void *)&address, &size) == 0);
    AUTO(scene) struct scene scene;
    scene_start(&scene, 200, ntohs(address.sin_port));
    announce(&scene, "silent", 1, 300, clock_now());
    announce(&scene, "audit", 301, 100, clock_now());
    AWAIT(OUTBOX == 300);
    int connections = 0;
    while (accept(silent, NULL, NULL) >= 0)
        connections++;
    ck_assert_int_eq(connections, 32);
}

UNIT_MAIN("webhooks", the_signature_is_the_standard_one, every_problem_of_the_config_is_reported,
          a_delivery_is_retried_unless_its_run_is_erased, deliveries_go_on_after_a_restart,
          a_delivery_is_given_up_after_a_day, a_silent_receiver_holds_up_no_other)
