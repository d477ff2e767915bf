/* Turns the fields of an encoding into the operands that the logger of comparisons reads. */
#include "arch/x86_64/host/comparison_operands.h"

enum {
    NO_INDEX = 4 /* in a SIB byte */
};

uint8_t register_number(const struct encoding *encoding, unsigned field, enum rex bit)
{
    return (uint8_t)((field & 7) | (encoding->rex & bit ? 8 : 0));
}

/* For ah, ch, dh and bh, `offset` is the number of bits below them. */
static struct operand register_operand(const struct encoding *encoding, uint8_t number,
                                       unsigned size)
{
    bool is_high = size == 1 && !encoding->rex && number >= 4;
    return (struct operand){.kind = OPERAND_REGISTER,
                            .size = (uint8_t)size,
                            .base = is_high ? number - 4 : number,
                            .offset = is_high ? 8 : 0};
}

struct operand modrm_operand(const struct encoding *encoding, uint64_t next, unsigned size)
{
    uint8_t base = register_number(encoding, encoding->modrm, REX_B);
    if (!encoding_has_memory(encoding))
        return register_operand(encoding, base, size);
    struct operand operand = {.kind = OPERAND_MEMORY,
                              .size = (uint8_t)size,
                              .offset = (uint64_t)(int64_t)encoding->displacement,
                              .base = base,
                              .index = REGISTER_NONE};
    if (encoding_is_relative(encoding)) {
        operand.base = REGISTER_NONE;
        operand.offset += next;
    } else if ((encoding->modrm & 7) == 4) {
        uint8_t index = register_number(encoding, encoding->sib >> 3, REX_X);
        operand.base = encoding_lacks_base(encoding)
                           ? REGISTER_NONE
                           : register_number(encoding, encoding->sib, REX_B);
        operand.index = index == NO_INDEX ? REGISTER_NONE : index;
        operand.scale = (uint8_t)(1 << (encoding->sib >> 6));
    }
    return operand;
}

unsigned decode_arithmetic(const struct encoding *encoding, uint64_t next,
                           struct comparison *comparison)
{
    bool has_constant = encoding->opcode >= 0x80 && encoding->opcode <= 0x83;
    if (encoding->opcode >= 0x40 && !has_constant)
        return NO_GROUP;
    unsigned size = !(encoding->opcode & 1)                    ? 1
                    : encoding->rex & REX_W                    ? 8
                    : encoding->prefixes & PREFIX_OPERAND_SIZE ? 2
                                                               : 4;
    struct operand constant = {.kind = OPERAND_CONSTANT, .offset = (uint64_t)encoding->immediate};
    *comparison = (struct comparison){.operands = {register_operand(encoding, 0, size), constant},
                                      .size = (uint8_t)size,
                                      .relation = RELATION_EQUAL,
                                      .is_relative = encoding_is_relative(encoding)};
    if (!encoding->has_modrm)
        return encoding->opcode >> 3;
    bool is_reversed = !has_constant && encoding->opcode & 2;
    comparison->operands[is_reversed] = modrm_operand(encoding, next, size);
    if (has_constant)
        return encoding_group(encoding);
    comparison->operands[!is_reversed] = register_operand(
        encoding, register_number(encoding, encoding_group(encoding), REX_R), size);
    return encoding->opcode >> 3;
}
