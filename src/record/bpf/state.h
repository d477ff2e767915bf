/* What the files of the BPF engine share. */
#pragma once

#include "record/bpf/copy.h"
#include "record/bpf/program.h"
#include "record/supervisor.h"

struct bpf_module {
    struct copy copy;
    uint32_t first_counter;
    bool is_linked;
};

struct bpf_state {
    struct channel channel;
    struct probe_settings settings;
    ARRAY(struct program) programs;
    ARRAY(struct bpf_module) modules; /* by id */
    id_array links;
    int folder, keeper; /* either may be -1 for USE_SELF */
    uint64_t known_losses;
    struct map strangers; /* the collector's ids of threads that ptrace does not show us */
};

/* The engine's `arm`, `owner` and `withdraw`. */
MUST_CHECK struct error *bpf_map_copy(struct supervisor *supervisor, struct thread *thread,
                                      struct placement *placement, bool is_fresh);
struct probed_module *bpf_find_owner(const struct supervisor *supervisor,
                                     const struct mapping *mapping);
MUST_CHECK struct error *bpf_map_originals(struct supervisor *supervisor, struct thread *thread);

/* Its `take_hits` and `locate`. */
MUST_CHECK struct error *bpf_take_messages(struct supervisor *supervisor);
bool bpf_has_fired(const struct supervisor *supervisor, const struct thread *thread, bool is_fault,
                   struct registers *registers);
