/* Parses /proc/PID/auxv. */
#include "process/auxiliary.h"

#include <elf.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/reader.h"

struct error *auxiliary_read(pid_t pid, struct auxiliary *auxiliary)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/auxv", pid);
    AUTO_FREE struct buffer vector = {0};
    *auxiliary = (struct auxiliary){0};
    TRY(file_read(path, &vector));
    for (struct reader reader = reader_of(vector.bytes, vector.size); reader_left(&reader);) {
        uint64_t type = read_u64(&reader), value = read_u64(&reader);
        auxiliary->entry = type == AT_ENTRY ? value : auxiliary->entry;
        auxiliary->loader_base = type == AT_BASE ? value : auxiliary->loader_base;
        auxiliary->name = type == AT_EXECFN ? value : auxiliary->name;
    }
    return NULL;
}
