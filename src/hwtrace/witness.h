/* What a branch trace says beyond the blocks of its recording. */
#pragma once

#include "base/array.h"
#include "base/observer.h"
#include "store/recording.h"

enum surprise_kind {
    SURPRISE_CODE,   /* code ran that lies in no block */
    SURPRISE_TARGET, /* a transfer led into the middle of a block */
    SURPRISE_PATCH,  /* a patch put a transfer into the middle of a block, before `address` */
};

/* A place where the trace shows a block to start, and the analysis has none. */
struct surprise {
    uint64_t address;
    uint32_t size; /* up to the next transfer or block */
    uint32_t module;
    uint8_t kind; /* enum surprise_kind */
};

typedef ARRAY(struct surprise) surprise_array;

struct packet_counts {
    uint64_t bytes;
    uint64_t psb, tnt, tnt_bits, tip, tip_pge, tip_pgd, fup, ovf, other;
    uint64_t bts_records;
};

struct witness {
    surprise_array surprises; /* by module, then address; AUTO_FREE works on a witness */
    struct packet_counts packets;
    uint64_t instructions, branch_instructions;
    uint32_t threads;
    bool has_threads;                         /* some process had several threads */
    bool has_timer_signals, sets_trap_action; /* known only from single steps */
    /* Places reached first or after a branch instruction: blocks as the path alone shows them. */
    uint32_t block_starts;
    /* Some of the recorded modules' code may have run unseen. Not so for every gap. */
    bool is_lossy;
};

/* How much of a trace has been read. */
struct decode_progress {
    const struct observer *observer;
    uint64_t done, total;
};

static inline void progress_add(struct decode_progress *progress, uint64_t bytes)
{
    if (bytes)
        observer_progress(progress->observer, "decoding", progress->done += bytes, progress->total);
}
