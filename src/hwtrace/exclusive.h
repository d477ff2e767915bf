/* Single-stepping through an exclusive sequence, whose store each step would make fail. */
#pragma once

#include "process/tracee.h"

/*
 * Call it after each step that has led to `*pointer`. If an exclusive store lies there, it carries
 * that out and moves the thread and `*pointer` on. `is_reserved` belongs to the thread, and must be
 * cleared when a signal comes. Without `owns_memory` no such store could be atomic: it is an error.
 */
MUST_CHECK struct error *exclusive_pass(pid_t tid, bool owns_memory, bool *is_reserved,
                                        uint64_t *pointer);
