/* Running a session on a thread of its own, whose only children are those that it starts. */
#pragma once

#include "record/session.h"

/* Blocks until `run` returns. The session's observer is still called on the calling thread. */
MUST_CHECK struct error *own_thread_run(struct session *session,
                                        struct error *(*run)(struct session *session));
