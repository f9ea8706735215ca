// One request to the daemon.
#include "client/transfer.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

enum {
    CONNECT_LIMIT_MS = 10 * 1000,
    SILENCE_LIMIT_S = 60, // beyond the request's own wait
    SHORTEST_REST_MS = 50,
    LONGEST_REST_MS = 1000,
};

int64_t transfer_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t transfer_deadline(int64_t timeout_ms)
{
    return timeout_ms < 0 || timeout_ms > INT64_MAX / 2 ? INT64_MAX : transfer_now() + timeout_ms;
}

bool transfer_new_key(char key[TRANSFER_KEY_SIZE], struct convene_error *error)
{
    uint64_t words[2];
    if (getentropy(words, sizeof words) < 0)
        return fault_set(error, CONVENE_NO_MEMORY, "cannot make an idempotency key: %s", strerror(errno));
    (void)snprintf(key, TRANSFER_KEY_SIZE, "%016" PRIx64 "%016" PRIx64, words[0], words[1]);
    return true;
}

bool transfer_check_header(const char *what, const char *value, struct convene_error *error)
{
    for (const char *at = value; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            return fault_set(error, CONVENE_BAD_ARGUMENT, "%s holds a line break or a control character",
                             what);
    // libcurl would leave out a header that is blank.
    return fault_unless_given(error, what, value + strspn(value, " "));
}

static size_t on_bytes(char *bytes, UNUSED size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    long status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    transfer->status = (int)status;
    draft_add(&transfer->reply, bytes, size);
    return transfer->reply.failed ? 0 : size;
}

static bool configure(struct transfer *transfer)
{
    CURL *easy = transfer->easy;
    const char *ca_file = transfer->client->ca_file;
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->cause);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, client_on_connect);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, transfer->client);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, client_on_close);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, transfer->client);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L); // notices a dead peer under a silent stream
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_LIMIT_MS);
    // With no CAPATH, libcurl reads the certificates once and not for each connection.
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    // Empty texts, because for NULL libcurl reads the environment at each request.
    return !curl_easy_setopt(easy, CURLOPT_PROXY, "") && !curl_easy_setopt(easy, CURLOPT_NOPROXY, "") &&
           !(ca_file && curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file));
}

// To another of its client's lists, or to none.
static void move(struct transfer *transfer, struct list *list)
{
    if (transfer->list)
        list_remove(transfer->list, &transfer->link);
    if ((transfer->list = list))
        list_append(list, &transfer->link);
}

void transfer_free(struct transfer *transfer)
{
    move(transfer, NULL);
    curl_easy_cleanup(transfer->easy);
    free(transfer);
}

static struct transfer *obtain(struct convene_client *client)
{
    if (client->spare.count)
        return transfer_first(&client->spare);
    struct transfer *transfer = calloc(1, sizeof *transfer);
    if (!transfer)
        return NULL;
    transfer->client = client;
    transfer->easy = curl_easy_init();
    if (transfer->easy && configure(transfer))
        return transfer;
    transfer_free(transfer);
    return NULL;
}

static void recycle(struct transfer *transfer)
{
    curl_slist_free_all(STEAL(transfer->headers));
    draft_cleanup(&transfer->body);
    draft_cleanup(&transfer->reply);
    transfer->failing_since = transfer->status = 0;
    transfer->cut_off = false;
    move(transfer, &transfer->client->spare);
}

static void add_parameter(struct draft *url, const char **separator, const char *name)
{
    draft_add_text(url, *separator);
    draft_add_escaped(url, name);
    draft_add_text(url, "=");
    *separator = "&";
}

static bool set_url(struct transfer *transfer, const struct convene_request *request)
{
    AUTO(draft) struct draft url = {0};
    draft_add_text(&url, transfer->client->url);
    for (const char *const *segment = request->path; *segment; segment++) {
        draft_add_text(&url, "/");
        draft_add_escaped(&url, *segment);
    }
    const char *separator = "?";
    for (const struct convene_parameter *given = request->query; given && given->name; given++) {
        if (!given->value)
            continue;
        add_parameter(&url, &separator, given->name);
        draft_add_escaped(&url, given->value);
    }
    if (request->wait_ms > 0) {
        add_parameter(&url, &separator, "wait");
        draft_add_integer(&url, request->wait_ms);
        draft_add_text(&url, "ms");
    }
    return !url.failed && !curl_easy_setopt(transfer->easy, CURLOPT_URL, url.data);
}

static bool add_header(struct transfer *transfer, const char *line)
{
    struct curl_slist *longer = curl_slist_append(transfer->headers, line);
    if (longer)
        transfer->headers = longer;
    return longer;
}

static bool set_headers(struct transfer *transfer, const struct convene_request *request)
{
    AUTO(draft) struct draft key = {0};
    if (request->idempotency_key) {
        draft_add_text(&key, "Idempotency-Key: ");
        draft_add_text(&key, request->idempotency_key);
    }
    const char *lines[] = {
        transfer->client->authorization.data, key.data,
        transfer->stream ? "Accept: text/event-stream" : "Accept:", "Content-Type: application/json"};
    for (size_t i = 0; i < COUNT(lines); i++)
        if (lines[i] && !add_header(transfer, lines[i]))
            return false;
    return !key.failed && !curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->headers);
}

static bool prepare(struct transfer *transfer, const struct convene_request *request)
{
    CURL *easy = transfer->easy;
    const char *method = request->method ? request->method : "GET";
    bool reads = strcmp(method, "GET") == 0;
    transfer->repeatable = reads || request->idempotency_key || strcmp(method, "PUT") == 0;
    if (reads) {
        curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    } else {
        draft_add_text(&transfer->body, request->body ? request->body : "");
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)transfer->body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, transfer->body.data);
    }
    long limit_s = SILENCE_LIMIT_S + (long)(MIN(MAX(request->wait_ms, 0), LONGEST_WAIT_MS) / 1000);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, transfer->stream ? 0L : limit_s);
    return !transfer->body.failed && !curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method) &&
           set_url(transfer, request) && set_headers(transfer, request);
}

static bool check_request(const struct convene_request *request, struct convene_error *error)
{
    if (!request || !request->path)
        return fault_set(error, CONVENE_BAD_ARGUMENT, "the request has no path");
    const char *method = request->method;
    if (method && (!*method || method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")]))
        return fault_set(error, CONVENE_BAD_ARGUMENT, "the method must be a word in capitals, such as POST");
    if (request->body && (!method || strcmp(method, "GET") == 0))
        return fault_set(error, CONVENE_BAD_ARGUMENT, "a GET request cannot have a body");
    return !request->idempotency_key ||
           transfer_check_header("the idempotency key", request->idempotency_key, error);
}

static bool send_now(struct transfer *transfer)
{
    if (curl_multi_add_handle(transfer->client->multi, transfer->easy))
        return false;
    move(transfer, &transfer->client->sending);
    return true;
}

struct transfer *transfer_start(struct convene_client *client, const struct convene_request *request,
                                bool stream, transfer_done *done, void *context, struct convene_error *error)
{
    if (!client || client->closing) {
        fault_set(error, client ? CONVENE_ABANDONED : CONVENE_BAD_ARGUMENT, "there is no client");
        return NULL;
    }
    if (!check_request(request, error))
        return NULL;
    struct transfer *transfer = obtain(client);
    if (transfer) {
        transfer->stream = stream;
        transfer->done = done;
        transfer->context = context;
        if (prepare(transfer, request) && send_now(transfer))
            return transfer;
        recycle(transfer);
    }
    fault_no_memory(error);
    return NULL;
}

static void withdraw(struct transfer *transfer)
{
    curl_multi_remove_handle(transfer->client->multi, transfer->easy);
    move(transfer, NULL);
}

void transfer_finish(struct transfer *transfer, const struct convene_error *error)
{
    withdraw(transfer);
    if (transfer->done)
        transfer->done(transfer, error);
    recycle(transfer);
}

void transfer_stop(struct transfer *transfer)
{
    transfer->done = NULL;
    transfer_finish(transfer, NULL);
}

void transfer_resume(struct transfer *transfer)
{
    struct convene_error error;
    if (!send_now(transfer)) {
        fault_no_memory(&error);
        transfer_finish(transfer, &error);
    }
}

bool transfer_replayed(struct transfer *transfer)
{
    struct curl_header *header = NULL;
    return curl_easy_header(transfer->easy, "Idempotent-Replayed", 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
}

// A daemon that has never answered may still have acted on a request that was cut off, so it is waited for.
// What hangs up a second time is taken to be no daemon.
static bool may_have_arrived(struct transfer *transfer, CURLcode result)
{
    if (transfer->cut_off)
        return result == CURLE_COULDNT_CONNECT;
    long sent = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_REQUEST_SIZE, &sent);
    transfer->cut_off = sent > 0 && result != CURLE_OPERATION_TIMEDOUT;
    return transfer->cut_off;
}

static bool worth_repeating(struct transfer *transfer, CURLcode result)
{
    if (result == CURLE_OK) // 502 and 504 are a proxy's, which may have passed the request on
        return transfer->status == 429 || transfer->status == 503 ||
               (transfer->repeatable && (transfer->status == 502 || transfer->status == 504));
    if (!transfer->client->reached)
        return transfer->repeatable && may_have_arrived(transfer, result);
    return transfer->repeatable || result == CURLE_COULDNT_CONNECT;
}

// Each rest is a quarter of the time that it has been failing. Returns false once the patience is used up.
static bool rest(struct transfer *transfer)
{
    int64_t now = transfer_now();
    if (!transfer->failing_since)
        transfer->failing_since = now;
    int64_t failing = now - transfer->failing_since;
    if (failing >= transfer->client->patience_ms)
        return false;
    transfer->due = now + MIN(MAX(failing / 4, SHORTEST_REST_MS), LONGEST_REST_MS);
    transfer->status = 0;
    withdraw(transfer);
    draft_cleanup(&transfer->reply);
    move(transfer, &transfer->client->resting);
    return true;
}

static void describe_silence(const struct transfer *transfer, CURLcode result, struct convene_error *error)
{
    const char *url = transfer->client->url;
    long number = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &number);
    const char *cause = *transfer->cause ? transfer->cause : curl_easy_strerror(result);
    if (result == CURLE_COULDNT_CONNECT && number)
        cause = strerror((int)number);
    if (result == CURLE_SSL_CACERT_BADFILE)
        fault_set(error, CONVENE_BAD_ARGUMENT, "%s", cause);
    else
        fault_set(error, CONVENE_UNREACHABLE, "no daemon answers at %s (%s)", url, cause);
}

void transfer_conclude(struct transfer *transfer, CURLcode result)
{
    long status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    bool answered = result == CURLE_OK || (transfer->stream && status == 200);
    transfer->status = answered ? (int)status : 0;
    transfer->client->reached |= answered;

    struct convene_error error;
    if (transfer->reply.failed || result == CURLE_OUT_OF_MEMORY) {
        fault_no_memory(&error);
    } else if (transfer->status / 100 == 2) {
        transfer_finish(transfer, NULL);
        return;
    } else if (worth_repeating(transfer, result) && rest(transfer)) {
        return;
    } else if (answered) {
        fault_from_reply(&error, transfer->status, transfer->reply.data);
    } else {
        describe_silence(transfer, result, &error);
    }
    transfer_finish(transfer, &error);
}
