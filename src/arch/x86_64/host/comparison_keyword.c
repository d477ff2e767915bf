/*
 * clang compares memory with a short constant by an xor for each part, and one branch for all. A
 * fuzzer that solves one part sees no progress, so the parts are put together again.
 */
#include <string.h>
#include <sys/param.h>

#include "arch/x86_64/host/comparison_operands.h"

enum {
    GENERAL_REGISTERS = 16
};

/* A constant or memory, as an instruction of the block has named it. */
struct value {
    struct operand operand;
    uint32_t offset;
    bool is_relative;
};

static void note_load(struct value held[GENERAL_REGISTERS], const struct encoding *encoding,
                      uint64_t next, uint32_t offset)
{
    unsigned opcode = (unsigned)encoding->map << 8 | encoding->opcode;
    unsigned size = opcode == 0x8b                   ? (encoding->rex & REX_W ? 8 : 4)
                    : opcode == (MAP_0F << 8 | 0xb7) ? 2
                    : opcode == (MAP_0F << 8 | 0xb6) ? 1
                                                     : 0;
    if (opcode >= 0xb8 && opcode <= 0xbf)
        held[register_number(encoding, opcode, REX_B)].operand =
            (struct operand){.kind = OPERAND_CONSTANT, .offset = (uint64_t)encoding->immediate};
    else if (size)
        held[register_number(encoding, encoding_group(encoding), REX_R)] = (struct value){
            modrm_operand(encoding, next, size), offset, encoding_is_relative(encoding)};
}

/* The parts come in the order of their addresses. Returns whether this is one. */
static bool add_part(struct block_comparison *found, const struct value *memory,
                     const struct value *constant)
{
    struct comparison *keyword = &found->comparison;
    const struct operand *part = &memory->operand, *first = &keyword->operands[0];
    if (part->kind != OPERAND_MEMORY || constant->operand.kind != OPERAND_CONSTANT)
        return false;
    if (!keyword->size) {
        keyword->operands[0] = *part;
        keyword->is_relative = memory->is_relative;
        found->offset = memory->offset;
    }
    uint64_t at = part->offset - first->offset;
    if (part->base != first->base || part->index != first->index || at > keyword->size ||
        at + part->size > KEYWORD_SIZE_MAX)
        return false;
    memcpy(keyword->keyword + at, &constant->operand.offset, part->size);
    keyword->size = (uint8_t)MAX(keyword->size, at + part->size);
    return true;
}

bool keyword_find(const uint8_t *bytes, uint32_t size, uint64_t address,
                  struct block_comparison *found)
{
    struct value held[GENERAL_REGISTERS] = {0};
    *found = (struct block_comparison){.comparison.kind = COMPARISON_KEYWORD};
    unsigned parts = 0;
    struct encoding encoding;
    for (uint32_t at = 0; at < size && encoding_decode(bytes + at, size - at, &encoding);
         at += encoding.size) {
        uint64_t next = address + at + encoding.size;
        struct comparison xor ;
        if (encoding.is_vector)
            continue;
        note_load(held, &encoding, next, at);
        if (encoding.map != MAP_PRIMARY || decode_arithmetic(&encoding, next, &xor) != GROUP_XOR)
            continue;
        struct value sides[2];
        for (unsigned side = 0; side < 2; side++)
            sides[side] = xor.operands[side].kind == OPERAND_REGISTER
                              ? held[xor.operands[side].base]
                              : (struct value){
                                    xor.operands[side], at, xor.is_relative};
        parts += add_part(found, &sides[0], &sides[1]) || add_part(found, &sides[1], &sides[0]);
    }
    return parts > 1;
}
