/* Instructions that matter to a branch trace, although the analysis sees control pass them by. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum system_instruction {
    SYSTEM_NONE,
    SYSTEM_WRITES_CR3, /* which may switch tracing off */
    /* From here on, far transfers. */
    SYSTEM_TRANSFERS,
    SYSTEM_ENTERS_GUEST,
};

/* `bytes` are those of one whole x86-64 instruction. */
enum system_instruction system_instruction_of(const uint8_t *bytes, size_t size);
