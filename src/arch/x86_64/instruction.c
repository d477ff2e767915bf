/* How x86-64 instructions transfer control. */
#include "arch/instruction.h"

#include "arch/x86_64/encoding.h"
#include "arch/x86_64/probe_fit.h"

static void set_transfer(struct instruction *instruction, const struct encoding *encoding,
                         enum block_end end, uint8_t condition)
{
    instruction->end = end;
    instruction->condition = condition;
    instruction->target = instruction->address + encoding->size + (uint64_t)encoding->immediate;
}

static void classify_primary(const struct encoding *encoding, struct instruction *instruction)
{
    static const uint8_t ends_of_group[8] = {
        [2] = END_INDIRECT_CALL, END_INDIRECT_CALL, END_INDIRECT_JUMP, END_INDIRECT_JUMP};
    switch (encoding->opcode) {
    case 0x70 ... 0x7f:
        set_transfer(instruction, encoding, END_BRANCH, encoding->opcode & 15);
        break;
    case 0xe0 ... 0xe3: /* loop, jrcxz */
        set_transfer(instruction, encoding, END_BRANCH, CONDITION_OTHER);
        break;
    case 0x68:
    case 0xb8 ... 0xbf:
    case 0xc7:
        if (encoding->modrm == 0xf8) /* xbegin */
            set_transfer(instruction, encoding, END_BRANCH, CONDITION_OTHER);
        else
            instruction->absolute = (uint64_t)encoding->immediate;
        break;
    case 0xe8:
        set_transfer(instruction, encoding, END_CALL, 0);
        break;
    case 0xe9:
    case 0xeb:
        set_transfer(instruction, encoding, END_JUMP, 0);
        break;
    case 0xff:
        instruction->end = ends_of_group[encoding_group(encoding)];
        break;
    case 0xc2 ... 0xc3:
    case 0xca ... 0xcb:
    case 0xcf:
        instruction->end = END_RETURN;
        break;
    case 0xcc ... 0xcd:
    case 0xf1:
        instruction->end = END_SYSTEM;
        break;
    case 0xf4:
        instruction->end = END_STOP;
        break;
    case 0x90:
        instruction->is_nop = !(encoding->rex & REX_B) && !(encoding->prefixes & PREFIX_REPEAT);
        break;
    case 0x6c ... 0x6f:
    case 0xa4 ... 0xa7:
    case 0xaa ... 0xaf:
        instruction->repeats = encoding->prefixes & (PREFIX_REPEAT | PREFIX_REPEAT_UNEQUAL);
        break;
    default:
        break;
    }
}

static void classify_secondary(const struct encoding *encoding, struct instruction *instruction)
{
    switch (encoding->opcode) {
    case 0x80 ... 0x8f:
        set_transfer(instruction, encoding, END_BRANCH, encoding->opcode & 15);
        break;
    case 0x05: /* syscall */
    case 0x34: /* sysenter */
        instruction->end = END_SYSTEM;
        break;
    case 0x07: /* sysret */
    case 0x35: /* sysexit */
        instruction->end = END_RETURN;
        break;
    case 0x0b: /* ud2 */
    case 0xb9: /* ud1 */
    case 0xff: /* ud0 */
        instruction->end = END_STOP;
        break;
    case 0x1f:
        instruction->is_nop = true;
        break;
    default:
        break;
    }
}

bool instruction_decode(const uint8_t *bytes, size_t available, uint64_t address,
                        struct instruction *instruction)
{
    struct encoding encoding;
    if (!encoding_decode(bytes, available, &encoding))
        return false;
    *instruction = (struct instruction){
        .address = address,
        .size = encoding.size,
        .fit = probe_fit_of(&encoding),
    };
    if (encoding_is_relative(&encoding)) {
        instruction->data = address + encoding.size + (uint64_t)(int64_t)encoding.displacement;
        instruction->data_offset = encoding.displacement_offset;
    } else if (encoding_lacks_base(&encoding)) {
        instruction->absolute = (uint64_t)(int64_t)encoding.displacement;
    }
    if (encoding.map == MAP_PRIMARY)
        classify_primary(&encoding, instruction);
    else if (encoding.map == MAP_0F && !encoding.is_vector)
        classify_secondary(&encoding, instruction);
    return true;
}

/* The condition is the low four bits of the opcode, of which the lowest negates the rest. */
bool instruction_branch_is_taken(uint8_t condition, uint64_t flags)
{
    bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
    bool sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign != overflow;
    const bool holds[8] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return holds[condition >> 1 & 7] != (condition & 1);
}
