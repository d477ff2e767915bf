/*
 * The far transfers of the Intel manual that are not calls, jumps, returns or system calls. vmcall,
 * tdcall, seamcall and enclu are not among them: the trace shows them as interruptions, if at all.
 */
#include "hwtrace/system_instructions.h"

#include <stdbool.h>
#include <string.h>

static bool is_prefix(uint8_t byte)
{
    static const uint8_t legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3};
    return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

/* The group 0f 01, whose members are told apart by their last byte and a prefix. */
static enum system_instruction in_group_7(uint8_t modrm, uint8_t prefix)
{
    switch (modrm) {
    case 0xc2: /* vmlaunch */
    case 0xc3: /* vmresume */
        return SYSTEM_ENTERS_GUEST;
    case 0xca: /* eretu and erets; clac without a prefix */
        return prefix == 0xf3 || prefix == 0xf2 ? SYSTEM_TRANSFERS : SYSTEM_NONE;
    case 0xcd: /* seamret */
        return prefix == 0x66 ? SYSTEM_TRANSFERS : SYSTEM_NONE;
    case 0xec: /* uiret */
        return prefix == 0xf3 ? SYSTEM_TRANSFERS : SYSTEM_NONE;
    default:
        return SYSTEM_NONE;
    }
}

enum system_instruction system_instruction_of(const uint8_t *bytes, size_t size)
{
    uint8_t prefix = 0;
    for (; size && is_prefix(*bytes); bytes++, size--)
        if (*bytes == 0xf2 || *bytes == 0xf3 || (*bytes == 0x66 && !prefix))
            prefix = *bytes;
    if (size < 2 || bytes[0] != 0x0f)
        return SYSTEM_NONE;
    if (bytes[1] == 0xaa) /* rsm */
        return SYSTEM_TRANSFERS;
    if (size == 3 && bytes[1] == 0x22 && (bytes[2] >> 3 & 7) == 3)
        return SYSTEM_WRITES_CR3;
    return size == 3 && bytes[1] == 0x01 ? in_group_7(bytes[2], prefix) : SYSTEM_NONE;
}
