/* Instructions as the processor's branch tracers see them. src/arch/x86_64/ implements it. */
#pragma once

#include "arch/instruction.h"

enum transfer {
    TRANSFER_NONE,
    TRANSFER_JUMP,
    TRANSFER_CALL,
    TRANSFER_BRANCH,
    TRANSFER_INDIRECT_JUMP,
    TRANSFER_INDIRECT_CALL,
    TRANSFER_RETURN,
    TRANSFER_FAR, /* into or out of the kernel, or to another segment */
};

/* `bytes` are those of `instruction`. */
enum transfer instruction_transfer(const uint8_t *bytes, const struct instruction *instruction);
