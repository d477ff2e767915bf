/* The traced processes and where their modules lie, kept up to date from the kernel's messages. */
#pragma once

#include "trace/bpf/arming.h"
#include "trace/bpf/map_log.h"

/* An executable mapping of a module. */
struct loaded_range {
    uint64_t start, end;
    uint64_t bias; /* added to the module's addresses */
    struct traced_module *module;
};

struct tree_process {
    pid_t pid;
    uint32_t parent; /* whose memory it has a copy of, or NO_ID after an exec */
    uint32_t thread; /* one of its threads */
    uint32_t execs;
    bool has_begun_exec; /* the log has shown an exec that the hooks have not */
    bool is_blind;       /* a set-id exec took the log away, so `ranges` is not known */
    char *escape;        /* a gap, unless the loader hook has the process start again */
    ARRAY(struct loaded_range) ranges;
};

struct tree {
    struct session *session;
    struct arming *arming;
    struct channel *channel;
    struct map_log log;
    ARRAY(struct tree_process) processes;                   /* numbered as by the collector */
    struct map thread_of_id, thread_of_tid, process_of_pid; /* the living only */
    id_array unfollowed; /* children of a joined process, which still hold its breakpoints */
    int root_wait_status;
};

void tree_release(struct tree *tree);

/* Passes on the messages that are ready. */
MUST_CHECK struct error *tree_update(struct tree *tree);

/* For a process that was joined: notes what it has mapped already. */
MUST_CHECK struct error *tree_read_mappings(struct tree *tree, pid_t pid);

/* The process mapped a module without its probes, and will exec again before that runs. */
MUST_CHECK struct error *tree_expect_exec(struct tree *tree, pid_t pid);

/* Takes the last messages, and turns all that was lost into gaps. */
MUST_CHECK struct error *tree_finish(struct tree *tree);

/* Used by tree.c only: changes to the address space of a process. */
MUST_CHECK struct error *layout_apply(struct tree *tree, const struct map_record *record);
MUST_CHECK struct error *layout_unmap(struct tree *tree, uint32_t thread,
                                      const struct loaded_range *new);
MUST_CHECK struct error *layout_begin_exec(struct tree *tree, uint32_t thread);
MUST_CHECK struct error *layout_settle_escape(struct tree *tree, struct tree_process *process);

static inline struct tree_process *tree_process_of(const struct tree *tree, uint32_t thread)
{
    return &tree->processes.items[tree->session->collector.threads.items[thread].process];
}
