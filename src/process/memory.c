/* Uses /proc/PID/mem, and else ptrace(). */
#include "process/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "process/tracee.h"

enum {
    WORD_SIZE = sizeof(uint64_t)
};

int memory_open(pid_t tid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/mem", tid ?: getpid());
    return open(path, O_RDWR | O_CLOEXEC);
}

/* Uses aligned words, so that none crosses into a page that is not mapped. */
static struct error *transfer_words(pid_t tid, uint64_t address, uint8_t *into, const uint8_t *from,
                                    size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t skipped = (address + done) % WORD_SIZE;
        uint64_t start = address + done - skipped, word = 0;
        part = MIN(size - done, WORD_SIZE - skipped);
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

struct error *memory_read(struct memory memory, uint64_t address, void *bytes, size_t size)
{
    if (!memory.tid)
        memcpy(bytes, (const void *)(uintptr_t)address, size);
    else if (pread(memory.descriptor, bytes, size, (off_t)address) != (ssize_t)size)
        return transfer_words(memory.tid, address, bytes, NULL, size);
    return NULL;
}

struct error *memory_read_string(struct memory memory, uint64_t address, char *text, size_t size)
{
    size_t page = (size_t)getpagesize();
    memset(text, 0, size);
    for (size_t done = 0, part; done < size - 1 && strlen(text) == done; done += part) {
        part = MIN(page - (address + done) % page, size - 1 - done);
        TRY(memory_read(memory, address + done, text + done, part));
    }
    return NULL;
}

struct error *memory_write(struct memory memory, uint64_t address, const void *bytes, size_t size)
{
    if (pwrite(memory.descriptor, bytes, size, (off_t)address) == (ssize_t)size)
        return NULL;
    return memory.tid ? transfer_words(memory.tid, address, NULL, bytes, size)
                      : error_errno("cannot write to code through /proc/self/mem");
}

struct error *memory_update(struct memory memory, uint64_t address, const uint8_t *present,
                            const uint8_t *wanted, size_t size)
{
    size_t page = (size_t)getpagesize(), run = 0;
    for (size_t done = 0, part; done < size; done += part) {
        part = MIN(page - (address + done) % page, size - done);
        bool differs = memcmp(present + done, wanted + done, part) != 0;
        if (!differs && run)
            TRY(memory_write(memory, address + done - run, wanted + done - run, run));
        run = differs ? run + part : 0;
    }
    return run ? memory_write(memory, address + size - run, wanted + size - run, run) : NULL;
}
