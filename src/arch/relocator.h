/*
 * Copies of blocks that run at another address, and note each time that they do. Only the host's
 * architecture has them. A note goes to the thread's area, which a register that programs do not
 * use points to, and leaves the stack, the registers and the flags as the program has them.
 */
#pragma once

#include "arch/machine.h"
#include "arch/pair_note.h"
#include "base/array.h"
#include "base/buffer.h"

enum {
    JUMP_SIZE = 5,
    SHORT_JUMP_SIZE = 2,
    SHORT_JUMP_REACH = 127, /* from its end, in both directions */
    JUMP_REACH = INT32_MAX,
    /* A copy is at most this much longer than its block. */
    COPY_GROWTH_MAX = 192,

    /* The ring of a trace fills the area's segments from the second on. */
    RING_SEGMENT_SIZE = 1 << 16,
    RING_SEGMENTS_MAX = 255,
};

/* What a checkpoint does while the cursor is in a segment. */
enum gate {
    GATE_OPEN,
    GATE_WRAP,   /* it writes RING_WRAP, and goes back to the ring's start */
    GATE_CLOSED, /* it waits for the reader */
};

#define RING_WRAP UINT32_MAX

/* The start of a thread's area. */
struct area_head {
    uint64_t spill;  /* a register that a note has borrowed */
    uint64_t back;   /* the note that waits at a gate */
    uint32_t cursor; /* the offset in the area at which the next word goes */
    uint64_t second_spill;
    _Alignas(64) uint8_t gates[RING_SEGMENTS_MAX + 1];
};

enum note_kind {
    NOTE_NONE,
    NOTE_MARK,   /* sets the byte at offset `note` of the area to 1 */
    NOTE_COUNT,  /* adds 1 to the 64 bits there */
    NOTE_APPEND, /* writes `note` at the cursor */
};

/* A block to copy. Labels are the caller's numbers for copies; NO_ID stands for the original. */
struct copy_request {
    const uint8_t *bytes;
    size_t available; /* at least `size` */
    uint64_t address;
    uint32_t size;
    enum note_kind kind;
    uint32_t note;
    uint32_t note_offset;  /* of the instruction that it comes before */
    uint32_t fall_counter; /* the offset of a counter for a branch that is not taken, or 0 */
    uint32_t target, next; /* the labels of a direct transfer's target and of the block after */
    bool precedes_next;    /* the copy of `next` will follow this one at once */
    bool keeps_last;       /* the call or system call at its end runs at its own address */
    bool is_checkpoint;    /* its note looks at the gates first */
    bool appends_stack;    /* the stack pointer follows its word */
    struct pair_site pair; /* of its last instruction; it adds up to PAIR_NOTE_SIZE_MAX */
};

/* Where the program's value of the register is that notes borrow. */
enum borrowing {
    BORROW_NONE,
    BORROW_SPILLED,
    BORROW_SPILLED_TWO, /* and that of a second one is in `second_spill` */
    BORROW_PUSHED,
    BORROW_SYSTEM, /* a system call has left the copy's address there */
};

/* An instruction of a copy, and the state of the program that a thread before it stands for. */
struct copy_point {
    uint64_t pointer;
    uint64_t address;     /* of the program's next instruction */
    uint8_t stack_excess; /* bytes that the copy has pushed */
    uint8_t borrowing;    /* enum borrowing */
    bool has_fired;       /* the block's note lies at that instruction, and is made */
    bool is_instruction;  /* that instruction's own work starts here */
    bool is_fall_pending; /* the branch fell through, and its counter is yet to be raised */
    bool is_midway;       /* the flags, or the bytes below the stack, are not the program's */
};

typedef ARRAY(struct copy_point) copy_point_array;

/* A jump to a label. */
struct copy_fixup {
    uint32_t offset, label;
};

/* All addresses are in the module's own numbering, so the code works at any bias. */
struct relocator {
    uint64_t origin;     /* the address of the code's first byte */
    uint64_t gatekeeper; /* the address of what relocator_add_gatekeeper() added */
    struct buffer code;
    ARRAY(struct copy_fixup) fixups;
    copy_point_array *points; /* if not NULL, gets those of all that is added */
};

/* Whether the host's architecture has a relocator. If not, nothing else here may be called. */
bool relocator_is_available(void);

void relocator_free(struct relocator *relocator);

/* What a NOTE_COUNT costs, by what the next instruction lets it overwrite. */
enum count_cost {
    COST_WITH_FLAGS = 2,
    COST_WITH_REGISTER = 3,
    COST_ANYWHERE = 6,
};

/* Gives the offset of the instruction before which a block is counted most cheaply. */
enum count_cost relocator_find_place(const uint8_t *bytes, size_t available, uint32_t size,
                                     uint32_t *offset);

/* Appends a block's copy. The error is ERROR_UNSUPPORTED if the block cannot run there. */
MUST_CHECK struct error *relocator_add_block(struct relocator *relocator,
                                             const struct copy_request *request);

/* Appends the code that checkpoints go to unless their gate is open. */
MUST_CHECK struct error *relocator_add_gatekeeper(struct relocator *relocator);

/* Aims the jumps to labels. `offsets` gives the place of each label in the code. */
void relocator_link(struct relocator *relocator, const uint32_t *offsets);

/* Write an instruction that will lie at `address`. A jump takes JUMP_SIZE or SHORT_JUMP_SIZE. */
void relocator_put_jump(uint8_t *bytes, uint64_t address, uint64_t target, unsigned size);
void relocator_aim_call(uint8_t *bytes, uint64_t address, uint64_t target, unsigned size);

/* Where a jump of either size leads. */
uint64_t relocator_jump_target(const uint8_t *bytes, uint64_t address);

/* The first bytes that read as a jump of JUMP_SIZE to `target`, or NULL. */
const uint8_t *relocator_find_jump(const uint8_t *bytes, size_t size, uint64_t address,
                                   uint64_t target);

/* Whether a single step over the instruction ends soon, and leaves no trace in the program. */
bool relocator_may_step(const uint8_t *bytes, size_t available);

/* Gives a thread at `point` the program's registers. `stack_top` is the word at its stack pointer.
 */
void relocator_leave(const struct copy_point *point, uint64_t bias, const struct area_head *head,
                     uint64_t stack_top, struct registers *registers);

/* Takes a thread in the gatekeeper, which starts at `start`, back to the start of its note. */
void relocator_leave_gatekeeper(uint64_t start, const struct area_head *head,
                                struct registers *registers);

/* Moves a thread that has entered a system call to just after another such instruction. */
void relocator_move_system_call(struct registers *registers, uint64_t pointer);

uint64_t relocator_area(const struct registers *registers);
void relocator_set_area(struct registers *registers, uint64_t area);

/* Whether the code may point the areas' register elsewhere, other than by relocator_sets_area(). */
bool relocator_finds_rival(const uint8_t *code, size_t size);

/* The system call by which a program sets that register, and whether one with `first` does. */
uint32_t relocator_rival_call(void);
bool relocator_sets_area(long number, uint64_t first);

/*
 * Makes each note that needs an area of its own do nothing, while threads run the code. That is for
 * when nobody is left to give new threads their areas, or to read a ring.
 */
void relocator_switch_off(uint8_t *code, size_t size);
