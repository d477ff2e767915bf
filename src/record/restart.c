/* A wait is restarted with its deadline kept, and a transfer goes on in calls of the same kind. */
#include "record/restart.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "record/last_call.h"

enum {
    MEMORY_DEVICES = 1, /* the major number of /dev/zero and /dev/urandom */
};

enum limit_kind {
    LIMIT_NONE,
    LIMIT_MILLISECONDS,
    LIMIT_TIMESPEC,
    LIMIT_RECEIVING, /* an option of the socket */
    LIMIT_SENDING,
};

/* The calls that fail with EINTR although no handler runs. */
static const struct waiting_call {
    long number;
    enum limit_kind limit;
    unsigned argument; /* that gives the limit */
    int expired;       /* the result when the time is up */
} waiting_calls[] = {
    {SYS_epoll_wait, LIMIT_MILLISECONDS, 3, 0},
    {SYS_epoll_pwait, LIMIT_MILLISECONDS, 3, 0},
    {SYS_epoll_pwait2, LIMIT_TIMESPEC, 3, 0},
    {SYS_io_getevents, LIMIT_TIMESPEC, 4, 0},
    {SYS_io_uring_enter, LIMIT_NONE, 0, 0},
    {SYS_rt_sigtimedwait, LIMIT_TIMESPEC, 2, -EAGAIN},
    {SYS_semop, LIMIT_NONE, 0, 0},
    {SYS_semtimedop, LIMIT_TIMESPEC, 3, -EAGAIN},
    {SYS_accept, LIMIT_RECEIVING, 0, -EAGAIN},
    {SYS_accept4, LIMIT_RECEIVING, 0, -EAGAIN},
    {SYS_read, LIMIT_RECEIVING, 0, -EAGAIN},
    {SYS_readv, LIMIT_RECEIVING, 0, -EAGAIN},
    {SYS_recvfrom, LIMIT_RECEIVING, 0, -EAGAIN},
    {SYS_recvmmsg, LIMIT_RECEIVING, 0, -EAGAIN},
    {SYS_recvmsg, LIMIT_RECEIVING, 0, -EAGAIN},
    {SYS_connect, LIMIT_SENDING, 0, -EINPROGRESS},
    {SYS_sendfile, LIMIT_SENDING, 0, -EAGAIN},
    {SYS_sendmmsg, LIMIT_SENDING, 0, -EAGAIN},
    {SYS_sendmsg, LIMIT_SENDING, 0, -EAGAIN},
    {SYS_sendto, LIMIT_SENDING, 0, -EAGAIN},
    {SYS_write, LIMIT_SENDING, 0, -EAGAIN},
    {SYS_writev, LIMIT_SENDING, 0, -EAGAIN},
};

static const struct waiting_call *find_waiting_call(const struct registers *registers)
{
    for (size_t index = 0; index < LENGTH_OF(waiting_calls); index++)
        if (waiting_calls[index].number == registers_call(registers))
            return &waiting_calls[index];
    return NULL;
}

static bool get_socket_option(const struct thread *thread, const struct registers *registers,
                              int option, void *value, socklen_t size)
{
    AUTO_CLOSE int socket = tracee_copy_descriptor(thread->process->pid, thread->tid,
                                                   (int)registers_argument(registers, 0));
    return socket >= 0 && getsockopt(socket, SOL_SOCKET, option, value, &size) == 0;
}

/* In seconds, or 0 for none. */
static double time_limit(const struct thread *thread, const struct registers *registers,
                         const struct waiting_call *call)
{
    uint64_t argument = registers_argument(registers, call->argument);
    struct timespec time = {0};
    struct timeval option = {0};
    if (call->limit == LIMIT_MILLISECONDS)
        return (int)argument > 0 ? (int)argument / 1e3 : 0;
    if (call->limit == LIMIT_TIMESPEC && argument)
        error_discard(memory_read(thread_memory(thread), argument, &time, sizeof(time)));
    else if (call->limit == LIMIT_RECEIVING || call->limit == LIMIT_SENDING)
        get_socket_option(thread, registers,
                          call->limit == LIMIT_RECEIVING ? SO_RCVTIMEO : SO_SNDTIMEO, &option,
                          sizeof(option));
    return (double)(time.tv_sec + option.tv_sec) + (double)time.tv_nsec / 1e9 +
           (double)option.tv_usec / 1e6;
}

/*
 * We did not see the call begin, so its time is counted from the first interruption. It thus never
 * ends early, and further interruptions do not put its end off.
 */
static struct error *restart_wait(struct supervisor *supervisor, struct thread *thread,
                                  struct registers *registers, const struct waiting_call *call)
{
    double *deadline = &thread->restart.deadline, limit;
    if (!*deadline && (limit = time_limit(thread, registers, call)) > 0)
        *deadline = clock_seconds() + limit;
    bool has_expired = *deadline && clock_seconds() >= *deadline;
    if (has_expired)
        *deadline = 0;
    supervisor_set_wake_time(supervisor, thread, *deadline);
    thread->restart.is_moved_back = KERNEL_FORGETS_CALLS && !has_expired;
    thread->restart.result = has_expired ? call->expired : -RESTART_UNLESS_HANDLED;
    registers_set_result(registers, thread->restart.result);
    return tracee_set_registers(thread->tid, registers);
}

static bool reads_memory_device(const struct thread *thread, const struct registers *registers)
{
    char path[48];
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", thread->tid,
             (int)registers_argument(registers, 0));
    struct stat status;
    return stat(path, &status) == 0 && S_ISCHR(status.st_mode) &&
           major(status.st_rdev) == MEMORY_DEVICES && minor(status.st_rdev) <= 9;
}

static bool receives_all(const struct thread *thread, const struct registers *registers,
                         unsigned flags_argument)
{
    int type = 0;
    return (registers_argument(registers, flags_argument) & (MSG_WAITALL | MSG_PEEK)) ==
               MSG_WAITALL &&
           get_socket_option(thread, registers, SO_TYPE, &type, sizeof(type)) &&
           type == SOCK_STREAM;
}

/* A call for the next piece of a transfer. */
struct piece {
    uint64_t arguments[CALL_ARGUMENTS];
    uint64_t size; /* 0 if nothing is left */
    /* What the arguments point to. Like a signal's frame, it goes below the stack pointer. */
    uint64_t address;
    struct {
        struct iovec part;
        struct msghdr message;
    } memory;
};

/* `buffer` is the argument that points to the bytes, or NO_ID. */
static void find_rest(struct piece *piece, uint32_t buffer, unsigned size, uint64_t done)
{
    piece->size = piece->arguments[size] > done ? piece->arguments[size] - done : 0;
    piece->arguments[size] = piece->size;
    if (buffer != NO_ID)
        piece->arguments[buffer] += done;
}

static void find_part(const struct thread *thread, struct piece *piece, uint64_t parts,
                      uint64_t count, uint64_t done)
{
    struct iovec *part = &piece->memory.part;
    for (uint64_t index = 0; index < count && !piece->size; index++, done -= part->iov_len) {
        if (error_discard(memory_read(thread_memory(thread), parts + index * sizeof(*part), part,
                                      sizeof(*part))))
            return;
        if (done < part->iov_len) {
            piece->size = part->iov_len - done;
            *part = (struct iovec){(char *)part->iov_base + done, piece->size};
        }
    }
}

static void find_message_part(const struct thread *thread, struct piece *piece, uint64_t done)
{
    struct msghdr message;
    if (error_discard(
            memory_read(thread_memory(thread), piece->arguments[1], &message, sizeof(message))))
        return;
    find_part(thread, piece, (uintptr_t)message.msg_iov, message.msg_iovlen, done);
    piece->memory.message = (struct msghdr){.msg_iov = (void *)piece->address, .msg_iovlen = 1};
    piece->arguments[1] = piece->address + sizeof(piece->memory.part);
}

/* `registers` are those with which the transfer returned. */
static void find_piece(const struct thread *thread, const struct registers *registers,
                       struct piece *piece)
{
    *piece = (struct piece){
        .address = (registers_stack(registers) - RED_ZONE_SIZE - sizeof(piece->memory)) & ~7ULL};
    for (unsigned index = 0; index < CALL_ARGUMENTS; index++)
        piece->arguments[index] = registers_argument(registers, index);
    long number = registers_call(registers);
    uint64_t done = (uint64_t)registers_result(registers);
    if ((int64_t)done <= 0 || !registers_have_returned(registers))
        return;
    if (number == SYS_write || number == SYS_sendto ||
        (number == SYS_recvfrom && receives_all(thread, registers, 3)) ||
        (number == SYS_read && done < piece->arguments[2] &&
         reads_memory_device(thread, registers))) {
        find_rest(piece, 1, 2, done);
    } else if (number == SYS_getrandom) {
        find_rest(piece, 0, 1, done);
    } else if (number == SYS_sendfile) {
        find_rest(piece, NO_ID, 3, done);
    } else if (number == SYS_writev) {
        find_part(thread, piece, piece->arguments[1], piece->arguments[2], done);
        piece->arguments[1] = piece->address;
        piece->arguments[2] = 1;
    } else if (number == SYS_sendmsg ||
               (number == SYS_recvmsg && receives_all(thread, registers, 2))) {
        find_message_part(thread, piece, done);
    }
}

/* Leaves the thread with `registers`, or set up to transfer more. */
static struct error *continue_transfer(struct thread *thread, const struct registers *registers)
{
    struct piece piece;
    struct registers call = *registers;
    find_piece(thread, registers, &piece);
    if (piece.size && piece.memory.part.iov_len &&
        error_discard(memory_write(thread_memory(thread), piece.address, &piece.memory,
                                   sizeof(piece.memory))))
        piece.size = 0;
    if (piece.size)
        registers_prepare_call(&call, registers_pointer(registers) - SYSTEM_CALL_SIZE,
                               registers_call(registers), piece.arguments);
    thread->restart.registers = *registers;
    thread->restart.pending = piece.size;
    return tracee_set_registers(thread->tid, &call);
}

bool restart_may_be_needed(const struct thread *thread, const struct registers *registers)
{
    struct piece piece;
    find_piece(thread, registers, &piece);
    return piece.size || thread->restart.deadline ||
           (registers_result(registers) == -EINTR && find_waiting_call(registers));
}

struct error *restart_resume_call(struct supervisor *supervisor, struct thread *thread)
{
    /* Under its own tracer it would be interrupted just the same. */
    struct registers registers;
    if (thread->debuggee.debugger || thread->restart.pending)
        return NULL;
    TRY(tracee_get_registers(thread->tid, &registers));
    last_call_recall(thread, &registers);
    int64_t result = registers_result(&registers);
    const struct waiting_call *call = find_waiting_call(&registers);
    if (call &&
        (result == -EINTR || (result == -RESTART_UNLESS_HANDLED && thread->restart.deadline)))
        return restart_wait(supervisor, thread, &registers, call);
    return result > 0 && registers_have_returned(&registers) ? continue_transfer(thread, &registers)
                                                             : NULL;
}

struct error *restart_cancel_transfer(struct thread *thread)
{
    if (!thread->restart.pending)
        return NULL;
    thread->restart.pending = 0;
    return tracee_set_registers(thread->tid, &thread->restart.registers);
}

struct error *restart_cancel_wait(struct thread *thread)
{
    struct registers registers;
    if (!thread->restart.is_moved_back)
        return NULL;
    thread->restart.is_moved_back = false;
    TRY(tracee_get_registers(thread->tid, &registers));
    if (registers_result(&registers) != -RESTART_UNLESS_HANDLED)
        return NULL;
    thread->restart.result = -EINTR;
    registers_set_result(&registers, -EINTR);
    return tracee_set_registers(thread->tid, &registers);
}

struct error *restart_accept_interruption(struct thread *thread)
{
    struct registers registers;
    TRY(restart_cancel_transfer(thread));
    TRY(tracee_get_registers(thread->tid, &registers));
    if (registers_result(&registers) != -EINTR && registers_result(&registers) <= 0)
        return NULL;
    thread->restart.deadline = thread->wake_time = 0;
    thread->restart.pointer = 0;
    registers_forget_call(&registers);
    return tracee_set_registers(thread->tid, &registers);
}

struct error *restart_end_call(struct thread *thread, int64_t result)
{
    struct restart *restart = &thread->restart;
    restart->result = result;
    if (result != -EINTR && restart->deadline)
        restart->deadline = thread->wake_time = 0;
    if (!restart->pending)
        return NULL;
    if (result > 0)
        registers_set_result(&restart->registers, registers_result(&restart->registers) + result);
    struct registers registers = restart->registers;
    return (uint64_t)result == restart->pending ? continue_transfer(thread, &registers)
                                                : restart_cancel_transfer(thread);
}
