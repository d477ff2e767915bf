/* Threads that take the next piece of work until none is left. */
#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define THREADS_VARIABLE "UCOV_THREADS"

enum {
    MAX_THREADS = 256
};

struct job {
    parallel_task *task;
    void *context;
    uint32_t count;
    uint64_t next;
    struct error *error;
};

/* 0 if the variable is unset or empty, and -1 if it holds no positive number. */
static long read_setting(void)
{
    const char *setting = getenv(THREADS_VARIABLE);
    if (!setting || !*setting)
        return 0;
    char *end;
    long wanted = strtol(setting, &end, 10);
    return wanted < 1 || end[strspn(end, " \t\r\n")] ? -1 : wanted;
}

void parallel_check_setting(const struct observer *observer)
{
    if (read_setting() < 0)
        observer_notice(observer,
                        "warning: " THREADS_VARIABLE
                        " takes a whole number from 1 on, not '%s', so all cores are used",
                        getenv(THREADS_VARIABLE));
}

unsigned parallel_thread_count(void)
{
    long wanted = read_setting();
    cpu_set_t cpus;
    if (wanted < 1)
        wanted = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
    return wanted > MAX_THREADS ? MAX_THREADS : (unsigned)wanted;
}

static void work(struct job *job, const struct observer *observer, const char *step)
{
    while (!__atomic_load_n(&job->error, __ATOMIC_RELAXED)) {
        uint64_t piece = __atomic_fetch_add(&job->next, 1, __ATOMIC_RELAXED);
        if (piece >= job->count)
            break;
        observer_progress(observer, step, piece, job->count);
        struct error *error = job->task(job->context, (uint32_t)piece), *none = NULL;
        if (error && !__atomic_compare_exchange_n(&job->error, &none, error, false,
                                                  __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            error_free(error);
    }
}

static void *run_helper(void *job)
{
    work(job, NULL, NULL);
    return NULL;
}

/* Returns how many were started: the work gets done with any number. */
static unsigned start_helpers(struct job *job, pthread_t *helpers)
{
    unsigned limit = parallel_thread_count(), started = 0;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (started + 1 < limit && started + 1 < job->count &&
           pthread_create(&helpers[started], NULL, run_helper, job) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

struct error *parallel_for(uint32_t count, parallel_task *task, void *context,
                           const struct observer *observer, const char *step)
{
    struct job job = {task, context, count, 0, NULL};
    pthread_t helpers[MAX_THREADS];
    unsigned started = count > 1 ? start_helpers(&job, helpers) : 0;
    work(&job, observer, step);
    while (started)
        pthread_join(helpers[--started], NULL);
    observer_progress(observer, step, count, count);
    return job.error;
}
