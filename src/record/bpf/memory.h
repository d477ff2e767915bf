/*
 * Taking breakpoints out of one address space through /proc/PID/mem. The write comes some time
 * after the hit, when other code may lie at that address, so it is made only in a mapping that
 * cannot go away: the program, the dynamic loader, and libraries that were loaded at start.
 */
#pragma once

#include "record/bpf/probes.h"

/* One module in one address space. An exec leaves it behind, and later writes fail. */
struct memory {
    const struct probes *probes;
    pid_t pid;
    int descriptor; /* -1 if the mapping cannot be written safely */
    uint64_t bias;
};

/* In a process that `is_still`, and so unmaps nothing, any mapping will do. */
void memory_open(struct memory *memory, const struct probes *probes, pid_t pid, bool is_still);
void memory_close(struct memory *memory);

enum restoration {
    RESTORE_DONE,
    RESTORE_NEEDLESS, /* there was no breakpoint */
    RESTORE_IMPOSSIBLE,
};

/* Puts back the original byte of one site. */
enum restoration memory_restore(const struct memory *memory, uint32_t site);

/* Undoes memory_restore(). */
bool memory_rearm(const struct memory *memory, uint32_t site);

/* Restores every site. */
void memory_restore_all(const struct memory *memory);
