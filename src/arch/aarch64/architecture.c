/* The table of AArch64, with its conventions. */
#include <capstone.h>

#include "arch/aarch64/aarch64.h"

static bool branch_bounds(uint8_t condition, bool is_taken, unsigned *slack)
{
    enum {
        LOWER = 3,
        LOWER_OR_SAME = 9
    };
    unsigned holding = is_taken ? condition : condition ^ 1U;
    *slack = holding == LOWER_OR_SAME;
    return holding == LOWER || holding == LOWER_OR_SAME;
}

static bool system_call_leaves(const uint8_t *bytes, uint64_t number)
{
    enum {
        EXIT = 93,
        EXIT_GROUP = 94,
        SIGNAL_RETURN = 139
    };
    uint32_t word;
    return a64_fetch(bytes, A64_SIZE, 0, &word) && word == A64_SYSTEM_CALL &&
           (number == SIGNAL_RETURN || number == EXIT || number == EXIT_GROUP);
}

static enum transfer transfer(const uint8_t *bytes, const struct instruction *instruction)
{
    static const uint8_t transfers[END_KINDS] = {
        [END_JUMP] = TRANSFER_JUMP,
        [END_BRANCH] = TRANSFER_BRANCH,
        [END_CALL] = TRANSFER_CALL,
        [END_INDIRECT_JUMP] = TRANSFER_INDIRECT_JUMP,
        [END_INDIRECT_CALL] = TRANSFER_INDIRECT_CALL,
        [END_RETURN] = TRANSFER_RETURN,
        [END_SYSTEM] = TRANSFER_FAR,
    };
    (void)bytes;
    return transfers[instruction->end];
}

const struct architecture aarch64_architecture = {
    .abi = &abis[ARCHITECTURE_AARCH64],
    .function_alignment = A64_SIZE,
    .scales_table_entries = true,
    .registers =
        {
            .arguments = {0, 1, 2, 3, AARCH64_REGISTER(4), AARCH64_REGISTER(5)},
            .result = 0,
            .second_result = 1,
            .system_call = 8,
            .link = A64_LINK,
            .of_stubs = 1U << 16 | 1U << 17,
        },
    .syntax = {CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, .comment = "//"},
    .decode = aarch64_decode,
    .effect = aarch64_effect,
    .pair_addresses = aarch64_pair_addresses,
    .branch_bounds = branch_bounds,
    .system_call_leaves = system_call_leaves,
    .normalise = aarch64_normalise,
    .transfer = transfer,
    .call_bytes = {0, 0, 0, 0x94},
    .return_bytes = {0xc0, 0x03, 0x5f, 0xd6},
};
