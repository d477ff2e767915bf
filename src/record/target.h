/* What the supervisor knows of the target: its threads, processes and address spaces. */
#pragma once

#include "process/memory.h"
#include "process/tracee.h"
#include "process/trap_action.h"
#include "process/waiter.h"
#include "record/code_files.h"
#include "record/replay.h"

/* Code of a file that is mapped. */
struct placement {
    const struct code_file *file;
    struct probed_module *module; /* NULL if the file is none */
    const struct engine *engine;  /* that has armed it, or NULL */
    const struct image *image;    /* of its detours, also after they have ended; or NULL */
    uint64_t start, end;
    uint64_t bias;      /* what the process adds to the module's addresses */
    uint64_t file_base; /* and to offsets in the file */
    ino_t inode;        /* as the list of mappings gave it before it was armed */
    int protection;
    uint32_t retired; /* how many of the module's retired sites have been restored here */
    bool has_hooks;
    bool is_moved;      /* the program has copied the code, breakpoints and all, to this memory */
    bool is_new;        /* the scan that made it is not over */
    bool is_suspect;    /* a system call is about to unmap, replace or discard some of it */
    bool may_hold_data; /* the program has mapped fresh memory over some of it */
};

/* Memory that we mapped into the target. It has a slot for a copy of each site's instruction. */
struct annex {
    struct probed_module *module;
    uint64_t bias;
    uint64_t start, size;
};

/* Memory of the detour engine in a space. */
struct mapped_image {
    const struct image *image;
    uint64_t bias;
};

struct mapped_arena {
    struct arena *arena;
    uint64_t start;
};

struct space_detours {
    ARRAY(struct mapped_image) images;
    ARRAY(struct mapped_arena) arenas;
    uint64_t area_size;   /* that its modules need */
    const char *obstacle; /* why it may have no detours, or NULL. Probes replace those it has */
    bool is_preferred;    /* its modules go to detours first */
    bool is_on;           /* its threads are to run in the copies */
    bool is_stuck;        /* its code could not be restored */
};

/* An address space. Threads share one, and so does a child of vfork with its parent. */
struct space {
    uint32_t users;
    int memory; /* the descriptor of process/memory.h, opened when it is first needed */
    ARRAY(struct placement) placements;
    ARRAY(struct annex) annexes;
    struct space_detours detours;
    uint64_t vdso;
    ino_t program_inode;
    uint64_t loader_start, loader_end; /* the code in which the program started */
    bool is_known;                     /* its program has been looked at */
    bool is_plain;                     /* its program needs no hook */
    bool is_static;                    /* it started without an interpreter */
    bool is_stale;         /* it was copied while another thread may have been loading a library */
    bool needs_every_call; /* libraries are wanted, and only system calls tell of them */
    bool awaits_patcher;   /* its program may begin by mapping code over its own */
    bool is_closed;        /* it is to have no probes and no hooks */
    const char *closing_reason;
    bool is_cleared;        /* and has no breakpoint left */
    bool needs_breakpoints; /* its code changes, which uprobes would not follow */
    bool must_drop_uprobes; /* for that reason, at the next chance */
    uint32_t protections; /* how many of its calls of mprotect() have met a hook, without detours */
    bool has_loader_hook, has_private_copies;
    bool has_breakpoints; /* in a module, as the ptrace engine plants them */
};

struct process {
    uint32_t users;
    pid_t pid;
    struct space *space;
    struct signal_action trap_action; /* what the target wants for SIGTRAP */
    bool is_trap_action_unknown;      /* it set a handler while we did not look */
    bool is_trap_action_lost;         /* a breakpoint reset it, and it could not be put back */
    bool is_debugger;                 /* it uses ptrace */
    uint32_t debuggee_count;
    ARRAY(struct report) debuggee_ends; /* that it has yet to wait for */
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
    bool is_exec;    /* it has replaced the program */
    bool is_loaders; /* made by the dynamic loader */
    bool needs_scan; /* it may change the placements */
    long number;
    uint64_t arguments[CALL_ARGUMENTS];
    struct signal_action action; /* that it sets for SIGTRAP */
};

/* A system call that only our presence cut short, and that we carry on. */
struct restart {
    double deadline;            /* of a wait with a time limit, or 0 */
    uint64_t pending;           /* bytes that the call for the rest of a transfer asks for, or 0 */
    struct registers registers; /* with which the transfer had returned */
    /* Where KERNEL_FORGETS_CALLS: the thread's last call, and the address after it or 0. */
    uint64_t arguments[CALL_ARGUMENTS], pointer;
    int64_t result;
    bool was_stopped;   /* when we joined it, so only `pointer` is known */
    bool is_moved_back; /* it had failed with EINTR, and is set up to start again */
};

/* A thread that another process of the target traces. We stand between the two. */
struct debuggee {
    struct process *debugger; /* or NULL */
    pid_t id;                 /* in the debugger's pid namespace */
    long options;
    int request;    /* by which the debugger last resumed it */
    int status;     /* of the stop that the debugger knows or is to hear of, or 0 */
    pid_t event_id; /* what PTRACE_GETEVENTMSG gives for a birth or an exec */
    bool is_seized, is_child, is_unreported, wants_pause, is_past_group_stop;
};

/* A thread in the copies whose debugger is being shown the program's registers. */
struct showing {
    bool is_on;
    struct place place;
    struct registers hidden, shown;
};

struct thread_detours {
    struct showing showing;
    bool is_inside;    /* it runs in the copies of its space */
    struct area *area; /* that it counts in, or NULL */
    struct area
        *next_area;        /* that it is to count in when it goes on, or NULL to leave the copies */
    uint32_t known_arenas; /* how many of its space's were mapped when it got its area */
};

struct thread {
    pid_t tid;
    uint32_t id; /* in the collector; NO_ID once it has ended */
    struct process *process;

    /* The current stop, and how it is to end. */
    int status;
    bool can_call; /* it allows remote calls */
    bool is_held;  /* whoever set this resumes the thread */
    int signal;
    bool wants_pause; /* before the thread runs any instruction */
    bool is_group_stopped;
    bool must_detach;     /* it goes on without us */
    bool is_trap_pending; /* a pause came between a trap and its signal */

    bool is_disturbed; /* we interrupted it, and it has not paused for that yet */
    bool must_disarm;  /* its memory can be written only while it is stopped */
    bool is_mask_exact;
    uint64_t mask;          /* the blocked signals, when last seen */
    uint64_t resumed_at;    /* where its last breakpoint sent it */
    uint32_t watched_calls; /* how many more of its system calls stop it */
    int last_signal;
    bool is_waiting;  /* it is a debugger's, and in a wait that a debuggee's stop must end */
    double wake_time; /* at which it is resumed if it is held, and else interrupted; or 0 */
    struct system_call call;
    struct delivery delivery;
    struct restart restart;
    struct debuggee debuggee;
    struct replay replay;
    struct thread_detours detours;
};

static inline struct space *thread_space(const struct thread *thread)
{
    return thread->process->space;
}

/* Whether no other thread that we follow has its memory. */
static inline bool thread_is_alone(const struct thread *thread)
{
    return thread->process->users == 1 && thread_space(thread)->users == 1;
}

static inline struct memory thread_memory(const struct thread *thread)
{
    struct space *space = thread_space(thread);
    if (space->memory < 0)
        space->memory = memory_open(thread->tid);
    return (struct memory){space->memory, thread->tid};
}

static inline bool placement_overlaps(const struct placement *placement, uint64_t start,
                                      uint64_t end)
{
    return placement->start < end && start < placement->end;
}
