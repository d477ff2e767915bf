/* Instructions that matter to a branch trace in ways that their transfer of control does not tell.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum system_instruction {
    SYSTEM_NONE,
    SYSTEM_WRITES_CR3,   /* which may switch tracing off */
    SYSTEM_ENTERS_GUEST, /* vmlaunch, vmresume */
};

/* `bytes` are those of one whole x86-64 instruction. */
enum system_instruction system_instruction_of(const uint8_t *bytes, size_t size);
