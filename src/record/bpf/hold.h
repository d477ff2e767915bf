/*
 * Holding the command just after its exec, so that its probes are planted only once.
 *
 * An exec plants the probes of a position-independent program up to three times, as it maps and
 * trims the whole file. Attaching to code that is mapped plants them once, but one by one, which
 * costs about as much. Attaching while it is not mapped, and mapping it then, costs half.
 */
#pragma once

#include "record/bpf/arming.h"

/* Seizes the launched command if holding it pays and is allowed. */
bool hold_try(const struct session *session, pid_t pid);

/* Lets the seized command exec, and links the loaded probes. It waits for launch_let_go(). */
MUST_CHECK struct error *hold_and_link(struct arming *arming, struct launch *launch,
                                       const char *audit_library);
