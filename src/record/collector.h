/* Turns what is seen of each thread into tallies, crashes and the events of a trace. */
#pragma once

#include "plan/route.h"
#include "record/modules.h"
#include "store/writer.h"

/* Where a thread stands. */
struct place {
    struct probed_module *module; /* NULL outside every module */
    uint64_t address;             /* in the module; `pointer` is the same in the process */
    uint64_t pointer, stack;
    uint64_t frame; /* the stack pointer with which a handler that interrupts it starts */
    /* In a system call or just past an int3: the block before `address` ran, the next did not. */
    bool is_in_system;
    bool is_fault;        /* the instruction here raised the signal */
    bool has_fired;       /* a probe on the instruction here has already counted it */
    bool is_detoured;     /* the module's moved tally counts the thread */
    bool is_before_block; /* it is, and has not entered the block that starts here */
    bool is_astray;       /* it is, and has yet to be sent to the copies, so it is in no block */
};

struct collected_thread {
    pid_t tid;
    uint32_t process;
    bool is_alive;
    bool is_halted; /* it stands still at `halt`, until results are derived */
    struct place halt;
    double end_time; /* when we heard of it */
    struct route route;
    uint64_t first_stack;
    ARRAY(struct place) interruptions; /* by signals whose handlers have not returned */
};

struct collected_process {
    uint32_t live_threads;
    uint32_t crash; /* in the recording, or NO_ID */
};

/* The counter of one outcome of one site. */
struct counter_id {
    uint32_t module, site, outcome;
};

struct collector {
    struct recording *recording;
    struct writer *writer; /* NULL unless events are kept */
    bool lists_hits;       /* in `fresh`: each counter that leaves 0 */
    ARRAY(struct counter_id) fresh;
    ARRAY(struct collected_thread) threads;
    ARRAY(struct collected_process) processes;
    uint32_t live_threads;
    uint32_t unfollowed_threads; /* those of them whose end will not be seen */
};

void collector_release(struct collector *collector);

/* `parent` is the creating thread or NO_ID. `sibling` is a thread of its process, or NO_ID. */
MUST_CHECK struct error *collector_start_thread(struct collector *collector, pid_t tid,
                                                uint32_t parent, uint32_t sibling,
                                                uint32_t *thread);

/* `was_signalled` says that this thread, not another of its process, took the fatal signal. */
MUST_CHECK struct error *collector_end_thread(struct collector *collector, uint32_t thread,
                                              int wait_status, bool was_signalled,
                                              const struct place *place);

/* Counts a hit and, in trace mode, follows the thread's path to it. */
MUST_CHECK struct error *collector_hit(struct collector *collector, uint32_t thread,
                                       struct probed_module *module, uint32_t site,
                                       enum outcome outcome, uint64_t stack);

/* Trace mode: blocks that the thread reported itself. The stack pointers become depths. */
MUST_CHECK struct error *collector_add_blocks(struct collector *collector, struct block_run *run);

/* Hit mode: a signal struck here, and may take the thread elsewhere. */
MUST_CHECK struct error *collector_note_stop(struct collector *collector, uint32_t thread,
                                             const struct place *place);

/* A handler is about to run. Signals that are ignored, stop or kill are not reported here. */
MUST_CHECK struct error *collector_enter_signal(struct collector *collector, uint32_t thread,
                                                int signal, const struct place *place);

/*
 * A handler returned to `place`. Probes in hit mode do not need to hear of it. `is_entry` says
 * whether a block that starts there is yet to be entered.
 */
MUST_CHECK struct error *collector_return_from_signal(struct collector *collector, uint32_t thread,
                                                      const struct place *place, bool *is_entry);

/* Forgets the handlers that a thread, which is now at `stack`, has left by longjmp. */
void collector_unwind_handlers(struct collector *collector, uint32_t thread, uint64_t stack);

/* The thread goes on at `place` without having come there by the program's own flow. */
void collector_resume(struct collector *collector, uint32_t thread, const struct place *place,
                      bool is_entry);

/* EVENT_EXEC or EVENT_GAP; or EVENT_MODULE_LOAD or EVENT_MODULE_UNLOAD with its module. */
MUST_CHECK struct error *collector_mark(struct collector *collector, uint32_t thread,
                                        enum event_kind kind, uint32_t module);

/* For runs without number: forgets the newest threads as far as they have ended, and all crashes.
 */
void collector_forget_ended(struct collector *collector);

/* We follow the thread no longer, and it runs on. */
MUST_CHECK struct error *collector_lose_thread(struct collector *collector, uint32_t thread);

/* Ends the trace of each thread that is still alive. */
MUST_CHECK struct error *collector_finish(struct collector *collector);

/* Adds the places of halted threads to the tallies. */
void collector_note_halts(struct collector *collector);

/* Takes them out again, as the threads go on. */
void collector_end_halts(struct collector *collector);

/* How many live threads may be between two probes, not being blocked in the kernel. */
uint32_t collector_count_running(const struct collector *collector);
