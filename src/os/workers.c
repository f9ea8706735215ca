// Threads that do slow work for the event loop.
#include "os/workers.h"

#include "base/list.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

enum { YIELDING_NICENESS = 10 };

struct job {
    struct link link;
    void (*work)(void *context, size_t thread);
    void (*done)(void *context);
    void *context;
};

struct workers {
    struct ev_loop *loop;
    ev_async wake;
    size_t unfinished; // the loop's thread alone
    pthread_mutex_t lock;
    pthread_cond_t has_waiting, has_finished;
    struct list waiting, finished;
    size_t numbered;
    bool stopping, yielding;
    size_t count;
    pthread_t threads[];
};

static void *serve(void *argument)
{
    struct workers *workers = argument;
    // On Linux this sets one thread's. Where it is forbidden, the thread only keeps its priority.
    if (workers->yielding)
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + YIELDING_NICENESS);
    pthread_mutex_lock(&workers->lock);
    size_t number = workers->numbered++;
    while (!workers->stopping) {
        struct job *job = LIST_HEAD_ITEM(&workers->waiting, struct job, link);
        if (!job) {
            pthread_cond_wait(&workers->has_waiting, &workers->lock);
            continue;
        }
        list_remove(&workers->waiting, &job->link);
        pthread_mutex_unlock(&workers->lock);
        job->work(job->context, number);
        pthread_mutex_lock(&workers->lock);
        list_append(&workers->finished, &job->link);
        pthread_mutex_unlock(&workers->lock);
        pthread_cond_signal(&workers->has_finished);
        ev_async_send(workers->loop, &workers->wake);
        pthread_mutex_lock(&workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void collect(struct workers *workers, bool wait)
{
    pthread_mutex_lock(&workers->lock);
    while (wait && !workers->finished.count)
        pthread_cond_wait(&workers->has_finished, &workers->lock);
    struct list finished = workers->finished;
    workers->finished = (struct list){0};
    pthread_mutex_unlock(&workers->lock);
    LIST_EACH(job, &finished, struct job, link) {
        workers->unfinished--;
        job->done(job->context);
        free(job);
    }
}

static void on_wake(UNUSED struct ev_loop *loop, ev_async *wake, UNUSED int events)
{
    collect(CONTAINER_OF(wake, struct workers, wake), false);
}

static struct workers *start(struct ev_loop *loop, size_t threads, const char *name, bool yielding)
{
    struct workers *workers = memory_zeroed(1, sizeof *workers + threads * sizeof(pthread_t));
    workers->loop = loop;
    workers->count = threads;
    workers->yielding = yielding;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->has_waiting, NULL);
    pthread_cond_init(&workers->has_finished, NULL);
    ev_async_init(&workers->wake, on_wake);
    ev_async_start(loop, &workers->wake);

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (size_t i = 0; i < threads; i++) {
        if (pthread_create(&workers->threads[i], NULL, serve, workers) != 0)
            abort();
        pthread_setname_np(workers->threads[i], name);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return workers;
}

struct workers *workers_start(struct ev_loop *loop, size_t threads, const char *name)
{
    return start(loop, threads, name, false);
}

struct workers *workers_start_yielding(struct ev_loop *loop, size_t threads, const char *name)
{
    return start(loop, threads, name, true);
}

void workers_run(struct workers *workers, void (*work)(void *context, size_t thread),
                 void (*done)(void *context), void *context)
{
    struct job *job = NEW(struct job, .work = work, .done = done, .context = context);
    workers->unfinished++;
    pthread_mutex_lock(&workers->lock);
    list_append(&workers->waiting, &job->link);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->has_waiting);
}

void workers_finish(struct workers *workers)
{
    while (workers->unfinished)
        collect(workers, true);
}

void workers_stop(struct workers *workers)
{
    workers_finish(workers);
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_broadcast(&workers->has_waiting);
    for (size_t i = 0; i < workers->count; i++)
        pthread_join(workers->threads[i], NULL);
    ev_async_stop(workers->loop, &workers->wake);
    pthread_cond_destroy(&workers->has_waiting);
    pthread_cond_destroy(&workers->has_finished);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}
