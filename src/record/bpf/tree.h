/* The traced processes and where their modules lie, kept up to date from the kernel's messages. */
#pragma once

#include "record/bpf/arming.h"

/* An executable mapping of a module. */
struct loaded_range {
    uint64_t start, end;
    uint64_t bias; /* added to the module's addresses */
    struct probed_module *module;
};

struct tree_process {
    pid_t pid;
    uint32_t parent; /* whose memory it has a copy of, or NO_ID after an exec */
    uint32_t thread; /* one of its threads */
    uint32_t execs;
    char *escape;       /* a gap, unless the loader hook has the process start again */
    bool is_restarting; /* it was told to, but its exec may fail */
    ARRAY(struct loaded_range) ranges;
};

struct tree {
    struct session *session;
    struct arming *arming;
    struct channel *channel;

    ARRAY(struct tree_process) processes;    /* numbered as by the collector */
    struct map thread_of_id, process_of_pid; /* the living only */
    id_array unfollowed;   /* children of a joined process, which still hold its breakpoints */
    bool has_seen_program; /* the command has done its own exec, which is no event */
    int root_wait_status;
};

void tree_release(struct tree *tree);

/* Passes on the messages that are ready. */
MUST_CHECK struct error *tree_update(struct tree *tree);

/* The process mapped a module without its probes, and will exec again before that runs. */
MUST_CHECK struct error *tree_expect_exec(struct tree *tree, pid_t pid);

/* Takes the last messages, and turns all that was lost into gaps. */
MUST_CHECK struct error *tree_finish(struct tree *tree);

static inline struct tree_process *tree_process_of(const struct tree *tree, uint32_t thread)
{
    return &tree->processes.items[tree->session->collector.threads.items[thread].process];
}
