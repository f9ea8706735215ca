// Finds the daemon and its token, makes requests, and says what went wrong.
#include "cli/remote.h"

#include "base/text.h"
#include "base/time.h"
#include "cli/terminal.h"
#include "net/server_socket.h"
#include "os/file.h"
#include "json/print.h"

#include <curl/curl.h>
#include <errno.h>
#include <unistd.h>

enum { LONGEST_TOKEN_FILE = 64 << 10 };

const struct cli_option remote_options[] = {JSON_OPTION, REMOTE_OPTIONS, {0}};

bool remote_refuse(struct remote *remote, const char *format, ...)
{
    remote->error = (struct convene_error){.kind = CONVENE_BAD_ARGUMENT};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(remote->error.message, sizeof remote->error.message, format, arguments);
    va_end(arguments);
    return false;
}

// An empty variable counts as unset.
static const char *setting(const struct cli_arguments *arguments, const char *option, const char *variable)
{
    const char *given = option ? cli_value(arguments, option) : NULL;
    const char *inherited = getenv(variable);
    return given ? given : inherited && *inherited ? inherited : NULL;
}

static bool is_loopback(const char *text)
{
    CURLU *url = memory_check(curl_url());
    char *host = NULL;
    bool loopback = !curl_url_set(url, CURLUPART_URL, text, 0) &&
                    !curl_url_get(url, CURLUPART_HOST, &host, 0) && host_names_loopback(host);
    curl_free(host);
    curl_url_cleanup(url);
    return loopback;
}

// These hold the admin token of a daemon on this machine, so no other host is sent one unasked.
static const char *find_token_file(struct remote *remote)
{
    static const char *const places[] = {"./convene.token", "/var/lib/convene/convene.token"};
    for (size_t i = 0; i < COUNT(places); i++) {
        if (access(places[i], R_OK) == 0) {
            remote->withheld_token = is_loopback(remote->url) ? NULL : places[i];
            return remote->withheld_token ? NULL : places[i];
        }
        if (errno == EACCES && !remote->forbidden_token)
            remote->forbidden_token = places[i];
    }
    return NULL;
}

// Finding none is no failure, since the daemon may need none.
static bool read_token(struct remote *remote, const struct cli_arguments *arguments, char **token)
{
    const char *file = cli_value(arguments, "token-file");
    const char *inherited = setting(arguments, NULL, "CONVENE_TOKEN");
    AUTO(buffer) struct buffer contents = {0};
    AUTO(error) struct error err = {0};
    if (!file && inherited) {
        remote->token_source = "CONVENE_TOKEN";
        buffer_add_text(&contents, inherited);
    } else if (!(remote->token_source = file ? file : find_token_file(remote))) {
        return true;
    } else if (!file_read(remote->token_source, LONGEST_TOKEN_FILE, &contents, &err)) {
        return remote_refuse(remote, "%s", err.message);
    }
    const char *text = buffer_text(&contents);
    text += text_starts_with(text, "\ufeff") ? strlen("\ufeff") : 0;
    size_t size = strlen(text);
    text_trim(&text, &size);
    *token = text_copy_sized(text, size);
    return size || remote_refuse(remote, "%s is empty; it should hold a token", remote->token_source);
}

bool remote_open(struct remote *remote, const struct cli_arguments *arguments)
{
    remote->json = cli_value(arguments, "json");
    remote->url = setting(arguments, "url", "CONVENE_URL");
    remote->url = remote->url ? remote->url : CONVENE_DEFAULT_URL;
    AUTO(text) char *token = NULL;
    if (!read_token(remote, arguments, &token))
        return false;
    struct convene_client_options options = {
        .url = remote->url, .token = token, .ca_file = setting(arguments, "ca-file", "CONVENE_CA_FILE")};
    return (remote->client = convene_client_new(&options, &remote->error));
}

void remote_cleanup(struct remote *remote)
{
    convene_client_free(STEAL(remote->client));
}

static char *explain_token(const struct remote *remote)
{
    static const char way_out[] = "name the right one with --token-file or CONVENE_TOKEN";
    if (remote->token_source)
        return text_format("the daemon at %s does not know the token in %s; %s", remote->url,
                           remote->token_source, way_out);
    if (remote->withheld_token)
        return text_format(
            "the daemon at %s needs a token, and %s is sent unasked only to a loopback address; %s",
            remote->url, remote->withheld_token, way_out);
    if (remote->forbidden_token)
        return text_format(
            "the daemon needs a token, and you may not read %s; use sudo, --token-file or CONVENE_TOKEN",
            remote->forbidden_token);
    return text_format("the daemon at %s needs a token; use --token-file (it writes convene.token beside its "
                       "database) or CONVENE_TOKEN",
                       remote->url);
}

static char *explain(const struct remote *remote)
{
    const struct convene_error *error = &remote->error;
    if (error->kind == CONVENE_UNREACHABLE && strcasestr(error->message, "certificate"))
        return text_format("%s; name its certificate authority with --ca-file", error->message);
    if (error->kind == CONVENE_UNREACHABLE && !strstr(error->message, strerror(ECONNREFUSED)))
        return text_format(
            "%s; check the address, and whether it takes http or https, and give it with --url",
            error->message);
    if (error->kind == CONVENE_UNREACHABLE)
        return text_format("%s; start one with 'convene serve', or name another with --url", error->message);
    if (error->kind == CONVENE_BAD_REPLY)
        return text_format("%s; check that %s is the daemon's address, or name another with --url",
                           error->message, remote->url);
    return error->status == 401 ? explain_token(remote) : text_copy(error->message);
}

enum exit_status remote_fail(const struct remote *remote)
{
    AUTO(text) char *message = explain(remote);
    struct terminal terminal = terminal_open(stderr);
    terminal_say(&terminal, STYLE_PLAIN, "convene: %s", message);
    int status = remote->error.status;
    switch (remote->error.kind) {
    case CONVENE_UNREACHABLE:
    case CONVENE_BAD_REPLY:
        return EXIT_UNREACHABLE;
    case CONVENE_BAD_ARGUMENT:
        return EXIT_USAGE;
    case CONVENE_REFUSED:
        return status == 409 || status == 429 || status >= 500 ? EXIT_FAILED : EXIT_USAGE;
    default:
        return EXIT_FAILED;
    }
}

json_t *reply_parse(const char *text)
{
    return json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

json_t *remote_request(struct remote *remote, const struct convene_request *request)
{
    struct convene_reply reply;
    bool succeeded = convene_request(remote->client, request, &reply, &remote->error);
    AUTO(text) char *body = reply.body;
    if (!succeeded)
        return NULL;
    if (reply.status == 204)
        return json_null();
    AUTO(json) json_t *value = reply_parse(body);
    if (json_is_object(value))
        return STEAL(value);
    remote->error =
        (struct convene_error){.kind = CONVENE_BAD_REPLY, .message = "the reply is not a convene daemon's"};
    return NULL;
}

json_t *remote_post(struct remote *remote, const char *const *path, json_t *body)
{
    AUTO(buffer) struct buffer text = {0};
    json_print(&text, body);
    json_decref(body);
    return remote_request(remote,
                          &(struct convene_request){.method = "POST", .path = path, .body = text.data});
}

json_t *remote_pattern(struct remote *remote, const char *wanted)
{
    const char *at = strchrnul(wanted, '@');
    AUTO(text) char *name = text_copy_sized(wanted, (size_t)(at - wanted));
    if (!*name || strpbrk(name, "/.")) {
        remote_refuse(remote,
                      "'%s' is not a pattern's name; 'convene patterns list' shows them, and "
                      "'convene patterns push' publishes a file",
                      name);
        return NULL;
    }
    return remote_request(remote, &(struct convene_request){.path = CONVENE_LIST("v1", "patterns", name),
                                                            .query = (struct convene_parameter[]){
                                                                {"version", *at ? at + 1 : NULL}, {0}}});
}

enum exit_status remote_print(const json_t *reply)
{
    AUTO(buffer) struct buffer text = {0};
    json_print(&text, reply);
    terminal_print_json(text.data, true);
    return EXIT_DONE;
}

bool remote_duration(struct remote *remote, const struct cli_arguments *arguments, const char *name,
                     int64_t *duration)
{
    const char *text = cli_value(arguments, name);
    // A bare number would be milliseconds, which nobody means on a command line.
    return !text || (text[strspn(text, "0123456789.")] && duration_parse(text, duration) && *duration > 0) ||
           remote_refuse(remote, "--%s must be a duration such as 500ms, 30s or 5m, not '%s'", name, text);
}

bool remote_count(struct remote *remote, const struct cli_arguments *arguments, const char *name, size_t most,
                  size_t *count)
{
    const char *text = cli_value(arguments, name);
    if (!text)
        return true;
    *count = text[strspn(text, "0123456789")] ? 0 : strtoul(text, NULL, 10);
    return (*count && *count <= most) ||
           remote_refuse(remote, "--%s must be a number from 1 to %zu, not '%s'", name, most, text);
}

const char *reply_text(const json_t *reply, const char *path)
{
    const char *text = json_string_value(json_at_path(reply, path));
    return text ? text : "";
}

double reply_number(const json_t *reply, const char *path)
{
    return json_number_value(json_at_path(reply, path));
}
