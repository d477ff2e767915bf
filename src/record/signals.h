/* The target's own signals: passing them on, and telling the collector where they struck. */
#pragma once

#include "record/supervisor.h"

/* The thread is stopped for a signal. Arranges for it to get `signal`, and then to pause. */
MUST_CHECK struct error *signals_deliver(struct supervisor *supervisor, struct thread *thread,
                                         int signal);

/* At that pause: finds out whether a handler was entered. */
MUST_CHECK struct error *signals_finish_delivery(struct supervisor *supervisor,
                                                 struct thread *thread, bool *is_in_handler);

/* The thread is at the exit of rt_sigreturn. */
MUST_CHECK struct error *signals_handle_return(struct supervisor *supervisor,
                                               struct thread *thread);

/* Where a thread stood that is in its exit stop, and the signal that it last took or 0. */
MUST_CHECK struct error *signals_find_end(struct supervisor *supervisor, struct thread *thread,
                                          struct place *place, int *signal);

/* The same for a thread that is stopped in any way, and that is to count no further. */
MUST_CHECK struct error *signals_find_place(struct supervisor *supervisor, struct thread *thread,
                                            struct place *place);

/* Whether the thread's handlers must be followed to their return. */
bool signals_follow_handlers(const struct supervisor *supervisor, const struct thread *thread);
