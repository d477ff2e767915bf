/*
 * What goes between the copies of blocks where they serve a fuzzer: notes in a map of bytes that
 * lies near them, and calls of the logger of comparisons. They need no area, so no supervisor
 * either. Like all of arch/relocator.h, they exist only if relocator_is_available().
 */
#pragma once

#include "arch/relocator.h"

enum {
    /* A count stays here, which is where AFL++'s last bucket starts. So it never wraps to 0. */
    MAP_COUNT_MAX = 128,
    /* Nothing that is added below is longer. */
    MAP_NOTE_SIZE_MAX = 40,
};

enum map_note {
    MAP_MARK,  /* sets the byte to 1 */
    MAP_COUNT, /* adds 1 to it, and may change the flags */
    MAP_COUNT_KEEPING_FLAGS,
};

/* Whether code that starts at `offset` is sure to overwrite the flags before it reads any. */
bool relocator_flags_are_dead(const uint8_t *code, size_t size, size_t offset);

MUST_CHECK struct error *relocator_add_map_note(struct relocator *relocator, enum map_note note,
                                                uint64_t byte);

/* To a label, or to `address` if that is NO_ID. */
MUST_CHECK struct error *relocator_add_jump(struct relocator *relocator, uint32_t label,
                                            uint64_t address);

/* For the ucontext of a handler: where its breakpoint lies, and where the thread is to go on. */
uint64_t context_breakpoint(const void *context);
void context_set_pointer(void *context, uint64_t pointer);

/* Passes `site` to the code at `logger`, which keeps all registers. */
MUST_CHECK struct error *relocator_add_log_call(struct relocator *relocator, uint64_t logger,
                                                uint32_t site);
