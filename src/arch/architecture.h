/*
 * All that depends on the instructions of a file, as one table for each architecture. Any host
 * has all the tables. docs/architecture.md lists what a further one must supply.
 *
 * Every function is thread-safe. Those that take `bytes` read at most `available` of them, which
 * lie at `address`, and return false if they are no instruction.
 */
#pragma once

#include "arch/effect.h"
#include "arch/instruction.h"
#include "arch/normalise.h"
#include "arch/transfer.h"
#include "binary/abi.h"

/* In the numbers of arch/effect.h. */
struct register_roles {
    uint8_t arguments[6];
    uint8_t result, second_result;
    uint8_t system_call; /* holds its number */
    uint8_t link;        /* receives the return address; REGISTER_NONE if the stack does */
    uint32_t of_stubs;   /* a mask of those that a PLT stub may write before it jumps */
};

/* How Capstone is opened, and how what it does not know is shown. */
struct assembly_syntax {
    int capstone_architecture, capstone_mode, capstone_syntax;
    const char *comment;
};

struct architecture {
    const struct abi *abi;
    uint8_t function_alignment; /* that optimising compilers keep to */
    bool scales_table_entries;  /* jump tables count in instructions, not in bytes */
    struct register_roles registers;
    struct assembly_syntax syntax;

    bool (*decode)(const uint8_t *bytes, size_t available, uint64_t address,
                   struct instruction *instruction);
    bool (*effect)(const uint8_t *bytes, size_t available, uint64_t address, struct effect *effect);

    /*
     * NULL where an address always lies in one instruction. Otherwise it follows control through
     * `size` bytes of code, such as one function. `paired` has a zero for each instruction. Where
     * an instruction completes an address that earlier ones began, it receives that address; where
     * one transfers control through a pointer that was just loaded, that of the pointer.
     */
    struct error *(*pair_addresses)(const uint8_t *bytes, uint32_t size, uint64_t address,
                                    uint64_t *paired);

    /*
     * After a comparison with a constant, leaving a branch this way may prove an unsigned value
     * smaller than the constant plus `slack`.
     */
    bool (*branch_bounds)(uint8_t condition, bool is_taken, unsigned *slack);

    /* Whether the END_SYSTEM instruction at `bytes`, given that number, never comes back. */
    bool (*system_call_leaves)(const uint8_t *bytes, uint64_t number);

    bool (*normalise)(const uint8_t *bytes, size_t available, uint64_t address,
                      const struct known_addresses *known, struct normal_instruction *normal);

    /* `bytes` are those of `instruction`. */
    enum transfer (*transfer)(const uint8_t *bytes, const struct instruction *instruction);

    /* One direct call and one plain return. */
    uint8_t call_bytes[8], return_bytes[8];
};

extern const struct architecture x86_64_architecture, aarch64_architecture;

const struct architecture *architecture_of(enum architecture_id id);

/* The `exact` signature of one direct call, for END_CALL, or of one plain return. */
uint32_t architecture_transfer_signature(const struct architecture *architecture,
                                         enum block_end end);
