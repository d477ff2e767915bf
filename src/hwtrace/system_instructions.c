/* vmcall, tdcall, seamcall and enclu need nothing here: a trace shows them as interruptions. */
#include "hwtrace/system_instructions.h"

#include "arch/x86_64/encoding.h"

enum system_instruction system_instruction_of(const uint8_t *bytes, size_t size)
{
    struct encoding encoding;
    if (!encoding_decode(bytes, size, &encoding) || encoding.map != MAP_0F || encoding.is_vector)
        return SYSTEM_NONE;
    if (encoding.opcode == 0x22 && (bytes[encoding.size - 1] >> 3 & 7) == 3)
        return SYSTEM_WRITES_CR3;
    return encoding.opcode == 0x01 && (encoding.modrm | 1) == 0xc3 ? SYSTEM_ENTERS_GUEST
                                                                   : SYSTEM_NONE;
}
