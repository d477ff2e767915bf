/* The constants and types of an AArch64 host, which arch/machine.h describes. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/user.h>

typedef uint32_t code_unit;

#define STEP_FLAG 0
#define FLAG_PUSHING_UNIT 0
#define SYSTEM_CALL_BYTES "\x01\x00\x00\xd4"
#define RETURN_BYTES "\xc0\x03\x5f\xd6"
#define BREAKPOINT 0xd42000a0U /* brk #5 */
#define FAULTING_UNIT 0U       /* udf #0 */

enum {
    FAULTING_SIGNAL = SIGILL,
    BREAKPOINT_ADVANCE = 0,
    CALL_NUMBER_SIZE = 4,
    RED_ZONE_SIZE = 0,
    INJECTED_CALL_SIZE = 16,
    DISPLACED_SIZE = 8,
    DISPLACED_REACH = (1 << 27) - 1,
    KERNEL_FORGETS_CALLS = 1,
    HAS_EXCLUSIVE_STORES = 1,
};

/* Calls that only older architectures have. No thread is ever in one of these numbers. */
#define SYS_open (-2)
#define SYS_fork (-3)
#define SYS_vfork (-4)
#define SYS_epoll_wait (-5)
#define SYS_time (-6)

/* It has no padding, so two can be compared as bytes. host/stopped.c fills it. */
struct registers {
    struct user_regs_struct values;
    int64_t call;            /* or -1 */
    uint64_t first_argument; /* of that call: its result takes the place in x0 */
    uint16_t is_entering, has_returned;
    uint32_t is_native;
};
