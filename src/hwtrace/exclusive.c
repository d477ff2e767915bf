/* Writes the stored bytes for the thread, and gives it the registers of a success. */
#include "hwtrace/exclusive.h"

#include <sys/uio.h>

struct error *exclusive_pass(pid_t tid, bool owns_memory, bool *is_reserved, uint64_t *pointer)
{
    uint8_t code[sizeof(long)];
    struct instruction instruction;
    if (!HAS_EXCLUSIVE_STORES ||
        error_discard(tracee_request(PTRACE_PEEKTEXT, tid, *pointer, (uintptr_t)code)) ||
        !instruction_decode(code, sizeof(code), *pointer, &instruction) || !instruction.exclusive)
        return NULL;
    bool succeeds = *is_reserved && instruction.exclusive == EXCLUSIVE_STORE;
    *is_reserved = instruction.exclusive == EXCLUSIVE_LOAD;
    if (!succeeds)
        return NULL;
    if (!owns_memory)
        return error_new(
            ERROR_UNSUPPORTED,
            "cannot single-step a process with several threads through an exclusive store. "
            "It needs a processor and a build with LSE atomics");
    struct registers registers;
    struct exclusive_store store;
    if (error_discard(tracee_get_registers(tid, &registers)))
        return NULL;
    registers_pass_exclusive(&registers, code, &store);
    /* Unlike ptrace, this keeps to the protection of pages. The thread then meets the fault itself.
     */
    if (process_vm_writev(tid, &(struct iovec){store.bytes, store.size}, 1,
                          &(struct iovec){(void *)store.address, store.size}, 1, 0) > 0 &&
        !error_discard(tracee_set_registers(tid, &registers)))
        *pointer = registers_pointer(&registers);
    return NULL;
}
