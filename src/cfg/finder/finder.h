/* The state that the block finder's steps share, and the steps in the order in which they run. */
#pragma once

#include "base/observer.h"
#include "binary/relocations.h"
#include "binary/symbols.h"
#include "binary/unwind.h"
#include "cfg/finder/code.h"

/* Whether control may come back to the next instruction, after running elsewhere. */
static inline bool block_end_resumes(enum block_end end)
{
    return end == END_CALL || end == END_INDIRECT_CALL || end == END_SYSTEM;
}

/* The extent of a function or a cold part, as unwind tables or a symbol state it. */
struct region {
    uint32_t start, end;
    bool starts_inside;    /* see struct frame */
    bool is_clean;         /* read straight through, it is all instructions, so MARK_SWEPT holds */
    bool has_pointer_jump; /* a JUMP_POINTER */
    bool has_strays;       /* bytes that no known transfer explains */
};

/*
 * What is known of the targets of an indirect jump, from best to worst. JUMP_ESTIMATED and
 * JUMP_POINTER are reported as unresolved if their region has strays.
 */
enum jump_state {
    JUMP_RESOLVED,
    JUMP_ESTIMATED, /* no range check says where its table ends */
    JUMP_TAIL_CALL, /* leaves the function for wherever a pointer leads */
    JUMP_POINTER,   /* may do the same, or stay within the function */
    JUMP_UNRESOLVED,
};

struct indirect_jump {
    uint32_t position;
    uint8_t state; /* enum jump_state */
    bool has_table;
    id_array targets;
};

/* How far an address of code can be believed. */
enum pointer_kind {
    POINTER_GUESSED, /* a number in a file that is loaded at a fixed address */
    POINTER_CERTAIN, /* an address, of code or of data */
    POINTER_SAVED,   /* an address that its function stores at once, as __builtin_setjmp does */
};

struct pointer {
    uint32_t position;
    uint8_t kind; /* enum pointer_kind */
};

/* A place that the file says is code. */
struct root {
    uint32_t position;
    bool is_certain; /* control is sent there; a symbol or an unwind table may be wrong */
};

/* If the instruction at `source` is code, so is `target`: it takes that address, to have it called.
 */
struct callback {
    uint32_t source, target;
};

/* The positions of a restartable sequence. */
struct sequence {
    uint64_t descriptor;
    uint32_t start, end;
};

struct finder {
    const struct binary *binary;
    const struct observer *observer;
    symbol_array symbols, go_functions;
    relocation_array relocations;
    struct unwind_tables unwind;

    struct code code;
    ARRAY(struct region) regions; /* sorted, and not overlapping */
    uint8_t
        *data_starts; /* a bit for each file offset: instructions name it, so a table ends there */
    ARRAY(struct indirect_jump) jumps;
    ARRAY(struct pointer) pointers; /* not yet followed */
    ARRAY(struct root) roots;
    ARRAY(struct callback) callbacks;
    ARRAY(struct sequence) sequences;
    id_array exclusive_stores, exclusive_leaders;

    id_array unwalked;       /* leaders whose instructions are not marked yet */
    id_array returning;      /* marked MARK_RETURNS, while their predecessors are not */
    id_array doubted_calls;  /* what follows them may be data: see calls_may_precede_data() */
    uint32_t resolved_count; /* of `jumps`; the rest have not been looked at */
    uint64_t walked_size;
    uint32_t last_called;  /* the highest position that a call leads to */
    uint64_t entries_read; /* from jump tables */

    uint8_t *trial_marks; /* all zero between trials */
};

/* regions.c */
MUST_CHECK struct error *regions_collect(struct finder *finder);
struct region *region_at(const struct finder *finder, uint32_t position); /* or NULL */

/* sweep.c: fills the shapes, `paired`, MARK_SWEPT and `data_starts`, on all cores. */
MUST_CHECK struct error *sweep_code(struct finder *finder);
bool sweep_names(const struct finder *finder, uint64_t address); /* see `data_starts` */

/* roots.c: starts the descent wherever the file says that code is, and collects `pointers`. */
MUST_CHECK struct error *roots_add(struct finder *finder);
/* Starts it at one place that control is known to be sent to. `position` may be NO_ID. */
MUST_CHECK struct error *roots_add_certain(struct finder *finder, uint32_t position,
                                           unsigned marks);

/* restartable.c: before the descent, before the blocks are built, and after that. */
MUST_CHECK struct error *restartable_find(struct finder *finder);
void restartable_cut(struct finder *finder);
void restartable_flag(const struct finder *finder, struct graph *graph);

/* exclusive.c: before the blocks are built, and after that. */
MUST_CHECK struct error *exclusive_protect(struct finder *finder);
void exclusive_flag(const struct finder *finder, struct graph *graph);

/* descent.c. `position` may be NO_ID, for an address outside the code. */
MUST_CHECK struct error *descent_reach(struct finder *finder, uint32_t position, unsigned marks);
MUST_CHECK struct error *descent_jump(struct finder *finder, uint32_t source, uint32_t target,
                                      unsigned marks);
MUST_CHECK struct error *descent_mark_returning(struct finder *finder, uint32_t position);
/* Follows all that has been reached, jump tables included, until nothing new appears. */
MUST_CHECK struct error *descent_run(struct finder *finder);
/* The same, and then judges what follows each doubted call against all that is known by then. */
MUST_CHECK struct error *descent_finish(struct finder *finder);
void descent_show_progress(const struct finder *finder, bool is_done);

/* calls.c */
/* The relocation of the slot that the instruction names, or NULL. */
const struct relocation *calls_slot(const struct finder *finder,
                                    const struct instruction *instruction);
/* Whether the instructions before the system call at `position` say which it is. */
bool calls_system_call_is_known(const struct finder *finder, uint32_t position);
/* The relocation of the slot through which the instruction at `position` jumps, or NULL. */
const struct relocation *calls_stub_slot(const struct finder *finder, uint32_t position);
/* The function in this file that an indirect transfer always reaches, or NO_ID. */
uint32_t calls_fixed_target(const struct finder *finder, const struct instruction *instruction);
/* Whether the transfer is to an import or a system call that is known not to come back. */
bool calls_never_return(const struct finder *finder, uint32_t position,
                        const struct instruction *instruction);
/* Whether code follows the call, as opposed to padding, data or another function. */
bool calls_can_resume(struct finder *finder, uint32_t position);
/* Whether only the call that ends at `next` suggests code there, while something else names it. */
bool calls_may_precede_data(const struct finder *finder, uint32_t next);
uint32_t calls_landing_pad(const struct finder *finder, uint32_t position); /* or NO_ID */
uint32_t calls_pad_position(const struct finder *finder,
                            const struct call_site *site); /* or NO_ID */

/* tables.c: looks for the targets of the jumps from `first` on, and reaches the new ones. */
MUST_CHECK struct error *tables_resolve(struct finder *finder, uint32_t first);
/* The jump at `position`, or NULL. Only once blocks_build() has sorted them. */
const struct indirect_jump *tables_jump_at(const struct finder *finder, uint32_t position);

/* callbacks.c: collects `callbacks`. `holder` is the register that the address is put in. */
MUST_CHECK struct error *callbacks_note_address(struct finder *finder, uint32_t position,
                                                uint64_t address, unsigned holder);
MUST_CHECK struct error *callbacks_note_transfer(struct finder *finder, uint32_t position,
                                                 const struct instruction *instruction);

/* pointers.c */
MUST_CHECK struct error *pointers_add(struct finder *finder, uint64_t address,
                                      enum pointer_kind kind);
MUST_CHECK struct error *pointers_note_instruction(struct finder *finder, uint32_t position,
                                                   const struct instruction *instruction);
MUST_CHECK struct error *pointers_follow(struct finder *finder);

/* gaps.c */
/* Whether what precedes the place, read straight through, lets code start there. */
bool gaps_is_boundary(const struct finder *finder, uint32_t position);
MUST_CHECK struct error *gaps_fill(struct finder *finder);
MUST_CHECK struct error *gaps_report(struct finder *finder, struct graph *graph);

/* blocks.c: turns the marks into blocks and edges. It uses up the links. */
MUST_CHECK struct error *blocks_build(struct finder *finder, struct graph *graph);
/* `reason` is one of BLOCK_UNTOUCHABLE. */
void blocks_forbid_probes(struct block *block, enum block_flag reason);

/* evidence.c: gives each block its enum evidence. */
MUST_CHECK struct error *evidence_weigh(const struct finder *finder, struct graph *graph);

/* functions.c: gives each block its function. */
MUST_CHECK struct error *functions_build(const struct finder *finder, struct graph *graph);
