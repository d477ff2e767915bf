/*
 * Which instructions a uprobe handles rightly on every kernel since 6.6. The kernel refuses some,
 * silently if the file is not mapped yet, and gets others wrong:
 *   - it takes VEX and EVEX instructions, and xchg %rax,%r8, for branches or nops and skips them;
 *   - stepping leaks the trap flag through pushf, kills the target at syscall, traps on every
 *     round of a rep, and runs one instruction too far after a move to %ss;
 *   - newer kernels rewrite 5- and 10-byte nops into calls, and count a jump to the next
 *     instruction and a lea that changes nothing as nops.
 * System instructions, and those that a hypervisor may emulate, are left out as well.
 */
#include "arch/x86_64/probe_fit.h"

/* Sixteen opcodes a row: s is stepped, e is emulated, ? depends on more, and . is unsafe. */
static const char primary_fits[] = "ssssss..ssssss.."
                                   "ssssss..ssssss.."
                                   "ssssss..ssssss.."
                                   "ssssss..ssssss.."
                                   "................"
                                   "????????ssssssss"
                                   "...s....ssss...."
                                   "eeeeeeeeeeeeeeee"
                                   "ss.sssssssss.s.s"
                                   "?.......ss....ss"
                                   "ssss????ss??????"
                                   "ssssssssssssssss"
                                   "ssss..??.s......"
                                   "ssss....ssssssss"
                                   "........ee.e...."
                                   ".....sssss..sss?";

static const char secondary_fits[] = "...........s.s.."
                                     "sssssssss.....??"
                                     "........ssssssss"
                                     "................"
                                     "ssssssssssssssss"
                                     "ssssssssssssssss"
                                     "ssssssssssssssss"
                                     "ssssssss....ssss"
                                     "eeeeeeeeeeeeeeee"
                                     "ssssssssssssssss"
                                     "...sss.....sss.s"
                                     "ss.s..sss.ssssss"
                                     "sssssss.ssssssss"
                                     "ssssssssssssssss"
                                     "ssssssssssssssss"
                                     "sssssss.sssssss.";

static enum probe_fit stepped_if(bool condition)
{
    return condition ? PROBE_STEPPED : PROBE_UNSAFE;
}

static enum probe_fit primary_special_fit(const struct encoding *encoding)
{
    unsigned group = encoding_group(encoding);
    switch (encoding->opcode) {
    case 0x50 ... 0x57: /* push */
        return !encoding->prefixes && (!encoding->rex || encoding->rex == 0x41) ? PROBE_EMULATED
                                                                                : PROBE_UNSAFE;
    case 0x90:
        return encoding->size <= 2 && !encoding->rex ? PROBE_EMULATED : PROBE_UNSAFE;
    case 0xc6:
    case 0xc7: /* mov, but not xabort or xbegin */
        return stepped_if(group == 0);
    case 0xff: /* not the far transfers */
        return stepped_if(group < 2 ||
                          (group % 2 == 0 && !(encoding->prefixes & PREFIX_OPERAND_SIZE)));
    default: /* string instructions */
        return stepped_if(!(encoding->prefixes & (PREFIX_REPEAT | PREFIX_REPEAT_UNEQUAL)));
    }
}

static enum probe_fit secondary_special_fit(const struct encoding *encoding)
{
    if (encoding->opcode == 0x1e) /* endbr64 */
        return stepped_if(encoding->prefixes == PREFIX_REPEAT && encoding->modrm == 0xfa);
    return stepped_if(!(encoding->prefixes & ~PREFIX_OPERAND_SIZE));
}

/* SSSE3, SSE4, AES and carry-less multiplication, whose lengths every kernel's decoder knows. */
static bool is_established(const struct encoding *encoding)
{
    uint8_t opcode = encoding->opcode;
    if (encoding->map == MAP_0F38)
        return opcode <= 0x41 ||
               (opcode >= 0xdb && opcode <= 0xdf && encoding->prefixes == PREFIX_OPERAND_SIZE);
    return (opcode >= 0x08 && opcode <= 0x0f) || (opcode >= 0x14 && opcode <= 0x17) ||
           (opcode >= 0x20 && opcode <= 0x22) || (opcode >= 0x40 && opcode <= 0x42) ||
           opcode == 0x44 || (opcode >= 0x60 && opcode <= 0x63);
}

static bool has_bad_prefix(const struct encoding *encoding)
{
    /* The kernel's decoder keeps four distinct prefixes; real code has two at most. */
    return (encoding->prefixes & (PREFIX_LOCK | PREFIX_NULL_SEGMENT | PREFIX_STRAY_REX)) ||
           __builtin_popcount(encoding->prefixes) > 2 ||
           ((encoding->prefixes & PREFIX_ADDRESS_SIZE) && encoding_is_relative(encoding));
}

static bool may_be_rewritten(const struct encoding *encoding)
{
    if (encoding->size != 5 && encoding->size != 10)
        return false;
    if (encoding->map != MAP_PRIMARY)
        return encoding->map == MAP_0F && encoding->opcode == 0x1f;
    if (encoding->opcode == 0xe9)
        return !encoding->immediate;
    return encoding->opcode == 0x8d && !encoding->displacement && (encoding->sib & 0x38) == 0x20 &&
           (encoding->sib & 7) == encoding_group(encoding);
}

enum probe_fit probe_fit_of(const struct encoding *encoding)
{
    if (encoding->is_vector || may_be_rewritten(encoding) ||
        (encoding->prefixes && has_bad_prefix(encoding)))
        return PROBE_UNSAFE;
    if (encoding->map > MAP_0F)
        return stepped_if(is_established(encoding));
    bool is_primary = encoding->map == MAP_PRIMARY;
    switch ((is_primary ? primary_fits : secondary_fits)[encoding->opcode]) {
    case 's':
        return PROBE_STEPPED;
    case 'e':
        return encoding->prefixes & PREFIX_OPERAND_SIZE ? PROBE_UNSAFE : PROBE_EMULATED;
    case '?':
        return is_primary ? primary_special_fit(encoding) : secondary_special_fit(encoding);
    default:
        return PROBE_UNSAFE;
    }
}
