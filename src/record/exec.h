/* A thread that runs another program. */
#pragma once

#include "record/supervisor.h"

/* Finds the thread behind an exec event of `pid`. It has taken over the leader's id. */
MUST_CHECK struct error *exec_find_thread(struct supervisor *supervisor, pid_t pid,
                                          struct thread **thread);

/* At the event, which allows no remote call yet. */
MUST_CHECK struct error *exec_begin(struct supervisor *supervisor, struct thread *thread);

/* At the exit of the system call: arms the program, before any of its code has run. */
MUST_CHECK struct error *exec_finish(struct supervisor *supervisor, struct thread *thread);
