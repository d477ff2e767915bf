/*
 * What the supervisor needs of the detour engine beyond `struct engine`. Other engines leave a
 * thread in the program's own code. Here it runs in copies, and is led out of them and back.
 */
#pragma once

#include "record/supervisor.h"

#define DETOURS_RIVAL "the program uses the register that detours count through"

/* Whether the thread's position in this placement is to be told to the module's moved tally. */
static inline bool detours_hold(const struct thread *thread, const struct placement *placement)
{
    return placement->image && thread->detours.is_inside;
}

/*
 * Brings a stopped thread to where `locate` can tell its state. For a signal that is no fault it
 * may run a few instructions, to where a handler can also come back without our help.
 */
MUST_CHECK struct error *detours_settle(struct supervisor *supervisor, struct thread *thread,
                                        const siginfo_t *signal);

/* A handler may read the instruction that faulted, so it gets the original bytes. */
void detours_show_instruction(const struct thread *thread, uint64_t pointer);

/*
 * Sends registers that stand in a placement's own code to its copies. `is_entry` says that they are
 * before a block, and not in it. Returns false if no instruction is known to start there.
 */
bool detours_enter(const struct thread *thread, const struct placement *placement, bool is_entry,
                   struct registers *registers);

/* The same for a thread that is in the system call before its position. */
void detours_enter_call(const struct placement *placement, struct registers *registers);

/* Whether the placement has a breakpoint at `pointer` that stands for moved code. */
bool detours_have_trap(const struct placement *placement, uint64_t pointer);

/* Whether the instruction there is one that only a breakpoint or a return from a signal reaches. */
bool detours_have_moved(const struct placement *placement, uint64_t pointer);

/* Where the instruction at `pointer` runs: there, in a copy, or nowhere, which gives 0. */
uint64_t detours_find_instruction(const struct placement *placement, uint64_t pointer);

/* The reverse: the instruction whose copy starts at `pointer`, or 0. */
uint64_t detours_find_original(const struct space *space, uint64_t pointer);

/* Whether a thread at `pointer` is between two of the program's instructions. */
bool detours_is_between(const struct space *space, uint64_t pointer);

/* Gives a new thread, which `can_call`, an area. */
MUST_CHECK struct error *detours_welcome(struct supervisor *supervisor, struct thread *thread);

/* Makes the thread's `next_area` its area. Its ring must have been read. */
void detours_change_area(struct thread *thread);
void detours_point_at_area(const struct thread *thread, struct registers *registers);

/* Whether `pointer` lies in copies, or in an area, of the space. */
bool detours_own_code(const struct space *space, uint64_t pointer);
bool detours_own_area(const struct space *space, uint64_t pointer);

/* The thread is to have no area once it has left its present one. */
void detours_dismiss(struct thread *thread);

/* A process may go on running copies after we have left it. */
void detours_note_straggler(struct supervisor *supervisor);

/* The thread will run no more copies. Its ring must have been read. */
void detours_release(struct thread *thread);

/* Puts a placement's own bytes back. No thread of the space may be running. */
MUST_CHECK struct error *detours_restore(const struct thread *thread,
                                         const struct placement *placement);

/* The part of a placement that has or had detours. */
struct detoured_text {
    uint64_t start;
    size_t size;
    const uint8_t *original, *patched;
    uint64_t copies, copies_size;
};

struct detoured_text detours_text(const struct placement *placement);

/*
 * A thread without an area faults at a note. If that is where it stands, makes the note do nothing
 * in its process, and gives the module and the address that it stood for.
 */
struct probed_module *detours_skip_note(const struct thread *thread, uint64_t pointer,
                                        uint64_t *address);

/* The block that the jump at `pointer`, in a placement's own code, leads to the copy of; or 0. */
uint64_t detours_jump_origin(const struct placement *placement, uint64_t pointer);

/* Whether a placement's memory still has the jumps and breakpoints that arming gave it. */
bool detours_are_intact(const struct thread *thread, const struct placement *placement);
