/* An instruction of any architecture, as the rest of ucov sees it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"

/* How a block ends. The values are part of the file format. */
enum block_end {
    END_FALL,          /* no transfer: the next instruction starts another block */
    END_JUMP,          /* direct */
    END_BRANCH,        /* conditional */
    END_CALL,          /* direct */
    END_INDIRECT_JUMP, /* has EDGE_TABLE edges where it was resolved */
    END_INDIRECT_CALL,
    END_RETURN,
    END_SYSTEM, /* syscall or a software interrupt: may come back to the next instruction */
    END_STOP,   /* ud2, hlt, or bytes that are no instruction */
    END_KINDS,
};

/*
 * The `condition` of a branch. Below CONDITION_ZERO it is the architecture's code for a test of
 * the flags. The lowest bit negates a condition. The values are part of the file format.
 */
enum {
    CONDITION_ZERO = 16,      /* a register is 0 */
    CONDITION_BIT_CLEAR = 18, /* one of its bits is */
    CONDITION_OTHER = 0xff,   /* no engine reads its direction: loop, jrcxz, xbegin */
};

enum {
    INSTRUCTION_MAX_SIZE = 15
};

/* What a uprobe on the instruction does, on every kernel since 6.6. */
enum probe_fit {
    PROBE_UNSAFE,
    PROBE_STEPPED,
    PROBE_EMULATED,
};

/* A store that succeeds only if nothing, not even a trap, has come since the load. */
enum exclusive {
    EXCLUSIVE_NONE,
    EXCLUSIVE_LOAD,
    EXCLUSIVE_STORE,
};

struct instruction {
    uint64_t address;
    uint64_t target;   /* of a direct jump, branch or call */
    uint64_t data;     /* what an operand relative to the instruction pointer names */
    uint64_t absolute; /* a stored constant or fixed memory operand that may be an address, or 0 */
    uint8_t size;
    uint8_t end;         /* enum block_end; END_FALL if it transfers no control */
    uint8_t condition;   /* of END_BRANCH */
    uint8_t fit;         /* enum probe_fit */
    uint8_t data_offset; /* x86-64: where the 32-bit distance to `data` starts, or 0 */
    uint8_t exclusive;   /* enum exclusive */
    bool has_data;
    bool is_far; /* `target` or `data` has so many bits that it hardly hits a place by chance */
    bool is_nop;
    bool repeats; /* a single step may end on the same instruction, as with rep */
};

/* Decodes an instruction of the host's own architecture: see arch/architecture.h. */
bool instruction_decode(const uint8_t *bytes, size_t available, uint64_t address,
                        struct instruction *instruction);

/* Whether two branches with these conditions go opposite ways on the same operands. */
static inline bool conditions_are_inverse(uint8_t left, uint8_t right)
{
    return left != CONDITION_OTHER && (left ^ right) == 1;
}
