/*
 * Lets a stepped thread run at full speed outside the recorded modules. Their code is made
 * non-executable meanwhile, so that the thread faults when it comes back, wherever that is. The
 * code is restored before any system call or signal takes effect, so the program cannot tell.
 */
#pragma once

#include "process/tracee.h"
#include "process/waiter.h"

/* Executable memory that shows a recorded image. */
struct stepped_region {
    uint64_t start, end, bias;
    uint32_t image;
    int protection; /* as for mmap() */
};

/* The caller sets the first five. No other thread or process may share the thread's memory. */
struct free_run {
    pid_t tid;
    struct waiter *waiter;
    long ptrace_options; /* with PTRACE_O_TRACESYSGOOD */
    uint64_t vdso;
    ARRAY(struct stepped_region) regions;

    bool is_on;
    struct registers registers; /* at the start */
};

/*
 * For a thread that has stopped after a step. Sets `is_on` and resumes it, unless that could harm
 * it, as when it blocks SIGSEGV.
 */
MUST_CHECK struct error *free_run_start(struct free_run *run);

/* Takes a stop while `is_on`. Either resumes the thread, or clears `is_on` and leaves it to be
 * stepped. */
MUST_CHECK struct error *free_run_handle_stop(struct free_run *run, int status);
