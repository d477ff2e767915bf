/* Starts the thread, and passes its calls of the observer to the thread that waits for it. */
#include "record/ptrace/own_thread.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

struct relay {
    struct session *session;
    struct error *(*run)(struct session *session);
    struct error *error;
    sem_t asked, answered;
    enum {
        RELAY_NOTICE,
        RELAY_PROGRESS,
        RELAY_END,
    } request;
    const char *text;
    uint64_t done, total;
};

static void ask(struct relay *relay)
{
    sem_post(&relay->asked);
    TEMP_FAILURE_RETRY(sem_wait(&relay->answered));
}

static void relay_notice(void *context, const char *message)
{
    struct relay *relay = context;
    relay->request = RELAY_NOTICE;
    relay->text = message;
    ask(relay);
}

static void relay_progress(void *context, const char *step, uint64_t done, uint64_t total)
{
    struct relay *relay = context;
    relay->request = RELAY_PROGRESS;
    relay->text = step;
    relay->done = done;
    relay->total = total;
    ask(relay);
}

static void *run_thread(void *context)
{
    struct relay *relay = context;
    relay->error = relay->run(relay->session);
    relay->request = RELAY_END;
    sem_post(&relay->asked);
    return NULL;
}

static void serve(struct relay *relay, const struct observer *observer)
{
    for (;; sem_post(&relay->answered)) {
        TEMP_FAILURE_RETRY(sem_wait(&relay->asked));
        if (relay->request == RELAY_END)
            return;
        if (relay->request == RELAY_NOTICE)
            observer_notice(observer, "%s", relay->text);
        else
            observer_progress(observer, relay->text, relay->done, relay->total);
    }
}

struct error *own_thread_run(struct session *session, struct error *(*run)(struct session *session))
{
    struct relay relay = {.session = session, .run = run};
    sem_init(&relay.asked, 0, 0);
    sem_init(&relay.answered, 0, 0);
    const struct record_options *options = session->options;
    struct record_options relayed = *options;
    relayed.observer = &(struct observer){relay_notice, relay_progress, &relay};
    session->options = session->modules.options = &relayed;

    pthread_t thread;
    int number = pthread_create(&thread, NULL, run_thread, &relay);
    if (!number) {
        serve(&relay, options->observer);
        pthread_join(thread, NULL);
    }
    session->options = session->modules.options = options;
    sem_destroy(&relay.asked);
    sem_destroy(&relay.answered);
    errno = number;
    return number ? error_errno("cannot start a thread") : relay.error;
}
