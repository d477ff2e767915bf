/* Finds cmp, and the sub and xor that compilers use in its place. */
#include "arch/x86_64/host/comparison_operands.h"

/* What the instructions before have done. */
struct history {
    uint64_t excess, wide_constant;
    uint8_t adjusted; /* the register from which `excess` was subtracted */
};

static void remember(struct history *history, const struct encoding *encoding, unsigned group,
                     const struct comparison *arithmetic)
{
    const struct operand *operands = arithmetic->operands;
    if (encoding->opcode >= 0xb8 && encoding->opcode <= 0xbf && encoding->rex & REX_W) {
        history->wide_constant = (uint64_t)encoding->immediate;
    } else if (encoding->opcode == 0x8d && !encoding_is_relative(encoding)) {
        history->adjusted = register_number(encoding, encoding_group(encoding), REX_R);
        history->excess = -(uint64_t)(int64_t)encoding->displacement;
    } else if ((group == GROUP_ADD || group == GROUP_SUBTRACT) &&
               operands[0].kind == OPERAND_REGISTER && operands[1].kind == OPERAND_CONSTANT) {
        history->adjusted = operands[0].base;
        history->excess = group == GROUP_ADD ? -operands[1].offset : operands[1].offset;
    }
}

static uint8_t relation_of(unsigned condition)
{
    switch (condition) {
    case 0x2: /* b, l */
    case 0xc:
        return RELATION_LESS;
    case 0x3: /* ae, ge */
    case 0xd:
        return RELATION_GREATER | RELATION_EQUAL;
    case 0x6: /* be, le */
    case 0xe:
        return RELATION_LESS | RELATION_EQUAL;
    case 0x7: /* a, g */
    case 0xf:
        return RELATION_GREATER;
    default:
        return RELATION_EQUAL;
    }
}

static bool is_branch(const struct encoding *encoding)
{
    return !encoding->is_vector && encoding->map <= MAP_0F &&
           encoding->opcode >> 4 == (encoding->map == MAP_0F ? 8 : 7);
}

/* An inlined memcmp joins several xor with or. Arithmetic has many sub that compare nothing. */
static bool compares(unsigned group, const struct comparison *comparison, uint32_t rest)
{
    const struct operand *operands = comparison->operands;
    bool is_with_itself = operands[0].kind == OPERAND_REGISTER &&
                          operands[1].kind == OPERAND_REGISTER &&
                          operands[0].base == operands[1].base;
    return group == GROUP_COMPARE ||
           (!is_with_itself && group == GROUP_SUBTRACT && rest <= 6 &&
            operands[0].base != REGISTER_STACK) ||
           (!is_with_itself && group == GROUP_XOR && rest <= 48 && comparison->size > 1);
}

unsigned comparisons_find(const uint8_t *bytes, uint32_t size, uint64_t address,
                          struct block_comparison found[BLOCK_COMPARISONS_MAX])
{
    struct history history = {.adjusted = REGISTER_NONE};
    unsigned count = 0, last = 0;
    struct block_comparison keyword;
    bool tests_flags = false, has_keyword = keyword_find(bytes, size, address, &keyword);
    struct encoding encoding;
    for (uint32_t at = 0; at < size && encoding_decode(bytes + at, size - at, &encoding);
         at += encoding.size) {
        if (has_keyword && keyword.offset == at && count < BLOCK_COMPARISONS_MAX)
            found[count++] = keyword;
        for (unsigned index = last; is_branch(&encoding) && index < count; index++)
            found[index].comparison.relation = relation_of(encoding.opcode & 0xf);
        tests_flags |=
            is_branch(&encoding) || (encoding.map == MAP_0F && !encoding.is_vector &&
                                     (encoding.opcode >> 4 == 4 || encoding.opcode >> 4 == 9));
        if (encoding.map != MAP_PRIMARY || encoding.is_vector ||
            encoding.prefixes & (PREFIX_THREAD_SEGMENT | PREFIX_ADDRESS_SIZE | PREFIX_LOCK))
            continue;
        struct comparison comparison = {0};
        unsigned group = decode_arithmetic(&encoding, address + at + encoding.size, &comparison);
        if (count + 2 <= BLOCK_COMPARISONS_MAX &&
            compares(group, &comparison, size - at - encoding.size)) {
            const struct operand *operands = comparison.operands;
            bool has_constant = operands[1].kind == OPERAND_CONSTANT;
            uint64_t constant = has_constant           ? operands[1].offset
                                : comparison.size == 8 ? history.wide_constant
                                                       : 0;
            last = count;
            found[count++] = (struct block_comparison){comparison, at, constant};
            /* A test for a range subtracts its start first. */
            comparison.excess = history.excess;
            if (has_constant && history.excess && operands[0].kind == OPERAND_REGISTER &&
                operands[0].base == history.adjusted)
                found[count++] = (struct block_comparison){comparison, at, history.excess};
        }
        remember(&history, &encoding, group, &comparison);
    }
    return tests_flags ? count : 0;
}

struct comparison comparison_of_call(enum comparison_kind kind)
{
    static const uint8_t arguments[] = {7, 6, 2}; /* rdi, rsi, rdx */
    struct comparison comparison = {.kind = (uint8_t)kind};
    for (unsigned index = 0; index < sizeof(arguments); index++)
        comparison.operands[index] =
            (struct operand){.kind = OPERAND_REGISTER, .size = 8, .base = arguments[index]};
    return comparison;
}
