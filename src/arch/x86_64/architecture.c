/* The table of x86-64, with its conventions. Registers have the numbers of the encoding. */
#include <capstone.h>

#include "arch/x86_64/x86_64.h"

static bool branch_bounds(uint8_t condition, bool is_taken, unsigned *slack)
{
    enum {
        BELOW = 2,
        BELOW_OR_EQUAL = 6
    };
    unsigned holding = is_taken ? condition : condition ^ 1U;
    *slack = holding == BELOW_OR_EQUAL;
    return holding == BELOW || holding == BELOW_OR_EQUAL;
}

static bool system_call_leaves(const uint8_t *bytes, uint64_t number)
{
    enum {
        SIGNAL_RETURN = 15,
        EXIT = 60,
        EXIT_GROUP = 231
    };
    bool is_syscall = bytes[0] == 0x0f && bytes[1] == 0x05;
    return is_syscall && (number == SIGNAL_RETURN || number == EXIT || number == EXIT_GROUP);
}

const struct architecture x86_64_architecture = {
    .abi = &abis[ARCHITECTURE_X86_64],
    .function_alignment = 16,
    .registers =
        {
            .arguments = {7, 6, 2, 1, 8, 9}, /* rdi, rsi, rdx, rcx, r8, r9 */
            .result = 0,
            .second_result = 2,
            .system_call = 0,
            .link = REGISTER_NONE,
        },
    .syntax = {CS_ARCH_X86, CS_MODE_64, CS_OPT_SYNTAX_ATT, "#"},
    .decode = x86_64_decode,
    .effect = x86_64_effect,
    .branch_bounds = branch_bounds,
    .system_call_leaves = system_call_leaves,
    .normalise = x86_64_normalise,
    .transfer = x86_64_transfer,
    .call_bytes = {0xe8},
    .return_bytes = {0xc3},
};
