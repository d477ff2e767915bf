/*
 * A fork server that talks to the fuzzer itself, and whose runs nobody follows. Standalone detours
 * write the fuzzer's map. ucov only answers the server's questions.
 */
#pragma once

#include "fuzz/fuzz_map.h"
#include "fuzz/startup.h"
#include "inject/comparison_protocol.h"

/* A block that no run has reached, and the byte of the control memory that will say so. */
struct awaited_block {
    uint32_t offset, module, block;
};

struct direct {
    struct startup startup;
    struct shared_memory control;
    struct fork_shared *shared; /* lies there */
    int socket;                 /* for the questions */
    int request, reply, theirs; /* the server's descriptors, until it has them */
    ARRAY(struct awaited_block) awaited;
};

/* What the fuzzer has given us. It stays the caller's. */
struct direct_links {
    int request, reply;
    struct shared_memory map;
    struct shared_memory log; /* or none */
    const struct log_layout *log_layout;
};

/* The error of either step is ERROR_UNSUPPORTED if a followed server may do better. */
MUST_CHECK struct error *direct_new(const struct target_options *options,
                                    const struct direct_links *links, struct direct **result);

/* Starts the server, and takes its ASK_TO_START, which the caller must answer. */
MUST_CHECK struct error *direct_start(struct direct *direct, const struct direct_links *links,
                                      const struct fuzz_map *map);

void direct_free(struct direct *direct);
DEFINE_AUTO(direct, direct_free)

/* The coverage of the start-up and of all runs so far. It belongs to `direct`. */
const struct recording *direct_results(struct direct *direct);
