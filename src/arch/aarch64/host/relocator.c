/* AArch64 has no detours. Their engine does not open, so the rest of arch/relocator.h never runs.
 */
#include "arch/relocator.h"

#include <stdlib.h>

bool relocator_is_available(void)
{
    return false;
}

/* The supervisor asks these three under any engine. */
uint32_t relocator_rival_call(void)
{
    return UINT16_MAX; /* no call has this number */
}

bool relocator_finds_rival(const uint8_t *code, size_t size)
{
    (void)code, (void)size;
    return false;
}

bool relocator_sets_area(long number, uint64_t first)
{
    (void)number, (void)first;
    return false;
}

__attribute__((used)) static void unreachable(void)
{
    abort();
}

#define UNREACHABLE(name)                                                                          \
    __asm__(".globl " #name "\n.hidden " #name "\n.set " #name ", unreachable")

UNREACHABLE(relocator_add_block);
UNREACHABLE(relocator_add_gatekeeper);
UNREACHABLE(relocator_aim_call);
UNREACHABLE(relocator_area);
UNREACHABLE(relocator_find_jump);
UNREACHABLE(relocator_find_place);
UNREACHABLE(relocator_free);
UNREACHABLE(relocator_jump_target);
UNREACHABLE(relocator_leave);
UNREACHABLE(relocator_leave_gatekeeper);
UNREACHABLE(relocator_link);
UNREACHABLE(relocator_may_step);
UNREACHABLE(relocator_move_system_call);
UNREACHABLE(relocator_put_jump);
UNREACHABLE(relocator_set_area);
UNREACHABLE(relocator_switch_off);
