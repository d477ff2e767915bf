/* The threads that are followed: how they are born and end. */
#pragma once

#include "record/supervisor.h"

struct thread *family_find(const struct supervisor *supervisor, pid_t tid);

/* Adds a thread that we seized. `sibling` is a thread of the same process, or NULL. */
MUST_CHECK struct error *family_add(struct supervisor *supervisor, pid_t tid,
                                    const struct thread *sibling, struct thread **thread);

/* Forgets and frees a thread. */
void family_remove(struct supervisor *supervisor, struct thread *thread);

/* The thread has another id from now on. */
void family_rename(struct supervisor *supervisor, struct thread *thread, pid_t tid);

/* `parent` is stopped at a fork, vfork or clone event. */
MUST_CHECK struct error *family_handle_birth(struct supervisor *supervisor, struct thread *parent);

/* Tells the collector of the end of a thread that is in its exit stop. */
MUST_CHECK struct error *family_handle_exit(struct supervisor *supervisor, struct thread *thread);

/* Removes a thread that is gone, and ends it first if it had no exit stop. */
MUST_CHECK struct error *family_handle_death(struct supervisor *supervisor, struct thread *thread,
                                             int status);
