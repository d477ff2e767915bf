/* The point is marked by an instruction that faults: a uprobe there would take a breakpoint. */
#include "record/rendezvous.h"

#include <sys/wait.h>

#include "record/arming.h"
#include "record/detour/image.h"
#include "record/space.h"
#include "record/stops.h"

static struct error *await(struct supervisor *supervisor, struct rendezvous rendezvous, int watched,
                           struct thread **thread)
{
    struct pollfd source = {.fd = watched};
    supervisor->rendezvous = rendezvous;
    while (!supervisor->rendezvous.thread && supervisor->session->command_pid) {
        TRY(supervisor_serve(supervisor, &source, 1, 0));
        if (source.revents)
            return error_new(ERROR_INVALID,
                             "the fuzzer ended before the starting point was reached");
    }
    *thread = supervisor->session->command_pid ? supervisor->rendezvous.thread : NULL;
    supervisor->rendezvous = (struct rendezvous){0};
    return NULL;
}

struct error *rendezvous_launch(struct supervisor *supervisor, struct launch *launch,
                                struct thread **thread)
{
    TRY(supervisor_launch(supervisor, launch));
    return await(supervisor, (struct rendezvous){.is_at_exec = true}, -1, thread);
}

struct error *rendezvous_run_to(struct supervisor *supervisor, uint64_t pointer, int watched,
                                struct thread **thread)
{
    const struct placement *placement = space_placement_at(thread_space(*thread), pointer);
    if (placement && placement->engine == &detour_engine)
        pointer = image_entry(placement->image, pointer - placement->bias) + placement->bias;
    uint8_t saved;
    TRY(memory_read(thread_memory(*thread), pointer, &saved, 1));
    TRY(memory_write(thread_memory(*thread), pointer, &(uint8_t){FAULTING_BYTE}, 1));
    stops_resume(supervisor, *thread);
    TRY(await(supervisor, (struct rendezvous){.pointer = pointer, .is_at_exec = true}, watched,
              thread));
    /* If it has exec'd instead, the caller finds it elsewhere. */
    return *thread && WSTOPSIG((*thread)->status) == SIGSEGV
               ? memory_write(thread_memory(*thread), pointer, &saved, 1)
               : NULL;
}

struct error *rendezvous_withdraw(struct supervisor *supervisor, struct thread *thread)
{
    thread->must_detach = true;
    return arming_withdraw(supervisor, thread);
}

void rendezvous_end(struct supervisor *supervisor, struct thread *thread)
{
    /* It was stopped for a fault, and has no call of its own to restart. */
    thread->wants_pause = false;
    stops_resume(supervisor, thread);
}
