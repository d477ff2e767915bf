/* Wraps ptrace() and a thread's files in /proc. */
#include "process/tracee.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "process/mappings.h"

enum {
    WORD_SIZE = sizeof(uint64_t),
    /* Up to here, a request for each word is quicker than opening the memory file. */
    SMALL_TRANSFER = 64,
    PENDING_SIGNALS_MAX = 32,
};

struct error *tracee_request(int request, pid_t tid, uintptr_t address, uintptr_t data)
{
    if (syscall(SYS_ptrace, (long)request, (long)tid, address, data) < 0)
        return error_errno("cannot control thread %d", tid);
    return NULL;
}

struct error *tracee_get_registers(pid_t tid, struct registers *registers)
{
    return tracee_request(PTRACE_GETREGS, tid, 0, (uintptr_t)registers);
}

struct error *tracee_set_registers(pid_t tid, const struct registers *registers)
{
    return tracee_request(PTRACE_SETREGS, tid, 0, (uintptr_t)registers);
}

struct error *tracee_set_pointer(pid_t tid, uint64_t pointer)
{
    return tracee_request(PTRACE_POKEUSER, tid, POINTER_OFFSET, pointer);
}

struct error *tracee_get_mask(pid_t tid, uint64_t *mask)
{
    return tracee_request(PTRACE_GETSIGMASK, tid, sizeof(*mask), (uintptr_t)mask);
}

struct error *tracee_set_mask(pid_t tid, uint64_t mask)
{
    return tracee_request(PTRACE_SETSIGMASK, tid, sizeof(mask), (uintptr_t)&mask);
}

struct error *tracee_get_signal(pid_t tid, siginfo_t *information)
{
    *information = (siginfo_t){0};
    return tracee_request(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)information);
}

struct error *tracee_get_message(pid_t tid, unsigned long *message)
{
    *message = 0;
    return tracee_request(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)message);
}

bool tracee_is_dying(pid_t tid)
{
    siginfo_t information;
    return error_discard(tracee_get_signal(tid, &information)) ||
           information.si_code == EXIT_STOP_CODE;
}

bool tracee_has_pending_trap(pid_t tid)
{
    siginfo_t pending[PENDING_SIGNALS_MAX];
    struct __ptrace_peeksiginfo_args range = {.nr = PENDING_SIGNALS_MAX};
    for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, tid, &range, pending)) > 0;
         range.off += count) {
        for (long index = 0; index < count; index++) {
            /* A trap merges with a SIGTRAP that is pending already, and unblocks it. */
            uint64_t mask = 0;
            if (pending[index].si_signo == SIGTRAP)
                return !error_discard(tracee_get_mask(tid, &mask)) && !(mask & signal_bit(SIGTRAP));
        }
    }
    return false;
}

static int open_memory(pid_t tid, int access, size_t size)
{
    if (size <= SMALL_TRANSFER)
        return -1;
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/mem", tid);
    return open(path, access | O_CLOEXEC);
}

/* Uses aligned words, so that none crosses into a page that is not mapped. */
static struct error *transfer_words(pid_t tid, uint64_t address, uint8_t *into, const uint8_t *from,
                                    size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t skipped = (address + done) % WORD_SIZE;
        uint64_t start = address + done - skipped, word = 0;
        part = size - done < WORD_SIZE - skipped ? size - done : WORD_SIZE - skipped;
        if (into || part < WORD_SIZE)
            TRY(tracee_request(PTRACE_PEEKDATA, tid, start, (uintptr_t)&word));
        if (into) {
            memcpy(into + done, (uint8_t *)&word + skipped, part);
        } else if (from) {
            memcpy((uint8_t *)&word + skipped, from + done, part);
            TRY(tracee_request(PTRACE_POKEDATA, tid, start, word));
        }
    }
    return NULL;
}

struct error *tracee_read(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    AUTO_CLOSE int memory = open_memory(tid, O_RDONLY, size);
    if (memory >= 0 && pread(memory, bytes, size, (off_t)address) == (ssize_t)size)
        return NULL;
    return transfer_words(tid, address, bytes, NULL, size);
}

struct error *tracee_read_string(pid_t tid, uint64_t address, char *text, size_t size)
{
    memset(text, 0, size);
    for (size_t done = 0, part; done < size - 1 && (!done || strlen(text) == done); done += part) {
        part = WORD_SIZE - (address + done) % WORD_SIZE;
        part = part < size - 1 - done ? part : size - 1 - done;
        TRY(tracee_read(tid, address + done, text + done, part));
    }
    return NULL;
}

/* A kernel that forbids forced writes through /proc still allows them through ptrace(). */
struct error *tracee_write(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    AUTO_CLOSE int memory = open_memory(tid, O_WRONLY, size);
    if (memory >= 0 && pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size)
        return NULL;
    return transfer_words(tid, address, NULL, bytes, size);
}

struct error *tracee_replace_byte(pid_t tid, uint64_t address, uint8_t expected, uint8_t byte)
{
    uint8_t word[WORD_SIZE] = {0};
    uint64_t start = address / WORD_SIZE * WORD_SIZE;
    TRY(transfer_words(tid, start, word, NULL, WORD_SIZE));
    if (word[address - start] != expected)
        return NULL;
    word[address - start] = byte;
    return transfer_words(tid, start, NULL, word, WORD_SIZE);
}

static uint64_t status_number(const char *text, const char *label, int base)
{
    const char *line = strstr(text, label);
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

struct error *tracee_get_status(pid_t tid, struct tracee_status *status)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/status", tid);
    AUTO_FREE struct buffer contents = {0};
    TRY(file_read(path, &contents));
    put_string(&contents, "");
    TRY(buffer_check(&contents));
    const char *text = (const char *)contents.bytes;
    *status = (struct tracee_status){
        .process = (pid_t)status_number(text, "\nTgid:", 10),
        .is_zombie = strstr(text, "\nState:\tZ") || strstr(text, "\nState:\tX"),
        .blocked = status_number(text, "\nSigBlk:", 16),
        .ignored = status_number(text, "\nSigIgn:", 16),
        .caught = status_number(text, "\nSigCgt:", 16),
    };
    return NULL;
}

static struct error *search_for_gate(pid_t tid, const struct mapping *mapping, uint64_t *gate)
{
    size_t size = mapping->end - mapping->start;
    AUTO_FREE uint8_t *code = NULL;
    TRY(ALLOCATE(code, size));
    if (error_discard(tracee_read(tid, mapping->start, code, size)))
        return NULL;
    const uint8_t *found = machine_find_gate(code, size);
    *gate = found ? mapping->start + (uint64_t)(found - code) : 0;
    return NULL;
}

/* The vDSO is best, being small and never unloaded. The loader is next, as it lies highest. */
struct error *tracee_find_gate(pid_t tid, uint64_t *gate)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(tid, &mappings));
    *gate = 0;
    ARRAY_FOR(mapping, mappings.list)
        if (strcmp(mapping->path, "[vdso]") == 0)
            TRY(search_for_gate(tid, mapping, gate));
    for (uint32_t index = mappings.list.count; index-- > 0 && !*gate;)
        if (mappings.list.items[index].is_executable && mappings.list.items[index].inode)
            TRY(search_for_gate(tid, &mappings.list.items[index], gate));
    return *gate ? NULL
                 : error_new(ERROR_NOT_FOUND, "thread %d has no system call instruction", tid);
}
