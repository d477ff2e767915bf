/* The ptrace engine: the loop that serves the target's stops, and leaving the target alone. */
#include "record/engine.h"

#include <poll.h>

#include "base/clock.h"
#include "record/ptrace/family.h"
#include "record/ptrace/own_thread.h"
#include "record/ptrace/seize.h"
#include "record/ptrace/stops.h"

enum {
    SETTLE_MILLISECONDS = 100,
    COMMAND_POLL_MILLISECONDS = 20,
};

static void release_tracer(struct tracer *tracer)
{
    while (tracer->threads.count)
        family_remove(tracer, tracer->threads.items[0]);
    ARRAY_FOR(sites, tracer->covered)
        free(sites->items);
    free(tracer->covered.items);
    free(tracer->threads.items);
    free(tracer->newborns.items);
    free(tracer->loaders.items);
    map_free(&tracer->thread_of_tid);
    waiter_release(&tracer->waiter);
}

/* Counts are exact only while all threads sleep, so those that are about to get a moment for it. */
static struct error *settle(struct tracer *tracer)
{
    for (double end = clock_seconds() + SETTLE_MILLISECONDS / 1000.0; clock_seconds() < end;) {
        struct report report;
        TRY(waiter_next(&tracer->waiter, false, &report));
        if (report.tid)
            TRY(stops_handle(tracer, report));
        else if (!collector_count_running(&tracer->session->collector))
            break;
        else
            usleep(20);
    }
    return NULL;
}

static struct error *attend(struct tracer *tracer)
{
    struct session *session = tracer->session;
    struct pollfd control = {.fd = session_control_descriptor(session), .events = POLLIN};
    bool has_message = poll(&control, 1, 0) > 0;
    if (has_message && !tracer_disarms(tracer))
        TRY(settle(tracer));
    TRY(session_attend(session));
    /* A pipe whose writer is gone would ring the bell for ever. */
    return waiter_set_bell(&tracer->waiter, control.revents & POLLHUP ? -1 : control.fd,
                           session_timeout_milliseconds(session));
}

static struct error *follow(struct tracer *tracer, struct launch *launch)
{
    struct session *session = tracer->session;
    for (struct report report = {0}; !session_is_over(session);) {
        TRY(report.tid ? stops_handle(tracer, report) : attend(tracer));
        if (tracer->has_executed)
            close_descriptor(&launch->gate);
        if (!session_is_over(session))
            TRY(waiter_next(&tracer->waiter, true, &report));
    }
    if (launch->gate >= 0)
        TRY(launch_confirm(launch, session->program, &session->exec_error));
    return session_collect(session);
}

/* Each thread is detached at its next pause. Nothing that it does until then is recorded. */
static void leave(struct tracer *tracer)
{
    tracer->is_leaving = true;
    tracer->session->collector.writer = NULL;
    ARRAY_FOR(thread, tracer->threads)
        stops_interrupt(*thread);
    struct report report;
    while (tracer->threads.count && !error_discard(waiter_next(&tracer->waiter, true, &report)))
        if (report.tid)
            error_discard(stops_handle(tracer, report));
}

/* After an error the command runs on untraced. It keeps its parent, and still gets our signals. */
static void outwait_command(struct tracer *tracer)
{
    struct session *session = tracer->session;
    while (session->command_pid) {
        struct report report = {0};
        error_discard(waiter_next(&tracer->waiter, false, &report));
        if (report.tid) {
            error_discard(stops_handle(tracer, report));
        } else if (waiter_owns(session->command_pid)) {
            poll(NULL, 0, COMMAND_POLL_MILLISECONDS);
            error_discard(session_attend(session));
        } else {
            session->command_pid = 0;
        }
    }
}

static struct error *trace(struct session *session)
{
    CLEANUP(release_tracer) struct tracer tracer = {.session = session};
    struct launch launch = {.gate = -1};
    pid_t pid = session->options->pid;
    struct error *error = pid ? seize_process(&tracer, pid) : seize_command(&tracer, &launch);
    if (!error)
        error = follow(&tracer, &launch);
    close_descriptor(&launch.gate);
    leave(&tracer);
    outwait_command(&tracer);
    return error;
}

static struct error *run(struct session *session)
{
    return own_thread_run(session, trace);
}

const struct engine ptrace_engine = {.name = "ptrace", .has_breakpoints = true, .run = run};
