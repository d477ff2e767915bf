/* Turning instructions into text. One thread uses a disassembler at a time. */
#pragma once

#include "arch/architecture.h"

enum {
    INSTRUCTION_TEXT_SIZE = 200
};

struct disassembler;

MUST_CHECK struct error *disassembler_new(const struct architecture *architecture,
                                          struct disassembler **result);
void disassembler_free(struct disassembler *disassembler);
DEFINE_AUTO(disassembler, disassembler_free)

/* `bytes` are those of `instruction`. One that Capstone does not know is shown as its bytes. */
void disassembler_format(struct disassembler *disassembler, const uint8_t *bytes,
                         const struct instruction *instruction, char text[INSTRUCTION_TEXT_SIZE]);
