/*
 * What we remember of a thread's last system call where KERNEL_FORGETS_CALLS. There the registers
 * at a signal's stop show neither whether a thread at a system call instruction is in that call,
 * nor how the kernel would restart it. The supervisor sees each entry and exit, so it can tell.
 */
#pragma once

#include "record/supervisor.h"

/* The thread enters a system call, after which it will stand at `pointer`. */
void last_call_enter(struct thread *thread, uint64_t pointer, const uint64_t *arguments);

/* A child's life begins at the exit of its parent's call. */
void last_call_inherit(struct thread *child, const struct thread *parent);

/* We are about to interrupt a thread that may be in a call whose entry we did not see. */
void last_call_look(struct thread *thread);

/* Replaces the guesses in the registers of a stopped thread by what we know of its call. */
void last_call_recall(const struct thread *thread, struct registers *registers);
