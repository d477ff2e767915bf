/* The facts of each architecture's ELF supplement. */
#include "binary/abi.h"

#include <elf.h>

const struct abi abis[ARCHITECTURES] = {
    [ARCHITECTURE_X86_64] =
        {
            .name = "x86-64",
            .machine = EM_X86_64,
            .relocations = {R_X86_64_64,
                            R_X86_64_GLOB_DAT,
                            R_X86_64_JUMP_SLOT,
                            R_X86_64_RELATIVE,
                            R_X86_64_IRELATIVE,
                            {R_X86_64_32, R_X86_64_32S, R_X86_64_PC32, R_X86_64_SIZE32}},
            .entry_frame_register = 7,
            .entry_frame_offset = 8,
            .trap_fill = 0xcc,
            .instruction_alignment = 1,
            .rseq_signature = 0x53053053,
        },
    [ARCHITECTURE_AARCH64] =
        {
            .name = "AArch64",
            .machine = EM_AARCH64,
            .relocations = {R_AARCH64_ABS64,
                            R_AARCH64_GLOB_DAT,
                            R_AARCH64_JUMP_SLOT,
                            R_AARCH64_RELATIVE,
                            R_AARCH64_IRELATIVE,
                            {R_AARCH64_ABS32, R_AARCH64_PREL32}},
            .entry_frame_register = 31,
            .entry_frame_offset = 0,
            .trap_fill = 0xd4,
            .instruction_alignment = 4,
            .rseq_signature = 0xd428bc00,
        },
};
