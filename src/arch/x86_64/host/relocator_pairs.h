/* The instructions of a pair note, for the relocator to copy. */
#pragma once

#include "arch/x86_64/host/relocator_notes.h"

enum {
    PAIR_NOTE_INSTRUCTIONS_MAX = 48,
};

/* What comes between NOTE_START and the last NOTE_END. Its first instruction borrows rax. */
struct pair_note {
    uint8_t bytes[PAIR_NOTE_SIZE_MAX];
    uint8_t starts[PAIR_NOTE_INSTRUCTIONS_MAX + 1]; /* of each instruction, and the end */
    unsigned count;
    bool is_out_of_reach;
};

/* Whether the instruction is an indirect call or jump whose target a note can read. */
bool pair_note_fits(const struct encoding *encoding);

/* The instruction lies at `address`, and the note will at `pointer`. */
void pair_note_make(struct pair_note *note, const struct pair_site *site, const uint8_t *bytes,
                    const struct encoding *encoding, uint64_t address, uint64_t pointer);
