/*
 * The threads, processes and address spaces of a perf.data over time. All of it is built before
 * decoding, so that each stream can ask about its own moment.
 */
#pragma once

#include "hwtrace/code.h"

/* A mapping made in an address space. A forked space shares the list up to that moment. */
struct task_mapping {
    uint64_t time;
    uint32_t mapping;
    uint32_t older; /* or NO_ID */
};

/* What a process has between two execs. */
struct task_space {
    uint64_t time;
    uint32_t newest; /* in `mappings`, or NO_ID */
    uint32_t next;   /* the space after the next exec, or NO_ID */
};

struct task_process {
    uint32_t space;  /* the latest */
    uint32_t number; /* in the recording, or NO_ID */
};

struct task {
    uint32_t tid, process;
    uint32_t parent; /* task, or NO_ID */
    uint32_t space;  /* the first, then the one that decoding has reached */
    uint32_t thread; /* in the recording, or NO_ID */
    bool has_run, has_exited;
};

/* A CPU went over to a task, or with NO_ID to one that is not traced. */
struct turn {
    uint64_t time;
    uint32_t task;
};

struct schedule {
    ARRAY(struct turn) turns;
    uint32_t task; /* of the last turn, or else the one that the stream names; or NO_ID */
};

enum {
    KERNEL_SPACE = 0
};

struct tasks {
    ARRAY(struct task_mapping) mappings;
    ARRAY(struct task_space) spaces;
    ARRAY(struct task_process) processes;
    ARRAY(struct task) tasks;         /* by order of creation */
    ARRAY(struct schedule) schedules; /* one for each stream */
    bool shares_cpus;                 /* more than one task may have run on some CPU */
};

MUST_CHECK struct error *tasks_build(const struct perf_data *data, struct tasks *tasks);
void tasks_free(struct tasks *tasks);

/* The task that a stream shows at that time, or NO_ID, and until when that is so. */
uint32_t tasks_running(const struct tasks *tasks, uint32_t stream, uint64_t time, uint64_t *until);

/* The address space that a process with `space` has after the execs up to that time. */
uint32_t tasks_space_at(const struct tasks *tasks, uint32_t space, uint64_t time);
