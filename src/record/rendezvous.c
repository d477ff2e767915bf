/* The point is marked by an instruction that faults: a uprobe there would take a breakpoint. */
#include "record/rendezvous.h"

#include <sys/wait.h>

#include "record/hooks.h"
#include "record/stops.h"

static struct error *await(struct supervisor *supervisor, struct rendezvous rendezvous,
                           struct thread **thread)
{
    supervisor->rendezvous = rendezvous;
    while (!supervisor->rendezvous.thread && supervisor->session->command_pid)
        TRY(supervisor_serve(supervisor, NULL, 0, 0));
    *thread = supervisor->session->command_pid ? supervisor->rendezvous.thread : NULL;
    supervisor->rendezvous = (struct rendezvous){0};
    return NULL;
}

struct error *rendezvous_launch(struct supervisor *supervisor, struct launch *launch,
                                struct thread **thread)
{
    TRY(supervisor_launch(supervisor, launch));
    return await(supervisor, (struct rendezvous){.is_at_exec = true}, thread);
}

struct error *rendezvous_run_to(struct supervisor *supervisor, uint64_t pointer,
                                struct thread **thread)
{
    code_unit saved;
    TRY(memory_read(thread_memory(*thread), pointer, &saved, sizeof(saved)));
    TRY(memory_write(thread_memory(*thread), pointer, &(code_unit){FAULTING_UNIT}, sizeof(saved)));
    stops_resume(supervisor, *thread);
    TRY(await(supervisor, (struct rendezvous){.pointer = pointer, .is_at_exec = true}, thread));
    /* If it has exec'd instead, the caller finds it elsewhere. */
    return *thread && WSTOPSIG((*thread)->status) == FAULTING_SIGNAL
               ? memory_write(thread_memory(*thread), pointer, &saved, sizeof(saved))
               : NULL;
}

void rendezvous_end(struct supervisor *supervisor, struct thread *thread, bool follows)
{
    thread->must_detach = !follows;
    supervisor->session->has_unseen_stops |= !follows;
    ARRAY_FOR(placement, thread_space(thread)->placements)
        if (!follows)
            hooks_remove(thread, placement);
    stops_resume(supervisor, thread);
}
