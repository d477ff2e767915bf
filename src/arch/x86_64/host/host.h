/* The constants and types of an x86-64 host, which arch/machine.h describes. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/user.h>

typedef uint8_t code_unit;

#define STEP_FLAG 0x100
#define FLAG_PUSHING_UNIT 0x9c /* pushf */
#define SYSTEM_CALL_BYTES "\x0f\x05"
#define RETURN_BYTES "\xc3"
#define BREAKPOINT 0xccU    /* int3 */
#define FAULTING_UNIT 0xf4U /* hlt */

enum {
    FAULTING_SIGNAL = SIGSEGV,
    BREAKPOINT_ADVANCE = 1,
    CALL_NUMBER_SIZE = 5,
    RED_ZONE_SIZE = 128,
    INJECTED_CALL_SIZE = 8,
    DISPLACED_SIZE = 40,
    DISPLACED_REACH = INT32_MAX,
    KERNEL_FORGETS_CALLS = 0,
    HAS_EXCLUSIVE_STORES = 0,
};

struct registers {
    struct user_regs_struct values;
};
