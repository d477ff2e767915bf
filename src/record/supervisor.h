/*
 * The only code that starts, follows, holds and leaves processes. It is the ptrace tracer of every
 * thread of the target, sees code being mapped, and has an engine arm it.
 */
#pragma once

#include "process/launch.h"
#include "process/remote_call.h"
#include "record/engine.h"

#define SUPERVISOR_PTRACE_OPTIONS                                                                  \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |      \
     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

/* A point at which a caller wants the command held. */
struct rendezvous {
    bool is_at_exec;
    uint64_t pointer; /* or 0 */
    struct thread *thread;
};

struct engine_slot {
    const struct engine *engine;
    bool is_open;
    char *refusal; /* why it could not be opened, or NULL */
};

/* Sets `engine` to each that is open. */
#define FOR_OPEN_ENGINES(engine_, supervisor)                                                      \
    for (const struct engine_slot *slot_ = (supervisor)->engines;                                  \
         slot_ < (supervisor)->engines + (supervisor)->engine_count; slot_++)                      \
        for (const struct engine *(engine_) = slot_->is_open ? slot_->engine : NULL; (engine_);    \
             (engine_) = NULL)

struct supervisor {
    struct session *session;
    struct engine_slot engines[3]; /* in the order in which they are tried */
    unsigned engine_count, first_engine;
    struct bpf_state *bpf;
    struct detours *detours;
    int engine_events; /* readable when there are hits to take, or -1 */
    double hits_time;  /* when there may be some although nothing says so, or 0 */
    struct code_files files;
    bool may_trace_all; /* it has CAP_SYS_PTRACE */

    struct waiter waiter;
    ARRAY(struct thread *) threads;
    struct map thread_of_tid;
    ARRAY(struct report) newborns; /* first stops that came before the parent told of the birth */
    double wake_time;              /* no thread's is earlier; or 0 */
    struct launch *launch;         /* until the command has got as far as its program */
    struct process *joining;       /* it may have threads that we do not know, so none is resumed */
    struct rendezvous rendezvous;
    bool is_leaving;

    /* Unless NULL, hears of a thread that a signal kills, while its stack can still be read. */
    void (*on_crash)(void *context, const struct thread *thread);
    void *context;
};

/* Chooses the engines. Unless the session is of USE_SELF, SIGCHLD is ours from now on. */
MUST_CHECK struct error *supervisor_open(struct supervisor *supervisor, struct session *session);

/* Forgets the threads, and closes the engines. Does nothing to a zeroed supervisor. */
void supervisor_close(struct supervisor *supervisor);

/* Seizes and releases the command. Its failure to exec is an error of supervisor_serve(). */
MUST_CHECK struct error *supervisor_launch(struct supervisor *supervisor, struct launch *launch);

/*
 * Waits until something happens to the target, a source is ready or `deadline` (unless it is 0)
 * has passed, and deals with what happened. Call it in a loop.
 */
MUST_CHECK struct error *supervisor_serve(struct supervisor *supervisor, struct pollfd *sources,
                                          unsigned count, double deadline);

/* Brings the tallies and the collector up to date. It makes no system call for USE_SELF. */
MUST_CHECK struct error *supervisor_take_hits(struct supervisor *supervisor);

/*
 * The same, and what only results need. It halts threads, so collector_end_halts() must follow if
 * the recording goes on.
 */
MUST_CHECK struct error *supervisor_read_counters(struct supervisor *supervisor);

/* Nothing is counted after this. */
MUST_CHECK struct error *supervisor_finish(struct supervisor *supervisor);

/* Takes all of ours out of every process, and lets go of each thread that can do without us. */
void supervisor_leave(struct supervisor *supervisor);

/* Serves the others, such as a debugger and its debuggee, until they can too. */
void supervisor_linger(struct supervisor *supervisor);

/* Prepares remote calls in a thread that `can_call`, or in ourselves. */
MUST_CHECK struct error *supervisor_begin_calls(struct supervisor *supervisor,
                                                struct thread *thread, struct remote *remote);

void supervisor_set_wake_time(struct supervisor *supervisor, struct thread *thread, double time);
