/* Compares a stopped thread's registers with the call that it was last seen in. */
#include "record/last_call.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

void last_call_enter(struct thread *thread, uint64_t pointer, const uint64_t *arguments)
{
    struct restart *restart = &thread->restart;
    restart->is_moved_back = restart->was_stopped = false;
    restart->result = -RESTART_ALWAYS; /* A thread that is killed in the call shows no exit. */
    if (restart->pending)
        return;
    restart->pointer = pointer;
    memcpy(restart->arguments, arguments, sizeof(restart->arguments));
}

void last_call_inherit(struct thread *child, const struct thread *parent)
{
    last_call_enter(child, parent->restart.pointer, parent->restart.arguments);
    child->restart.result = 0;
}

static enum restart_kind restart_of_futex(const uint64_t *arguments)
{
    int command = (int)arguments[1] & FUTEX_CMD_MASK;
    if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
        return RESTART_ALWAYS;
    return arguments[3] ? RESTART_BY_KERNEL : RESTART_IF_ALLOWED;
}

/* How a call ends that sleeps when we join its process. We are too late to see its exit. */
static enum restart_kind restart_of(long number, const uint64_t *arguments)
{
    switch (number) {
    case SYS_nanosleep:
    case SYS_restart_syscall:
        return RESTART_BY_KERNEL;
    case SYS_clock_nanosleep:
        return arguments[1] & TIMER_ABSTIME ? RESTART_UNLESS_HANDLED : RESTART_BY_KERNEL;
    case SYS_futex:
        return restart_of_futex(arguments);
    case SYS_io_pgetevents:
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_rt_sigsuspend:
        return RESTART_UNLESS_HANDLED;
    case SYS_clone:
    case SYS_clone3:
    case SYS_execve:
    case SYS_execveat:
        return RESTART_ALWAYS;
    default:
        return RESTART_IF_ALLOWED;
    }
}

/*
 * The file has the number, the arguments, the stack pointer and the instruction pointer. For a
 * thread in a group stop it has -1 and the two pointers, and for one that runs no number.
 */
void last_call_look(struct thread *thread)
{
    if (!KERNEL_FORGETS_CALLS || thread->restart.pointer)
        return;
    struct restart *restart = &thread->restart;
    char text[256] = "", *end = text;
    uint64_t fields[CALL_ARGUMENTS + 3];
    snprintf(text, sizeof(text), "/proc/%d/syscall", thread->tid);
    AUTO_CLOSE int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read(file, text, sizeof(text) - 1);
    text[size > 0 ? size : 0] = 0;
    for (size_t index = 0; index < LENGTH_OF(fields); index++)
        fields[index] = strtoull(end, &end, 0);
    last_call_enter(thread, fields[CALL_ARGUMENTS + 2], fields + 1);
    restart->result = -(int64_t)restart_of((long)fields[0], fields + 1);
    restart->was_stopped = (long)fields[0] < 0;
    if (restart->was_stopped)
        restart->pointer = fields[2] + SYSTEM_CALL_SIZE;
}

/* The thread stands at the instruction. It was moved back there, or has yet to make the call. */
static void recall_restart(const struct restart *restart, struct registers *registers,
                           const uint64_t *arguments, bool is_same)
{
    uint64_t pointer = registers_pointer(registers);
    long number = registers_next_call(registers);
    if (restart->pending)
        registers_set_result(registers, -RESTART_ALWAYS);
    else if (restart->was_stopped && pointer == restart->pointer)
        registers_set_result(registers, -(int64_t)restart_of(number, arguments));
    else if (is_same && result_asks_for_restart(restart->result))
        registers_set_result(registers, restart->result);
    else
        registers_prepare_call(registers, pointer - SYSTEM_CALL_SIZE, number, arguments);
}

void last_call_recall(const struct thread *thread, struct registers *registers)
{
    if (!KERNEL_FORGETS_CALLS || !registers_have_returned(registers))
        return;
    const struct restart *restart = &thread->restart;
    uint64_t arguments[CALL_ARGUMENTS];
    for (unsigned index = 0; index < CALL_ARGUMENTS; index++)
        arguments[index] = registers_argument(registers, index);
    /* The first argument may have given way to the result. */
    bool is_same =
        registers_pointer(registers) == restart->pointer &&
        memcmp(arguments + 1, restart->arguments + 1, sizeof(arguments) - sizeof(*arguments)) == 0;
    if (registers_result(registers) == -RESTART_UNLESS_HANDLED)
        recall_restart(restart, registers, arguments, is_same);
    else if (result_asks_for_restart(registers_result(registers)))
        return; /* no guess: it is at the exit of the call */
    else if (is_same)
        registers_set_argument(registers, 0, restart->arguments[0]);
    else
        registers_forget_call(registers);
}
