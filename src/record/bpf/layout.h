/* Changes to the address space of a traced process, each made by one of its threads. */
#pragma once

#include "record/bpf/tree.h"

MUST_CHECK struct error *layout_exec(struct tree *tree, uint32_t thread);
MUST_CHECK struct error *layout_map(struct tree *tree, uint32_t thread,
                                    const struct map_message *message);
MUST_CHECK struct error *layout_unmap(struct tree *tree, uint32_t thread, uint64_t start,
                                      uint64_t end);

/* For a process that runs its program already: notes what it has mapped already. */
MUST_CHECK struct error *layout_read(struct tree *tree, pid_t pid);

/* Turns the escape that the process may have into a gap. */
MUST_CHECK struct error *layout_settle_escape(struct tree *tree, struct tree_process *process);
