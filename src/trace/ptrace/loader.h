/* A breakpoint in the dynamic loader, which tells when libraries come and go. */
#pragma once

#include "trace/mappings.h"
#include "trace/ptrace/tracer.h"

/* Whether a wanted file may be mapped other than by exec. */
bool loader_has_work(const struct modules *modules);

/* Finds the loader of a program that is new to us, and plants the hook if there is work for it. */
MUST_CHECK struct error *loader_prepare(struct tracer *tracer, struct thread *thread,
                                        const struct mappings *mappings);
