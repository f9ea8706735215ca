// Usage: library URL TOKEN PATTERN INPUT RUNS CONCURRENCY. Runs a pattern through libconvene, and fails
// unless every run completes.
#include <convene/convene.h>

#include <stdio.h>
#include <stdlib.h>

static void on_run(void *context, struct convene_run *run, const struct convene_error *error)
{
    if (!run || run->status != CONVENE_COMPLETED) {
        (void)fprintf(stderr, "%s\n", run ? run->json : error->message);
        exit(1);
    }
    --*(long *)context;
    convene_run_free(run);
}

int main(int argc, char **argv)
{
    if (argc != 7)
        return 2;
    long left = strtol(argv[5], NULL, 10);
    long concurrency = strtol(argv[6], NULL, 10);
    long open = 0;
    struct convene_error error;
    struct convene_client *client =
        convene_client_new(&(struct convene_client_options){.url = argv[1], .token = argv[2]}, &error);
    if (!client)
        on_run(&open, NULL, &error);
    while (left || open) {
        for (; left && open < concurrency; left--, open++)
            if (!convene_execute_async(client, argv[3], argv[4], NULL, on_run, &open, &error))
                on_run(&open, NULL, &error);
        convene_poll(client, CONVENE_FOREVER);
    }
    convene_client_free(client);
    return 0;
}
