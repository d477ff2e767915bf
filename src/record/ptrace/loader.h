/* A breakpoint in the dynamic loader, which tells when libraries come and go. */
#pragma once

#include "process/mappings.h"
#include "record/ptrace/tracer.h"

/* Whether a wanted file may be mapped other than by exec. */
bool loader_has_work(const struct modules *modules);

/*
 * The loader has opened the path at `name` as `descriptor`. Adds the file if a glob asks for that
 * name, which behind a symbolic link is not the one that its mapping will have.
 */
void loader_note_open(struct tracer *tracer, const struct thread *thread, uint64_t name,
                      int descriptor);

/* Finds the loader of a program that is new to us, and plants the hook if there is work for it. */
MUST_CHECK struct error *loader_prepare(struct tracer *tracer, struct thread *thread,
                                        const struct mappings *mappings);
