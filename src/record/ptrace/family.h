/* The threads that are traced: how they are born, exec and end. */
#pragma once

#include "record/ptrace/tracer.h"

struct thread *family_find(const struct tracer *tracer, pid_t tid);

/* Adds a thread that we seized. `sibling` is a thread of the same process, or NULL. */
MUST_CHECK struct error *family_add(struct tracer *tracer, pid_t tid, const struct thread *sibling,
                                    struct thread **thread);

/* Forgets and frees a thread. */
void family_remove(struct tracer *tracer, struct thread *thread);

/* `parent` is stopped at a fork, vfork or clone event. */
MUST_CHECK struct error *family_handle_birth(struct tracer *tracer, struct thread *parent);

/* Finds the thread behind an exec event of `pid`. It has taken over the leader's id. */
MUST_CHECK struct error *family_find_executing(struct tracer *tracer, pid_t pid,
                                               struct thread **thread);

MUST_CHECK struct error *family_handle_exec(struct tracer *tracer, struct thread *thread);

/* Ends and removes a thread that is in its exit stop. */
MUST_CHECK struct error *family_handle_exit(struct tracer *tracer, struct thread *thread);

/* Ends and removes a thread that is gone without an exit stop. */
MUST_CHECK struct error *family_handle_death(struct tracer *tracer, struct thread *thread,
                                             int status);
