/* Targets inherit the descriptors: a container's filter may forbid passing them later. */
#include "fuzz/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "inject/fork_protocol.h"

struct error *descriptor_for_server(int descriptor, int *copy)
{
    int number = fcntl(descriptor, F_DUPFD_CLOEXEC, FORK_FIRST_DESCRIPTOR);
    if (number < 0)
        return error_errno("cannot make a descriptor for the fork server");
    *copy = number;
    return NULL;
}

static struct error *map_file(int file, const char *name, struct shared_memory *memory)
{
    struct stat status;
    void *bytes =
        file < 0 || fstat(file, &status) < 0
            ? MAP_FAILED
            : mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (bytes == MAP_FAILED)
        return error_errno("cannot map the shared memory of %s", name);
    *memory = (struct shared_memory){.bytes = bytes, .size = (size_t)status.st_size};
    return descriptor_for_server(file, &memory->descriptor);
}

struct error *shared_memory_attach(const char *variable, struct shared_memory *memory)
{
    const char *name = getenv(variable);
    if (!name)
        return NULL;
    if (*name == '/') {
        AUTO_CLOSE int file = shm_open(name, O_RDWR, 0);
        return map_file(file, variable, memory);
    }
    char *end;
    long id = strtol(name, &end, 10);
    if (end == name || *end || id < 0 || id > INT_MAX)
        return error_new(ERROR_INVALID, "%s=%s is neither the id of shared memory nor a /name",
                         variable, name);
    struct shmid_ds status;
    void *bytes = shmctl((int)id, IPC_STAT, &status) < 0 ? MAP_FAILED : shmat((int)id, NULL, 0);
    if (bytes == MAP_FAILED)
        return error_errno("cannot attach the shared memory of %s=%s", variable, name);
    *memory = (struct shared_memory){.bytes = bytes, .size = status.shm_segsz, .id = (int)id};
    return NULL;
}

struct error *shared_memory_create(size_t size, struct shared_memory *memory)
{
    AUTO_CLOSE int file = memfd_create("ucov", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, (off_t)size) < 0)
        return error_errno("cannot make shared memory");
    return map_file(file, "ucov", memory);
}

void shared_memory_release(struct shared_memory *memory)
{
    if (memory->bytes)
        munmap(memory->bytes, memory->size);
    if (memory->descriptor)
        close(memory->descriptor);
    *memory = (struct shared_memory){0};
}

struct error *shared_memory_give(const struct shared_memory *memory, struct remote *remote,
                                 uint64_t *address)
{
    int64_t result, closed;
    if (!memory->bytes)
        return NULL;
    if (memory->descriptor) {
        TRY(REMOTE_CALL(remote, &result, mmap, 0, memory->size, PROT_READ | PROT_WRITE, MAP_SHARED,
                        memory->descriptor));
        TRY(REMOTE_CALL(remote, &closed, close, memory->descriptor));
    } else {
        TRY(REMOTE_CALL(remote, &result, shmat, memory->id));
    }
    *address = (uint64_t)result;
    return remote_check(result, "map shared memory");
}
