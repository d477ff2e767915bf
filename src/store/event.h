/* The events of an ordered trace. */
#pragma once

#include <stdint.h>

/* The values are part of the file format. Each comment names the fields that the kind uses. */
enum event_kind {
    EVENT_BLOCK,         /* module, block */
    EVENT_THREAD_START,  /* process; parent: the creating thread or NO_ID; value: the system's id */
    EVENT_THREAD_END,    /* value: the wait status, or THREAD_STILL_RUNNING */
    EVENT_EXEC,          /* the thread's process replaced its program */
    EVENT_MODULE_LOAD,   /* module */
    EVENT_MODULE_UNLOAD, /* module */
    EVENT_SIGNAL_ENTER,  /* value: the signal, whose handler starts now; 0 if not known */
    EVENT_SIGNAL_RETURN, /* the interrupted code goes on; its block is not repeated */
    /*
     * value: how many bytes the stack pointer lies below where this thread's first such event had
     * it, at the next block. A source that knows it gives it before blocks that control reaches
     * from code it cannot see, which tells how far a longjmp or an exception unwound.
     */
    EVENT_STACK_DEPTH,
    EVENT_GAP, /* events of this thread are missing here */
    EVENT_KINDS,
};

#define THREAD_STILL_RUNNING (-1)

/* The numbers of threads and of processes are below it. */
#define TRACE_MAX_THREADS (1U << 24)

/*
 * Threads and processes are numbered from 0 by order of creation, so that two runs compare. A
 * thread's first event is EVENT_THREAD_START. Order holds within a thread, not between threads.
 */
struct event {
    enum event_kind kind;
    uint32_t thread;
    uint32_t module, block;
    uint32_t process, parent;
    int64_t value;
};

/* An EVENT_STACK_DEPTH before the block with that index. */
struct stack_sample {
    uint32_t index;
    uint64_t value;
};

/* Events of one thread in one module, for a source that has very many. */
struct block_run {
    uint32_t thread, module;
    const uint32_t *blocks;
    uint32_t count;
    struct stack_sample *stacks; /* by index */
    uint32_t stack_count;
};
