/* Which x86-64 instructions Intel PT and BTS report, and how. */
#include "arch/transfer.h"

#include "arch/x86_64/encoding.h"

enum transfer instruction_transfer(const uint8_t *bytes, const struct instruction *instruction)
{
    struct encoding encoding;
    if (instruction->end == END_FALL || !encoding_decode(bytes, instruction->size, &encoding))
        return TRANSFER_NONE;
    bool is_primary = encoding.map == MAP_PRIMARY;
    switch (instruction->end) {
    case END_JUMP:
        return TRANSFER_JUMP;
    case END_CALL:
        /* A call to the next instruction only reads its address, and no return pairs with it. */
        return encoding.immediate ? TRANSFER_CALL : TRANSFER_JUMP;
    case END_BRANCH: /* xbegin goes on, and its abort is reported as an interruption */
        return is_primary && encoding.opcode == 0xc7 ? TRANSFER_NONE : TRANSFER_BRANCH;
    case END_INDIRECT_JUMP:
        return encoding_group(&encoding) == 4 ? TRANSFER_INDIRECT_JUMP : TRANSFER_FAR;
    case END_INDIRECT_CALL:
        return encoding_group(&encoding) == 2 ? TRANSFER_INDIRECT_CALL : TRANSFER_FAR;
    case END_RETURN:
        return is_primary && (encoding.opcode | 1) == 0xc3 ? TRANSFER_RETURN : TRANSFER_FAR;
    case END_SYSTEM:
        return TRANSFER_FAR;
    default:
        return TRANSFER_NONE;
    }
}
