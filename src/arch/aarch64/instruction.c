/* How A64 instructions transfer control, and which of them a uprobe handles rightly. */
#include "arch/aarch64/aarch64.h"

enum {
    CONDITION_ALWAYS = 14, /* and 15 */
    DEBUG_TRAP = 0xf000,
};

/*
 * The allow-list. The kernel refuses literal loads, exclusive accesses, exceptions, and most hints
 * and system instructions. Besides:
 *   - a probe on a landing pad would resume the thread at the instruction after it, which is none;
 *   - the kernel does not know the transfers that authenticate, nor bc.cond;
 *   - movprfx and the three steps of a block copy must run next to their partners.
 * finder/exclusive.c takes out what lies between an exclusive load and its store.
 */
static enum probe_fit probe_fit_of(uint32_t word, enum a64_form form)
{
    switch (form) {
    case A64_ADDRESS:
    case A64_PAGE:
    case A64_JUMP:
    case A64_CALL:
    case A64_BRANCH_ZERO:
    case A64_BRANCH_BIT:
        return PROBE_EMULATED;
    case A64_BRANCH_FLAGS:
        return a64_bit(word, 4) ? PROBE_UNSAFE : PROBE_EMULATED;
    case A64_JUMP_REGISTER:
    case A64_CALL_REGISTER:
    case A64_RETURN_REGISTER:
        return (word & 0xff9ffc1f) == 0xd61f0000 ? PROBE_EMULATED : PROBE_UNSAFE;
    case A64_ADD_IMMEDIATE ... A64_OTHER_INTEGER:
    case A64_ORDERED ... A64_MEMORY_VECTORS:
    case A64_VECTOR:
        return (word & 0xffc0001f) == 0xf380001f ? PROBE_UNSAFE /* names a label */ : PROBE_STEPPED;
    default:
        return word == A64_NOP ? PROBE_STEPPED : PROBE_UNSAFE;
    }
}

/* Compilers use brk as a trap that is never passed, but for the one that calls a debugger. */
static enum block_end end_of_exception(uint32_t word)
{
    unsigned kind = a64_bits(word, 21, 3), number = a64_bits(word, 5, 16);
    return !kind || (kind == 1 && (!number || number == DEBUG_TRAP)) ? END_SYSTEM : END_STOP;
}

static void classify_direct(uint32_t word, enum a64_form form, struct instruction *instruction)
{
    instruction->target = a64_named_address(word, form, instruction->address);
    instruction->is_far = form == A64_JUMP || form == A64_CALL;
    unsigned condition = form == A64_BRANCH_FLAGS
                             ? a64_bits(word, 0, 4)
                             : (form == A64_BRANCH_ZERO ? CONDITION_ZERO : CONDITION_BIT_CLEAR) +
                                   a64_bits(word, 24, 1);
    if (instruction->is_far || (condition & ~1U) == CONDITION_ALWAYS) {
        instruction->end = form == A64_CALL ? END_CALL : END_JUMP;
        return;
    }
    instruction->end = END_BRANCH;
    instruction->condition = (uint8_t)condition;
}

bool aarch64_decode(const uint8_t *bytes, size_t available, uint64_t address,
                    struct instruction *instruction)
{
    uint32_t word;
    enum a64_form form =
        a64_fetch(bytes, available, address, &word) ? a64_form_of(word) : A64_INVALID;
    if (form == A64_INVALID)
        return false;
    *instruction = (struct instruction){.address = address,
                                        .size = A64_SIZE,
                                        .fit = probe_fit_of(word, form),
                                        .is_nop = word == A64_NOP};
    switch (form) {
    case A64_JUMP ... A64_BRANCH_BIT:
        classify_direct(word, form, instruction);
        break;
    case A64_JUMP_REGISTER:
        instruction->end = END_INDIRECT_JUMP;
        break;
    case A64_CALL_REGISTER:
        instruction->end = END_INDIRECT_CALL;
        break;
    case A64_RETURN_REGISTER:
        instruction->end = END_RETURN;
        break;
    case A64_EXCEPTION:
        instruction->end = end_of_exception(word);
        break;
    case A64_UNDEFINED:
        instruction->end = END_STOP;
        break;
    case A64_EXCLUSIVE:
        instruction->exclusive = a64_bit(word, 22) ? EXCLUSIVE_LOAD : EXCLUSIVE_STORE;
        break;
    case A64_ADDRESS:
    case A64_LITERAL:
        instruction->data = a64_named_address(word, form, address);
        instruction->has_data = true;
        break;
    default:
        break;
    }
    return true;
}
