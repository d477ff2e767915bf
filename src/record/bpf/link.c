/* BPF_LINK_CREATE for multi-uprobes. */
#include "record/bpf/link.h"

#include <linux/bpf.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct link_attributes {
    uint32_t program, target, attach_type, flags;
    uint64_t path, offsets, reference_counters, cookies;
    uint32_t count, probe_flags, pid, padding;
};

int link_create(int program, int file, const uint64_t *offsets, const uint64_t *cookies,
                uint32_t count, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    struct link_attributes attributes = {
        .program = (uint32_t)program,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)offsets,
        .cookies = (uintptr_t)cookies,
        .count = count,
        .pid = (uint32_t)pid,
    };
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}
