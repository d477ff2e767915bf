/*
 * Programs that run inside another, as under valgrind or qemu-user. The host reads their code and
 * runs a translation of it. A breakpoint would kill it, so they get none, and are a gap.
 */
#pragma once

#include "record/supervisor.h"

/* Whether the kernel and the dynamic loader are ruled out as the ones who map code right now. */
bool guests_may_arrive(const struct thread *thread);

/* Gives the thread's address space up, before anything of the guest is armed. */
MUST_CHECK struct error *guests_give_way(struct supervisor *supervisor, struct thread *thread);

/* At the end of a process, notes the modules that it has loaded without our seeing their code. */
MUST_CHECK struct error *guests_find(struct supervisor *supervisor, const struct space *space,
                                     const struct mappings *mappings, bool was_killed);
