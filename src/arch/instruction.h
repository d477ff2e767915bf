/* All that the rest of ucov knows about instructions. src/arch/x86_64/ implements it. */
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

/* `condition` of a branch that does not just test the flags: loop, jrcxz, xbegin. */
#define CONDITION_OTHER 0xff

enum {
    INSTRUCTION_MAX_SIZE = 15,
    INSTRUCTION_TEXT_SIZE = 200,
};

/* What a uprobe on the instruction does, on every kernel since 6.6. */
enum probe_fit {
    PROBE_UNSAFE,
    PROBE_STEPPED,
    PROBE_EMULATED,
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
    uint8_t data_offset; /* where that operand's 32-bit displacement starts, or 0 without one */
    bool is_nop;
    bool repeats; /* a single step may end on the same instruction, as with rep */
};

/* Thread-safe, and allocates nothing. Returns false if the bytes are no instruction. */
bool instruction_decode(const uint8_t *bytes, size_t available, uint64_t address,
                        struct instruction *instruction);

/* `condition` must not be CONDITION_OTHER. */
bool instruction_branch_is_taken(uint8_t condition, uint64_t flags);

/* Turns instructions into text. One thread uses a disassembler at a time. */
struct disassembler;

MUST_CHECK struct error *disassembler_new(struct disassembler **result);
void disassembler_free(struct disassembler *disassembler);
DEFINE_AUTO(disassembler, disassembler_free)

/* `bytes` are those of `instruction`. One that Capstone does not know is shown as its bytes. */
void disassembler_format(struct disassembler *disassembler, const uint8_t *bytes,
                         const struct instruction *instruction, char text[INSTRUCTION_TEXT_SIZE]);
