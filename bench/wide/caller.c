// Runs patterns through libconvene. For each line "PATTERN INPUT" it prints the seconds that the run took.
#include <convene/client.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool time_run(struct convene_client *client, char *line)
{
    struct convene_error error;
    const char *pattern = strsep(&line, " ");
    double began = now();
    struct convene_run *run = convene_execute(client, pattern, line, NULL, &error);
    bool completed = run && run->status == CONVENE_COMPLETED;
    if (completed)
        printf("%f\n", now() - began);
    else
        fprintf(stderr, "%s: %s\n", pattern, run ? run->json : error.message);
    convene_run_free(run);
    return completed && !fflush(stdout);
}

int main(void)
{
    struct convene_client_options options = {.url = getenv("CONVENE_URL"), .token = getenv("CONVENE_TOKEN")};
    struct convene_client *client = convene_client_new(&options, NULL);
    char *line = NULL;
    bool working = client;
    for (size_t size = 0; working && getline(&line, &size, stdin) > 0;)
        working = time_run(client, line);
    free(line);
    convene_client_free(client);
    return !working;
}
