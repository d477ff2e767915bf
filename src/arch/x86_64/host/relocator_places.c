/*
 * Finds the cheapest place in a block to count it. An instruction that overwrites the flags or a
 * register lets the code before it use them. It must be one that cannot fault, or a signal handler
 * would see what the note left there. The lists name only what is certain.
 */
#include "arch/x86_64/host/relocator_notes.h"

enum {
    REGISTER_STACK_POINTER = 4,
    NO_INDEX = 4, /* in a SIB byte */
};

bool note_may_change_flags(const struct encoding *encoding)
{
    if (encoding->map != MAP_PRIMARY || encoding->is_vector || encoding_has_memory(encoding) ||
        encoding->prefixes & PREFIX_LOCK)
        return false;
    unsigned group = encoding->opcode < 0x40 ? encoding->opcode >> 3 : encoding_group(encoding);
    switch (encoding->opcode) {
    case 0x00 ... 0x3f: /* add, or, adc, sbb, and, sub, xor, cmp */
    case 0x80 ... 0x83:
        return group != 2 && group != 3;
    case 0x84 ... 0x85: /* test */
    case 0xa8 ... 0xa9:
        return true;
    case 0xf6 ... 0xf7: /* test, neg */
        return group == 0 || group == 3;
    case 0xfe ... 0xff: /* inc, dec */
        return group <= 1;
    default:
        return false;
    }
}

static unsigned extend(const struct encoding *encoding, unsigned field, enum rex bit)
{
    return (field & 7) | (encoding->rex & bit ? 8 : 0);
}

/* It may say so of an address that has no base. */
static bool address_reads(const struct encoding *encoding, unsigned number)
{
    if ((encoding->modrm & 7) != 4)
        return !encoding_is_relative(encoding) &&
               extend(encoding, encoding->modrm, REX_B) == number;
    unsigned index = extend(encoding, encoding->sib >> 3, REX_X);
    return extend(encoding, encoding->sib, REX_B) == number ||
           (index != NO_INDEX && index == number);
}

static unsigned overwritten_register(const struct encoding *encoding)
{
    unsigned named = extend(encoding, encoding_group(encoding), REX_R);
    unsigned other = extend(encoding, encoding->modrm, REX_B);
    bool is_plain = !encoding_has_memory(encoding) && named != other;
    switch (encoding->map << 8 | encoding->opcode) {
    case 0x89: /* mov */
        return is_plain ? other : NO_REGISTER;
    case 0x63: /* movsxd */
    case 0x8b:
    case MAP_0F << 8 | 0xb7: /* movzx and movsx of 16 bits */
    case MAP_0F << 8 | 0xbf:
        return is_plain ? named : NO_REGISTER;
    case MAP_0F << 8 | 0xb6: /* of 8 bits, which may be ah, ch, dh or bh */
    case MAP_0F << 8 | 0xbe:
        return is_plain && (encoding->rex || named + 4 != other) ? named : NO_REGISTER;
    case 0x8d: /* lea */
        return address_reads(encoding, named) ? NO_REGISTER : named;
    case 0xb8 ... 0xbf: /* mov of a constant */
        return extend(encoding, encoding->opcode, REX_B);
    case 0xc7:
        return encoding->modrm >> 3 == 0xc0 >> 3 ? other : NO_REGISTER;
    default:
        return NO_REGISTER;
    }
}

unsigned note_free_register(const struct encoding *encoding)
{
    unsigned number =
        encoding->is_vector || encoding->prefixes ? NO_REGISTER : overwritten_register(encoding);
    return number == REGISTER_STACK_POINTER ? NO_REGISTER : number;
}

enum count_cost relocator_find_place(const uint8_t *bytes, size_t available, uint32_t size,
                                     uint32_t *offset)
{
    enum count_cost cost = COST_ANYWHERE;
    struct encoding encoding;
    *offset = 0;
    for (uint32_t at = 0; at < size && encoding_decode(bytes + at, available - at, &encoding);
         at += encoding.size) {
        if (note_may_change_flags(&encoding)) {
            *offset = at;
            return COST_WITH_FLAGS;
        }
        if (cost == COST_ANYWHERE && note_free_register(&encoding) != NO_REGISTER) {
            *offset = at;
            cost = COST_WITH_REGISTER;
        }
    }
    return cost;
}
