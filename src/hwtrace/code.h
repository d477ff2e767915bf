/* The code that a trace runs through, cut into runs that are decoded once and then looked up. */
#pragma once

#include "arch/architecture.h"
#include "base/map.h"
#include "binary/binary.h"
#include "cfg/graph.h"
#include "hwtrace/perf/data.h"
#include "hwtrace/system_instructions.h"

/* From `from` up to, but not including, `until`. */
struct period {
    uint64_t from, until;
};

#define ALWAYS ((struct period){0, UINT64_MAX})

static inline bool period_holds(struct period period, uint64_t time)
{
    return time >= period.from && (time < period.until || period.until == UINT64_MAX);
}

/* How control came to a run. */
enum run_entry {
    RUN_ENTRY_FALL = 1 << 0,
    RUN_ENTRY_TRANSFER = 1 << 1, /* by a jump, a call or a return */
    RUN_ENTRY_RESUME = 1 << 2,   /* the thread goes on where it was interrupted */
    RUN_ENTRY_OUTSIDE = 1 << 3,  /* from the kernel or a gap, perhaps into the middle of a block */
};

/* Why a run has no instructions. */
enum barrier {
    BARRIER_NONE,
    BARRIER_NO_INSTRUCTION,
    BARRIER_PATCH_SITE, /* the kernel rewrites this code, and nothing says into what */
};

/* Instructions in a row, up to a transfer or the edge of a block. Addresses are the file's. */
struct code_run {
    uint64_t address, target;
    uint32_t size, instruction_count;
    uint32_t next[2]; /* the runs that follow it and that `target` starts, or NO_ID */
    uint32_t image;
    uint32_t block;   /* that starts here, or NO_ID */
    uint8_t transfer; /* enum transfer, of the last instruction */
    uint8_t system;   /* enum system_instruction, of the same */
    uint8_t last_size;
    uint8_t barrier;               /* enum barrier */
    uint8_t entries;               /* enum run_entry: all that were seen */
    bool is_doubtful;              /* it may have run where the trace does not prove it */
    bool is_patched;               /* the bytes are these only during `period` */
    uint64_t executions, exits[2]; /* of a conditional branch: not taken, taken */
    struct period period;
    uint32_t older; /* the run at this address in another period, or NO_ID */
};

/* One file's code. */
struct image {
    struct binary *binary;
    char *path; /* under which it is recorded */
    bool has_run;
    uint32_t misfits;          /* how often the trace did not fit it */
    uint32_t module;           /* NO_ID unless it has run and is recorded */
    const struct graph *graph; /* the module's */
    struct map run_at;

    /* For a kernel. */
    const struct perf_data *patches;
    const struct binary *live; /* its bytes as they ran, at run-time addresses, or NULL */
    uint64_t bias;             /* run-time address less the file's */
    address_array patch_sites; /* sorted: those whose bytes the file does not know */
};

struct traced_code {
    ARRAY(struct image) images;
    ARRAY(struct code_run) runs;
};

/* Takes the binary, even on failure. */
MUST_CHECK struct error *traced_code_add_image(struct traced_code *code, struct binary *binary,
                                               const char *path, uint32_t *image);
void traced_code_free(struct traced_code *code);

/* The run that starts at `address` at that time. It may move `runs`. */
MUST_CHECK struct error *traced_code_run_at(struct traced_code *code, uint32_t image,
                                            uint64_t address, uint64_t time, uint32_t *run);

/* The same for a run that was decoded, at time 0, from a copy of one of the images. */
MUST_CHECK struct error *traced_code_adopt_run(struct traced_code *code, const struct code_run *run,
                                               uint32_t *id);

/* Where an address lies in a run. */
struct run_position {
    uint32_t instructions_before;
    uint8_t instruction_size;
};

/* False unless one of the run's instructions starts at `address`. */
bool traced_code_find_position(const struct traced_code *code, const struct code_run *run,
                               uint64_t address, struct run_position *position);

static inline bool run_holds(const struct code_run *run, uint64_t address)
{
    return address - run->address < run->size || address == run->address;
}

static inline uint64_t run_end(const struct code_run *run)
{
    return run->address + run->size;
}

/* The block in which the run starts, or NO_ID. */
static inline uint32_t run_block_containing(const struct code_run *run, const struct graph *graph)
{
    return run->block != NO_ID ? run->block : graph_block_containing(graph, run->address);
}

/* Whether only the trace can say where control goes after the run. */
static inline bool run_needs_packet(const struct code_run *run)
{
    return run->transfer >= TRANSFER_BRANCH;
}

/* Where control goes after any other run. */
static inline uint64_t run_successor(const struct code_run *run)
{
    return run->transfer == TRANSFER_NONE ? run_end(run) : run->target;
}

static inline bool run_calls(const struct code_run *run)
{
    return run->transfer == TRANSFER_CALL || run->transfer == TRANSFER_INDIRECT_CALL;
}
