// Decides who is calling, and whether they may.
#include "api/access.h"

#include "base/text.h"
#include "net/server_socket.h"

#include <strings.h>

static const char *bearer_token(const struct request *request)
{
    const char *header = server_header(request->http, "Authorization");
    if (!header || strncasecmp(header, "Bearer ", strlen("Bearer ")) != 0)
        return NULL;
    header += strlen("Bearer ");
    return header + strspn(header, " ");
}

// With no token to ask for, this is what keeps out the web pages that the user's browser has open.
static bool check_origin(struct request *request)
{
    const char *host = server_header(request->http, "Host");
    const char *origin = server_header(request->http, "Origin");
    const char *scheme_end = origin ? strstr(origin, "://") : NULL;
    if (host && !host_names_loopback(host))
        return request_refuse(request, ERR_FORBIDDEN, "with --no-auth, Host must be a loopback address");
    if (origin && !(host && scheme_end && strcasecmp(scheme_end + strlen("://"), host) == 0))
        return request_refuse(request, ERR_FORBIDDEN, "with --no-auth, Origin must be the daemon's own");
    return true;
}

bool access_authenticate(struct request *request)
{
    struct token *token = request->api->anonymous;
    if (token && !check_origin(request))
        return false;
    if (!token) {
        const char *secret = bearer_token(request);
        if (!secret)
            return request_refuse(request, ERR_UNAUTHORIZED,
                                  "this needs the header 'Authorization: Bearer TOKEN'");
        if (!(token = tokens_find(&request->api->options.config->tokens, secret)))
            return request_refuse(request, ERR_UNAUTHORIZED, "the daemon knows no such token");
    }
    request->token = token_hold(token);
    return true;
}

static bool check_task(struct request *request)
{
    const char *secret = bearer_token(request);
    return (secret && runtime_task_token_valid(request->api->runtime, request->parts[0], secret,
                                               &request->run, &request->task)) ||
           request_refuse(request, ERR_UNAUTHORIZED,
                          "this needs the task's callback.token as its bearer token");
}

bool access_check(struct request *request)
{
    if (request->route->access == ACCESS_OPEN)
        return !request->api->anonymous || check_origin(request);
    if (request->route->access == ACCESS_TASK)
        return check_task(request);
    if (!access_authenticate(request))
        return false;
    const struct token *token = request->token;
    enum scope scope = (enum scope)request->route->access;
    if (!token_has(token, scope))
        return request_refuse(request, ERR_FORBIDDEN, "the token '%s' lacks the scope '%s'", token->name,
                              scope_name(scope));
    if (scope == SCOPE_AGENT && !token_has(token, SCOPE_ADMIN) && !text_equal(token->name, request->parts[0]))
        return request_refuse(request, ERR_FORBIDDEN, "the token '%s' may change only the agent of that id",
                              token->name);
    return true;
}
