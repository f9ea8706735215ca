// `convene send` and `convene recv`: talk on a run's external channels.
#include "cli/commands.h"

#include "base/text.h"
#include "cli/input.h"
#include "cli/terminal.h"
#include "json/print.h"

static struct convene_channel channel_of(const struct cli_arguments *arguments)
{
    return (struct convene_channel){arguments->operands[0], arguments->operands[1],
                                    cli_value(arguments, "as")};
}

static bool read_wait(struct remote *remote, const struct cli_arguments *arguments, int64_t *wait)
{
    *wait = text_equal(cli_value(arguments, "wait"), "forever") ? CONVENE_FOREVER : 0;
    return *wait || remote_duration(remote, arguments, "wait", wait);
}

static enum exit_status send_value(const struct cli_arguments *arguments)
{
    struct convene_channel channel = channel_of(arguments);
    AUTO(remote) struct remote remote = {0};
    AUTO(json) json_t *value = input_value(&remote, "the value", arguments->operands[2]);
    AUTO(buffer) struct buffer text = {0};
    json_print(&text, value);
    int64_t wait = 0;
    if (!value || !read_wait(&remote, arguments, &wait) || !remote_open(&remote, arguments) ||
        !convene_send(remote.client, &channel, text.data, wait, &remote.error))
        return remote_fail(&remote);
    return EXIT_DONE;
}

static enum exit_status receive(const struct cli_arguments *arguments)
{
    struct convene_channel channel = channel_of(arguments);
    AUTO(remote) struct remote remote = {0};
    struct convene_message *message = NULL;
    int64_t wait = 0;
    if (!read_wait(&remote, arguments, &wait) || !remote_open(&remote, arguments) ||
        !(wait ? convene_recv(remote.client, &channel, wait, &message, &remote.error)
               : convene_try_recv(remote.client, &channel, &message, &remote.error)))
        return remote_fail(&remote);
    if (!message)
        return cli_fail("%s",
                        wait ? "no message came in time" : "there is no message now; --wait waits for one");
    terminal_print_json(remote.json ? message->json : message->value, true);
    convene_message_free(message);
    return EXIT_DONE;
}

static const struct cli_option send_options[] = {
    {"as", "NAME", "speak as a party of that name under your token"},
    {"wait", "DURATION", "wait that long, or 'forever', for room in a full queue"},
    REMOTE_OPTIONS,
    {0},
};

static const struct cli_option recv_options[] = {
    {"as", "NAME", "listen as a party of that name under your token"},
    {"wait", "DURATION", "wait that long, or 'forever', for a message"},
    {"json", NULL, "print the sender too"},
    REMOTE_OPTIONS,
    {0},
};

const struct cli_command send_command = {
    .name = "send",
    .operands = "RUN CHANNEL VALUE",
    .min_operands = 3,
    .max_operands = 3,
    .summary = "Send a message on a run's external channel",
    .options = send_options,
    .run = send_value,
};

const struct cli_command recv_command = {
    .name = "recv",
    .operands = "RUN CHANNEL",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Receive a message from a run's external channel",
    .options = recv_options,
    .run = receive,
};
