/* What the ptrace engine knows of the target: its threads, processes and address spaces. */
#pragma once

#include "process/tracee.h"
#include "record/ptrace/waiter.h"
#include "record/session.h"

/* Code of a module that is mapped, and has its breakpoints. */
struct placement {
    struct probed_module *module;
    uint64_t start, end;
    uint64_t bias;     /* what the process adds to the module's addresses */
    ino_t inode;       /* as the list of mappings gives it */
    uint32_t disarmed; /* hit mode: how many of the module's covered sites were restored here */
    bool is_doomed;    /* a system call is about to unmap or replace it */
};

/* Memory that we mapped into the target. It has a slot for a copy of each site's instruction. */
struct annex {
    struct probed_module *module;
    uint64_t bias;
    uint64_t start, size;
};

/* An address space. Threads share one, and so does a child of vfork with its parent. */
struct space {
    uint32_t users;
    ARRAY(struct placement) placements;
    ARRAY(struct annex) annexes;
    uint64_t loader_start, loader_end; /* the dynamic loader's code */
    uint64_t hook;                     /* our breakpoint in it, or 0 */
    uint8_t hook_byte;
    uint64_t gate;   /* a system call instruction, or 0 until one is needed */
    bool is_known;   /* its program has been looked at */
    bool is_stale;   /* it was copied while another thread may have been loading a library */
    bool lacks_hook; /* libraries are wanted, and only system calls tell of them */
    bool is_closed;  /* it is to have no breakpoints */
    bool is_cleared; /* and has none */
};

/* As the rt_sigaction system call has it. */
struct signal_action {
    uint64_t handler, flags, restorer, mask;
};

struct process {
    uint32_t users;
    pid_t pid;
    struct space *space;
    struct signal_action trap_action; /* what the target wants for SIGTRAP */
    bool is_trap_action_unknown;      /* it had a handler before we came */
};

/* A signal that was let through. The thread's next stop shows what became of it. */
struct delivery {
    int signal; /* or 0 */
    struct place place;
    bool was_displaced;
    struct registers displaced; /* as they were in the annex */
};

/* A system call whose entry was seen. */
struct system_call {
    bool is_open;
    bool is_loaders; /* made by the dynamic loader */
    bool needs_scan; /* it may unmap a placement */
    long number;
    uint64_t arguments[CALL_ARGUMENTS];
    struct signal_action action; /* that it sets for SIGTRAP */
};

struct thread {
    pid_t tid;
    uint32_t id; /* in the collector */
    struct process *process;

    /* How the current stop is to end. */
    int signal;
    bool wants_stop; /* again, before the thread runs any instruction */
    bool is_group_stopped;
    bool is_trap_pending; /* a pause came between a trap and its signal */

    bool is_disturbed; /* we interrupted it, and it has not paused for that yet */
    bool is_mask_exact;
    uint64_t mask;          /* the blocked signals, when last seen */
    uint64_t resumed_at;    /* where its last breakpoint sent it */
    uint32_t watched_calls; /* how many more of its system calls stop it */
    struct system_call call;
    struct delivery delivery;
};

/* Where a dynamic loader tells debuggers of its work. */
struct known_loader {
    dev_t device;
    ino_t inode;
    uint64_t hook_offset; /* in the file, or 0 */
    bool is_native;
};

struct tracer {
    struct session *session;
    struct waiter waiter;
    ARRAY(struct thread *) threads;
    struct map thread_of_tid;
    ARRAY(struct report) newborns; /* first stops that came before the parent told of the birth */
    ARRAY(id_array) covered;       /* hit mode: each module's sites, by the time of their hit */
    ARRAY(struct known_loader) loaders;
    bool has_executed; /* the command got as far as its program */
    bool is_joining;   /* the process may have threads that we do not know, so nothing is planted */
    bool is_leaving;
};

static inline struct space *thread_space(const struct thread *thread)
{
    return thread->process->space;
}

/* Whether no other thread that we trace has its memory. */
static inline bool thread_is_alone(const struct thread *thread)
{
    return thread->process->users == 1 && thread_space(thread)->users == 1;
}

static inline bool space_has_breakpoints(const struct space *space)
{
    return !space->is_cleared && (space->placements.count || space->hook);
}

static inline bool tracer_disarms(const struct tracer *tracer)
{
    return tracer->session->options->mode == MODE_HIT;
}
