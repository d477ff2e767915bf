/* BPF_LINK_CREATE for multi-uprobes, and closing them. */
#include "record/bpf/link.h"

#include <linux/bpf.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

enum {
    CLOSERS_MAX = 128,
    CLOSER_STACK_BYTES = 1 << 17,
};

struct link_attributes {
    uint32_t program, target, attach_type, flags;
    uint64_t path, offsets, reference_counters, cookies;
    uint32_t count, probe_flags, pid, padding;
};

int link_create(int program, int file, const uint64_t *offsets, const uint64_t *cookies,
                uint32_t count, pid_t pid)
{
    char path[DESCRIPTOR_PATH_SIZE];
    descriptor_path(path, file);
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

static void *close_link(void *link)
{
    close((int)(intptr_t)link);
    return NULL;
}

void links_close(const uint32_t *links, uint32_t count)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, CLOSER_STACK_BYTES);
    while (count) {
        pthread_t closers[CLOSERS_MAX];
        unsigned started = 0;
        for (; count > 1 && started < CLOSERS_MAX; count--, started++)
            if (pthread_create(&closers[started], &attributes, close_link,
                               (void *)(intptr_t)links[count - 1]) != 0)
                break;
        close((int)links[--count]);
        while (started)
            pthread_join(closers[--started], NULL);
    }
    pthread_attr_destroy(&attributes);
}
