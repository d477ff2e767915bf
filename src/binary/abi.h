/* What differs between the ELF files of the architectures. arch/ has their instructions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The values are part of the file format. */
enum architecture_id {
    ARCHITECTURE_X86_64,
    ARCHITECTURE_AARCH64,
    ARCHITECTURES,
};

#if defined(__x86_64__)
#define HOST_ARCHITECTURE ARCHITECTURE_X86_64
#elif defined(__aarch64__)
#define HOST_ARCHITECTURE ARCHITECTURE_AARCH64
#else
#error "ucov runs on x86-64 and AArch64. docs/architecture.md says how to add another."
#endif

struct abi {
    const char *name;
    uint16_t machine; /* of the ELF header */
    /* Types of relocation. `narrow` lists those that write 4 bytes, and ends with 0. */
    struct {
        uint16_t absolute, global_data, jump_slot, relative, resolved, narrow[5];
    } relocations;
    /* The frame at a function's entry: DWARF's number of the stack pointer, and the distance. */
    uint8_t entry_frame_register, entry_frame_offset;
    uint8_t trap_fill;             /* the byte that lld puts between sections of code */
    uint8_t instruction_alignment; /* 1 where instructions differ in size */
    uint32_t rseq_signature;       /* that glibc registers */
};

extern const struct abi abis[ARCHITECTURES];
