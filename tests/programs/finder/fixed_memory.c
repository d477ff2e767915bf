/*
 * Preloaded so that programs which hash addresses or random numbers take the same path natively and
 * under qemu: all memory comes from one fixed place and is never reused. For one thread only.
 */
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    START = 0x50000000,
    SIZE = 0x10000000,
    PAGE = 4096,
};

void *aligned_alloc(size_t alignment, size_t size)
{
    static uintptr_t next;
    if (!next)
        next = syscall(SYS_mmap, START, SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    uintptr_t start = (next + sizeof(size) + alignment - 1) / alignment * alignment;
    if (start < START || start + size > START + SIZE)
        abort();
    next = start + size;
    ((size_t *)start)[-1] = size;
    return (void *)start;
}

void *malloc(size_t size)
{
    return aligned_alloc(16, size);
}

void *calloc(size_t count, size_t size)
{
    return aligned_alloc(16, count * size);
}

size_t malloc_usable_size(void *memory)
{
    return memory ? ((size_t *)memory)[-1] : 0;
}

void *realloc(void *memory, size_t size)
{
    size_t old = malloc_usable_size(memory);
    void *moved = aligned_alloc(16, size);
    return memory ? memcpy(moved, memory, old < size ? old : size) : moved;
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    *memory = aligned_alloc(alignment, size);
    return 0;
}

void free(void *memory)
{
    (void)memory;
}

void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    if (!address && (flags & MAP_ANONYMOUS))
        return aligned_alloc(PAGE, (size + PAGE - 1) / PAGE * PAGE);
    return (void *)syscall(SYS_mmap, address, size, protection, flags, descriptor, offset);
}

void *mmap64(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    return mmap(address, size, protection, flags, descriptor, offset);
}

unsigned long __getauxval(unsigned long type);

/* qemu does not tell the size of a signal frame. */
unsigned long getauxval(unsigned long type)
{
    return type == AT_MINSIGSTKSZ ? 0 : __getauxval(type);
}

ssize_t getrandom(void *buffer, size_t size, unsigned flags)
{
    (void)flags;
    memset(buffer, 7, size);
    return (ssize_t)size;
}
