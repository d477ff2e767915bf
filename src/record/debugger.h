/*
 * The target's own use of ptrace: LeakSanitizer, strace, a debugger. A thread has only one tracer,
 * and that is us. So a ptrace() on a thread of the target fails in the kernel, and we then carry it
 * out and supply its result; and the debugger's waits get the stops that it would have heard of.
 *
 * debugger_stops.c is the debuggee's side, debugger_requests.c and debugger_waits.c the debugger's.
 */
#pragma once

#include "record/supervisor.h"

/* The options that the kernel must have for the thread. */
long debugger_ptrace_options(const struct thread *thread);

/* A thread is stopped for a signal of the target's. Returns whether its debugger now holds it. */
bool debugger_offer_signal(struct supervisor *supervisor, struct thread *thread);

/* The same for every other stop, once we have dealt with it. */
void debugger_offer_stop(struct supervisor *supervisor, struct thread *thread);

void debugger_note_birth(struct thread *parent, struct thread *child);
void debugger_check_exec(struct supervisor *supervisor, struct thread *thread);
MUST_CHECK struct error *debugger_note_death(struct supervisor *supervisor, struct thread *thread,
                                             int status);

/* The thread is about to be removed. Lets its debuggees go if it is its process's last. */
void debugger_forget(struct supervisor *supervisor, struct thread *thread);

/* At the entry and the exit of a watched system call. */
MUST_CHECK struct error *debugger_enter_call(struct supervisor *supervisor, struct thread *thread);
MUST_CHECK struct error *debugger_leave_call(struct supervisor *supervisor, struct thread *thread,
                                             int64_t result);

/* Between the three files. */

/* Makes `thread` a debuggee, or returns false if the kernel would not allow that. */
bool debugger_attach(struct supervisor *supervisor, struct process *debugger, struct thread *thread,
                     bool is_asked_for);

/* Ends that. A thread that is held must then be resumed. */
void debugger_detach(struct supervisor *supervisor, struct thread *thread);

/* Lets a held debuggee go on as its debugger asks. */
MUST_CHECK struct error *debugger_resume(struct supervisor *supervisor, struct thread *thread,
                                         int request, int signal);

/* The thread that `debugger` knows by `id`, or NULL. */
struct thread *debugger_find(const struct supervisor *supervisor, const struct process *debugger,
                             pid_t id);

MUST_CHECK struct error *debugger_enter_wait(struct supervisor *supervisor, struct thread *caller);
MUST_CHECK struct error *debugger_finish_wait(struct supervisor *supervisor, struct thread *caller,
                                              int64_t *result);
