// What the commands that talk to a daemon share: finding it and its token, and saying what went wrong.
#pragma once

#include "cli/cli.h"
#include "json/value.h"

#include <convene/client.h>

// Rows for a command's table of options.
#define REMOTE_OPTIONS                                                                                       \
    {"url", "URL", "the daemon (default $CONVENE_URL, then " CONVENE_DEFAULT_URL ")"},                       \
        {"token-file", "FILE", "holds the token (default $CONVENE_TOKEN, then convene.token)"},              \
    {                                                                                                        \
        "ca-file", "FILE", "certificates to trust for https (default $CONVENE_CA_FILE)"                      \
    }
#define JSON_OPTION                                                                                          \
    {                                                                                                        \
        "json", NULL, "print the daemon's JSON"                                                              \
    }

// For a command with no options of its own.
extern const struct cli_option remote_options[];

// Starts zeroed: AUTO(remote) struct remote remote = {0};
struct remote {
    struct convene_client *client;
    struct convene_error error; // for the library's functions to fill in
    const char *url;
    const char *token_source;    // a file or a variable; NULL: no token was found
    const char *forbidden_token; // a file that may hold one, but not for this user
    const char *withheld_token;  // a file that holds one, but not for a daemon elsewhere
    bool json;                   // --json was given
};

// Makes no request yet. After false, and after any failure of the library, return remote_fail().
bool remote_open(struct remote *remote, const struct cli_arguments *arguments);
void remote_cleanup(struct remote *remote);
// Prints one sentence about `error` and what to do, and gives the exit status for it.
enum exit_status remote_fail(const struct remote *remote);
// Sets `error` to a fault in what the user gave, and returns false.
bool remote_refuse(struct remote *remote, const char *format, ...) PRINTF(2, 3);

// The reply as a new reference, which is null for an empty one. NULL after a failure.
json_t *remote_request(struct remote *remote, const struct convene_request *request);
// A POST of `body`, whose reference it takes.
json_t *remote_post(struct remote *remote, const char *const *path, json_t *body);
// The pattern that `NAME` or `NAME@RANGE` stands for, as the API shows it.
json_t *remote_pattern(struct remote *remote, const char *wanted);

// Prints a reply on standard output, and gives EXIT_DONE.
enum exit_status remote_print(const json_t *reply);
// Reads a duration option, leaving `*duration` alone if it was not given.
bool remote_duration(struct remote *remote, const struct cli_arguments *arguments, const char *name,
                     int64_t *duration);
// The same for a whole number from 1 to `most`.
bool remote_count(struct remote *remote, const struct cli_arguments *arguments, const char *name, size_t most,
                  size_t *count);

// JSON that the library has handed over. NULL if it cannot be read.
json_t *reply_parse(const char *text);
// What is at a dotted path, as text ("" for anything else) or as a number (0).
const char *reply_text(const json_t *reply, const char *path);
double reply_number(const json_t *reply, const char *path);
