/* Instructions as text, in objdump's AT&T syntax, through Capstone. */
#include <capstone.h>
#include <stdio.h>

#include "arch/instruction.h"
#include "base/array.h"

struct disassembler {
    csh handle;
    cs_insn *decoded;
};

struct error *disassembler_new(struct disassembler **result)
{
    AUTO(disassembler) disassembler = NULL;
    TRY(ALLOCATE(disassembler, 1));
    cs_err status = cs_open(CS_ARCH_X86, CS_MODE_64, &disassembler->handle);
    if (status != CS_ERR_OK)
        return error_new(ERROR_UNSUPPORTED,
                         "cannot start Capstone: %s. Install a build of it that supports x86.",
                         cs_strerror(status));
    cs_option(disassembler->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    disassembler->decoded = cs_malloc(disassembler->handle);
    if (!disassembler->decoded)
        return error_no_memory();
    *result = TAKE(disassembler);
    return NULL;
}

void disassembler_free(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    if (disassembler->decoded)
        cs_free(disassembler->decoded, 1);
    if (disassembler->handle)
        cs_close(&disassembler->handle);
    free(disassembler);
}

void disassembler_format(struct disassembler *disassembler, const uint8_t *bytes,
                         const struct instruction *instruction, char text[INSTRUCTION_TEXT_SIZE])
{
    const uint8_t *cursor = bytes;
    size_t left = instruction->size;
    uint64_t address = instruction->address;
    cs_insn *decoded = disassembler->decoded;
    /* Where Capstone disagrees on the length, it has taken the instruction for another. */
    if (cs_disasm_iter(disassembler->handle, &cursor, &left, &address, decoded) && !left) {
        snprintf(text, INSTRUCTION_TEXT_SIZE, "%s%s%s", decoded->mnemonic,
                 decoded->op_str[0] ? " " : "", decoded->op_str);
        return;
    }
    int length = 0;
    for (unsigned index = 0; index < instruction->size; index++)
        length += snprintf(text + length, INSTRUCTION_TEXT_SIZE - (size_t)length, "%s0x%02x",
                           index ? ", " : ".byte ", bytes[index]);
}
