/* Runs the one loop that serves the target. */
#include "record/supervisor.h"

#include <linux/capability.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "process/helper.h"
#include "record/debugger.h"
#include "record/engines.h"
#include "record/family.h"
#include "record/last_call.h"
#include "record/moving.h"
#include "record/stops.h"

enum {
    /* After this many stops, the caller's sources get their turn. */
    STOPS_PER_ROUND = 64,
};

struct error *supervisor_open(struct supervisor *supervisor, struct session *session)
{
    supervisor->session = session;
    supervisor->engine_events = -1;
    if (session->use != USE_SELF) {
        descriptors_raise_limit();
        TRY(waiter_open(&supervisor->waiter));
    }
    struct thread_status ours;
    TRY(thread_status_read(getpid(), &ours));
    supervisor->may_trace_all = thread_status_can(&ours, CAP_SYS_PTRACE);
    return engines_choose(supervisor);
}

void supervisor_close(struct supervisor *supervisor)
{
    while (supervisor->threads.count)
        family_remove(supervisor, supervisor->threads.items[0]);
    engines_close(supervisor);
    code_files_release(&supervisor->files);
    free(supervisor->threads.items);
    free(supervisor->newborns.items);
    map_free(&supervisor->thread_of_tid);
    waiter_close(&supervisor->waiter);
    *supervisor = (struct supervisor){0};
}

struct error *supervisor_launch(struct supervisor *supervisor, struct launch *launch)
{
    struct thread *thread;
    TRY(launch_seize(launch, SUPERVISOR_PTRACE_OPTIONS));
    supervisor->launch = launch;
    supervisor->session->command_pid = launch->pid;
    TRY(family_add(supervisor, launch->pid, NULL, &thread));
    return launch_release(launch);
}

struct error *supervisor_begin_calls(struct supervisor *supervisor, struct thread *thread,
                                     struct remote *remote)
{
    remote->memory = thread_memory(thread);
    remote->waiter = &supervisor->waiter;
    remote->process = thread->process->pid;
    remote->vdso = thread_space(thread)->vdso;
    remote->signal = thread->signal;
    remote->defers_stops = thread->debuggee.debugger;
    TRY(remote_begin(remote, debugger_ptrace_options(thread)));
    thread->signal = 0;
    last_call_recall(thread, &remote->registers);
    remote->resumes_call = KERNEL_FORGETS_CALLS && registers_have_returned(&remote->registers) &&
                           result_asks_for_restart(registers_result(&remote->registers));
    /* Only from a pause does the kernel restart the thread's own call, or its group stop. */
    thread->wants_pause |= WSTOPSIG(thread->status) != SYSTEM_CALL_STOP || remote->resumes_call;
    thread->is_group_stopped = false;
    return NULL;
}

void supervisor_set_wake_time(struct supervisor *supervisor, struct thread *thread, double time)
{
    thread->wake_time = time;
    supervisor->wake_time = clock_earlier(supervisor->wake_time, time);
}

static void wake_threads(struct supervisor *supervisor)
{
    if (!supervisor->wake_time || clock_seconds() < supervisor->wake_time)
        return;
    supervisor->wake_time = 0;
    ARRAY_FOR(thread, supervisor->threads) {
        if ((*thread)->wake_time && (*thread)->wake_time <= clock_seconds())
            stops_wake(supervisor, *thread);
        supervisor->wake_time = clock_earlier(supervisor->wake_time, (*thread)->wake_time);
    }
}

struct error *supervisor_take_hits(struct supervisor *supervisor)
{
    FOR_OPEN_ENGINES(engine, supervisor)
        if (engine->take_hits && !supervisor->is_leaving)
            TRY(engine->take_hits(supervisor));
    return NULL;
}

struct error *supervisor_read_counters(struct supervisor *supervisor)
{
    TRY(moving_halt_all(supervisor));
    FOR_OPEN_ENGINES(engine, supervisor)
        if (engine->read_counters)
            TRY(engine->read_counters(supervisor));
    collector_note_halts(&supervisor->session->collector);
    return NULL;
}

struct error *supervisor_serve(struct supervisor *supervisor, struct pollfd *sources,
                               unsigned count, double deadline)
{
    struct pollfd all[WAITER_SOURCES_MAX] = {
        {.fd = supervisor->is_leaving ? -1 : supervisor->engine_events, .events = POLLIN}};
    for (unsigned index = 0; index < count; index++)
        all[index + 1] = sources[index];
    deadline = clock_earlier(deadline, supervisor->is_leaving ? 0 : supervisor->hits_time);
    TRY(waiter_sleep(&supervisor->waiter, all, count + 1,
                     clock_earlier(deadline, supervisor->wake_time)));
    for (unsigned index = 0; index < count; index++)
        sources[index] = all[index + 1];

    wake_threads(supervisor);
    for (unsigned stops = 0; stops < STOPS_PER_ROUND; stops++) {
        struct report report;
        TRY(waiter_next(&supervisor->waiter, &report));
        struct error *error = supervisor_take_hits(supervisor);
        if (!report.tid)
            return error;
        TRY(error_first(error, stops_handle(supervisor, report)));
    }
    return NULL;
}

struct error *supervisor_finish(struct supervisor *supervisor)
{
    TRY(supervisor_read_counters(supervisor));
    FOR_OPEN_ENGINES(engine, supervisor)
        if (engine->finish)
            TRY(engine->finish(supervisor));
    return collector_finish(&supervisor->session->collector);
}

static bool has_thread_to_release(const struct supervisor *supervisor)
{
    ARRAY_FOR(thread, supervisor->threads)
        if ((*thread)->is_disturbed || !stops_is_needed(*thread))
            return true;
    return false;
}

/* Each thread is detached at its next pause. Nothing that it does until then is recorded. */
void supervisor_leave(struct supervisor *supervisor)
{
    supervisor->is_leaving = true;
    supervisor->joining = NULL;
    supervisor->session->collector.writer = NULL;
    if (supervisor->launch)
        launch_cancel(TAKE(supervisor->launch));
    ARRAY_FOR(thread, supervisor->threads)
        if (!(*thread)->debuggee.status)
            stops_wake(supervisor, *thread);
    while (has_thread_to_release(supervisor))
        error_discard(supervisor_serve(supervisor, NULL, 0, 0));
}

void supervisor_linger(struct supervisor *supervisor)
{
    while (supervisor->threads.count)
        error_discard(supervisor_serve(supervisor, NULL, 0, 0));
}
