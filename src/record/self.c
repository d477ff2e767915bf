/* A thread with the id 0 makes its remote calls itself. */
#include "record/self.h"

#include "record/arming.h"
#include "record/scan.h"
#include "record/space.h"

struct error *self_select(struct supervisor *supervisor, struct self_target *self)
{
    self->process = (struct process){.users = 1, .pid = getpid()};
    self->thread = (struct thread){.process = &self->process, .id = NO_ID};
    supervisor->session->has_unseen_stops = true;
    TRY(space_new(NULL, &self->process.space));
    TRY(session_select(supervisor->session, NULL));
    return scan_ahead(supervisor, getpid());
}

struct error *self_arm(struct supervisor *supervisor, struct self_target *self)
{
    return scan_space(supervisor, &self->thread, -1);
}

void self_withdraw(struct supervisor *supervisor, struct self_target *self)
{
    if (!self->process.space)
        return;
    /* After a fork, the descriptor is still that of the parent's memory. */
    close_descriptor(&self->process.space->memory);
    error_discard(arming_withdraw(supervisor, &self->thread));
    space_drop(TAKE(self->process.space));
}
