/*
 * Hides what stepping leaves behind. A step's trap makes the kernel reset the action of SIGTRAP if
 * the thread blocks it, as every handler of it does. And x86-64's pushf saves the flag that steps.
 */
#pragma once

#include "process/trap_action.h"

struct trap_action {
    pid_t process;
    struct signal_action wanted;
};

/* The last that each process set. AUTO_FREE works on one. */
typedef ARRAY(struct trap_action) trap_action_array;

/* After a system call with that first argument. Gives it the true old action if it asked for one.
 */
MUST_CHECK struct error *trap_actions_note_call(trap_action_array *actions, pid_t tid, long number,
                                                uint64_t first_argument);

MUST_CHECK struct error *trap_actions_note_birth(trap_action_array *actions, pid_t parent,
                                                 pid_t child);
void trap_actions_note_exec(trap_action_array *actions, pid_t process);

/*
 * For a thread that has stopped for the program's own SIGTRAP: whether to pass that on now. If the
 * action was reset, it is put back, and the signal comes again. `remote` is not open yet.
 */
bool trap_actions_deliver(trap_action_array *actions, struct remote *remote, long ptrace_options);

/* After a step over the one byte at `address`, which pushed a word to `stack`. */
void step_hide_flag(pid_t tid, uint64_t address, uint64_t stack);
