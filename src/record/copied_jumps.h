/*
 * Code that the target copied while it had detours. A copied jump leads as far from the copy as
 * the detours lie from the module, where nothing is mapped, so the thread faults. The copy then
 * gets the original bytes.
 */
#pragma once

#include "record/supervisor.h"

/*
 * For a thread that is stopped by a signal which the kernel raised. If such a copy is the cause, it
 * is mended, the thread is set to run it again, and `is_targets` is cleared.
 */
MUST_CHECK struct error *copied_jumps_explain(struct supervisor *supervisor, struct thread *thread,
                                              bool *is_targets);
