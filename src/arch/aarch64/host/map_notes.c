/* AArch64 has no detours, so of fuzzing's needs only those of a dictionary are ever asked for. */
#include "arch/map_notes.h"

#ifdef __aarch64__
#include "arch/comparison.h"

unsigned comparisons_find(const uint8_t *bytes, uint32_t size, uint64_t address,
                          struct block_comparison found[BLOCK_COMPARISONS_MAX])
{
    (void)bytes, (void)size, (void)address, (void)found;
    return 0;
}

struct comparison comparison_of_call(enum comparison_kind kind)
{
    return (struct comparison){.kind = (uint8_t)kind};
}

__attribute__((used)) static void unreachable(void)
{
    abort();
}

__asm__(".irp name, relocator_flags_are_dead, relocator_add_map_note, relocator_add_jump,"
        " relocator_add_log_call, context_breakpoint, context_set_pointer\n"
        ".globl \\name\n.hidden \\name\n.set \\name, unreachable\n.endr");
#endif
